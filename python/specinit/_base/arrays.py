"""Reductions that checks and solver loops call often."""

import numpy as np

from .. import _native
from .typing import Array


def max_abs(values: Array) -> float:
    """The largest magnitude of any real or imaginary part in a contiguous array, or NaN.

    NumPy's temporary array would triple the time of an accumulator's small updates.
    """
    return _native.core.max_abs(values)


def count_nonzero(values: Array) -> int:
    return int(np.count_nonzero(values))


def sampling_step(length: int, most: int) -> int:
    """The stride that takes about `most` entries. An odd one does not alias with an FFT's rows."""
    return (length // most) | 1


def quantile(values: Array, level: float = 0.5) -> float:
    """The entry at this share of the sorted values. np.quantile's overhead would show in solves."""
    place = min(int(level * len(values)), len(values) - 1)
    return float(np.partition(values, place)[place])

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

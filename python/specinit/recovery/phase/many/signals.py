"""A y with further axes of signals, which is read a slab at a time from wherever it is kept."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .... import _tuning as tuning
from ...._base.containers import is_dask, is_sparse, number_dtype, unwrapped, with_nan
from ...._base.labels import matched_to_rows
from ....operators import Operator


@dataclass(frozen=True)
class Signals:
    """The first `axis` axes of `array` are measurements, in the order of the rows of A."""

    given: Any
    array: Any
    axis: int

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape[self.axis :])

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    @property
    def per_index(self) -> int:
        """The signals at each index of their first axis."""
        return math.prod(self.shape[1:])

    def slab_width(self, unit: int) -> int:
        """The indices to read at once: a multiple of `unit`, and about as many as a chunk has.

        A compressed chunk is read whole, however little of it is asked for.
        """
        array = self.array
        chunks = array.chunksize if is_dask(array) else getattr(array, "chunks", None)
        index_bytes = math.prod(array.shape) // self.shape[0] * array.dtype.itemsize
        most = min(chunks[self.axis] if chunks else 0, tuning.READ_BYTES // index_bytes)
        return unit * max(1, most // unit)

    def slab(self, first: int, width: int) -> Any:
        return self.array[
            (slice(None),) * self.axis + (slice(first, min(first + width, self.shape[0])),)
        ]


def as_many_signals(y: Any, operator: Operator, A: Any) -> Signals | None:
    """None if y is not shaped like several."""
    rows, measured = operator.shape[0], operator.measurement_shape
    if type(y) is np.ndarray and y.shape == measured:
        return None
    array = unwrapped(matched_to_rows(A, y))
    if number_dtype(array) is None or is_sparse(array):
        array = with_nan(array, "y")
    shape = tuple(array.shape)
    for leading in measured, (rows,):
        if rows and shape[: len(leading)] == leading and math.prod(shape) > rows:
            return Signals(y, array, len(leading))
    if rows and len(shape) > 1 and shape[-len(measured) :] == measured and math.prod(shape) > rows:
        raise ValueError(
            f"y has shape {shape}, but A has {rows} rows. For many signals, put the measurements "
            "first and the signals last: pass y.T, or np.moveaxis(y, 0, -1)."
        )
    return None

"""A y with further axes of signals, from wherever it is kept.

It is read in slabs, which suit the file's chunks, and solved in blocks, which suit the caches.
Blocks depend on the shape alone, so no result depends on the container.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .... import _tuning as tuning
from ...._base.containers import is_dask, is_sparse, is_xarray, number_dtype, unwrapped, with_nan
from ...._base.labels import matched_to_rows
from ....operators import Operator


class Slab(NamedTuple):
    """Consecutive signals: where they lie in y, and their numbers in each block."""

    place: tuple[slice, ...]
    blocks: list[range]


class Signals:
    """The first `depth` axes of `array` are measurements, in the order of the rows of A."""

    def __init__(self, given: Any, array: Any, depth: int) -> None:
        self.given, self.array, self.depth = given, array, depth
        self.shape: tuple[int, ...] = tuple(array.shape[depth:])
        self.count, rows = math.prod(self.shape), math.prod(array.shape[:depth])
        most = min(max(tuning.BLOCK_MEASUREMENTS // rows, tuning.LEAST_BLOCK), tuning.MOST_BLOCK)
        # Equal blocks, and an even number of them, keep threads busy to the end.
        self.block_count = (
            2 * math.ceil(self.count / most / 2) if self.count > tuning.LEAST_BLOCK else 1
        )
        self._block_size = math.ceil(self.count / self.block_count)

        # Slabs are cut along the first axis whose layers hold few enough signals.
        sizes = [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        self._axis = next(axis for axis, size in enumerate(sizes) if size <= tuning.MOST_LAYER)
        self._layer_size = sizes[self._axis]
        self._block_layers = max(1, self._block_size // self._layer_size)
        # A compressed chunk is read whole, however little of it is asked for.
        chunks = array.chunksize if is_dask(array) else getattr(array, "chunks", None)
        fitting = tuning.READ_BYTES // (rows * self._layer_size * array.dtype.itemsize)
        wanted = min(chunks[depth + self._axis] if chunks else 0, fitting)
        self._slab_layers = self._block_layers * max(1, wanted // self._block_layers)

    @property
    def slab_shape(self) -> tuple[int, ...]:
        leading = (*self.array.shape[: self.depth], *(1,) * self._axis)
        return (*leading, self._slab_layers, *self.shape[self._axis + 1 :])

    def slabs(self) -> Iterator[Slab]:
        length, first = self.shape[self._axis], 0
        for outer in np.ndindex(self.shape[: self._axis]):
            leading = (*(slice(None),) * self.depth, *(slice(i, i + 1) for i in outer))
            for top in range(0, length, self._slab_layers):
                bottom = min(length, top + self._slab_layers)
                numbers = range(first, first := first + (bottom - top) * self._layer_size)
                yield Slab((*leading, slice(top, bottom)), [*self._blocks(numbers)])

    def _blocks(self, numbers: range) -> Iterator[range]:
        step = self._block_layers * self._layer_size
        for start in range(0, len(numbers), step):
            layers = numbers[start : start + step]
            size = math.ceil(len(layers) / math.ceil(len(layers) / self._block_size))
            yield from (layers[at : at + size] for at in range(0, len(layers), size))


def as_many_signals(y: Any, operator: Operator, A: Any) -> Signals | None:
    """None if y is not shaped like several. A single column is one signal."""
    rows, measured = operator.shape[0], operator.measurement_shape
    if type(y) is np.ndarray and y.shape == measured:
        return None
    array = unwrapped(matched_to_rows(A, y))
    if number_dtype(array) is None or is_sparse(array):
        array = with_nan(array, "y")
    if is_dask(array) and array.ndim > 1 and np.isnan(array.shape).any():
        y = array = array.copy().compute_chunk_sizes()
    shape = tuple(array.shape)
    if math.prod(shape) == 0 or shape in ((rows,), measured, (rows, 1), (1, rows)):
        return None
    is_turned = is_xarray(A) and is_xarray(y) and A.dims[0] in y.dims[1:]
    for leading in measured, (rows,):
        if shape[: len(leading)] == leading and not is_turned:
            return Signals(y, array, len(leading))
    if is_turned or shape[-len(measured) :] == measured:
        raise ValueError(
            f"y has shape {shape}, and A has {rows} rows. For many signals, put the measurements "
            "first and the signals last: pass y.T, or np.moveaxis(y, 0, -1)."
        )
    return None

"""Dask arrays. The kernel runs on the workers, one task for each block of rows."""

import copy
import operator
from functools import reduce
from typing import Any

import dask
import dask.array
import numpy as np

from .._base.threads import kernel_threads
from .._base.typing import Array
from .adapt import as_design
from .base import Design, WeightedSum
from .blocks import FROM_DISK, dense_costs

_FAN_IN = 8
_MOST_BLOCK_BYTES = 256 << 20
_NANOSECONDS_PER_SENT_BYTE = 2.0


class DaskDesign(Design):
    on_kernel_threads = False

    def __init__(self, array: Any, dtype: np.dtype[Any]) -> None:
        array = dask.array.asarray(array)
        if np.isnan(array.shape).any():
            raise ValueError(
                "A is a Dask array of unknown shape. Call A.compute_chunk_sizes() first."
            )
        m, n = array.shape
        super().__init__((m, n), dtype)
        if len(array.chunks[1]) > 1:
            # Each task needs whole rows.
            rows = min(max(array.chunks[0]), _MOST_BLOCK_BYTES // (n * dtype.itemsize))
            array = array.rechunk({0: max(1, rows) if rows < max(array.chunks[0]) else None, 1: -1})
        ends = np.cumsum(array.chunks[0]).tolist()
        self._blocks = [
            (block, slice(end - size, end))
            for block, size, end in zip(
                array.to_delayed().ravel(), array.chunks[0], ends, strict=True
            )
            if size
        ]
        costs = dense_costs(n, dtype, FROM_DISK)
        sent = n * n * self.double.itemsize * len(self._blocks) / max(1, m)
        self.costs = costs._replace(accumulate=costs.accumulate + _NANOSECONDS_PER_SENT_BYTE * sent)

    def forward(self, vectors: Array) -> Array:
        return np.concatenate(dask.compute(*self._tasks("forward", None, vectors)))

    def adjoint(self, values: Array) -> Array:
        return _tree_sum(self._tasks("adjoint", values))

    def sized_product(self, weights: Array, vectors: Array) -> WeightedSum:
        return _tree_sum(self._tasks("sized_product", weights, vectors))

    def weighted_sum(self, weights: Array) -> WeightedSum:
        return _tree_sum(self._tasks("weighted_sum", weights))

    def squares(self, column_weights: Array, floor: float) -> tuple[Array, Array]:
        parts = dask.compute(*self._tasks("squares", None, column_weights, floor))
        rows, columns = zip(*parts, strict=True)
        return np.concatenate(rows), np.sum(columns, axis=0)

    def _tasks(self, method: str, by_row: Array | None, *shared: Any) -> list[Any]:
        """design.method(its rows of `by_row`, `shared`) for each block where those are not 0."""
        common = [dask.delayed(argument, traverse=False) for argument in shared]
        blocks = [pair for pair in self._blocks if by_row is None or by_row[pair[1]].any()]
        task = dask.delayed(_on_worker)
        return [
            task(method, block, self.dtype, *([] if by_row is None else [by_row[rows]]), *common)
            for block, rows in blocks or self._blocks[:1]
        ]


def _on_worker(method: str, block: Any, dtype: np.dtype[Any], *arguments: Any) -> Any:
    # Dask already runs one task on each of its threads.
    with kernel_threads(1):
        return getattr(as_design(block, dtype), method)(*arguments)


def _tree_sum(parts: list[Any]) -> Any:
    while len(parts) > 1:
        parts = [
            dask.delayed(reduce)(operator.add, parts[i : i + _FAN_IN])
            for i in range(0, len(parts), _FAN_IN)
        ]
    return copy.deepcopy(parts[0].compute())  # what arrives may be read-only

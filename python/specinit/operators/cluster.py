"""Dask arrays. The kernel runs on the workers, one task for each chunk of rows."""

import copy
import operator
from functools import reduce
from typing import Any

import numpy as np

from .. import _tuning as tuning
from .._base.containers import unwrapped
from .._base.threads import kernel_threads
from .._base.typing import Array
from .arrays import array_operator
from .base import Operator
from .rows import WeightedSum


class DaskOperator(Operator):
    def __init__(self, array: Any, dtype: np.dtype[Any]) -> None:
        import dask.array

        array = dask.array.asarray(array)
        if np.isnan(array.shape).any():
            raise ValueError(
                "A is a Dask array of unknown shape. Call A.compute_chunk_sizes() first."
            )
        m, n = array.shape
        super().__init__((m, n), dtype)
        if len(array.chunks[1]) > 1:
            # Each task needs whole rows.
            rows = max(1, tuning.DASK_CHUNK_BYTES // (n * dtype.itemsize))
            array = array.rechunk({0: rows if rows < max(array.chunks[0]) else None, 1: -1})
        ends = np.cumsum(array.chunks[0]).tolist()
        self.chunks = [
            (chunk, slice(end - size, end))
            for chunk, size, end in zip(
                array.to_delayed().ravel(), array.chunks[0], ends, strict=True
            )
            if size
        ]

    def forward(self, X: Array) -> Array:
        return np.concatenate(_computed(self._tasks("forward", None, X)))

    def adjoint(self, U: Array) -> Array:
        return _tree_sum(self._tasks("adjoint", U))

    def sized_product(self, weights: Array, X: Array) -> WeightedSum:
        return _tree_sum(self._tasks("sized_product", weights, X))

    def weighted_sum(self, weights: Array) -> WeightedSum:
        return _tree_sum(self._tasks("weighted_sum", weights))

    def squared_norms(self, column_weights: Array, offset: float) -> tuple[Array, Array]:
        parts = _computed(self._tasks("squared_norms", None, column_weights, offset))
        rows, columns = zip(*parts, strict=True)
        return np.concatenate(rows), np.sum(columns, axis=0)

    def _tasks(self, method: str, by_row: Array | None, *shared: Any) -> list[Any]:
        """chunk.method(its rows of `by_row`, `shared`) for each chunk where those are not 0."""
        from dask import delayed

        common = [delayed(argument, traverse=False) for argument in shared]
        chunks = [pair for pair in self.chunks if by_row is None or by_row[pair[1]].any()]
        task = delayed(_on_worker)
        return [
            task(method, chunk, self.dtype, *([] if by_row is None else [by_row[rows]]), *common)
            for chunk, rows in chunks or self.chunks[:1]
        ]


def _on_worker(method: str, chunk: Any, dtype: np.dtype[Any], *arguments: Any) -> Any:
    # Dask already runs one task on each of its threads.
    with kernel_threads(1):
        return getattr(array_operator(unwrapped(chunk), dtype), method)(*arguments)


def _computed(tasks: list[Any]) -> Any:
    from dask import compute

    return compute(*tasks)


def _tree_sum(parts: list[Any]) -> Any:
    from dask import delayed

    fan_in = tuning.DASK_FAN_IN
    while len(parts) > 1:
        parts = [
            delayed(reduce)(operator.add, parts[i : i + fan_in])
            for i in range(0, len(parts), fan_in)
        ]
    return copy.deepcopy(parts[0].compute())  # what arrives may be read-only

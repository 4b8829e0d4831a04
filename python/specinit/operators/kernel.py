"""Operators whose rows the kernel reads, a chunk at a time, and their 16-bit copy."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .. import _tuning as tuning
from .._base.arrays import count_nonzero
from .._base.memory import memory_limit
from .._base.precision import in_single
from .._base.typing import Array
from .base import Operator
from .rows import RowFunction, RowSums, WeightedSum, add_up

if TYPE_CHECKING:
    from .._native._core import Design

Part = TypeVar("Part")
# Work on one chunk: the kernel's view of it, and its rows in A.
Task = Callable[["Design", slice], Part]


class KernelOperator(Operator):
    source = "memory"  # where the entries come from: a key of tuning.READ_COST
    most_copy_bytes = 0.0  # that a 16-bit copy may take

    @abstractmethod
    def each(self, task: Task[Part], weights: Array | None = None) -> Iterator[Part]:
        """The task's result for each chunk in order. Chunks of zero weight may be left out."""

    def forward(self, X: Array) -> Array:
        X = np.asarray(X, self.signal_dtype, "C")
        parts = list(self.each(lambda design, _: design.forward(X)))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def adjoint(self, U: Array) -> Array:
        U = np.asarray(U, self.signal_dtype, "C")
        return add_up(self.each(lambda design, rows: design.adjoint(U[rows])))

    def map_rows(self, function: RowFunction, X: Array) -> tuple[RowSums, Array]:
        if (compiled := function.compiled) is None:
            return super().map_rows(function, X)
        parts = self.each(lambda design, rows: compiled.sweep(design, X, rows.start))
        (value, misfit), total = next(parts)
        for sums, part in parts:
            value, misfit, total = value + sums[0], misfit + sums[1], total + part
        return RowSums(value, misfit), total

    def sized_product(self, weights: Array, X: Array) -> WeightedSum:
        def task(design: Design, rows: slice) -> WeightedSum:
            return WeightedSum(*design.product(weights[rows], X))

        return add_up(self.each(task, weights)) or WeightedSum(np.zeros_like(X), 0)

    def weighted_sum(self, weights: Array) -> WeightedSum:
        total = np.zeros((self.shape[1],) * 2, self.signal_dtype)
        sizes = self.each(lambda design, rows: design.accumulate(weights[rows], total), weights)
        return WeightedSum(total, sum(sizes))

    def squared_norms(self, column_weights: Array, offset: float) -> tuple[Array, Array]:
        parts = self.each(lambda design, _: design.squared_norms(column_weights, offset))
        rows, columns = zip(*parts, strict=True)
        return np.concatenate(rows), add_up(columns)

    @property
    def copy_bytes(self) -> int:
        """The size of the 16-bit copy."""
        return self.shape[0] * self.shape[1] * in_single(self.dtype).itemsize // 2

    @property
    def copy_fits(self) -> bool:
        return self.copy_bytes < min(self.most_copy_bytes, tuning.MEMORY_SHARE * memory_limit())

    def low_precision(self, weights: Array | None = None) -> Operator | None:
        def copy(design: Design, rows: slice) -> tuple[Design, int]:
            if weights is None:
                return design.compact(None), rows.stop - rows.start
            return design.compact(weights[rows]), count_nonzero(weights[rows])

        if not self.copy_fits:
            return None
        try:
            return CompactOperator(list(self.each(copy, weights)), self.shape[1], self.dtype)
        except MemoryError:
            return None


class ResidentOperator(KernelOperator):
    """Chunks that the kernel holds throughout. Each comes with its number of rows."""

    def __init__(self, chunks: list[tuple[Design, int]], n: int, dtype: np.dtype[Any]) -> None:
        self._chunks, m = [], 0
        for design, rows in chunks:
            self._chunks.append((design, slice(m, m + rows)))
            m += rows
        super().__init__((m, n), dtype)

    def each(self, task: Task[Part], weights: Array | None = None) -> Iterator[Part]:
        for design, rows in self._chunks:
            yield task(design, rows)


class CompactOperator(ResidentOperator):
    """Rows of 16-bit integers, each with a scale. The kernel can only multiply by them."""

    is_copy, copy_error = True, tuning.INT16_ERROR
    weighted_sum, squared_norms = Operator.weighted_sum, Operator.squared_norms

    def __init__(self, chunks: list[tuple[Design, int]], n: int, dtype: np.dtype[Any]) -> None:
        super().__init__(chunks, n, in_single(dtype))

    @property
    def precision(self) -> str:
        return "int16"

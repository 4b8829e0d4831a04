"""Designs that the kernel reads one block of rows at a time."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .. import _native
from .._base.arrays import count_nonzero
from .._base.caching import cached_property
from .._base.checks import as_numeric
from .._base.memory import memory_limit
from .._base.precision import in_single
from .._base.progress import Progress
from .._base.typing import Array
from .base import Costs, Design, WeightedSum, multiply_add_time

if TYPE_CHECKING:
    from .._native._core import Design as Block
    from .._native._core import RowMap

Part = TypeVar("Part")

# Nanoseconds for each byte of a row.
FROM_MEMORY, FROM_GENERATOR, FROM_CONVERSION, FROM_DISK = 0.04, 0.09, 0.4, 1.0
STREAMED_BLOCK_BYTES = 16 << 20
# Whoever streams a matrix wants it kept out of memory, so only a small one is ever copied.
SMALL_COPY_BYTES = 32 << 20


def dense_costs(n: int, dtype: np.dtype[Any], per_byte: float) -> Costs:
    read, arithmetic = per_byte * n * dtype.itemsize, multiply_add_time(dtype) * n
    free = read / (2 * arithmetic)
    block = 8 if free > 12 else 4 if free > 4 else 2
    return Costs(max(read, 2 * block * arithmetic), read + arithmetic * n / 2, block)


def compact_costs(n: int, dtype: np.dtype[Any]) -> Costs:
    single = dense_costs(n, in_single(dtype), FROM_MEMORY / 2)
    return single._replace(product=5 + 1.1 * single.product)


def add_up(parts: Iterable[Any]) -> Any:
    remaining = iter(parts)
    total = next(remaining, 0)
    for part in remaining:
        total += part
    return total


class BlockDesign(Design):
    @abstractmethod
    def each(
        self, task: Callable[["Block", slice], Part], weights: Array | None = None
    ) -> Iterable[Part]:
        """task(block, rows) for each block in order. Blocks of zero weight may be left out."""

    def forward(self, vectors: Array) -> Array:
        parts = list(self.each(lambda block, _: block.forward(vectors)))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def adjoint(self, values: Array) -> Array:
        return add_up(self.each(lambda block, rows: block.adjoint(values[rows])))

    def sized_product(self, weights: Array, vectors: Array) -> WeightedSum:
        def task(block: "Block", rows: slice) -> WeightedSum:
            return WeightedSum(*block.product(weights[rows], vectors))

        return sum(self.each(task, weights), WeightedSum(np.zeros_like(vectors), 0))

    def sweep(self, row_map: "RowMap", vectors: Array) -> tuple[Array, Array]:
        tallies, outs = zip(
            *self.each(lambda block, rows: row_map.sweep(block, vectors, rows.start)), strict=True
        )
        return np.sum(tallies, axis=0), add_up(outs)

    def squares(self, column_weights: Array, floor: float) -> tuple[Array, Array]:
        rows, columns = zip(
            *self.each(lambda block, _: block.squared_norms(column_weights, floor)), strict=True
        )
        return np.concatenate(rows), add_up(columns)

    def weighted_sum(self, weights: Array) -> WeightedSum:
        total = np.zeros((self.shape[1],) * 2, self.double)
        sizes = self.each(lambda block, rows: block.accumulate(weights[rows], total), weights)
        return WeightedSum(total, sum(sizes))

    def _with_copy(self, costs: Costs, most_bytes: float) -> Costs:
        """Offer a 16-bit copy as the rough design, if the matrix outgrows the fast caches."""
        m, n = self.shape
        size = m * n * (4 if self.dtype.kind == "c" else 2)
        if n < 64 or not 1 << 16 <= size < min(most_bytes, memory_limit() / 8):
            return costs
        return costs._replace(rough_product=compact_costs(n, self.dtype).product)

    def rough(self, weights: Array | None = None) -> Design | None:
        if self.costs.rough_product >= 0.7 * self.costs.product:
            return None
        try:
            return _compact_copy(self, weights)
        except MemoryError:
            return None


class ResidentDesign(BlockDesign):
    """A matrix that the kernel reads whole and in place."""

    def __init__(self, block: "Block", shape: tuple[int, int], dtype: np.dtype[Any]) -> None:
        super().__init__(shape, dtype)
        self.block = block

    def each(
        self, task: Callable[["Block", slice], Part], weights: Array | None = None
    ) -> Iterable[Part]:
        return [task(self.block, slice(0, self.shape[0]))]

    # Solvers call these two in their loops, where the detour through `each` would show.
    def sized_product(self, weights: Array, vectors: Array) -> WeightedSum:
        return WeightedSum(*self.block.product(weights, vectors))

    def sweep(self, row_map: "RowMap", vectors: Array) -> tuple[Array, Array]:
        sums, out = row_map.sweep(self.block, vectors, 0)
        return np.array(sums), out


class ArrayDesign(ResidentDesign):
    def __init__(
        self, array: Array, dtype: np.dtype[Any] | None = None, mapped: bool = False
    ) -> None:
        m, n = array.shape
        dtype = array.dtype if dtype is None else dtype
        super().__init__(array_block(array, dtype), (m, n), dtype)
        self._by_rows = array.dtype != dtype or array.strides[1] == array.itemsize
        self._mapped = mapped

    @cached_property
    def costs(self) -> Costs:
        costs = dense_costs(self.shape[1], self.dtype, FROM_MEMORY * (1 if self._by_rows else 1.7))
        return self._with_copy(costs, SMALL_COPY_BYTES if self._mapped else math.inf)


class SparseDesign(ResidentDesign):
    def __init__(self, matrix: Any, dtype: np.dtype[Any]) -> None:
        m, n = matrix.shape
        rows = matrix.tocsr()
        stored = int(rows.indptr[-1])
        block = _native.core.Design.from_csr(
            n,
            np.ascontiguousarray(rows.indptr),
            np.ascontiguousarray(rows.indices[:stored], rows.indptr.dtype),
            np.ascontiguousarray(rows.data[:stored], dtype),
        )
        super().__init__(block, (m, n), dtype)
        per_row, parts = stored / max(1, m), 2 if dtype.kind == "c" else 1
        pairs = min(
            per_row * (10 + parts * per_row / 2), dense_costs(n, dtype, FROM_MEMORY).accumulate
        )
        self.costs = Costs(10 + 1.5 * parts * per_row, 10 + pairs, 2)


class _PartedDesign(BlockDesign):
    """Several blocks in memory, each with its rows."""

    def __init__(
        self, blocks: list[tuple["Block", slice]], shape: tuple[int, int], dtype: np.dtype[Any]
    ) -> None:
        super().__init__(shape, dtype)
        self._blocks = blocks

    def each(
        self, task: Callable[["Block", slice], Part], weights: Array | None = None
    ) -> Iterable[Part]:
        return [task(*block) for block in self._blocks]


def _compact_copy(exact: BlockDesign, weights: Array | None) -> Design:
    """The rows of nonzero weight in 16-bit integers, with one scale for each row."""

    def copy(block: "Block", rows: slice) -> tuple["Block", int]:
        if weights is None:
            return block.compact(None), rows.stop - rows.start
        return block.compact(weights[rows]), count_nonzero(weights[rows] != 0)

    blocks, count = [], 0
    for block, size in exact.each(copy, weights):
        blocks.append((block, slice(count, count := count + size)))
    form = (count, exact.shape[1]), in_single(exact.dtype)
    design = (
        ResidentDesign(blocks[0][0], *form) if len(blocks) == 1 else _PartedDesign(blocks, *form)
    )
    design.costs, design.is_copy = compact_costs(exact.shape[1], exact.dtype), True
    return design


class StreamedDesign(BlockDesign):
    """Anything that can be sliced by rows: files, lazy matrices, and arrays to be converted."""

    def __init__(
        self,
        source: Any,
        dtype: np.dtype[Any],
        per_byte: float,
        progress: bool | None,
        block_bytes: int = STREAMED_BLOCK_BYTES,
    ) -> None:
        m, n = source.shape
        super().__init__((m, n), dtype)
        self.source, self.progress = source, progress
        self.costs = self._with_copy(dense_costs(n, dtype, per_byte), SMALL_COPY_BYTES)
        # Whole chunks, so that no compressed chunk is decoded twice, unless they are huge.
        chunk = (getattr(source, "chunks", None) or (1,))[0]
        chunk = min(chunk, max(1, 8 * block_bytes // (n * dtype.itemsize)))
        self.step = chunk * max(1, block_bytes // (chunk * n * dtype.itemsize))

    def load(self, rows: slice) -> "Block":
        return array_block(self.source[rows], self.dtype)

    def each(
        self, task: Callable[["Block", slice], Part], weights: Array | None = None
    ) -> Iterator[Part]:
        m = self.shape[0]
        with Progress(self.progress, "pass over A", "row", m) as progress:
            for first in range(0, m, self.step):
                rows = slice(first, min(m, first + self.step))
                if weights is None or weights[rows].any():
                    yield task(self.load(rows), rows)
                progress.advance(rows.stop - first)


def array_block(rows: Any, dtype: np.dtype[Any]) -> "Block":
    array = np.asarray(as_numeric(rows, "A"), dtype)
    return _native.core.Design.from_array(array if array.flags.aligned else array.copy())

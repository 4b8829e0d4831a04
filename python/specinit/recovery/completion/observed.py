"""The observed entries of a matrix, arranged for the solvers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _native
from ..._base.caching import cached_property
from ..._base.typing import Array
from ...operators.arrays import SparseOperator
from ..factors import degrees_of_freedom
from .entries import Triplets

if TYPE_CHECKING:
    from ..._native._core import Csr


@dataclass(frozen=True)
class CompressedRows:
    """The observed matrix or its transpose, in CSR form."""

    indptr: Array
    indices: Array
    values: Array
    width: int

    @cached_property
    def counts(self) -> Array:
        return np.diff(self.indptr)

    @cached_property
    def rows(self) -> Array:
        """The row of each entry."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def native(self) -> "Csr":
        return _native.core.Csr(self.indptr, self.indices, self.values, self.width)

    @classmethod
    def from_triplets(
        cls, rows: Array, indices: Array, values: Array, shape: tuple[int, int]
    ) -> "CompressedRows":
        indptr, order = _native.core.group_by_key(rows.astype(np.int64, copy=False), shape[0])
        return cls(
            indptr, indices.astype(np.int32, copy=False).take(order), values.take(order), shape[1]
        )

    def transposed(self) -> "CompressedRows":
        return CompressedRows.from_triplets(
            self.indices, self.rows, self.values, (self.width, len(self.counts))
        )

    def matrix(self, values: Array) -> Any:
        from scipy.sparse import csr_array

        return csr_array((values, self.indices, self.indptr), (len(self.counts), self.width))


class Observed:
    """Distinct entries, scaled to a mean square of 1, on the rows and columns that have any.

    A symmetric problem lists each entry on both sides of the diagonal.
    """

    def __init__(self, entries: Triplets, symmetric: bool) -> None:
        self.symmetric, self.full_shape = symmetric, entries.shape
        rows, columns, values = entries.rows, entries.columns, entries.values
        largest = float(np.abs(values).max()) or 1.0
        values = values / largest
        spread = float(np.sqrt(np.einsum("i,i->", values, values) / len(values))) or 1.0
        values /= spread
        self.unit = largest * spread

        present = [
            np.bincount(index, minlength=n) > 0
            for index, n in zip((rows, columns), entries.shape, strict=True)
        ]
        if symmetric:
            present = [present[0] | present[1]] * 2
        self.live_rows, self.live_columns = map(np.flatnonzero, present)
        self.shape = len(self.live_rows), len(self.live_columns)
        if self.shape != entries.shape:
            rows, columns = (np.cumsum(present[0]) - 1)[rows], (np.cumsum(present[1]) - 1)[columns]

        self.by_row = self.as_given = self._distinct(rows, columns, values, strict=True)
        if symmetric:
            csr = self.by_row
            pairs = np.r_[csr.rows, csr.indices], np.r_[csr.indices, csr.rows]
            self.by_row = self._distinct(*pairs, np.tile(csr.values, 2), strict=False)
        self.by_column = self.by_row if symmetric else self.by_row.transposed()
        self.count, self.cells = len(self.by_row.values), self.shape[0] * self.shape[1]

    def _distinct(self, rows: Array, columns: Array, values: Array, strict: bool) -> CompressedRows:
        """Sorted entries. Repeats must agree if `strict`; otherwise pairs are averaged."""
        if np.all(np.diff(rows * self.shape[1] + columns) > 0):
            indptr = np.searchsorted(rows, np.arange(self.shape[0] + 1))
            return CompressedRows(indptr, columns.astype(np.int32), values, self.shape[1])
        csr = CompressedRows.from_triplets(columns, rows, values, self.shape[::-1]).transposed()
        repeats = np.flatnonzero(np.diff(csr.indices) == 0)
        repeats = repeats[csr.rows[repeats] == csr.rows[repeats + 1]]
        if len(repeats) == 0:
            return csr
        first, second = csr.values[repeats], csr.values[repeats + 1]
        if strict and not np.allclose(first, second, rtol=1e-12, atol=0):
            at = np.abs(first - second).argmax()
            entry = (
                int(self.live_rows[csr.rows[repeats[at]]]),
                int(self.live_columns[csr.indices[repeats[at]]]),
            )
            raise ValueError(
                f"observed lists entry {entry} more than once, as {first[at] * self.unit:g} and "
                f"{second[at] * self.unit:g}. Keep one value, or their mean."
            )
        csr.values[repeats] = (first + second) / 2
        kept = [np.delete(array, repeats + 1) for array in (csr.rows, csr.indices, csr.values)]
        return CompressedRows.from_triplets(kept[0], kept[1], kept[2], self.shape)

    def operator(self, values: Array) -> SparseOperator:
        """The matrix with these values at the observed positions, in row order."""
        return SparseOperator(self.by_row.matrix(values), np.dtype(float))

    def residual(
        self, left: Array, right: Array, row_offsets: Array, column_offsets: Array
    ) -> float:
        """The relative residual, on the entries as they were given."""
        squares = self.as_given.native.residuals(
            np.c_[left, row_offsets, np.ones(len(left))].copy("C"),
            np.c_[right, np.ones(len(right)), column_offsets].copy("C"),
            None,
        )
        return float(np.sqrt(squares.sum() / len(self.as_given.values)))

    def in_full(self, by_row: Array, by_column: Array) -> tuple[Array, Array]:
        """With zeros put back for the rows and columns that have no entries."""
        rows = np.zeros((self.full_shape[0], *by_row.shape[1:]))
        columns = np.zeros((self.full_shape[1], *by_column.shape[1:]))
        rows[self.live_rows], columns[self.live_columns] = by_row, by_column
        return rows, columns

    def lacking(self, rank: int) -> int:
        """How many entries the rows and columns that have fewer than `rank` lack in all."""
        both = self.by_row, self.by_column
        return int(sum(np.maximum(rank - csr.counts, 0).sum() for csr in both))

    def oversampling(self, rank: int) -> float:
        """Entries for each degree of freedom. A row with too few entries has only that many."""
        return self.count / max(1, degrees_of_freedom(self.shape, rank, False) - self.lacking(rank))

    @cached_property
    def blocks(self) -> tuple[Array, Array]:
        """A label for each row and each column. Those that entries link have the same one."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        (n1, n2), csr = self.shape, self.by_row
        indptr = np.pad(csr.indptr, (0, n2), "edge")
        graph = csr_array((csr.values, csr.indices + n1, indptr), (n1 + n2,) * 2)
        labels = connected_components(graph, directed=False)[1]
        return labels[:n1], labels[n1:]

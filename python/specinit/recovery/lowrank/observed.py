"""The observed entries of a matrix, arranged for the solvers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _native
from ..._base.caching import cached_property
from ..._base.typing import Array
from ...operators.blocks import SparseDesign
from .entries import Triplets
from .factors import degrees_of_freedom

if TYPE_CHECKING:
    from ..._native._core import Csr


@dataclass(frozen=True)
class Side:
    """The entries grouped by row, or by column."""

    starts: Array
    partners: Array
    values: Array
    partner_count: int

    @cached_property
    def counts(self) -> Array:
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> Array:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def csr(self) -> "Csr":
        return _native.core.Csr(self.starts, self.partners, self.values, self.partner_count)

    @classmethod
    def grouping(
        cls, owners: Array, partners: Array, values: Array, shape: tuple[int, int]
    ) -> "Side":
        starts, order = _native.core.group_by_key(owners.astype(np.int64, copy=False), shape[0])
        return cls(
            starts, partners.astype(np.int32, copy=False).take(order), values.take(order), shape[1]
        )

    def transposed(self) -> "Side":
        return Side.grouping(
            self.partners, self.owners, self.values, (self.partner_count, len(self.counts))
        )

    def matrix(self, values: Array) -> Any:
        from scipy.sparse import csr_array

        return csr_array(
            (values, self.partners, self.starts), (len(self.counts), self.partner_count)
        )


class Observed:
    """Distinct entries, scaled to a mean square of 1, on the rows and columns that have any.

    A symmetric problem lists each entry on both sides of the diagonal.
    """

    def __init__(self, entries: Triplets, symmetric: bool) -> None:
        self.symmetric, self.full_shape = symmetric, entries.shape
        rows, columns, values = entries.rows, entries.columns, entries.values
        peak = float(np.abs(values).max()) or 1.0
        values = values / peak
        spread = float(np.sqrt(np.einsum("i,i->", values, values) / len(values))) or 1.0
        values /= spread
        self.unit = peak * spread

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
            side = self.by_row
            pairs = np.r_[side.owners, side.partners], np.r_[side.partners, side.owners]
            self.by_row = self._distinct(*pairs, np.tile(side.values, 2), strict=False)
        self.by_column = self.by_row if symmetric else self.by_row.transposed()
        self.count = len(self.by_row.values)

    def _distinct(self, rows: Array, columns: Array, values: Array, strict: bool) -> Side:
        """Sorted entries. Repeats must agree if `strict`; otherwise pairs are averaged."""
        if np.all(np.diff(rows * self.shape[1] + columns) > 0):
            starts = np.searchsorted(rows, np.arange(self.shape[0] + 1))
            return Side(starts, columns.astype(np.int32), values, self.shape[1])
        side = Side.grouping(columns, rows, values, self.shape[::-1]).transposed()
        repeats = np.flatnonzero(np.diff(side.partners) == 0)
        repeats = repeats[side.owners[repeats] == side.owners[repeats + 1]]
        if len(repeats) == 0:
            return side
        first, second = side.values[repeats], side.values[repeats + 1]
        if strict and not np.allclose(first, second, rtol=1e-12, atol=0):
            at = np.abs(first - second).argmax()
            entry = (
                int(self.live_rows[side.owners[repeats[at]]]),
                int(self.live_columns[side.partners[repeats[at]]]),
            )
            raise ValueError(
                f"observed lists entry {entry} more than once, as {first[at] * self.unit:g} and "
                f"{second[at] * self.unit:g}. Keep one value, or their mean."
            )
        side.values[repeats] = (first + second) / 2
        kept = [
            np.delete(array, repeats + 1) for array in (side.owners, side.partners, side.values)
        ]
        return Side.grouping(kept[0], kept[1], kept[2], self.shape)

    def design(self, values: Array) -> SparseDesign:
        """The matrix with these values at the observed positions, in row order."""
        return SparseDesign(self.by_row.matrix(values), np.dtype(float))

    def lacking(self, rank: int) -> int:
        """How many entries the lines that have fewer than `rank` lack in all."""
        sides = self.by_row, self.by_column
        return int(sum(np.maximum(rank - side.counts, 0).sum() for side in sides))

    def surplus(self, rank: int) -> float:
        """Entries for each degree of freedom. A line with too few entries only has that many."""
        return self.count / max(1, degrees_of_freedom(self.shape, rank, False) - self.lacking(rank))

    @cached_property
    def blocks(self) -> tuple[Array, Array]:
        """A label for each row and each column. Lines that entries link have the same one."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        (n1, n2), side = self.shape, self.by_row
        starts = np.pad(side.starts, (0, n2), "edge")
        graph = csr_array((side.values, side.partners + n1, starts), (n1 + n2,) * 2)
        labels = connected_components(graph, directed=False)[1]
        return labels[:n1], labels[n1:]

"""The observed entries of a matrix: reading them, and what their pattern can determine."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _native
from ..._base.alerts import name_some
from ..._base.checks import as_indices, as_real, as_shape, with_masks
from ..._base.memory import require_memory
from ..._base.typing import Array
from ...designs.adapt import is_sparse
from ...designs.blocks import SparseDesign
from .factors import degrees_of_freedom

if TYPE_CHECKING:
    from ..._native._core import Lines


@dataclass(frozen=True)
class Triplets:
    rows: Array
    columns: Array
    values: Array
    shape: tuple[int, int]
    single: bool  # whether the values were rounded to single precision


def read_entries(observed: Any, shape: Any) -> Triplets:
    """Stored zeros are observations. NaN and masked entries are missing."""
    stated = None if shape is None else as_shape(shape)
    if is_sparse(observed):
        if observed.ndim != 2:
            raise ValueError(f"observed has shape {observed.shape}. Pass a matrix.")
        stored = observed.tocoo()
        rows, columns, given, found = stored.row, stored.col, stored.data, observed.shape
    elif _is_triplet(observed):
        given, (rows, columns) = observed
        if stated is None:
            raise ValueError("observed is (values, (rows, cols)), so pass shape=(n1, n2) too.")
        found = stated
    elif _is_flat_triple(observed):
        raise ValueError(
            "observed looks like (rows, cols, values). Pass (values, (rows, cols)) with shape=, "
            "or an array if it is a matrix of three rows."
        )
    else:
        given = _with_nan(with_masks(observed))
        if given.ndim != 2:
            raise ValueError(
                f"observed has shape {given.shape}. Pass a matrix with NaN where entries are "
                "missing, a sparse matrix, or (values, (rows, cols))."
            )
        found, (rows, columns) = given.shape, np.nonzero(given == given)
        given = given[rows, columns]
    if stated not in (None, found):
        raise ValueError(f"shape is {stated}, but observed has shape {found}. Leave shape out.")

    given = _with_nan(given)
    values = as_real(given, "observed")
    rows, columns = as_indices(rows, "rows", found[0]), as_indices(columns, "cols", found[1])
    if not (values.ndim == 1 and values.shape == rows.shape == columns.shape):
        raise ValueError(
            f"observed has {values.shape} values, {rows.shape} rows and {columns.shape} cols. "
            "Pass three vectors of one length."
        )
    if not np.isfinite(values).all():
        if np.isinf(values).any():
            at = np.isinf(values).argmax()
            raise ValueError(
                f"observed has {values[at]} at ({rows[at]}, {columns[at]}). Entries must be "
                "finite; mark a missing one with NaN."
            )
        known = ~np.isnan(values)
        rows, columns, values = rows[known], columns[known], values[known]
    if len(values) == 0:
        raise ValueError("observed has no entries. Pass at least one that is not NaN.")
    require_memory(
        200 * sum(found),
        f"Factoring a matrix of shape {found}",
        "Number its lines from 0 without gaps.",
    )
    return Triplets(rows, columns, values, (found[0], found[1]), given.dtype.char in "ef")


def _is_triplet(observed: Any) -> bool:
    return (
        isinstance(observed, tuple | list)
        and len(observed) == 2
        and hasattr(observed[1], "__len__")
        and len(observed[1]) == 2
        and np.ndim(next(iter(observed[1]))) > 0
    )


def _is_flat_triple(observed: Any) -> bool:
    kinds = (
        [np.asarray(part).dtype.kind for part in observed[:4]]
        if isinstance(observed, tuple)
        else []
    )
    return len(kinds) == 3 and hasattr(observed[0], "shape") and sum(k in "iu" for k in kinds) >= 2


def _with_nan(values: Any) -> Array:
    """An array in which masked entries, None and pandas' NA have become NaN."""
    if np.ma.isMaskedArray(values):
        return np.where(np.ma.getmaskarray(values), np.nan, np.ma.getdata(values))
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = (
                values.to_numpy(float, na_value=np.nan)
                if hasattr(values, "to_numpy")
                else array.astype(float)
            )
    except (TypeError, ValueError) as error:
        raise ValueError(f"observed is not a rectangular array of numbers: {error}") from error
    return array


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
    def lines(self) -> "Lines":
        return _native.core.Lines(self.starts, self.partners, self.values, self.partner_count)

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

    def ambiguity(self, rank: int) -> str | None:
        """Each necessary test for uniqueness that fails at this rank, in words."""
        faults = []
        sides = [
            ("row", self.by_row, self.live_rows),
            ("column", self.by_column, self.live_columns),
        ]
        for (kind, side, live), size in zip(
            sides[: 2 - self.symmetric], self.full_shape, strict=False
        ):
            if len(live) < size:
                empty = np.delete(np.arange(size), live)
                faults.append(f"there are no entries in {name_some(kind, empty)}")
            if len(thin := live[side.counts < rank]):
                faults.append(
                    f"there are too few entries for rank {rank} in {name_some(kind, thin)}"
                )
        diagonal = (
            np.count_nonzero(self.by_row.owners == self.by_row.partners) if self.symmetric else 0
        )
        count = (self.count + diagonal) // 2 if self.symmetric else self.count
        freedom = degrees_of_freedom(self.shape, rank, self.symmetric)
        if count <= freedom and self.count < self.shape[0] * self.shape[1]:
            faults.append(f"{count} entries are too few for the {freedom} unknowns of rank {rank}")
        if blocks := self._unlinked_blocks():
            faults.append(blocks)
        return "; ".join(faults) + ". Predictions there are guesses." if faults else None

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

    def _unlinked_blocks(self) -> str | None:
        sizes = np.bincount(np.concatenate(self.blocks))
        if len(sizes) == 1:
            return None
        rows = self.live_rows[self.blocks[0] == sizes.argmin()]
        columns = self.live_columns[self.blocks[1] == sizes.argmin()]
        return (
            f"the entries form {len(sizes)} unlinked blocks, and nothing links the one of "
            f"{name_some('row', rows)} and {name_some('column', columns)} to the rest"
        )

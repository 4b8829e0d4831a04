"""Necessary tests for a pattern of observed entries to determine a low-rank matrix."""

from collections.abc import Iterator

import numpy as np

from ... import _tuning as tuning
from ..._base.alerts import name_some
from ..._base.arrays import count_nonzero
from ..._base.typing import Array
from ...linalg.eigen import EigenSolver
from ...operators.costs import hermitian_map
from ..factors import degrees_of_freedom
from .observed import Observed


def ambiguity(data: Observed, rank: int) -> str | None:
    """Each test that fails at this rank, in words."""
    faults = [*_thin_rows_and_columns(data, rank), *_too_few(data, rank), *_unlinked_blocks(data)]
    if not faults and rank > 1:
        faults += _weak_link(data, rank)
    return "; ".join(faults) + ". Predictions there are guesses." if faults else None


def _thin_rows_and_columns(data: Observed, rank: int) -> Iterator[str]:
    axes = [("row", data.by_row, data.live_rows, data.full_shape[0])]
    if not data.symmetric:
        axes.append(("column", data.by_column, data.live_columns, data.full_shape[1]))
    for kind, csr, live, size in axes:
        if len(live) < size:
            yield f"there are no entries in {name_some(kind, np.delete(np.arange(size), live))}"
        if len(thin := live[csr.counts < rank]):
            yield f"there are too few entries for rank {rank} in {name_some(kind, thin)}"


def _too_few(data: Observed, rank: int) -> Iterator[str]:
    count = data.count
    if data.symmetric:
        count = (count + count_nonzero(data.by_row.rows == data.by_row.indices)) // 2
    freedom = degrees_of_freedom(data.shape, rank, data.symmetric)
    if count <= freedom and data.count < data.cells:
        yield f"{count} entries are too few for the {freedom} unknowns of rank {rank}"


def _unlinked_blocks(data: Observed) -> Iterator[str]:
    sizes = np.bincount(np.concatenate(data.blocks))
    if len(sizes) > 1:
        block = _named(data, *(labels == sizes.argmin() for labels in data.blocks))
        yield (
            f"the entries form {len(sizes)} unlinked blocks, and nothing links the one of {block} "
            "to the rest"
        )


def _weak_link(data: Observed, rank: int) -> Iterator[str]:
    """Inside a block, U G and V G^-T fit as U and V do. Only links to the rest can fix G."""
    places = _places_along_narrowest_cut(data)
    if places is None:
        return
    (n1, n2), csr = data.shape, data.by_row
    ends = places[csr.rows], places[n1 + csr.indices]
    opened, closed = (
        np.bincount(end(*ends), minlength=n1 + n2) for end in (np.minimum, np.maximum)
    )
    links = np.cumsum(opened - closed)
    # Both parts need enough rows and columns for every G to move them.
    rows = np.cumsum(np.argsort(places) < n1)
    columns = np.arange(1, n1 + n2 + 1) - rows
    links[np.min([rows, columns, n1 - rows, n2 - columns], axis=0) < rank] = data.count
    cut = int(links.argmin())
    # A symmetric problem lists each link twice, and its G is a rotation.
    if links[cut] < (rank * (rank - 1) if data.symmetric else rank * rank):
        inside = places <= cut if 2 * cut < len(places) else places > cut
        yield (
            f"too few entries for rank {rank} link the block of "
            f"{_named(data, inside[:n1], inside[n1:])} to the rest"
        )


def _places_along_narrowest_cut(data: Observed) -> Array | None:
    """The rank of each row, and then each column, in Fiedler's order. None if no cut is narrow."""
    csr, roots = data.by_row, np.sqrt(data.by_column.counts)
    pattern, level = data.operator(np.ones(data.count)), roots / np.sqrt(data.count)
    per_entry = 1 / csr.counts

    def walk(block: Array) -> Array:
        """Two steps of a random walk on the pattern, without its stationary part."""
        image = pattern.product(per_entry, block / roots) / roots
        return image - np.einsum("bj,j->b", block, level)[:, None] * level

    solver, steps = EigenSolver(len(roots), np.dtype(float)), hermitian_map(pattern, walk, block=1)
    found = solver.run(steps, tuning.QUICK_WALK_PASSES)
    if found.values[0] < tuning.SLOW_MIXING:
        return None
    columns = solver.run(steps, tuning.FIEDLER_PASSES, found.vectors[:1]).vectors[:1] / roots
    order = np.argsort(np.r_[pattern.forward(columns)[:, 0] * per_entry, columns[0]])
    return np.argsort(order)


def _named(data: Observed, rows: Array, columns: Array) -> str:
    return (
        f"{name_some('row', data.live_rows[rows])} and "
        f"{name_some('column', data.live_columns[columns])}"
    )

"""Necessary tests for the intensities to determine the signal."""

import numpy as np

from ..._base.alerts import name_some
from ..._base.arrays import count_nonzero
from ...operators.gaussian import draw
from .columns import Columns

# Larger designs, and longer chains of rows, are trusted.
_MOST_COMPARED, _MOST_LINKS = 100_000, 1000


def ambiguity(columns: Columns) -> str | None:
    """Why the signal cannot be unique, if a test shows that."""
    problem = columns.problem
    if not columns.seen.all():
        return (
            f"no measurement involves {name_some('entry', np.flatnonzero(~columns.seen))} of the "
            "flattened signal, which the result leaves at zero."
        )
    if (equations := _distinct_rows(columns)) <= problem.unknowns:
        return (
            f"{equations} distinct measurements are too few for {problem.unknowns} unknowns. "
            "Take more measurements."
        )
    least, greatest = columns.extremes
    if least <= columns.rounding * greatest:
        return "the columns of A are linearly dependent. Drop the redundant ones."
    if part := _isolated_part(columns):
        return (
            f"no measurement joins {part} entries of the signal to the other {columns.n - part}, "
            "so each part has a sign or phase of its own. Add rows that involve both."
        )
    return None


def _distinct_rows(columns: Columns) -> int:
    """Repeated rows give a random signal the same intensity."""
    problem = columns.problem
    if problem.equations > _MOST_COMPARED or columns.n == 1:
        return problem.equations
    probe = draw((problem.rank, columns.n), problem.dtype, (0, 0)) * columns.scales
    parts = problem.rough.forward(problem.lift(probe)).view(float)
    levels = np.sort((problem.weights * np.einsum("ij,ij->i", parts, parts))[problem.weights > 0])
    return 1 + count_nonzero(levels[1:] != levels[:-1])


def _isolated_part(columns: Columns) -> int:
    """The size of a set of columns that shares no row with the rest, or 0.

    The set grows from one row, by products with random weights, in which nothing cancels.
    """
    problem = columns.problem
    # A 16-bit copy rounds small entries to zero. Single-precision masks keep them.
    design = problem.rough if problem.design.orthogonal_columns else problem.design
    probe = draw((1, columns.n), design.double, (0, 0)) * columns.scales
    weights, first = np.zeros(design.shape[0]), (problem.weights > 0).argmax()
    weights[first] = problem.weights[first]
    reached = design.product(weights, probe) != 0
    if reached.all():
        return 0
    weights = problem.weights * draw(weights.shape, weights.dtype, (0, 1))
    for _ in range(_MOST_LINKS):
        count = count_nonzero(reached)
        reached |= design.product(weights, probe * reached) != 0
        if reached.all():
            break
        if count_nonzero(reached) == count:
            return count
    return 0

"""What the pattern of A shows, found by products with random vectors, in which nothing cancels."""

from typing import NamedTuple

import numpy as np

from ... import _tuning as tuning
from ..._base.arrays import count_nonzero
from ..._base.precision import is_single
from ..._base.seeds import fixed_normals
from ..._base.typing import Array
from ...linalg.products import dot, row_squares
from ...operators import Operator


class Links(NamedTuple):
    reached: Array  # the columns that chains of rows lead to
    steps: int  # the rows in the longest of those chains
    neighbours: float  # the share of the columns that a single row leads to


def distinct_rows(operator: Operator, rows: Array, scales: Array) -> Array:
    """These rows, less multiples of others. Those share the ratio of two random intensities."""
    n, live = operator.shape[1], np.flatnonzero(rows)
    if len(live) > tuning.MOST_COMPARED_ROWS or n == 1:
        return rows
    sizes = np.abs(operator.forward(fixed_normals((2, n), operator.signal_dtype) * scales)[live])
    ratios = np.arctan2(sizes[:, 0], sizes[:, 1])
    rounding = min(_agreement(operator), tuning.CHANCE_REPEATS / max(1, len(live)))
    repeats = np.diff(np.sort(ratios)) <= rounding
    if not repeats.any():
        return rows
    distinct = rows.copy()
    distinct[live[ratios.argsort()[1:][repeats]]] = False
    return distinct


def column_spread(operator: Operator, weights: Array, column_squares: Array) -> float:
    """The share of the rows that a column lights: the participation ratio of a long one."""
    long = np.flatnonzero(column_squares >= column_squares.mean() / 2)
    j = long[len(long) // 2]
    unit = np.zeros((1, len(column_squares)), operator.signal_dtype)
    unit[0, j] = column_squares[j] ** -0.5
    shares = weights * row_squares(operator.forward(unit))
    return shares.sum() ** 2 / (dot(shares, shares) or 1) / count_nonzero(weights)


def follow_links(operator: Operator, weights: Array, scales: Array, columns: Array) -> Links:
    """Which of these columns are linked to the first, by chains of rows that pass through them.

    Chains that are too long to follow are trusted to reach them all.
    """
    probe = fixed_normals((1, operator.shape[1]), operator.signal_dtype)[0] * scales
    mixed = weights * (1 + np.sin(np.arange(len(weights))) / 2)  # so that no rows cancel
    reached = np.arange(len(columns)) == columns.argmax()
    neighbours, total = 1.0, count_nonzero(columns)
    for steps in range(tuning.MOST_LINKS):
        count = count_nonzero(reached)
        if steps == 1:
            neighbours = count / total
        if count == total:
            return Links(reached, steps, neighbours)
        reached |= columns & (operator.product(mixed, (probe * reached)[None])[0] != 0)
        if count_nonzero(reached) == count:
            return Links(reached, tuning.MOST_LINKS, neighbours)
    return Links(columns, tuning.MOST_LINKS, neighbours)


def thinly_measured(operator: Operator, weights: Array, most: int) -> tuple[Array, Array]:
    """The columns that no row of any weight involves, and those that 1 to `most` rows do.

    For random g and h, the matrix M_kl = sum_i g_ki h_li A_ij has the rank of column j's count.
    """
    size, roots = most + 1, np.sqrt(weights).astype(operator.projection_dtype)
    g, h = fixed_normals((2, size, len(weights)), weights.dtype)
    sums = np.array([[operator.adjoint((roots * a * b)[:, None])[0] for a in g] for b in h]).T
    norms = np.abs(sums).max(axis=(1, 2))
    sums /= np.where(norms > 0, norms, 1)[:, None, None]
    thin = (norms > 0) & (np.abs(np.linalg.det(sums)) < _agreement(operator))
    thin[thin] = np.linalg.svd(sums[thin], compute_uv=False)[:, -1] < _agreement(operator)
    return norms == 0, thin


def _agreement(operator: Operator) -> float:
    """How closely two products agree that are equal in exact arithmetic."""
    return tuning.SINGLE_AGREEMENT if is_single(operator.dtype) else tuning.DOUBLE_AGREEMENT

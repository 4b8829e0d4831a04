"""What the pattern of A shows, found by products with random vectors, in which nothing cancels."""

import numpy as np

from ... import _tuning as tuning
from ..._base.arrays import count_nonzero
from ..._base.seeds import fixed_normals
from ..._base.typing import Array
from ...linalg.products import row_squares
from ...operators import Operator


def count_distinct_rows(operator: Operator, weights: Array, scales: Array) -> int:
    """Of those with any weight. Repeated rows give a random signal the same intensity."""
    n, live = operator.shape[1], weights > 0
    if count_nonzero(live) > tuning.MOST_COMPARED_ROWS or n == 1:
        return count_nonzero(live)
    probe = fixed_normals((1, n), operator.signal_dtype) * scales
    intensities = np.sort((weights * row_squares(operator.forward(probe)))[live])
    return 1 + count_nonzero(intensities[1:] != intensities[:-1])


def isolated_columns(operator: Operator, weights: Array, scales: Array) -> int:
    """The size of the set of columns that chains of rows link to one row, or 0 if that is all."""
    probe = fixed_normals((1, operator.shape[1]), operator.signal_dtype) * scales
    one_row, first = np.zeros(len(weights)), (weights > 0).argmax()
    one_row[first] = weights[first]
    reached = operator.product(one_row, probe) != 0
    if reached.all():
        return 0
    mixed = weights * fixed_normals(weights.shape, weights.dtype, which=1)
    for _ in range(tuning.MOST_LINKS):
        count = count_nonzero(reached)
        reached |= operator.product(mixed, probe * reached) != 0
        if reached.all():
            break
        if count_nonzero(reached) == count:
            return count
    return 0

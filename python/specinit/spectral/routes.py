"""Which way to the top of D should be fastest. This depends on sizes and costs alone."""

import math
from typing import Any, NamedTuple

import numpy as np

from .. import _tuning as tuning
from .._base.precision import in_double
from ..linalg.eigen import EigenSolver
from ..operators.costs import Costs


class Route(NamedTuple):
    matrix_free: bool  # whether to iterate on A first
    mixed_precision: bool = False  # whether most of those passes use a low-precision copy
    max_passes: int | None = None  # after which to give that up
    may_form: bool = True  # whether D is formed if the iteration is skipped, or fails


def choose_route(
    shape: tuple[int, int],
    dtype: np.dtype[Any],
    costs: Costs,
    solver: EigenSolver,
    *,
    weighted_rows: int,
    passes_left: int | None,
    well_conditioned: bool,
    memory: float,
) -> Route:
    """Compares the costs, for each row of nonzero weight, of the three ways to solve."""
    (m, n), size = shape, shape[1] ** 2 * in_double(dtype).itemsize
    may_form = solver.method == "auto" and size < tuning.MEMORY_SHARE * memory
    if may_form and n <= tuning.ALWAYS_FORMED:
        return Route(matrix_free=False)

    digits = -math.log10(min(solver.tol, 0.1))
    passes = solver.k + digits * _passes_per_digit(m / n)
    exact = passes * costs.product
    mixed = (
        (passes + tuning.RESTART_PASSES) * costs.low_product
        + (tuning.COPY_PASSES + digits // tuning.DIGITS_PER_REFINEMENT) * costs.product
        + tuning.REFINEMENT_COST / weighted_rows
    )
    has_room = passes_left is None or passes_left > tuning.LEAST_MIXED_PASSES
    use_mixed = well_conditioned and has_room and mixed < exact
    if not may_form:
        return Route(True, use_mixed, passes_left, may_form=False)

    iterated = mixed if use_mixed else exact
    formed = costs.accumulate + tuning.FORMED_BYTE_COST * size / weighted_rows
    least, most = tuning.MODEST_MATRIX_BYTES
    is_modest = size <= min(most, max(least, tuning.MODEST_SHARE_OF_A * m * n * dtype.itemsize))
    if is_modest and formed <= iterated:
        return Route(matrix_free=False)
    # A narrow gap shows only on the way. Give up once forming D would have been much faster.
    patience = tuning.PATIENCE_IN_FORMED_COSTS * passes * formed / iterated
    fewest = tuning.PASSES_BEFORE_MODEST if is_modest else tuning.PASSES_BEFORE_LARGE
    return Route(True, use_mixed, passes_left or int(max(fewest, patience)))


def _passes_per_digit(alpha: float) -> float:
    """For block Lanczos on typical problems. More measurements widen the gap."""
    return 1 + tuning.GAP_PASSES / math.sqrt(max(alpha, tuning.NARROWEST_RATIO))

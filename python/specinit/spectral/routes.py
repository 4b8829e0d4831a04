"""Which way to the top of D should be fastest. This depends on sizes and costs alone."""

import math
from typing import Any, NamedTuple

import numpy as np

from .. import _tuning as tuning
from .._base.precision import in_double
from .._base.typing import Array
from ..linalg.dense_eigen import suits_lapack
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
    slowness: float = 1.0,
    passes_left: int | None,
    well_conditioned: bool,
    memory: float,
) -> Route:
    """Compares the costs, for each row of nonzero weight, of the three ways to solve.

    `slowness` multiplies the number of passes that a typical problem takes.
    """
    (m, n), size = shape, shape[1] ** 2 * in_double(dtype).itemsize
    may_form = solver.method == "auto" and size < tuning.MEMORY_SHARE * memory
    if may_form and n <= tuning.ALWAYS_FORMED:
        return Route(matrix_free=False)

    passes, is_narrow = (
        expected_passes(solver, m / n, slowness),
        passes_left is None and solver.is_narrow,
    )
    # Each further vector costs its arithmetic, however many share a read.
    width = max(1, solver.k / max(2, costs.block))
    overhead = tuning.PASS_COST / weighted_rows
    exact = passes * (width * costs.product + overhead) * (tuning.NARROW_SHARE if is_narrow else 1)
    refinements = _digits(solver) // tuning.DIGITS_PER_REFINEMENT
    mixed = (
        (passes + tuning.RESTART_PASSES) * (width * costs.low_product + overhead)
        + (tuning.COPY_PASSES + refinements) * costs.product
        + tuning.REFINEMENT_COST / weighted_rows
    )
    has_room = passes_left is None or passes_left > tuning.LEAST_MIXED_PASSES
    use_mixed = well_conditioned and has_room and not is_narrow and mixed < exact
    if not may_form:
        return Route(True, use_mixed, passes_left, may_form=False)

    iterated = mixed if use_mixed else exact
    solving = passes * width * size * tuning.READ_COST["memory"]
    if suits_lapack(solver, passes):
        solving = tuning.LAPACK_COST * n * size * in_double(dtype).itemsize / 64
    formed = costs.accumulate + (tuning.FORMED_BYTE_COST * size + solving) / weighted_rows
    least, most = tuning.MODEST_MATRIX_BYTES
    is_modest = size <= min(most, max(least, tuning.MODEST_SHARE_OF_A * m * n * dtype.itemsize))
    if formed <= iterated and (is_modest or suits_lapack(solver, passes)):
        return Route(matrix_free=False)
    # A narrow gap shows only on the way. Give up once forming D would have been much faster.
    patience = tuning.PATIENCE_IN_FORMED_COSTS * passes * formed / iterated
    fewest = tuning.PASSES_BEFORE_MODEST if is_modest else tuning.PASSES_BEFORE_LARGE
    return Route(True, use_mixed, passes_left or int(max(fewest, patience)))


def slowness_of(weights: Array, alpha: float) -> float:
    """Passes grow as the root of the spectrum's width. One row alone reaches z n / m."""
    depth, top = -weights.min() / max(alpha, 1), weights.max()
    return math.sqrt(depth / top) if depth > top > 0 else 1.0


def expected_passes(solver: EigenSolver, alpha: float, slowness: float) -> float:
    """For block Lanczos with a vector for each pair. More measurements widen the gap."""
    per_digit = 1 + tuning.GAP_PASSES / math.sqrt(max(alpha, tuning.NARROWEST_RATIO))
    return 1 + _digits(solver) * slowness * (per_digit if solver.k == 1 else tuning.BULK_PASSES)


def _digits(solver: EigenSolver) -> float:
    return -math.log10(min(solver.tol, 0.1))

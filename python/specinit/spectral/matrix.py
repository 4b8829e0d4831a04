"""D = A^H diag(T(y)) A / m, as an array."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._base.arrays import max_abs
from .._base.checks import NonFiniteDesign, as_measurements, check_callable, check_finite, evaluate
from .._base.memory import require_memory
from .._base.precision import in_double
from .._base.typing import Array, Elementwise
from ..operators import Design, WeightedSum, as_design
from ..preprocess import is_built_in


def weights_for(y: Array, T: Elementwise) -> Array:
    """z = T(y), for measurements that are already clean."""
    if is_built_in(T):
        return T._weights(y)
    check_callable(T, "T", "preprocess.Truncate(3)")
    weights = evaluate(T, y, "T(y)")
    check_finite(weights, "T(y)", "Bound T, for example with np.clip.")
    return weights


def check_usable(rows: int, weighted: bool) -> None:
    if rows == 0:
        raise ValueError("There are no rows in A to estimate from. Pass at least one measurement.")
    if not weighted:
        raise ValueError(
            f"T(y) is zero for all {rows} measurements, so D is zero and has no top direction. "
            "Scale the threshold of T to the size of y."
        )


def require_matrix_memory(n: int, dtype: np.dtype[Any], copies: float) -> None:
    require_memory(
        copies * n * n * in_double(dtype).itemsize,
        f"The {n} x {n} data matrix",
        "estimate(A, y, T) finds its top eigenvectors without forming it.",
    )


def weighted_sum(design: Design, weights: Array, copies: float = 1) -> WeightedSum:
    """The double-precision sum of z a a^H, of which only the lower triangle counts."""
    require_matrix_memory(design.shape[1], design.dtype, copies)
    total = design.weighted_sum(weights)
    # Every entry of A reaches the diagonal, and no entry of the sum overflows before that does.
    if not has_finite_diagonal(total.values):
        raise NonFiniteDesign
    return total


def mirrored(total: Array, scale: float, out: Array) -> Array:
    _native.core.mirror_triangle(total, scale, out)
    return out


def has_finite_diagonal(matrix: Array) -> bool:
    return max_abs(matrix.diagonal().copy()) < math.inf


def form_matrix(design: Design, weights: Array, dtype: np.dtype[Any]) -> WeightedSum:
    total = weighted_sum(design, weights, copies=1 if dtype == design.double else 1.5)
    out = total.values if dtype == design.double else np.empty(total.values.shape, dtype)
    m = design.shape[0]
    return WeightedSum(mirrored(total.values, 1 / m, out), total.size / m)


def data_matrix(A: Any, y: ArrayLike, T: Elementwise, *, progress: bool | None = None) -> Array:
    """D = A^H diag(T(y)) A / m as a full Hermitian array, in the precision of A."""
    design = as_design(A, progress=progress)
    weights = weights_for(as_measurements(y, design.measurement_shape, A), T)
    check_usable(design.shape[0], weighted=True)
    D = form_matrix(design, weights, design.dtype).values
    if not has_finite_diagonal(D):
        raise ValueError(f"D overflows {D.dtype}. Rescale A or T(y), or use double precision.")
    return D

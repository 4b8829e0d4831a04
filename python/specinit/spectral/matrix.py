"""D = A^H diag(T(y)) A / m, as an array."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import NonFiniteDesign, as_measurements, check_callable, check_finite, evaluate
from .._base.memory import require_memory
from .._base.precision import in_double
from .._base.typing import Array, Elementwise
from ..linalg.products import mirrored
from ..linalg.rounding import has_finite_diagonal
from ..operators import Operator, as_operator
from ..operators.rows import WeightedSum
from ..preprocess import is_built_in


def weights_for(y: Array, T: Elementwise) -> Array:
    """Z = T(y), for measurements that are already clean."""
    if is_built_in(T):
        return T(y)
    check_callable(T, "T", "preprocess.Truncate(3)")
    weights = evaluate(T, y, "T(y)")
    check_finite(weights, "T(y)", "Bound T, for example with np.clip.")
    return weights


def check_usable(rows: int, weighted: bool) -> None:
    """Refuse a D of no rows, or of none with any weight."""
    if rows == 0:
        raise ValueError("There are no rows in A to estimate from. Pass at least one measurement.")
    if not weighted:
        raise ValueError(
            f"T(y) is zero for all {rows} measurements, so D is zero and has no top direction. "
            "Scale the threshold of T to the size of y."
        )


def require_matrix_memory(n: int, dtype: np.dtype[Any], copies: float) -> None:
    """Refuse at once if so many copies of D cannot fit."""
    require_memory(
        copies * n * n * in_double(dtype).itemsize,
        f"The {n} x {n} data matrix",
        "estimate(A, y, T) finds its top eigenvectors without forming it.",
    )


def weighted_sum(operator: Operator, weights: Array, copies: float = 1) -> WeightedSum:
    """The double-precision sum of z a a^H, of which only the lower triangle counts."""
    require_matrix_memory(operator.shape[1], operator.dtype, copies)
    total = operator.weighted_sum(weights)
    if not has_finite_diagonal(total.values):
        raise NonFiniteDesign
    return total


def form_matrix(operator: Operator, weights: Array, dtype: np.dtype[Any]) -> WeightedSum:
    """D in full, and its size."""
    total = weighted_sum(operator, weights, copies=1 if dtype == operator.signal_dtype else 1.5)
    out = total.values if dtype == operator.signal_dtype else np.empty(total.values.shape, dtype)
    m = operator.shape[0]
    return WeightedSum(mirrored(total.values, 1 / m, out), total.size / m)


def data_matrix(A: Any, y: ArrayLike, T: Elementwise, *, progress: bool | None = None) -> Array:
    """The matrix D = A^H diag(T(y)) A / m.

    Parameters
    ----------
    A : matrix or operator
        m x n: anything that `estimate` takes.
    y : array_like
        One real measurement for each row.
    T : callable
        A vectorised function that turns each y into the weight of its row.
    progress : bool, optional
        Force the bar for the pass over streamed input on or off.

    Returns
    -------
    ndarray
        n x n and Hermitian, in the precision of A.

    Examples
    --------
    >>> import specinit as si
    >>> si.data_matrix([[1, 2], [3, 4]], [1, -1], si.preprocess.Identity()).tolist()
    [[-4.0, -5.0], [-5.0, -6.0]]
    """
    operator = as_operator(A, progress=progress)
    weights = weights_for(as_measurements(y, operator.measurement_shape, A), T)
    check_usable(operator.shape[0], weighted=True)
    D = form_matrix(operator, weights, operator.dtype).values
    if not has_finite_diagonal(D):
        raise ValueError(f"D overflows {D.dtype}. Rescale A or T(y), or use double precision.")
    return D

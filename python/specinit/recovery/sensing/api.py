"""The public function: from users' arguments and units to the measurements, and back."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import _tuning as tuning
from ..._base.checks import as_count, as_measurements, as_number, as_numeric, as_real, check_choice
from ..._base.precision import is_single
from ..._base.seeds import Purpose, stream_for
from ..._base.typing import Array, Seed
from ..arguments import check_start, tolerance
from ..factors import balanced, positive_part
from ..monitor import Monitor
from ..results import LowRank
from .measurements import Factorisation, Measurements, isometric_weights, sensing_operator
from .policy import by_gauss_newton, by_gradient_descent
from .uniqueness import ambiguity


def matrix_sensing(
    A: Any,
    y: ArrayLike,
    rank: int,
    *,
    symmetric: bool = False,
    method: str = "auto",
    shape: tuple[int, int] | None = None,
    x0: Any = None,
    tol: float | None = None,
    callback: Callable[[tuple[Array, Array]], Any] | None = None,
    max_iterations: int = 10_000,
    step: float | None = None,
    seed: Seed = 0,
    progress: bool | None = None,
) -> LowRank:
    """A real low-rank matrix M from measurements y_i = <A_i, M>.

    Parameters
    ----------
    A : array_like or operator
        An (m, n1, n2) array. Or, together with `shape`, anything that `estimate` takes, acting on
        M.ravel().
    y : array_like
        The m measurements.
    rank : int
        The most components to use.
    symmetric : bool, default False
        Whether M is symmetric and positive semidefinite. The A_i need not be.
    method : {"auto", "gradient"}
        A spectral start, followed by Gauss-Newton or by plain gradient descent.
    shape : tuple of int, optional
        The shape of M, where A does not show it.
    x0 : array_like or tuple of array_like, optional
        A start in place of the spectral one: X if symmetric, and otherwise (U, V).
    tol : float, optional
        The residual that counts as solved: 1e-7 in double precision, 1e-5 in single.
    callback : callable, optional
        Called with the factors (U, V) after each iteration. Return True, or raise StopIteration, to
        stop.
    max_iterations : int, default 10000
        Over all stages together.
    step : float, optional
        For "gradient", in units of 1 / sigma_1. The default is 1 / 3.
    seed : int, SeedSequence, Generator or None, default 0
        For the start.
    progress : bool, optional
        Force the progress bar on or off.

    Returns
    -------
    LowRank
        The factors, with their `status`.

    References
    ----------
    C. Ma, "Generic analysis of local convergence" (lecture, University of Chicago, 2021), Theorem
    8.2, for gradient descent.

    P. Zilber and B. Nadler, "GNMR: A Provable One-Line Algorithm for Low Rank Matrix Recovery",
    SIAM Journal on Mathematics of Data Science 4 (2022), for Gauss-Newton.

    Examples
    --------
    >>> import numpy as np, specinit as si
    >>> M, A = np.outer([1, 2, 3], [1, 0, -1, 2]), si.standard_normal((10, 3, 4), seed=0)
    >>> found = si.matrix_sensing(A, np.tensordot(A, M), rank=1)
    >>> found.status, np.allclose(found.to_dense(), M, atol=1e-5)
    ('solved', True)
    """
    check_choice(method, "method", ("auto", "gradient"))
    if method == "auto" and step is not None:
        raise ValueError('step applies only to method="gradient". "auto" finds its own steps.')
    step = tuning.SENSING_STEP if step is None else as_number(step, "step", above=0)
    operator, shape = sensing_operator(A, shape, symmetric, progress)
    rank, factorisation = min(as_count(rank, "rank"), *shape), Factorisation(shape, symmetric)
    tol = tolerance(tol, is_single(operator.dtype) or is_single(as_numeric(y, "y").dtype))
    monitor = Monitor("matrix_sensing", tol, max_iterations, callback, progress)
    stream = stream_for(seed, Purpose.START)
    weights = isometric_weights(operator, factorisation, method == "auto", stream)
    y = np.where(weights > 0, as_measurements(y, operator.measurement_shape, A), 0)
    largest = float(np.abs(y).max()) or 1.0
    unit = largest * math.sqrt(np.sum(weights * (y / largest) ** 2)) or 1.0
    data = Measurements(operator, y / unit, weights, factorisation)
    start = None if x0 is None else _given_start(x0, factorisation, rank) / math.sqrt(unit)

    def present(factors: tuple[Array, Array]) -> tuple[Array, Array]:
        return factors[0] * math.sqrt(unit), factors[1] * math.sqrt(unit)

    with monitor.presenting(present):
        if not y.any():
            monitor.begin("the zero matrix, for data that are all zero")
            Z, residual = factorisation.stack(*(np.zeros((size, 0)) for size in shape)), 0.0
        elif method == "auto":
            Z, residual = by_gauss_newton(data, monitor, rank, start, stream[0])
        else:
            Z, residual = by_gradient_descent(data, monitor, rank, start, stream[0], step)

    left, right = factorisation.split(Z)
    if symmetric and y.any():
        left = right = positive_part(left, right, rank)
    else:
        left, right, _ = balanced(left, right)
    doubt = ambiguity(data, factorisation.stack(left, right))
    outcome = monitor.conclude(residual, residual <= monitor.tol, not monitor.must_stop, doubt)
    offsets = np.zeros(shape[0]), np.zeros(shape[1])
    return LowRank(*outcome, left.shape[1], *present((left, right)), *offsets)


def _given_start(x0: Any, factorisation: Factorisation, rank: int) -> Array:
    given, sizes = x0, list(factorisation.shape)
    if factorisation.symmetric:
        given, sizes = [x0], sizes[:1]
    parts = [as_real(part, "x0") for part in given]
    parts = [part[:, None] if part.ndim == 1 else part for part in parts]
    shapes, wanted = [part.shape for part in parts], [(size, rank) for size in sizes]
    if shapes != wanted:
        raise ValueError(f"x0 has shapes {shapes}. Pass factors of shapes {wanted}.")
    Z = np.concatenate(parts)
    check_start(Z)
    return Z

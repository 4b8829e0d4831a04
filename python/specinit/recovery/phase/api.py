"""The public functions: from users' arguments and units to a plan and a likelihood, and back."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._base.checks import as_count, as_measurements, as_number, as_numeric, check_choice
from ..._base.labels import column_labels, in_order_of
from ..._base.precision import is_single
from ..._base.seeds import Purpose, generator_for
from ..._base.typing import Array, Seed
from ...operators import Operator, as_operator
from ...operators.adapt import result_shape
from ...operators.costs import for_many_passes
from ...operators.real_signal import on_real_signals
from ..arguments import check_start, tolerance
from ..likelihoods import AmplitudeLikelihood
from ..monitor import Monitor
from ..results import Recovery
from .descent import Fit
from .noise import noisy_row_square
from .plan import PhasePlan
from .policy import Policy
from .uniqueness import ambiguity
from .wirtinger import wirtinger_flow


def phase_retrieval(
    A: Any,
    y: ArrayLike,
    *,
    method: str = "auto",
    real: bool = False,
    x0: ArrayLike | None = None,
    tol: float | None = None,
    callback: Callable[[Array], Any] | None = None,
    max_iterations: int = 20_000,
    step: float | None = None,
    seed: Seed = 0,
    progress: bool | None = None,
) -> Recovery:
    """The signal x from intensities y = |A x|^2, up to a sign or a global phase.

    By default a spectral start is refined by L-BFGS, with message passing first where measurements
    are few, and with other starts if the data are not fitted. The result's `stages` tell the route.

    Parameters
    ----------
    A : matrix or operator
        m x n: anything that `estimate` takes. A real A means a real signal.
    y : array_like
        The m intensities. Noise, negative values and photon counts need no options.
    method : {"auto", "wirtinger_flow"}
        The second is plain gradient descent on the intensities, and needs more measurements.
    real : bool, default False
        Whether the signal is real although A is complex.
    x0 : array_like, optional
        A start, which is tried before the spectral one.
    tol : float, optional
        The residual that counts as solved: 1e-7 in double precision, 1e-5 in single.
    callback : callable, optional
        Called with x after each iteration. Return True, or raise StopIteration, to stop.
    max_iterations : int, default 20000
        Over all stages together.
    step : float, optional
        For "wirtinger_flow", in units of 1 / |x|^2: 0.1 for real signals, 0.2 for complex.
    seed : int, SeedSequence, Generator or None, default 0
        For starts and restarts.
    progress : bool, optional
        Force the progress bar on or off.

    Returns
    -------
    Recovery
        The signal `x`, with its `status`. A warning comes with one that is not to be trusted.

    References
    ----------
    M. Mondelli and A. Montanari, "Fundamental Limits of Weak Recovery with Applications to Phase
    Retrieval", arXiv:1708.05932.

    P. Schniter, S. Rangan and A. K. Fletcher, "Vector Approximate Message Passing for the
    Generalized Linear Model", arXiv:1612.01186.

    C. Ma, "Generic analysis of local convergence" (lecture, University of Chicago, 2021), Theorem
    8.5, for Wirtinger flow.

    Examples
    --------
    >>> import specinit as si
    >>> A, y, x = si.sample(si.models.PhaseRetrieval(field="complex"), n=100, m=400, seed=0)
    >>> found = si.phase_retrieval(A, y)
    >>> found.status, si.distance(found.x, x) < 1e-5
    ('solved', True)
    """
    check_choice(method, "method", ("auto", "wirtinger_flow"))
    if step is not None and method == "auto":
        raise ValueError(
            'step applies only to method="wirtinger_flow". "auto" finds its own steps.'
        )
    step = None if step is None else as_number(step, "step", above=0)
    given = as_operator(A, progress=progress)
    tol = tolerance(tol, is_single(given.dtype))
    monitor = Monitor("phase_retrieval", tol, max_iterations, callback, progress)
    intensities, operator = _intensities(y, given, A), for_many_passes(given)
    operator = on_real_signals(operator) if real else operator
    start, shape = _given_start(x0, A, operator, 1, given.signal_shape), result_shape(given, y)
    return _solve(
        operator, intensities, 1, start, monitor, seed, lambda X: X[0].reshape(shape), method, step
    )


def quadratic_sensing(
    A: Any,
    y: ArrayLike,
    rank: int,
    *,
    x0: ArrayLike | None = None,
    tol: float | None = None,
    callback: Callable[[Array], Any] | None = None,
    max_iterations: int = 20_000,
    seed: Seed = 0,
    progress: bool | None = None,
) -> Recovery:
    """The n x rank matrix X from y_i = |X^T a_i|^2, up to a rotation.

    This is a network with one hidden layer of quadratic activations.

    Parameters
    ----------
    A : matrix or operator
        m x n, with the inputs a_i as its rows: anything that `estimate` takes.
    y : array_like
        The m outputs.
    rank : int
        The number of columns of X. Too many do no harm to X X^T.
    x0 : array_like, optional
        An n x rank start, which is tried before the spectral one.
    tol, callback, max_iterations, seed, progress
        As in `phase_retrieval`.

    Returns
    -------
    Recovery
        X as its `x`, with its `status`.

    References
    ----------
    C. Ma, "Generic analysis of local convergence" (lecture, University of Chicago, 2021).

    Examples
    --------
    >>> import specinit as si
    >>> A, X = si.standard_normal((300, 20), seed=0), si.standard_normal((20, 2), seed=1)
    >>> found = si.quadratic_sensing(A, ((A @ X) ** 2).sum(axis=1), rank=2)
    >>> si.factor_distance(found.x, X) < 1e-5
    True
    """
    given, rank = as_operator(A, progress=progress), as_count(rank, "rank")
    if rank > given.shape[1]:
        raise ValueError(f"rank is {rank}, but A has only {given.shape[1]} columns. Lower it.")
    tol = tolerance(tol, is_single(given.dtype))
    monitor = Monitor("quadratic_sensing", tol, max_iterations, callback, progress)
    intensities, operator = _intensities(y, given, A), for_many_passes(given)
    start = _given_start(x0, A, operator, rank, (given.shape[1], rank))
    return _solve(operator, intensities, rank, start, monitor, seed, lambda X: X[:rank].T)


def _intensities(y: ArrayLike, operator: Operator, A: Any) -> Array:
    intensities = as_measurements(y, operator.measurement_shape, A)
    if len(intensities) == 0:
        raise ValueError("There are no rows in A. Pass at least one measurement.")
    return intensities


def _given_start(
    x0: ArrayLike | None, A: Any, operator: Operator, rank: int, shape: tuple[int, ...]
) -> Array | None:
    """x0 as a (rank, n) block."""
    if x0 is None:
        return None
    x = as_numeric(in_order_of(column_labels(A), x0, "x0", "the columns of A"), "x0")
    n, real = operator.shape[1], operator.dtype.kind != "c"
    if x.shape != shape and not (rank == 1 and x.shape in ((n,), (n, 1))):
        raise ValueError(f"x0 has shape {x.shape}, but the signal has shape {shape}.")
    check_start(x)
    if real and np.any(x.imag):
        raise TypeError("x0 is complex, but the signal is real. Pass a real x0, or a complex A.")
    return np.array((x.real if real else x).reshape(n, rank).T, operator.signal_dtype, order="C")


def _solve(
    operator: Operator,
    y: Array,
    rank: int,
    x0: Array | None,
    monitor: Monitor,
    seed: Seed,
    arrange: Callable[[Array], Array],
    method: str = "auto",
    step: float | None = None,
) -> Recovery:
    """Solves in units in which the brightest intensity is 1. `arrange` gives X the user's shape."""
    rng, unit = generator_for(seed, Purpose.START), math.sqrt(float(np.abs(y).max())) or 1.0
    y = y / unit
    y /= unit  # in two steps, since unit**2 may be out of range
    plan = PhasePlan(operator, row_offset=0.0 if method == "auto" else math.inf)
    if method == "auto" and (row_offset := noisy_row_square(plan.row_squares, y)):
        plan = plan.with_row_offset(row_offset)
    y[plan.weights == 0] = 0  # nothing can explain what a dead row recorded
    data = AmplitudeLikelihood(y, plan.weights)
    start = None if x0 is None else x0 / unit * plan.seen

    def present(X: Array) -> Array:
        return arrange((X * unit).astype(operator.dtype, copy=False))

    doubt = ambiguity(plan, rank)
    with monitor.presenting(present):
        if data.energy == 0:
            monitor.begin("the zero signal, for lack of light")
            residual = 1.0 if y.any() else 0.0
            fit = Fit(np.zeros((rank, plan.n), plan.dtype), residual, residual, loss=0.0)
        elif method == "auto":
            fit = Policy(plan, data, rank, monitor, rng).solve(start)
        else:
            fit = wirtinger_flow(plan, y, monitor, start, step)
    fitted = fit.error <= monitor.tol
    return Recovery(*monitor.conclude(fit.residual, fitted, fit.finished, doubt), present(fit.x))

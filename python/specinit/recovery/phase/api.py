"""The public functions: from users' arguments and units to a plan and a likelihood, and back."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._base.checks import as_count, as_measurements, as_number, as_numeric, check_choice
from ..._base.labels import column_labels, in_order_of, like_measurements
from ..._base.precision import is_single
from ..._base.seeds import Purpose, generator_for
from ..._base.typing import Array, Seed
from ...operators import Operator, as_operator
from ...operators.adapt import result_shape
from ...operators.costs import for_many_passes, quicker_copy
from ...operators.real_entries import as_real_if_it_is
from ...operators.real_signal import on_real_signals
from ..arguments import check_start, tolerance
from ..monitor import Monitor
from ..results import Recovery
from .detector import Detector
from .histogram import are_roots_of_counts
from .plan import PhasePlan
from .policy import Policy, looks_like_amplitudes, no_light
from .polish import Solution
from .uniqueness import ambiguity
from .wirtinger import wirtinger_flow


def phase_retrieval(
    A: Any,
    y: ArrayLike,
    *,
    method: str = "auto",
    real: bool | None = None,
    saturation: float | None = None,
    background: float | None = None,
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
        m x n: anything that `estimate` takes.
    y : array_like
        The m intensities. Noise, negative values and photon counts need no options, and nor do
        hot or dead pixels. NaN and masked entries are missing.
    method : {"auto", "wirtinger_flow"}
        The second is plain gradient descent on the intensities, and needs more measurements.
    real : bool, optional
        Whether the signal is real. By default it is complex under a complex A. Under a real A it is
        real, unless a complex one fits far better, which is then found only up to conjugation.
    saturation : float, optional
        The level at which the detector clips. By default it is found from y.
    background : float, optional
        A constant that was added to every intensity. By default it is found from the data.
    x0 : array_like, optional
        A start, which is tried first. Under noise, one that explains y well is the only start.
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
    measured, operator = _measurements(y, given, A, saturation, background), for_many_passes(given)
    is_complex = operator.dtype.kind == "c" if real is None else not real
    if real:
        operator = on_real_signals(operator)
    elif method == "auto":
        operator = as_real_if_it_is(operator)
    elif is_complex and operator.dtype.kind != "c":
        raise ValueError('real=False under a real A needs method="auto".')
    if real is not None and not real and given.signal_dtype != given.projection_dtype:
        raise ValueError("real=False, but A is an operator that acts only on real signals.")
    # Only a matrix of real entries can act on the real and imaginary parts of x in turn.
    splits = not real and method == "auto" and operator.projection_dtype.kind != "c"
    start = _given_start(x0, A, operator, 1, given.signal_shape, may_split=splits)
    shape = result_shape(given, y)

    def arrange(X: Array) -> Array:
        if splits and (is_complex or len(X) > 1):
            X = X[:1] + 1j * (X[1:2] if len(X) > 1 else np.zeros_like(X))
        return X[0].reshape(shape)

    run = _Run(operator, measured, monitor, seed, arrange)
    if method == "auto":
        rank = 1 if start is None else len(start)
        policy = Policy(operator, monitor, run.rng, splits, is_complex, background is None)
        return run.conclude(
            lambda: policy.solve(run.detector, rank, run.scaled(start)), A, y, splits
        )
    return run.conclude(lambda: _by_wirtinger_flow(run, start, step), A, y)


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
    measured, operator = _measurements(y, given, A), for_many_passes(given)
    start = _given_start(x0, A, operator, rank, (given.shape[1], rank))
    run = _Run(operator, measured, monitor, seed, lambda X: X[:rank].T)
    policy = Policy(operator, monitor, run.rng)
    return run.conclude(lambda: policy.solve(run.detector, rank, run.scaled(start)), A, y)


class _Measurements(NamedTuple):
    y: Array
    saturation: float
    background: float


def _measurements(
    y: ArrayLike,
    operator: Operator,
    A: Any,
    saturation: float | None = None,
    background: float | None = None,
) -> _Measurements:
    values = as_measurements(y, operator.measurement_shape, A, may_lack=True)
    if len(values) == 0:
        raise ValueError("There are no rows in A. Pass at least one measurement.")
    if np.isnan(values[0]) and np.isnan(values).all():
        raise ValueError("y is all NaN or masked. Pass at least one measurement.")
    level = 0.0 if background is None else as_number(background, "background")
    top = math.inf if saturation is None else as_number(saturation, "saturation", above=level)
    return _Measurements(values, top, level)


def _given_start(
    x0: ArrayLike | None,
    A: Any,
    operator: Operator,
    rank: int,
    shape: tuple[int, ...],
    may_split: bool = False,
) -> Array | None:
    """x0 as a (rank, n) block, or if it may be split, as its real and imaginary parts."""
    if x0 is None:
        return None
    x = as_numeric(in_order_of(column_labels(A), x0, "x0", "the columns of A"), "x0")
    n, real = operator.shape[1], operator.dtype.kind != "c"
    if x.shape != shape and not (rank == 1 and x.shape in ((n,), (n, 1))):
        raise ValueError(f"x0 has shape {x.shape}, but the signal has shape {shape}.")
    check_start(x)
    if real and np.any(x.imag):
        if not may_split:
            raise TypeError("x0 is complex, but the signal is real. Pass a real x0.")
        return np.array([x.real.ravel(), x.imag.ravel()], float)
    return np.array((x.real if real else x).reshape(n, rank).T, operator.signal_dtype, order="C")


class _Run:
    """One call, in units in which the brightest intensity is 1. `arrange` shapes X for the user."""

    def __init__(
        self,
        operator: Operator,
        measured: _Measurements,
        monitor: Monitor,
        seed: Seed,
        arrange: Callable[[Array], Array],
    ) -> None:
        self.operator, self.monitor, self._arrange = operator, monitor, arrange
        self.rng = generator_for(seed, Purpose.START)
        self._unit = unit = float(np.fmax.reduce(np.abs(measured.y))) or 1.0
        self.given = _Measurements(
            measured.y / unit, measured.saturation / unit, measured.background / unit
        )
        self.detector = Detector.at_first_sight(*self.given)

    def scaled(self, x0: Array | None) -> Array | None:
        return None if x0 is None else x0 / math.sqrt(self._unit)

    def present(self, X: Array) -> Array:
        return self._arrange((X * math.sqrt(self._unit)).astype(self.operator.dtype, copy=False))

    def conclude(
        self, solve: Callable[[], Solution], A: Any, y: Any, splits: bool = False
    ) -> Recovery:
        monitor = self.monitor
        with monitor.presenting(self.present):
            fit, plan, detector = solution = solve()
        doubt = ambiguity(plan, detector.likelihood(plan.weights), fit, monitor, self.rng)
        cause = None
        if not fit.is_final(monitor.tol) and (
            are_roots_of_counts(self.given.y * self._unit)
            or (
                detector.background != self.given.background
                and looks_like_amplitudes(solution, monitor, self.rng)
            )
        ):
            cause = "y looks like amplitudes |A x|, not intensities. Pass y**2."
        remarks = [*self._remarks(detector)]
        if splits and len(fit.x) > 1:
            remarks.append("A is real, so the complex conjugate of x fits equally well.")
        outcome = monitor.conclude(
            fit.residual, fit.error <= monitor.tol, fit.finished, doubt, cause, remarks
        )
        outliers = like_measurements(detector.outliers, A, y)
        return Recovery(*outcome, self.present(fit.x), outliers, detector.background * self._unit)

    def _remarks(self, detector: Detector) -> Iterator[str]:
        if count := np.count_nonzero(detector.outliers):
            yield f"It set aside {count} of the {len(detector.y)} measurements as outliers."
        if detector.saturation < self.given.saturation:
            yield f"The detector seems to saturate at {detector.saturation * self._unit:.6g}."
        if detector.background != self.given.background:
            yield f"It subtracted a background of {detector.background * self._unit:.4g}."


def _by_wirtinger_flow(run: _Run, x0: Array | None, step: float | None) -> Solution:
    y, saturation, background = run.given
    detector = replace(run.detector, outliers=np.zeros(len(y), bool), saturation=saturation)
    start = run.scaled(x0)
    plan = PhasePlan(run.operator, quicker_copy(run.operator), row_offset=math.inf)
    y = np.where(y < saturation, y - background, np.nan)
    if not np.any(y[plan.weights > 0] > 0):
        return no_light(plan, detector, 1, run.monitor)
    fit = wirtinger_flow(plan, y, run.monitor, None if start is None else start * plan.seen, step)
    return Solution(fit, plan, detector)

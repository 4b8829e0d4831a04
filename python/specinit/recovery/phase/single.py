"""One signal: from users' arguments and units to a plan and a detector, and back."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._base.checks import as_measurements, as_number, as_numeric
from ..._base.labels import column_labels, in_order_of, like_measurements
from ..._base.precision import is_single
from ..._base.seeds import Purpose, generator_for
from ..._base.typing import Array, Seed
from ...operators import Operator
from ...operators.adapt import result_shape
from ...operators.costs import for_many_passes
from ...operators.real_entries import as_real_if_it_is
from ...operators.real_signal import on_real_signals
from ..arguments import check_start, tolerance
from ..monitor import Monitor
from ..results import Recovery
from .detector import Detector
from .histogram import are_roots_of_counts
from .plan import Plans
from .policy import Policy, looks_like_amplitudes, no_light
from .polish import Solution
from .uniqueness import ambiguity
from .wirtinger import wirtinger_flow

AMPLITUDES = "y looks like amplitudes |A x|, not intensities. Pass y**2."


@dataclass(frozen=True)
class Options:
    """The arguments of `phase_retrieval` that hold for every signal."""

    method: str
    real: bool | None
    saturation: float | None
    background: float | None
    tol: float | None
    max_iterations: int
    step: float | None


class Problem:
    """A matrix and options, checked and prepared once for any number of signals."""

    def __init__(self, A: Any, given: Operator, options: Options) -> None:
        self.A, self.given, self.options = A, given, options
        self.tol = tolerance(options.tol, is_single(given.dtype))
        operator, real, is_auto = for_many_passes(given), options.real, options.method == "auto"
        self.is_complex = operator.dtype.kind == "c" if real is None else not real
        if real:
            operator = on_real_signals(operator)
        elif is_auto:
            operator = as_real_if_it_is(operator)
        elif self.is_complex and operator.dtype.kind != "c":
            raise ValueError('real=False under a real A needs method="auto".')
        if real is not None and not real and given.signal_dtype != given.projection_dtype:
            raise ValueError("real=False, but A is an operator that acts only on real signals.")
        # Only a matrix of real entries can act on the real and imaginary parts of x in turn.
        self.splits = not real and is_auto and operator.projection_dtype.kind != "c"
        self.plans = Plans(operator)

    @property
    def result_dtype(self) -> np.dtype[Any]:
        """That of x, unless a complex signal turns up where a real one was expected."""
        least = np.complex64 if self.is_complex else np.float32
        return np.promote_types(self.plans.operator.dtype, least)

    def solve(self, y: Any, x0: ArrayLike | None, monitor: Monitor, seed: Seed) -> Recovery:
        A, given, options, splits = self.A, self.given, self.options, self.splits
        measured = measurements(y, given, A, options.saturation, options.background)
        start = given_start(x0, A, self.plans.operator, 1, given.signal_shape, may_split=splits)
        shape = result_shape(given, y)

        def arrange(X: Array) -> Array:
            if splits and (self.is_complex or len(X) > 1):
                X = X[:1] + 1j * (X[1:2] if len(X) > 1 else np.zeros_like(X))
            return X[0].reshape(shape)

        run = Run(self.plans, measured, monitor, seed, arrange)
        if options.method != "auto":
            return run.conclude(lambda: _by_wirtinger_flow(run, start, options.step), A, y)
        rank, find_background = 1 if start is None else len(start), options.background is None
        policy = Policy(self.plans, monitor, run.rng, splits, self.is_complex, find_background)
        return run.conclude(
            lambda: policy.solve(run.detector, rank, run.scaled(start)), A, y, splits
        )


class Measurements(NamedTuple):
    y: Array
    saturation: float
    background: float


def measurements(
    y: ArrayLike,
    operator: Operator,
    A: Any,
    saturation: float | None = None,
    background: float | None = None,
) -> Measurements:
    values = as_measurements(y, operator.measurement_shape, A, may_lack=True)
    if len(values) == 0:
        raise ValueError("There are no rows in A. Pass at least one measurement.")
    if np.isnan(values[0]) and np.isnan(values).all():
        raise ValueError("y is all NaN or masked. Pass at least one measurement.")
    return Measurements(values, *levels(saturation, background))


def levels(saturation: float | None, background: float | None) -> tuple[float, float]:
    level = 0.0 if background is None else as_number(background, "background")
    ceiling = math.inf if saturation is None else as_number(saturation, "saturation", above=level)
    return ceiling, level


def given_start(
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


class Run:
    """One call, in units in which the brightest intensity is 1. `arrange` shapes X for the user."""

    def __init__(
        self,
        plans: Plans,
        measured: Measurements,
        monitor: Monitor,
        seed: Seed,
        arrange: Callable[[Array], Array],
    ) -> None:
        self.plans, self.monitor, self._arrange = plans, monitor, arrange
        self.rng = generator_for(seed, Purpose.START)
        self._unit = unit = float(np.fmax.reduce(np.abs(measured.y))) or 1.0
        self.given = Measurements(
            measured.y / unit, measured.saturation / unit, measured.background / unit
        )
        self.detector = Detector.at_first_sight(*self.given)

    def scaled(self, x0: Array | None) -> Array | None:
        return None if x0 is None else x0 / math.sqrt(self._unit)

    def present(self, X: Array) -> Array:
        return self._arrange(
            (X * math.sqrt(self._unit)).astype(self.plans.operator.dtype, copy=False)
        )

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
            cause = AMPLITUDES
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
        if detector.saturation < self.given.saturation and detector.saturated.any():
            yield f"The detector seems to saturate at {detector.saturation * self._unit:.6g}."
        if detector.background != self.given.background:
            yield f"It subtracted a background of {detector.background * self._unit:.4g}."


def _by_wirtinger_flow(run: Run, x0: Array | None, step: float | None) -> Solution:
    y, saturation, background = run.given
    detector = replace(run.detector, outliers=np.zeros(len(y), bool), saturation=saturation)
    start = run.scaled(x0)
    plan = run.plans.unscaled
    y = np.where(y < saturation, y - background, np.nan)
    if not np.any(y[plan.weights > 0] > 0):
        return no_light(plan, detector, 1, run.monitor)
    fit = wirtinger_flow(plan, y, run.monitor, None if start is None else start * plan.seen, step)
    return Solution(fit, plan, detector)

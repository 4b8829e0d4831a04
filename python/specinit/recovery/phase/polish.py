"""Fitting the noise, the detector and the signal in turn, from the best fit of a search."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ... import _tuning as tuning
from ..._base.caching import cached_property
from ..._base.typing import Array
from ...linalg.products import row_squares
from .descent import Descent, Fit
from .detector import Detector
from .noise import Noise, fitted_noise, noise_objective, noise_weights
from .plan import PhasePlan
from .residuals import (
    background_step,
    dead_pixels,
    have_heavy_tails,
    standard_residuals,
    typical_miss,
)
from .stages import Stages
from .structure import thinly_measured


class Solution(NamedTuple):
    fit: Fit
    plan: PhasePlan
    detector: Detector

    @property
    def miss(self) -> float:
        """The median residual of all amplitudes, outliers too, allowing for the unknowns fitted."""
        fit, plan, detector = self
        s = row_squares(plan.operator.forward(fit.x))
        freedom = max(1 - 1 / plan.oversampling(len(fit.x)), tuning.LEAST_FREEDOM)
        return typical_miss(detector, s, plan.weights) / math.sqrt(freedom)


class Polish:
    """Each round models what the residuals show, and descends under that model.

    While the typical residual still falls, rows are set aside on suspicion. After that only plain
    outliers are, so that innocent rows come back, and the fit is good enough to show a background.
    """

    def __init__(self, stages: Stages, detector: Detector, find_background: bool, fit: Fit) -> None:
        self.stages, self.plan, self.monitor = stages, stages.plan, stages.monitor
        self.detector, self._find_background, self.start = detector, find_background, fit
        self._weights = noise_weights(stages.plan, len(fit.x))
        self._unknowns = stages.plan.unknowns(len(fit.x))
        self._noise = Noise(offset=0.0, variance=math.inf)
        self._miss, self._is_falling = math.inf, False
        self._last_step: tuple[float, float] | None = None  # a background, and its regression's
        self.was_misled = False  # whether faults were large enough to have led the search astray

    @cached_property
    def solution(self) -> Solution:
        fit = self._run(self.start)
        return Solution(fit, self.plan, self.detector)

    def _run(self, fit: Fit) -> Fit:
        given, residual = self.detector, self.stages.residual(fit)
        for rounds in range(tuning.MOST_ROUNDS):
            s = row_squares(self.plan.operator.forward(fit.x))
            if rounds == 0 and (dead := dead_pixels(given, s)).any():
                self.detector, self.was_misled = (
                    replace(given, outliers=given.outliers | dead),
                    True,
                )
                return fit
            settled = self._update_outliers(s)
            settled &= self._update_noise(s)
            if not self._is_falling:
                settled &= self._update_background(s)
            if settled:
                break
            fit = self._descend(fit.x, s)
            if fit.is_final(self.monitor.tol):
                break
        data = self.detector.likelihood(self.plan.weights)
        if self._hides_entries(given, data.loss_weights):
            self.detector = given
            self.monitor.go_back()
            return self.start
        left = math.sqrt(2 * fit.loss / data.energy) if data.energy else 0.0
        self.was_misled = residual > tuning.MISLEADING_RESIDUAL and left < tuning.BETTER * residual
        self.was_misled &= self.detector is not given
        return fit

    def _hides_entries(self, given: Detector, weights: Array) -> bool:
        """A false minimum that is local would pass for outliers in every row that sees it."""
        if np.mean(self.detector.outliers & ~given.outliers) < tuning.MOST_UNCHECKED:
            return False
        before = given.likelihood(self.plan.weights).loss_weights
        now, then = (
            np.any(thinly_measured(self.plan.operator, w, most=1), axis=0)
            for w in (weights, before)
        )
        return bool(np.any(now & ~then))

    def _descend(self, x: Array, s: Array) -> Fit:
        plan, detector, noise = self.plan, self.detector, self._noise
        data, plain = detector.likelihood(self._weights), self.stages.objective(self._centre(x))
        objective = noise_objective(plan, data, noise, x, s, plain)
        # The root of a count has the variance 1/4. Far more, with no read noise, is an error of A.
        photon = detector.histogram.photon
        if not noise.offset < photon < 4 * noise.variance / tuning.POOR_MODEL:
            objective = replace(objective, stall=tuning.NOISE_STALL)
        self.monitor.begin("L-BFGS under a model of the noise", plan.fast.precision)
        return Descent(plan, detector.likelihood(plan.weights), self.monitor, objective, x).run()

    def _centre(self, x: Array) -> Array:
        """What dim entries are drawn to: any informed start, turned to the phase of x."""
        if (guess := self.stages.guess) is None or not self.stages.holds_dim_entries:
            return np.zeros_like(x)
        left, _, right = np.linalg.svd((x * self.plan.column_squares) @ guess.conj().T)
        return left @ right @ guess

    def _update_outliers(self, s: Array) -> bool:
        """True if nothing is left to change."""
        detector, least = self.detector, self.monitor.tol * math.sqrt(s.mean())
        deviations = standard_residuals(detector, s, self.plan.weights, self._unknowns, least)
        last, self._miss = self._miss, typical_miss(detector, s, self._weights)
        # Outliers that are known give heavy tails for ever. Only new ones renew the suspicion.
        may_fall = (
            self._is_falling
            or np.any(deviations[detector.kept] > tuning.OUTLIER)
            or last == math.inf
        )
        is_lower = self._miss < tuning.FALLING_MISS * last
        self._is_falling = bool(may_fall and is_lower and have_heavy_tails(deviations))
        threshold = tuning.SUSPECT if self._is_falling else tuning.OUTLIER
        changed = (deviations > threshold) != detector.outliers
        if changed.any():
            self.detector = replace(detector, outliers=deviations > threshold)
        is_marginal = np.abs(deviations[changed] / threshold - 1) < tuning.MARGINAL
        return not self._is_falling and bool(is_marginal.all())

    def _update_noise(self, s: Array) -> bool:
        """True if nothing is left to change."""
        last, data = self._noise, self.detector.likelihood(self._weights)
        self._noise = fitted_noise(data, s, self._unknowns, last)
        if self._is_falling:  # the errors of such a fit would pass for read noise
            self._noise = self._noise._replace(offset=last.offset)
        return self._noise.is_like(last)

    def _update_background(self, s: Array) -> bool:
        """True if nothing is left to change."""
        if not self._find_background:
            return True
        now, offset = self.detector.background, self._noise.offset
        step, error = background_step(self.detector, s, self._weights, offset, self._unknowns)
        if abs(step) < tuning.SETTLED_BACKGROUND * error or (
            now == 0 and step < tuning.SIGNIFICANT * error
        ):
            return True
        # The signal has absorbed part of what is left. The secant tells how much.
        gain = 1.0
        if self._last_step and step != self._last_step[1]:
            earlier, earlier_step = self._last_step
            gain = min(max((now - earlier) / (earlier_step - step), 1), tuning.MOST_SECANT_GAIN)
        self._last_step = now, step
        level = now + gain * step
        self.detector = replace(self.detector, background=level if level > error else 0.0)
        return False

"""The noise and the detector's faults, as a series of ever better fits reveals them."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ... import _tuning as tuning
from ..._base.typing import Array
from .detector import Detector
from .noise import Noise, fitted_noise, noise_weights
from .plan import PhasePlan
from .residuals import (
    background_step,
    dead_pixels,
    have_heavy_tails,
    standard_residuals,
    typical_miss,
)


class Diagnosis:
    """Each round models what the residuals show. The caller then fits x under that model.

    While the typical residual still falls, rows are set aside on suspicion. After that only plain
    outliers are, so that innocent rows come back, and the fit is good enough to show a background.
    """

    def __init__(
        self, plan: PhasePlan, detector: Detector, rank: int, tol: float, find_background: bool
    ) -> None:
        self.given = self.detector = detector
        self.noise = Noise(offset=0.0, variance=math.inf)
        self.weights = noise_weights(plan, rank)
        self._plan, self._unknowns = plan, plan.unknowns(rank)
        self._tol, self._find_background = tol, find_background
        self._miss, self._is_falling, self._has_dead_pixels = math.inf, False, False
        self._last_step: tuple[float, float] | None = None  # a background, and its regression's

    def update(self, s: Array) -> bool:
        """From the intensities of a fit. True if it is worth fitting again from there."""
        if self._miss == math.inf and (dead := dead_pixels(self.given, s)).any():
            self.detector = replace(self.given, outliers=self.given.outliers | dead)
            self._has_dead_pixels = True
            return False
        settled = self._update_outliers(s)
        settled &= self._update_noise(s)
        if not self._is_falling:
            settled &= self._update_background(s)
        return not settled

    def was_misleading(self, before: float, after: float) -> bool:
        """From the residuals of amplitudes, whether the faults may have led the search astray."""
        is_gross = before > tuning.MISLEADING_RESIDUAL and after < tuning.BETTER * before
        return self._has_dead_pixels or (is_gross and self.detector is not self.given)

    def _update_outliers(self, s: Array) -> bool:
        """True if nothing is left to change."""
        detector, least = self.detector, self._tol * (math.sqrt(s.mean()) or 1)
        deviations = standard_residuals(detector, s, self._plan.weights, self._unknowns, least)
        last, self._miss = self._miss, typical_miss(detector, s, self.weights)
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
        last, data = self.noise, self.detector.likelihood(self.weights)
        self.noise = fitted_noise(data, s, self._unknowns, last)
        if self._is_falling:  # the errors of such a fit would pass for read noise
            self.noise = self.noise._replace(offset=last.offset)
        return self.noise.is_like(last)

    def _update_background(self, s: Array) -> bool:
        """True if nothing is left to change."""
        if not self._find_background:
            return True
        now, offset = self.detector.background, self.noise.offset
        step, error = background_step(self.detector, s, self.weights, offset, self._unknowns)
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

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
from .diagnosis import Diagnosis
from .noise import noise_objective
from .plan import PhasePlan
from .residuals import typical_miss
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
    """Fits the signal and a `Diagnosis` in turn, once its solution is asked for."""

    def __init__(self, stages: Stages, detector: Detector, find_background: bool, fit: Fit) -> None:
        self.stages, self.plan, self.monitor = stages, stages.plan, stages.monitor
        self.diagnosis = Diagnosis(
            self.plan, detector, len(fit.x), self.monitor.tol, find_background
        )
        self.start, self.was_misled = fit, False

    @cached_property
    def solution(self) -> Solution:
        plan, diagnosis, fit = self.plan, self.diagnosis, self.start
        for _ in range(tuning.MOST_ROUNDS):
            s = row_squares(plan.operator.forward(fit.x))
            if not diagnosis.update(s):
                break
            fit = self._descend(fit.x, s)
            if fit.is_final(self.monitor.tol):
                break
        data = diagnosis.detector.likelihood(plan.weights)
        if self._hides_entries(diagnosis.given, data.loss_weights):
            self.monitor.go_back()
            return Solution(self.start, plan, diagnosis.given)
        left = math.sqrt(2 * fit.loss / data.energy) if data.energy else 0.0
        self.was_misled = diagnosis.was_misleading(self.stages.residual(self.start), left)
        return Solution(fit, plan, diagnosis.detector)

    def _hides_entries(self, given: Detector, weights: Array) -> bool:
        """A false minimum that is local would pass for outliers in every row that sees it."""
        if np.mean(self.diagnosis.detector.outliers & ~given.outliers) < tuning.MOST_UNCHECKED:
            return False
        before = given.likelihood(self.plan.weights).loss_weights
        now, then = (
            np.any(thinly_measured(self.plan.operator, w, most=1), axis=0)
            for w in (weights, before)
        )
        return bool(np.any(now & ~then))

    def _descend(self, x: Array, s: Array) -> Fit:
        plan, detector, noise = self.plan, self.diagnosis.detector, self.diagnosis.noise
        data, plain = (
            detector.likelihood(self.diagnosis.weights),
            self.stages.objective(self._centre(x)),
        )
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

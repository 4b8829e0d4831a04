"""L-BFGS on a likelihood of the intensities, in one read of A for each step."""

import math
from dataclasses import dataclass

import numpy as np

from ... import _tuning as tuning
from ..._base.checks import NonFiniteDesign
from ..._base.typing import Array
from ...linalg.lbfgs import LBFGS
from ...linalg.mixed_precision import refine
from ...linalg.products import dot
from ...linalg.whitening import Whitening
from ...operators import Operator
from ...operators.rows import RowSums
from ..likelihoods import PhaseLikelihood
from ..monitor import Monitor
from .plan import PhasePlan


@dataclass(frozen=True)
class Objective:
    """loss(A x) + sum ridge_j |x_j - centre_j|^2 / 2, and how to descend it."""

    likelihood: PhaseLikelihood
    curvature: Array  # a guess at the diagonal of the Hessian, after any whitening
    memory: int  # of L-BFGS, or 0 for gradient descent
    stall: float  # the least relative decrease that counts as progress
    whitening: Whitening | None = None
    ridge: Array | float | None = None
    centre: Array | float = 0.0


@dataclass(frozen=True)
class Fit:
    """An x with its exact residuals."""

    x: Array
    residual: float  # of the intensities
    error: float  # what is compared with the tolerance
    loss: float  # by which fits are ranked
    finished: bool = True  # False if the monitor cut it short

    def is_final(self, tol: float) -> bool:
        """Whether it meets the tolerance, or there is no time for another."""
        return self.error <= tol or not self.finished


class Descent:
    """One run from one start. `data` is the plain likelihood, by which every fit is judged."""

    fit: Fit

    def __init__(
        self,
        plan: PhasePlan,
        data: PhaseLikelihood,
        monitor: Monitor,
        objective: Objective,
        start: Array,
    ) -> None:
        self.plan, self.data, self.monitor, self.objective = plan, data, monitor, objective
        self.search = LBFGS(start, objective.curvature, objective.memory, objective.whitening)
        self._operator: Operator = plan.fast
        self._centre: Array | None = None
        self._loss = objective.likelihood.loss_at()

    def run(self) -> Fit:
        """Descend until the data are fitted, the loss stalls, or the monitor says to stop."""
        if error := self.plan.fast.copy_error:
            refine(self, self.monitor.tol, gain=tuning.RESIDUAL_OVER_COPY_ERROR * error)
        else:
            self.finish_in_full_precision()
        return self.fit

    @property
    def is_done(self) -> bool:
        return self.fit.error <= self.monitor.tol or self.monitor.must_stop

    def improve(self, goal: float) -> bool:
        likelihood, previous = self.objective.likelihood, math.inf
        for value, sums in self.search.iterates(self._evaluate):
            if previous < math.inf:
                self.monitor.record(likelihood.residual(sums), self.search.point)
            if likelihood.error(sums) <= goal or self.monitor.must_stop:
                return False
            if previous - value <= self.objective.stall * value:
                break
            previous = value
        return True

    def recentre(self) -> float:
        x = self._centre = self.search.point()
        projections = np.asarray(self.plan.operator.forward(x), order="C")
        self._loss = self.objective.likelihood.loss_at(projections)
        sums = self.data.loss_at()(projections.copy())[0]
        if not math.isfinite(sums.value):
            raise NonFiniteDesign
        residual, error = float(self.data.residual(sums)), float(self.data.error(sums))
        self.fit = Fit(x, residual, error, sums.value, finished=not self.monitor.must_stop)
        return error

    def finish_in_full_precision(self) -> None:
        self._operator = self.plan.operator
        self.improve(tuning.REFINEMENT_AIM * self.monitor.tol)
        self.recentre()

    def _evaluate(self, x: Array) -> tuple[float, Array, RowSums]:
        step = x if self._centre is None else x - self._centre
        sums, gradient = self._operator.map_rows(self._loss, step)
        if self.objective.ridge is None:
            return sums.value, gradient, sums
        away = x - self.objective.centre
        shrinkage = self.objective.ridge * away
        return sums.value + dot(shrinkage, away) / 2, gradient + shrinkage, sums

"""The default route of phase retrieval.

1. Set aside what is missing, and what y alone shows to be faulty (`detector.py`).
2. If x0, or else a flat signal, explains y far better than chance, start from it, and leave dark
   rows and dim columns as they are. Otherwise equilibrate A (`plan.py`).
3. If y never comes near zero, and a first attempt fits better without that floor, subtract it.
4. Search for the best fit (`search.py`).
5. Unless the fit is exact, polish it under a model of the noise and the detector (`polish.py`).
   Under a real A, a complex signal takes over if it fits better.
6. If the faults that the polish found were gross, go back to step 2 without them.

A complex signal under a real A is a real one of rank 2: |A x|^2 = (A Re x)^2 + (A Im x)^2.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ... import _tuning as tuning
from ..._base.typing import Array
from ...linalg.products import row_squares
from ..likelihoods import AmplitudeLikelihood
from ..monitor import Monitor
from .descent import Fit
from .detector import Detector
from .noise import long_row_square, noisy_row_square
from .plan import PhasePlan, Plans
from .polish import Polish, Solution
from .residuals import floor_may_be_background
from .search import Search, Start
from .stages import Stages
from .starts import scale_if_informed


@dataclass
class Policy:
    plans: Plans
    monitor: Monitor
    rng: np.random.Generator
    may_be_complex: bool = False  # under a real A
    is_complex: bool = False  # if so, only an exact real fit will do
    find_background: bool = True

    def solve(self, detector: Detector, rank: int, x0: Array | None) -> Solution:
        self._x0, self._background = x0, detector.background
        solution = self._at_rank(detector, rank)
        if solution.detector.outliers.any() and not np.any(solution.detector.light > 0):
            # A few photons are no outliers.
            return no_light(solution.plan, solution.detector.without_outliers(), rank, self.monitor)
        return solution._replace(detector=self._without_false_alarms(solution))

    def _at_rank(self, detector: Detector, rank: int, earlier: Start | None = None) -> Solution:
        tol = self.monitor.tol
        for _ in range(tuning.MOST_SEARCHES):
            search = self._search(detector, rank, earlier)
            if search.stages.data.energy == 0:
                return no_light(search.plan, detector, rank, self.monitor)
            if self.find_background and (lowered := self._without_floor(search, detector, earlier)):
                search, detector = lowered
            fit = search.run()
            if fit.is_final(tol):
                return Solution(fit, search.plan, detector)

            polish = Polish(search.stages, detector, self.find_background, fit)
            if found := self._complex_if_better(search, detector, polish):
                return found
            fit, _, detector = polish.solution
            if fit.is_final(tol) or not polish.was_misled:
                break
            earlier = Start(fit.x, "the best fit")
        return polish.solution

    def _search(self, detector: Detector, rank: int, earlier: Start | None) -> Search:
        start = self._start(detector, rank, earlier)
        plan = self._plan(detector, rank, start)
        may_widen = self.may_be_complex and rank == 1 < plan.n
        may_widen &= self.is_complex or plan.oversampling(2) > tuning.LEAST_TO_WIDEN
        stages = Stages(plan, detector.likelihood(plan.weights), self.monitor, self.rng)
        return Search(stages, rank, start, may_widen)

    def _without_floor(
        self, search: Search, detector: Detector, earlier: Start | None
    ) -> tuple[Search, Detector] | None:
        """A large background makes false minima. One attempt each tells if the floor is one."""
        if not detector.has_high_floor or search.first_fit.is_final(self.monitor.tol):
            return None
        plan, rank = search.plan, search.rank
        s = row_squares(plan.operator.forward(search.first_fit.x))
        if not floor_may_be_background(detector, s, plan.weights, plan.unknowns(rank)):
            return None
        lowered = detector.without_floor()
        rival = self._search(lowered, rank, earlier)
        plain, other = (each.first_fit.residual * each.stages.data.norm for each in (search, rival))
        return (rival, lowered) if other < plain else None

    def _complex_if_better(
        self, search: Search, detector: Detector, real: Polish
    ) -> Solution | None:
        """An imaginary part and a background can stand in for each other, so both are polished."""
        wider, ratio = search.wider, 0 if self.is_complex else search.widening_ratio
        if not wider or ratio > tuning.BETTER:
            return None
        if not (self.is_complex or search.stages.is_significant(wider, real.start)):
            return None
        is_clear = ratio < tuning.FAR_BETTER
        if not is_clear and real.solution.miss < Solution(wider, search.plan, detector).miss:
            return None
        detector = replace(detector, background=self._background)
        found = self._at_rank(detector, 2, Start(wider.x, "a complex signal"))
        if self.is_complex or self.monitor.must_stop or (is_clear and found.detector is detector):
            return found
        is_real = found.miss > tuning.BETTER * real.solution.miss
        is_real |= real.solution.fit.error <= self.monitor.tol
        if is_real != is_clear:  # the other one was the last to run
            self.monitor.go_back()
        return None if is_real else found

    def _start(self, detector: Detector, rank: int, earlier: Start | None) -> Start | None:
        """x0 or a flat signal, if it is informed. Else any earlier fit, or x0 all the same."""
        operator, x0 = self.plans.copy or self.plans.operator, self._x0
        if x0 is not None and len(x0) == rank:
            if scale_if_informed(operator, detector.light, x0):
                return Start(x0, "x0", informed=True)
            return earlier or Start(x0, "x0")
        flat = np.ones((1, operator.shape[1]), operator.signal_dtype)
        if rank == 1 and (scale := scale_if_informed(operator, detector.light, flat)):
            return Start(scale * flat, "a flat start", informed=True)
        return earlier

    def _plan(self, detector: Detector, rank: int, start: Start | None) -> PhasePlan:
        """Equal rows help to find the signal. Near it, they would only amplify the dark ones."""
        if start and start.informed:
            plan = self.plans.unscaled
            offset = long_row_square(plan, plan.row_squares[plan.weights > 0], rank)
            long_share = plan.row_squares[plan.row_squares > offset].sum() / plan.row_squares.sum()
            return plan.with_row_offset(offset) if long_share > tuning.LONG_SHARE else plan
        plan = self.plans.equilibrated
        offset = noisy_row_square(plan.row_squares, detector.light)
        return plan.with_row_offset(offset) if offset else plan

    def _without_false_alarms(self, solution: Solution) -> Detector:
        fit, _, detector = solution
        if fit.error <= self.monitor.tol and detector.has_faults:
            s = row_squares(self.plans.operator.forward(fit.x))
            return detector.without_false_alarms(s, self.monitor.tol)
        return detector


def no_light(plan: PhasePlan, detector: Detector, rank: int, monitor: Monitor) -> Solution:
    monitor.begin("the zero signal, since no intensity is positive")
    residual = 1.0 if detector.likelihood(plan.weights).y.any() else 0.0
    zero = Fit(np.zeros((rank, plan.n), plan.dtype), residual, residual, loss=0.0)
    return Solution(zero, plan, detector)


def looks_like_amplitudes(solution: Solution, monitor: Monitor, rng: np.random.Generator) -> bool:
    """Whether the squares of y are fitted far better. Amplitudes pass for a background at first."""
    fit, plan, detector = solution
    y = np.where(detector.kept, detector.y, 0)
    if (
        not fit.x.any()
        or fit.is_final(monitor.tol)
        or detector.background < tuning.AMPLITUDE_BACKGROUND * y.mean()
    ):
        return False
    squared = AmplitudeLikelihood(y * np.abs(y), plan.weights, detector.kept)
    plain = detector.likelihood(plan.weights)
    if plain.energy == 0:
        return False
    stages = Stages(plan, squared, monitor.aside(monitor.iterations), rng)
    x = stages.descend(fit.x * math.sqrt(squared.energy / plain.energy), "the best fit").x
    misses = (np.sqrt(row_squares(plan.operator.forward(x))) - y)[detector.kept]
    return bool(misses @ misses < tuning.FAR_BETTER * (fit.residual * plain.norm) ** 2)

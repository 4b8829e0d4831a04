"""The default route of phase retrieval.

1. Try starts in turn, each followed by L-BFGS on the smoothed amplitude loss. `Policy.attempts`
   lists them, the cheapest first.
2. Stop at a fit that meets the tolerance.
3. Or stop once the two best fits agree, or the starts run out. What remains is then taken for
   noise, and the best fit is polished under a model of that noise.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from ... import _tuning as tuning
from ..._base.typing import Array
from ...linalg.gram import DiagonalGram
from ...metrics import factor_distance
from ..likelihoods import AmplitudeLikelihood
from ..monitor import Monitor
from ..vamp import vamp
from .descent import Descent, Fit, Objective
from .noise import noise_objective
from .plan import PhasePlan
from .starts import random_start, spectral_start


class Policy:
    def __init__(
        self,
        plan: PhasePlan,
        data: AmplitudeLikelihood,
        rank: int,
        monitor: Monitor,
        rng: np.random.Generator,
    ) -> None:
        self.plan, self.data, self.rank, self.monitor, self.rng = plan, data, rank, monitor, rng
        # Near a solution, the smoothed loss has the Hessian A^H diag(w) A / 2 or less.
        self.smoothed = Objective(
            AmplitudeLikelihood(data.y, data.weights, smoothing=tuning.SMOOTHING),
            curvature=(np.ones(plan.n) if plan.whitening else plan.column_squares) / 2,
            memory=tuning.SHORT_MEMORY if plan.n > tuning.LONG_SIGNAL else tuning.LBFGS_MEMORY,
            stall=tuning.DESCENT_STALL,
            whitening=plan.whitening,
        )

    def solve(self, x0: Array | None) -> Fit:
        fits: list[Fit] = []
        # With no more measurements than unknowns, other starts have nothing to tell.
        determined = self.plan.oversampling(self.rank) > 1
        for fit in self.attempts(x0):
            if fit.error <= self.monitor.tol:
                return fit
            fits = sorted([*fits, fit], key=lambda fit: fit.loss)
            if self.monitor.must_stop or not determined or self._two_agree(fits):
                break
        if not self.monitor.must_stop:
            return self._under_noise(fits[0])
        if fits[0] is not fit:
            self.monitor.go_back()
        return replace(fits[0], finished=False)

    def attempts(self, x0: Array | None) -> Iterator[Fit]:
        plan = self.plan
        if x0 is not None:
            yield self._descend(x0, "x0")
        spectral = spectral_start(plan, self.data, self.rank, int(self.rng.integers(2**32)))
        if self.rank > 1:
            yield self._descend(spectral, "the spectral start")
            yield from map(self._overparametrised, tuning.SPARE_COLUMNS)
            return

        ample = plan.oversampling(1) >= tuning.AMPLE_OVERSAMPLING[plan.dtype.kind]
        if ample:
            yield self._descend(spectral, "the spectral start")
            # A second opinion, unless message passing gives one without a factorisation.
            if not isinstance(plan.gram, DiagonalGram):
                yield self._descend(self._random_start(1), "a random start")
        patience = tuning.SHORT_PATIENCE if ample else tuning.PATIENCE
        yield self._after_vamp(spectral, "the spectral start", tuning.SPECTRAL_OVERLAP, patience)
        for _ in range(tuning.RESTARTS):
            start = self._random_start(1)
            yield self._after_vamp(start, "a random start", tuning.RANDOM_OVERLAP, tuning.PATIENCE)

    def _descend(self, x: Array, origin: str, objective: Objective | None = None) -> Fit:
        self.monitor.begin(f"L-BFGS from {origin}", self.plan.fast.precision)
        return Descent(self.plan, self.data, self.monitor, objective or self.smoothed, x).run()

    def _after_vamp(self, start: Array, origin: str, overlap: float, patience: int) -> Fit:
        """Message passing, until descent can take over or `patience` steps bring no gain."""
        plan, data, monitor = self.plan, self.data, self.monitor
        monitor.begin(f"message passing from {origin}", plan.fast.precision)
        iterates = vamp(plan.fast, plan.scales, plan.gram, data, start, overlap, data.energy)
        best, least, last_gain = start, math.inf, 0
        for step, (x, misfit) in enumerate(islice(iterates, tuning.MOST_VAMP_STEPS)):
            residual = math.sqrt(misfit / data.energy)
            monitor.record(residual, x.copy)
            if residual < tuning.VAMP_GAIN * least:
                last_gain = step
            if residual < least:
                best, least = x, residual
            if residual < tuning.HAND_OVER or step - last_gain > patience or monitor.must_stop:
                break
        return self._descend(best, "message passing")

    def _overparametrised(self, spare: int) -> Fit:
        """Spare columns give descent a way round false minima. The leading ones then go on."""
        plan, rank, width = self.plan, self.rank, self.rank + spare
        self.monitor.begin(f"L-BFGS from a random start of rank {width}", plan.fast.precision)
        loose = replace(self.smoothed, stall=tuning.OVERPARAMETRISED_TOL)
        descent = Descent(plan, self.data, self.monitor, loose, self._random_start(width))
        descent.improve(max(tuning.OVERPARAMETRISED_TOL, self.monitor.tol))
        scaled = descent.search.point() * np.sqrt(plan.column_squares)
        _, values, vectors = np.linalg.svd(scaled, full_matrices=False)
        leading = values[:rank, None] * vectors[:rank] * plan.scales
        return self._descend(leading, "its leading components")

    def _under_noise(self, fit: Fit) -> Fit:
        """Fits the noise and the signal in turn."""
        offset = None
        for _ in range(tuning.NOISE_ROUNDS):
            objective, offset = noise_objective(self.plan, self.data, fit.x, self.smoothed, offset)
            fit = self._descend(fit.x, "the best fit, under a model of its noise", objective)
            if self.monitor.must_stop:
                break
        return fit

    def _random_start(self, rank: int) -> Array:
        return random_start(self.plan, self.data, rank, self.rng)

    def _two_agree(self, fits: list[Fit]) -> bool:
        """Noise makes many shallow minima round the signal, while false minima lie far apart."""
        if len(fits) < 2 or not fits[0].x.any():
            return False
        residual = math.sqrt(2 * fits[0].loss / self.data.energy)
        return factor_distance(fits[1].x.T, fits[0].x.T) < tuning.AGREEMENT * residual

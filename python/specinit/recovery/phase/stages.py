"""The stages that routes are made of: L-BFGS, message passing, and descent with spare columns."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from ... import _tuning as tuning
from ..._base.typing import Array
from ...metrics import factor_distance
from ..likelihoods import AmplitudeLikelihood
from ..monitor import Monitor
from ..vamp import vamp
from .descent import Descent, Fit, Objective
from .plan import PhasePlan
from .starts import random_start, spectral_start, with_new_minor_column


@dataclass
class Stages:
    """For one plan and one set of data.

    Entries that A hardly lights would take up any misfit, and grow without bound. With
    `holds_dim_entries`, a ridge keeps them near the start, as in a proximal point method.
    """

    plan: PhasePlan
    data: AmplitudeLikelihood
    monitor: Monitor
    rng: np.random.Generator
    holds_dim_entries: bool = False
    guess: Array | None = None  # an informed start, which is the best guess at dim entries

    def random_start(self, rank: int) -> Array:
        return self._dimmed(random_start(self.plan, self.data, rank, self.rng))

    def flat_start(self) -> Array:
        level = math.sqrt(self.data.energy / self.plan.column_squares.sum())
        return np.full((1, self.plan.n), level, self.plan.dtype)

    def spectral_start(self, rank: int) -> Array:
        return spectral_start(self.plan, self.data, rank, int(self.rng.integers(2**32)))

    def with_new_minor_column(self, x: Array) -> Array:
        return with_new_minor_column(self.plan, self.data, x, int(self.rng.integers(2**32)))

    def objective(self, centre: Array, ridge_share: float = 1.0) -> Objective:
        """The smoothed loss, with any ridge toward the centre."""
        plan = self.plan
        diagonal = np.ones(plan.n) if plan.whitening else plan.column_squares
        is_quick = self.guess is None and not self.holds_dim_entries  # scans take many steps
        smoothed = Objective(
            self.data.shifted(smoothing=tuning.SMOOTHING),
            curvature=diagonal / 2,  # near a solution, smoothing halves the Hessian
            memory=tuning.SHORT_MEMORY
            if is_quick and plan.n > tuning.LONG_SIGNAL
            else tuning.LBFGS_MEMORY,
            stall=tuning.DESCENT_STALL,
            whitening=plan.whitening,
        )
        if not self.holds_dim_entries:
            return smoothed
        ridge = ridge_share * plan.dim_square / 2
        curvature = smoothed.curvature + ridge
        return replace(
            smoothed, curvature=curvature, stall=tuning.SCAN_STALL, ridge=ridge, centre=centre
        )

    def descend(self, x: Array, origin: str) -> Fit:
        """Any ridge moves to each result and is eased, for as long as that pays."""
        self.monitor.begin(f"L-BFGS from {origin}", self.plan.fast.precision)
        share, last_loss = 1.0, math.inf
        while True:
            fit = Descent(self.plan, self.data, self.monitor, self.objective(x, share), x).run()
            pays = self.holds_dim_entries and fit.loss < tuning.EASING_GAIN * last_loss
            if not pays or fit.is_final(self.monitor.tol):
                return fit
            x, share, last_loss = fit.x, tuning.EASING * share, fit.loss

    def pass_messages(self, start: Array, origin: str, overlap: float, patience: int) -> Fit:
        """Until descent can take over, or `patience` steps bring no gain. Descent follows."""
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
            is_decided = not tuning.HAND_OVER < residual < tuning.DIVERGED
            if is_decided or step - last_gain > patience or monitor.must_stop:
                break
        return self.descend(self._dimmed(best), "message passing")

    def descend_roughly(self, start: Array, origin: str, stall: float) -> Fit:
        """With spare columns, which give descent a way round false minima."""
        self.monitor.begin(f"L-BFGS at rank {len(start)} from {origin}", self.plan.fast.precision)
        loose = replace(self.objective(start), stall=stall)
        descent = Descent(self.plan, self.data, self.monitor, loose, start)
        descent.improve(max(tuning.OVERPARAMETRISED_TOL, self.monitor.tol))
        descent.recentre()
        return descent.fit

    def principal_components(self, x: Array) -> Array:
        """The same X X^H from orthogonal columns, the brightest first."""
        mix = np.linalg.svd(x * np.sqrt(self.plan.column_squares), full_matrices=False)[0]
        return np.einsum("kr,kj->rj", mix.conj(), x)

    def residual(self, fit: Fit) -> float:
        """That of the amplitudes, on equilibrated rows."""
        return math.sqrt(2 * fit.loss / self.data.energy)

    def variance(self, fit: Fit) -> float:
        """The loss for each degree of freedom that is left."""
        return fit.loss / self._freedom(fit) or math.ulp(0)

    def is_significant(self, wide: Fit, narrow: Fit) -> bool:
        pairs = ((self.variance(fit), self._freedom(fit)) for fit in (wide, narrow))
        return wide.error <= self.monitor.tol or bool(is_significant(*pairs))

    def _freedom(self, fit: Fit) -> int:
        return max(self.data.rows - self.plan.unknowns(len(fit.x)), 1)

    def _dimmed(self, x: Array) -> Array:
        """x without what equilibration has made of its dim entries."""
        if not self.holds_dim_entries:
            return x
        squares = self.plan.column_squares
        return x * (squares / (squares + self.plan.dim_square))


def is_significant(wide: tuple[Any, Any], narrow: tuple[Any, Any]) -> Any:
    """By Fisher's F test, whether a wider fit gains more than its further unknowns explain.

    Each fit is given as the variance that it leaves, and the degrees of freedom of that.
    """
    from scipy.special import fdtrc

    further = np.maximum(narrow[1] - wide[1], 1)
    gain = (narrow[0] * narrow[1] - wide[0] * wide[1]) / further
    return fdtrc(further, wide[1], gain / np.maximum(wide[0], 1e-300)) < tuning.WIDENING_LEVEL


def distance(plan: PhasePlan, x: Array, reference: Array) -> float:
    """The relative distance of two answers, in which each entry counts as much as it is lit."""
    norms = np.sqrt(plan.column_squares)
    return factor_distance((x * norms).T, (reference * norms).T) if reference.any() else math.inf

"""Descent on a loss of the intensities, in one read of A for each step."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ... import _native
from ..._base.typing import Array
from ...spectral.whitening import Whitening
from ..outcome import Monitor
from .problem import Problem, total_of

_MOST_REJECTIONS = 15


@dataclass(frozen=True)
class Stage:
    """A loss, as in cpp/descent/losses.hpp, and how to descend it."""

    weights: Array
    curvature: Array  # a guess at the diagonal of the Hessian
    amplitude: bool = True
    smoothing: float = 0.0
    floor: float = 0.0
    ridge: Array | None = None  # adds sum ridge_j |x_j|^2 / 2
    memory: int = 5  # 0 for plain gradient descent
    stall: float = 1e-6  # the least relative decrease that counts as progress
    whitening: Whitening | None = None


@dataclass(frozen=True)
class Fit:
    x: Array
    amplitude_residual: float
    residual: float
    finished: bool

    @classmethod
    def of(cls, problem: Problem, x: Array, finished: bool = True) -> "Fit":
        return cls(x, *problem.residuals(problem.design.forward(problem.lift(x))), finished)

    @property
    def worst(self) -> float:
        """Bright measurements dominate the residual of intensities, so both residuals count."""
        return max(self.amplitude_residual, self.residual)


class Descent:
    """Steps use the rough design. Near a solution they start from an exactly measured anchor."""

    def __init__(self, problem: Problem, monitor: Monitor, show: Callable[[Array], Array]) -> None:
        self.problem, self.monitor, self.show = problem, monitor, show

    def approach(self, stage: Stage, x: Array, residual: float) -> Array:
        """Descend only until the residual is this small, or the loss stalls."""
        path = _Path(self.problem, stage, x)
        self._follow(path, max(residual, self.monitor.tol))
        return path.point()

    def run(self, stage: Stage, x: Array) -> Fit:
        """Descend until the data are fitted, the loss stalls, or the iterations run out."""
        problem, tol = self.problem, self.monitor.tol
        exact = problem.rough is problem.design
        reach = 0.0 if exact else 4 * problem.design.rough_error
        path = _Path(problem, stage, x)
        residual = 1.0
        while True:
            goal = max(0.9 * tol, reach * residual)
            stalled = self._follow(path, goal)
            x, finished = path.point(), not self.monitor.exhausted
            projections = problem.design.forward(problem.lift(x))
            fit = Fit(x, *problem.residuals(projections), finished)
            # A stall far above the rough design's error is the loss's own.
            settled = stalled and fit.worst > min(30 * reach, 0.5) * residual
            fitted = (fit.worst if stage.amplitude else fit.residual) <= tol
            if exact or settled or fitted or not finished:
                return fit
            residual = min(fit.worst, 1.0)
            path.anchor(x, projections)

    def _follow(self, path: "_Path", goal: float) -> bool:
        """Step until the residuals reach `goal`. True if the loss stalls first."""
        stage, previous, slow, rejections = path.stage, math.inf, 0, 0
        while rejections < _MOST_REJECTIONS:
            accepted, tally = path.step()
            if not accepted:
                rejections += 1
                continue
            (of_loss, residual), rejections = self.problem.relative(tally), 0
            if previous < math.inf:
                self.monitor.record(residual, lambda: self.show(path.point()))
            # Near a solution, smoothing only scales the amplitude loss.
            of_amplitudes = of_loss * math.sqrt(1 + stage.smoothing) * stage.amplitude
            if max(residual, of_amplitudes) <= goal or self.monitor.exhausted:
                return False
            slow = slow + 1 if previous - tally[0] <= stage.stall * tally[0] else 0
            if slow == 2:
                break
            previous = tally[0]
        return True


class _Path:
    """The kernel's search, over x = origin + W v where there is whitening, and else over x."""

    def __init__(self, problem: Problem, stage: Stage, x: Array) -> None:
        self.problem, self.stage, self.origin = problem, stage, x
        curvature = np.repeat(np.tile(stage.curvature, len(x)), 1 if problem.real else 2)
        start = np.zeros_like(x) if stage.whitening else np.ascontiguousarray(x)
        self.search = _native.core.LBFGS(stage.memory, start, curvature)
        self._anchor: Array | None = None
        self._loss = self._loss_with(None)

    def anchor(self, x: Array, projections: Array) -> None:
        self._anchor, self._loss = x, self._loss_with(projections)
        self.search.rebase()

    def point(self) -> Array:
        return self._signal(self.search.point())

    def step(self) -> tuple[bool, Array]:
        x, whitening = self._signal(self.search.trial()), self.stage.whitening
        offset = x if self._anchor is None else x - self._anchor
        tally, gradient = self.problem.sweep(self.problem.rough, self._loss, offset)
        if self.stage.ridge is not None:
            pull = self.stage.ridge * x
            tally[0] += total_of(pull.view(float).ravel(), x.view(float).ravel()) / 2
            gradient += pull
        accepted = self.search.tell(tally[0], whitening.inward(gradient) if whitening else gradient)
        return accepted, tally

    def _signal(self, reals: Array) -> Array:
        block = reals.view(self.problem.dtype).reshape(self.origin.shape)
        whitening = self.stage.whitening
        return self.origin + whitening.outward(block) if whitening else block

    def _loss_with(self, offsets: Array | None) -> "_native.core.RowMap":
        stage = self.stage
        return _native.core.RowMap.loss(
            stage.amplitude, stage.smoothing, stage.floor, self.problem.y, stage.weights, offsets
        )

"""The default recipe, and the lecture's."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._base.typing import Array
from .columns import Columns
from .descent import Descent, Fit, Stage
from .messages import pass_messages
from .noise import noise_stage
from .starts import lecture_start, random_start, spectral_start

_RESTARTS = 6
_NOISE_ROUNDS = 3


def wirtinger_flow(descent: Descent, start: Array | None, step: float | None) -> Fit:
    """Gradient descent on (1 / 4m) sum (|a . x|^2 - y)^2, by steps of `step` / |x|^2."""
    problem = descent.problem
    x = lecture_start(problem) if start is None else start
    # For a standard Gaussian A this curvature is m |x|^2 / step. A step that overshoots is cut.
    level = (
        problem.curvature.mean() * problem.energy / (problem.equations * problem.weights.max() ** 2)
    )
    curvature = np.full(x.shape[1], level / (step or (0.1 if problem.real else 0.2)))
    stage = Stage(np.ones(len(problem.y)), curvature, amplitude=False, memory=0, stall=1e-10)
    return descent.run(stage, x)


class Search:
    """Tries starts in turn, until one fits the data or two agree on the best minimum."""

    def __init__(self, descent: Descent, columns: Columns, rng: "np.random.Generator") -> None:
        self.descent, self.problem, self.columns, self.rng = descent, descent.problem, columns, rng
        whitening = columns.whitening
        curvature = np.ones(columns.n) if whitening else self.problem.curvature
        # A longer memory saves few steps, and on long signals costs as much as they do.
        memory = 3 if columns.n > 10_000 else 8
        # Smoothing removes the false minima that the kinks of the amplitude loss would make.
        self.stage = Stage(
            self.problem.weights,
            curvature / 2,
            smoothing=1.0,
            stall=1e-4,
            whitening=whitening,
            memory=memory,
        )

    def run(self, start: Array | None, determined: bool) -> Fit:
        monitor, fits = self.descent.monitor, list[Fit]()
        for fit in self._attempts(start):
            if fit.worst <= monitor.tol:
                return fit
            fits = sorted([*fits, fit], key=lambda fit: fit.amplitude_residual)
            if monitor.exhausted or not determined or (len(fits) > 1 and _agree(*fits[:2])):
                break
        return replace(fits[0], finished=False) if monitor.exhausted else self._weigh_noise(fits[0])

    def _attempts(self, start: Array | None) -> Iterator[Fit]:
        problem, columns, rank = self.problem, self.columns, self.problem.rank
        if start is not None:
            yield self._descend(start)
        spectral = spectral_start(problem, columns, int(self.rng.integers(2**32)))
        if rank > 1:
            yield self._descend(spectral)
            yield from map(self._with_spare_columns, (1, 1, 2, 2))
            return
        # Descent alone is reliable from 3 (complex) or 2 (real) measurements for each entry.
        scarce = problem.oversampling < (2 if problem.real else 1.5)
        if not scarce:
            yield self._descend(spectral)
            if not problem.design.orthogonal_columns:
                yield self._descend(random_start(problem, columns, self.rng, 1))
        yield self._after_messages(spectral, 0.5, patient=scarce)
        for _ in range(_RESTARTS):
            yield self._after_messages(
                random_start(problem, columns, self.rng, 1), 0.1, patient=True
            )

    def _descend(self, x: Array) -> Fit:
        return self.descent.run(self.stage, x)

    def _after_messages(self, x: Array, trust: float, patient: bool) -> Fit:
        descent = self.descent
        return self._descend(
            pass_messages(
                self.problem, self.columns, x, trust, descent.monitor, descent.show, patient
            )
        )

    def _with_spare_columns(self, spare: int) -> Fit:
        """Extra columns give descent a way round false minima, and then fade."""
        rank = self.problem.rank
        x = random_start(self.problem, self.columns, self.rng, rank + spare)
        x = self.descent.approach(replace(self.stage, stall=1e-3), x, 1e-3)
        _, sizes, directions = np.linalg.svd(
            x * np.sqrt(self.problem.curvature), full_matrices=False
        )
        return self._descend(sizes[:rank, None] * directions[:rank] * self.columns.scales)

    def _weigh_noise(self, fit: Fit) -> Fit:
        stage = None
        for _ in range(_NOISE_ROUNDS):
            stage = noise_stage(self.problem, fit.x, self.stage, stage)
            fit = self.descent.run(stage, fit.x)
            if self.descent.monitor.exhausted:
                break
        return fit


def _agree(first: Fit, second: Fit) -> bool:
    """Noise makes many shallow minima round the signal; false minima lie far apart."""
    nuclear = np.linalg.svd(
        np.einsum("rj,sj->rs", first.x.conj(), second.x), compute_uv=False
    ).sum()
    sizes = [np.sum(np.abs(fit.x) ** 2) for fit in (first, second)]
    apart = np.sqrt(max(0, 1 - 2 * nuclear / sum(sizes)) * 2)
    return bool(apart < 4 * first.amplitude_residual and apart < 0.7)

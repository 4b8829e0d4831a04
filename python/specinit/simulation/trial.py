"""One trial, with the signal along the first axis: rho, lambda1 and lambda2."""

import math
from dataclasses import dataclass

import numpy as np

from .. import _native
from .. import _tuning as tuning
from .._base.alerts import ConvergenceWarning, warn
from .._base.arrays import count_nonzero, max_abs
from .._base.memory import memory_limit, require_memory
from .._base.precision import in_single, is_single
from .._base.seeds import Purpose, draw_normals, seed_sequence
from .._base.typing import Array, Elementwise, Stream
from ..linalg.eigen import Eigenpairs, EigenSolver
from ..metrics import squared_cosine
from ..models.base import Model, checked_draw, projection_dtype
from ..operators import Operator
from ..operators.kernel import ResidentOperator
from ..spectral.conditioning import whitened
from ..spectral.eigenproblem import Eigenproblem, Work
from ..spectral.matrix import weights_for
from .logistic import is_logistic, projections_with


@dataclass(frozen=True)
class Experiment:
    """All that a trial depends on, apart from m and its number."""

    model: Model
    T: Elementwise
    n: int
    k: int
    explicit: bool
    root: "np.random.SeedSequence"
    design: str = "gaussian"
    memory_share: float = 0.7  # leaves room for the rows, and for the rest of the process

    @property
    def most_bytes(self) -> float:
        """For Lanczos vectors or a copy of A, on the machine where the trial runs."""
        return self.memory_share * memory_limit()

    def require_memory(self, m: int) -> None:
        parts = 2 if self.model.field == "complex" else 1
        least_bytes = parts * (40 * m + (400 * self.n if self.explicit else 0))
        require_memory(least_bytes, f"A trial with m = {m} and n = {self.n}", "Lower n or alpha.")

    def run(self, m: int, number: int) -> tuple[float, float, float]:
        self.require_memory(m)
        seeds = seed_sequence(self.root, Purpose.TRIAL, self.n, m, number)
        # The first four words seed the generator.
        words = seeds.generate_state(8, np.uint64).tolist()
        rng = np.random.default_rng(seeds)
        if self.design != "gaussian":
            return self._whitened(m, (words[4], words[5]), (words[6], words[7]), rng)
        s, z = self._weighted_rows(m, (words[4], words[5]), rng)

        # With fewer rows than n, D has n - len(z) zero eigenvalues and one positive eigenvalue for
        # each positive weight. The solvers are not asked for zeros that repeat.
        zeros, positives, count = self.n - len(z), count_nonzero(z > 0), min(self.k, self.n)
        if zeros > 1 or len(z) == 0:
            count = min(count, positives)
        rho, top = 1.0 if self.n == 1 else math.nan, [0.0, 0.0]
        if count:
            solve = self._explicit if self.explicit else self._reduced
            rho, values = solve(s, z, count, (words[6], words[7]))
            top[:count] = (value / m for value in values[:count])
        if zeros == 1 and positives < count:
            top[positives] = 0.0
        return rho, top[0], top[1] if min(self.k, self.n) > 1 else math.nan

    def _weighted_rows(
        self, m: int, stream: Stream, rng: "np.random.Generator"
    ) -> tuple[Array, Array]:
        """The projections s and weights z of the rows whose weight is not zero."""
        model, parts = self.model, []
        if is_logistic(model):
            weights = weights_for(np.array([0.0, 1.0]), self.T)
            if count_nonzero(weights) == 1:
                outcome = int(weights[1] != 0)
                s = projections_with(model, outcome, m, rng)
                return s, np.full(len(s), weights[outcome])
        step = tuning.TRIAL_ROWS_AT_ONCE  # so that only rows of nonzero weight are ever held
        for first in range(0, m, step):
            s = draw_normals((min(step, m - first),), projection_dtype(model), stream, first)
            z = weights_for(checked_draw(model, model.norm * s, rng), self.T)
            kept = np.flatnonzero(z != 0)
            parts.append((s[kept], z[kept]))
        s, z = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
        return s, z

    def _whitened(
        self, m: int, first_column: Stream, columns: Stream, rng: "np.random.Generator"
    ) -> tuple[float, float, float]:
        """Whitened Gaussian columns are Haar's, whose cosines are those between projections."""
        s = draw_normals((m,), projection_dtype(self.model), first_column)
        if self.design == "orthonormal":
            s *= math.sqrt(m) / np.linalg.norm(s)
        z = weights_for(checked_draw(self.model, self.model.norm * s, rng), self.T)
        count = min(self.k, self.n)
        if count_nonzero(z < z.max()) + 1 < self.n:
            return math.nan, z.max(), z.max() if count > 1 else math.nan
        operator = TrialOperator(s, self.n, False, columns, self.most_bytes)
        solver = EigenSolver(self.n, operator.dtype, count)
        found = _solved(Eigenproblem(operator, z, solver, Work(), whitened(operator)))
        rho = abs(found.vectors[0, 0]) ** 2
        if self.design == "orthonormal":
            rho = squared_cosine(operator.forward(found.vectors[:1])[:, 0], s)
        return rho, found.values[0], found.values[1] if count > 1 else math.nan

    def _reduced(self, s: Array, z: Array, count: int, stream: Stream) -> tuple[float, list[float]]:
        try:
            return _native.core.reduced_trial(
                self.n, s, z, count, _runs_in_single(z), stream, self.most_bytes
            )
        except MemoryError:
            raise MemoryError(
                f"A trial at n = {self.n} needs over {self.most_bytes / 1e9:.1f} GB for its "
                "Lanczos vectors. Above the threshold, k=1 needs far fewer of them."
            ) from None

    def _explicit(
        self, s: Array, z: Array, count: int, stream: Stream
    ) -> tuple[float, list[float]]:
        operator: Operator = TrialOperator(s, self.n, _runs_in_single(z), stream, self.most_bytes)
        solver = EigenSolver(self.n, operator.dtype, count)
        if is_single(operator.dtype) and self.n > tuning.LEAST_ROUNDED_TRIAL:
            # Rounded to 16 bits it is as good a sample, and need not be drawn again for a check.
            operator = operator.low_precision() or operator
            solver.method = "lanczos" if operator.is_copy else "auto"
        found = _solved(Eigenproblem(operator, z, solver, Work()))
        return abs(found.vectors[0, 0]) ** 2, (found.values * len(z)).tolist()


def _solved(problem: Eigenproblem) -> Eigenpairs:
    found = problem.solve()
    if not found.converged:
        warn(
            "The eigen-solver did not converge in a trial. Bound T from below.", ConvergenceWarning
        )
    return found


def _runs_in_single(z: Array) -> bool:
    """Huge weights of either sign would drown the top of the spectrum in their rounding error."""
    return bool(
        len(z) > tuning.LEAST_SINGLE_TRIAL
        and max_abs(z) < tuning.HUGE_WEIGHT * np.abs(z).mean()
        and not 0 < tuning.HUGE_NEGATIVE_WEIGHT * z.max() < -z.min()
    )


class TrialOperator(ResidentOperator):
    """Gaussian rows whose first entries are s. They are drawn again on each pass."""

    source = "generator"

    def __init__(self, s: Array, n: int, single: bool, stream: Stream, most_bytes: float) -> None:
        dtype = in_single(s.dtype) if single else s.dtype
        design = _native.core.Design.from_stream(len(s), n, dtype, stream, 0, s)
        super().__init__([(design, len(s))], n, dtype)
        self.most_copy_bytes = most_bytes

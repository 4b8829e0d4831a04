"""The loss for noisy intensities, from a variance that is learnt from the residuals."""

from dataclasses import dataclass, replace

import numpy as np

from ..._base.typing import Array
from .descent import Stage
from .problem import Problem, total_of


@dataclass(frozen=True)
class Noise:
    """y has a variance proportional to floor + |u|^2: read noise and photon noise.

    sqrt(y + floor) then has one variance throughout (Anscombe), so least squares on it is efficient.
    """

    floor: float
    variance: float  # of sqrt(y + floor)
    sensitivity: float  # the mean of |u|^2 / (floor + |u|^2)

    def stage(self, problem: Problem, plain: Stage) -> Stage:
        # The ridge is a Gaussian prior with the signal's own energy. It is eased where
        # measurements abound, because the root already biases the fit toward zero.
        strength = (
            self.variance * problem.unknowns / problem.energy / max(1, problem.oversampling - 0.5)
        )
        return replace(
            plain,
            weights=1.0 * (problem.weights > 0),
            curvature=plain.curvature
            * (2 * self.sensitivity * problem.equations / problem.weights.sum()),
            smoothing=0.0,
            floor=self.floor,
            ridge=strength * problem.curvature,
            stall=1e-6,
        )


def fit_noise(problem: Problem, x: Array, earlier: Noise | None) -> Noise:
    projections = problem.design.forward(problem.lift(x)).view(float)
    live = problem.weights > 0
    fitted, y = np.einsum("ij,ij->i", projections, projections)[live], problem.y[live]
    typical = fitted.mean()
    # Squared residuals scatter in proportion to their variance, so they are weighted by it.
    constant = 1 / (fitted + (typical if earlier is None else earlier.floor) + 0.05 * typical)
    linear, squares = constant * fitted, constant * (y - fitted) ** 2
    cc, cl, cs = (total_of(constant, term) for term in (constant, linear, squares))
    ll, ls = total_of(linear, linear), total_of(linear, squares)
    read, photon = cs * ll - ls * cl, ls * cc - cs * cl
    floor = max(read, 0) / max(photon, read / typical / 100, 1e-300)
    if floor < 0.1 * typical and y.min() >= 0:
        floor = 0.0  # errors in the fitted intensities alone can suggest this much
    misses = np.sqrt(fitted + floor) - np.sqrt(np.maximum(y + floor, 0))
    variance = total_of(misses, misses) / max(len(y) - problem.unknowns, len(y) / 10)
    return Noise(floor, variance, float(np.mean(fitted / (fitted + floor + 1e-300))))

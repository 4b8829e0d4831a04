"""The loss for noisy intensities, from a variance that is learnt from the residuals.

The variance of y is taken as proportional to floor + |u|^2, for read noise and photon noise. Then
sqrt(y + floor) has one variance throughout (Anscombe), and least squares on it is efficient.
"""

from dataclasses import replace

import numpy as np

from ..._base.typing import Array
from .descent import Stage
from .problem import Problem, total_of


def noise_stage(problem: Problem, x: Array, plain: Stage, earlier: Stage | None) -> Stage:
    """The stage that suits the residuals at x. `earlier` is the last such stage."""
    projections = problem.design.forward(problem.lift(x)).view(float)
    live = problem.weights > 0
    fitted, y = np.einsum("ij,ij->i", projections, projections)[live], problem.y[live]
    # Rows far longer than the bulk are held back, or a few would make the fit ill-conditioned.
    lengths = 1 / problem.weights[live]
    cap = 100 * np.quantile(lengths, max(0.5, 1 - 1.5 / problem.oversampling))
    weights = np.minimum(1, cap * problem.weights)

    floor = _fit_floor(fitted, y, weights[live], earlier.floor if earlier else None)
    misses = np.sqrt(fitted + floor) - np.sqrt(np.maximum(y + floor, 0))
    variance = total_of(weights[live] * misses, misses) / max(
        len(y) - problem.unknowns, len(y) / 10
    )
    # The ridge is a Gaussian prior with the signal's own energy. It is eased where measurements
    # abound, because the root already biases the fit toward zero.
    ridge = variance * problem.unknowns / problem.energy / max(1, problem.oversampling - 0.5)
    sensitivity = np.mean(np.minimum(lengths, cap) * fitted / (fitted + floor + 1e-300))
    return replace(
        plain,
        weights=weights,
        curvature=plain.curvature * (2 * sensitivity or 1),
        smoothing=0.0,
        floor=floor,
        ridge=ridge * problem.curvature,
        stall=1e-6,
    )


def _fit_floor(fitted: Array, y: Array, weights: Array, guess: float | None) -> float:
    """Regresses the squared residuals on 1 and the fitted intensity, and returns the ratio."""
    typical = min(fitted.mean(), 3 * np.median(fitted)) or 1e-30
    # Squared residuals scatter in proportion to their variance, so they are weighted by it.
    constant = weights / (fitted + (typical if guess is None else guess) + 0.05 * typical)
    linear, squares = constant * fitted, constant * (y - fitted) ** 2
    cc, cl, cs = (total_of(constant, term) for term in (constant, linear, squares))
    ll, ls = total_of(linear, linear), total_of(linear, squares)
    read, photon = cs * ll - ls * cl, ls * cc - cs * cl
    floor = max(read, 0) / max(photon, read / typical / 100, 1e-300)
    # Errors in the fitted intensities alone can suggest a small floor.
    return 0.0 if floor < 0.1 * typical and y.min() >= 0 else floor

"""What the data reveal of their noise, whose variance is taken as proportional to offset + |u|^2.

That covers read noise and photon noise. The offset is needed twice: before any fit, to keep short
rows from being amplified, and after one, when the residuals show it far better.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ... import _tuning as tuning
from ..._base.arrays import count_nonzero, quantile
from ..._base.typing import Array
from ...linalg.products import dot
from ..likelihoods import AmplitudeLikelihood
from .descent import Objective
from .plan import PhasePlan


def noisy_row_square(squares: Array, y: Array) -> float:
    """The squared norm below which a row records mostly noise, as far as y alone shows that."""
    used = (squares > 0) & (y == y)
    if not used.any():
        return 0.0
    squares, y, typical = squares[used], y[used], squares[used].mean()
    if squares.min() > tuning.SHORT_ROW * typical:
        return 0.0
    long = squares >= quantile(squares)
    brightness = max(np.abs(y).sum() / squares.sum(), quantile(y[long] / squares[long])) or 1

    levels = [0.0]
    if count_nonzero(y < 0) >= tuning.LEAST_NOISE_EVIDENCE:
        levels.append(-2 * y[y < 0].mean())  # read noise
    if count_nonzero(y == 0) >= tuning.LEAST_NOISE_EVIDENCE:
        levels.append(y[y > 0].min(initial=1))  # one photon
    dim = squares < tuning.DIM_ROW * typical
    if len(too_bright := y[dim & (y > tuning.TOO_BRIGHT * brightness * squares)]):
        levels.append(too_bright.mean())  # a background
    return float(max(levels) / brightness)


def long_row_square(plan: PhasePlan, squares: Array, rank: int) -> float:
    """Rows beyond this squared norm are held back, or a few would make the fit ill-conditioned."""
    level = max(0.5, 1 - tuning.BULK_ROWS_PER_UNKNOWN / plan.oversampling(rank))
    return tuning.LONG_ROW * quantile(squares, level)


def noise_weights(plan: PhasePlan, rank: int) -> Array:
    """The roots of all rows have one variance, so each has the weight 1 unless it is very long."""
    cap = long_row_square(plan, 1 / plan.weights[plan.weights > 0], rank)
    return np.minimum(1, cap * plan.weights)


class Noise(NamedTuple):
    """sqrt(y + offset) has this variance throughout (Anscombe)."""

    offset: float
    variance: float

    def is_like(self, other: Noise) -> bool:
        pairs = zip(self, other, strict=True)
        return all(math.isclose(*pair, rel_tol=tuning.SETTLED_NOISE) for pair in pairs)


def fitted_noise(data: AmplitudeLikelihood, s: Array, unknowns: int, last: Noise) -> Noise:
    """From the residuals of the intensities s."""
    exact = (data.loss_weights > 0) & (data.y < data.ceiling)
    if not exact.any():
        return Noise(0.0, 0.0)
    s, y, weights = s[exact], data.y[exact], data.weights[exact]
    offset = _fitted_offset(s, y, weights, last.offset if last.variance < math.inf else None)
    misses = np.sqrt(s + offset) - np.sqrt(np.maximum(y + offset, 0))
    freedom = max(len(y) - unknowns, tuning.LEAST_FREEDOM * len(y))
    return Noise(offset, dot(weights * misses, misses) / freedom)


def noise_objective(
    plan: PhasePlan, data: AmplitudeLikelihood, noise: Noise, x: Array, s: Array, plain: Objective
) -> Objective:
    """Least squares on sqrt(y + offset), with a Gaussian prior, near an x of intensities s."""
    used, unknowns = data.loss_weights > 0, plan.unknowns(len(x))
    s, rows = s[used], count_nonzero(used)
    # The Hessian's diagonal, over that of the smoothed loss on equilibrated rows.
    shares = data.weights[used] / plan.weights[used]
    stiffness = 2 * np.mean(shares * s / (s + noise.offset + 1e-300)) or 1
    objective = replace(plain, likelihood=data.shifted(offset=noise.offset))
    if plain.ridge is not None:
        # The prior holds dim entries. It has the variance of the lit ones.
        ridge = noise.variance * plan.column_squares.sum() / dot(plan.column_squares * x, x)
        return replace(
            objective, ridge=ridge, curvature=stiffness * plan.column_squares / 2 + ridge
        )
    energy = dot(plan.weights, np.maximum(data.y, 0)) or 1
    weight = prior_weight(noise.variance, energy, rows, unknowns)
    return replace(
        objective, ridge=weight * plan.column_squares, curvature=stiffness * plain.curvature
    )


def prior_weight(variance: Any, energy: Any, rows: Any, unknowns: int) -> Any:
    """The ridge on the equilibrated x, for a Gaussian prior with the signal's own energy.

    It is eased where measurements abound, because the root already biases the fit toward zero.
    """
    return tuning.NOISE_RIDGE * variance * unknowns / energy / np.maximum(1, rows / unknowns - 0.5)


def _fitted_offset(fitted: Array, y: Array, weights: Array, guess: float | None) -> float:
    """a / b, from the regression (y - fitted)^2 = a + b fitted."""
    # A few bright peaks must not set the scale.
    typical = max(min(fitted.mean(), tuning.MEAN_OVER_MEDIAN * quantile(fitted)), 1e-30)
    # Squared residuals scatter in proportion to their variance, so each row is divided by it.
    variances = fitted + (typical if guess is None else guess) + tuning.LEAST_VARIANCE * typical
    ones = weights / variances
    linear, squares = ones * fitted, ones * (y - fitted) ** 2
    # Cramer's rule, without the determinant that a and b share.
    cross, on_ones, on_linear = dot(ones, linear), dot(ones, squares), dot(linear, squares)
    a = on_ones * dot(linear, linear) - on_linear * cross
    b = on_linear * dot(ones, ones) - on_ones * cross
    most = tuning.MOST_OFFSET * typical
    offset = 0.0 if a <= 0 else most if a >= most * b else a / b
    # Errors in the fitted intensities alone can suggest a small offset.
    return 0.0 if offset < tuning.LEAST_OFFSET * typical and y.min() >= 0 else offset

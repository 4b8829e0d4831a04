"""What the data reveal of their noise, whose variance is taken as proportional to offset + |u|^2.

That covers read noise and photon noise. The offset is needed twice: before any fit, to keep short
rows from being amplified, and after one, when the residuals show it far better.
"""

from dataclasses import replace

import numpy as np

from ... import _tuning as tuning
from ..._base.arrays import count_nonzero
from ..._base.typing import Array
from ...linalg.products import dot, row_squares
from ..likelihoods import AmplitudeLikelihood
from .descent import Objective
from .plan import PhasePlan


def noisy_row_square(squares: Array, y: Array) -> float:
    """The squared norm below which a row records mostly noise, as far as y alone shows that."""
    if not squares.all():
        squares, y = squares[squares > 0], y[squares > 0]
    typical = squares.mean()
    if squares.min() > tuning.SHORT_ROW * typical:
        return 0.0
    long = squares >= np.median(squares)
    brightness = max(np.abs(y).sum() / squares.sum(), np.median(y[long] / squares[long])) or 1

    levels = [0.0]
    if count_nonzero(y < 0) >= tuning.LEAST_NOISE_EVIDENCE:
        levels.append(-2 * y[y < 0].mean())  # read noise
    if count_nonzero(y == 0) >= tuning.LEAST_NOISE_EVIDENCE:
        levels.append(y[y > 0].min(initial=1))  # one photon
    dim = squares < tuning.DIM_ROW * typical
    if len(too_bright := y[dim & (y > tuning.TOO_BRIGHT * brightness * squares)]):
        levels.append(too_bright.mean())  # a background
    return float(max(levels) / brightness)


def noise_objective(
    plan: PhasePlan, data: AmplitudeLikelihood, x: Array, plain: Objective, offset: float | None
) -> tuple[Objective, float]:
    """The objective that suits the residuals at x, and its offset. `offset` is the last such one.

    sqrt(y + offset) has one variance throughout (Anscombe), so least squares on it is efficient.
    """
    live, unknowns = plan.weights > 0, plan.unknowns(len(x))
    fitted, y = row_squares(plan.operator.forward(x))[live], data.y[live]
    # Rows far longer than the bulk are held back, or a few would make the fit ill-conditioned.
    squares, oversampling = 1 / plan.weights[live], plan.oversampling(len(x))
    bulk = np.quantile(squares, max(0.5, 1 - tuning.BULK_ROWS_PER_UNKNOWN / oversampling))
    weights = np.minimum(1, tuning.LONG_ROW * bulk * plan.weights)

    offset = _fitted_offset(fitted, y, weights[live], offset)
    misses = np.sqrt(fitted + offset) - np.sqrt(np.maximum(y + offset, 0))
    freedom = max(len(y) - unknowns, tuning.LEAST_FREEDOM * len(y))
    variance = dot(weights[live] * misses, misses) / freedom
    # A Gaussian prior with the signal's own energy. It is eased where measurements abound, because
    # the root already biases the fit toward zero.
    ridge = tuning.NOISE_RIDGE * variance * unknowns / data.energy / max(1, oversampling - 0.5)
    # The Hessian's diagonal, over that of the smoothed loss on equilibrated rows.
    stiffness = 2 * np.mean(weights[live] * squares * fitted / (fitted + offset + 1e-300))
    objective = replace(
        plain,
        likelihood=AmplitudeLikelihood(data.y, weights, offset=offset),
        curvature=plain.curvature * (stiffness or 1),
        ridge=ridge * plan.column_squares,
        stall=tuning.NOISE_STALL,
    )
    return objective, offset


def _fitted_offset(fitted: Array, y: Array, weights: Array, guess: float | None) -> float:
    """a / b, from the regression (y - fitted)^2 = a + b fitted."""
    # A few bright peaks must not set the scale.
    typical = min(fitted.mean(), tuning.MEAN_OVER_MEDIAN * np.median(fitted)) or 1e-30
    # Squared residuals scatter in proportion to their variance, so each row is divided by it.
    variances = fitted + (typical if guess is None else guess) + tuning.LEAST_VARIANCE * typical
    ones = weights / variances
    linear, squares = ones * fitted, ones * (y - fitted) ** 2
    # Cramer's rule, without the determinant that a and b share.
    cross, on_ones, on_linear = dot(ones, linear), dot(ones, squares), dot(linear, squares)
    a = on_ones * dot(linear, linear) - on_linear * cross
    b = on_linear * dot(ones, ones) - on_ones * cross
    offset = max(a, 0) / max(b, a / (tuning.MOST_OFFSET * typical), 1e-300)
    # Errors in the fitted intensities alone can suggest a small offset.
    return 0.0 if offset < tuning.LEAST_OFFSET * typical and y.min() >= 0 else offset

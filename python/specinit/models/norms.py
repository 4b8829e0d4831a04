"""Estimating the signal's norm from the distribution of y."""

import math
from collections.abc import Callable

import numpy as np

from .._base.typing import Array, Field
from .base import Model, draws_like
from .builtin import Binary, Poisson, SingleIndex, has_intensity_link
from .laws import binary_law

# From a norm and a function f, which returns one row for each feature, to E f(y).
Expectation = Callable[[float, Callable[[Array], Array]], Array]

# A norm fits if its chi-squared misfit is within this of the best: two standard errors.
_AS_GOOD = 4.0
_LOG_NORMS = np.log(np.geomspace(1e-12, 1e12, 81))  # a factor of two apart
# Draws for each measurement, which add an eighth to the standard error at most, within a budget.
_DRAWS_PER_SAMPLE, _DRAWS = 4, (20_000, 200_000)


def fit_norm(model: Model, y: Array) -> float:
    if draws_like(model, Poisson) or (draws_like(model, SingleIndex) and has_intensity_link(model)):
        return _root_mean(y)
    if draws_like(model, Binary):
        if not np.isin(y, (0, 1)).all():
            raise ValueError(f"y holds {y[~np.isin(y, (0, 1))][0]:g}. Pass only zeros and ones.")
        return _match_moments(y, _by_quadrature(model))
    return _match_moments(y, _by_simulation(model, len(y)))


def _root_mean(y: Array) -> float:
    mean = float(y.mean())
    if mean <= 0:
        raise ValueError(
            f"y has mean {mean:g}, which says nothing about the norm: intensities have mean "
            "norm**2. Pass more measurements, or ones with less noise."
        )
    return math.sqrt(mean)


def _by_quadrature(model: Binary) -> Expectation:
    def expectation(norm: float, features: Callable[[Array], Array]) -> Array:
        law = binary_law(model.with_norm(norm))
        return features(law.y) @ law.p

    return expectation


def _by_simulation(model: Model, samples: int) -> Expectation:
    """On the same draws for every norm, so that the misfit is smooth."""
    s = _evenly_spread_normals(int(np.clip(_DRAWS_PER_SAMPLE * samples, *_DRAWS)), model.field)

    def expectation(norm: float, features: Callable[[Array], Array]) -> Array:
        return features(model.with_norm(norm).measure(norm * s, seed=0)).mean(axis=-1)

    return expectation


def _evenly_spread_normals(count: int, field: Field) -> Array:
    """Quantiles of a standard normal, which average far better than random draws."""
    from scipy.special import ndtri

    levels = (np.arange(count) + 0.5) / count
    if field == "real":
        return ndtri(levels)
    golden_angle = np.pi * (3 - np.sqrt(5))
    return np.sqrt(-np.log(levels)) * np.exp(1j * golden_angle * np.arange(count))


def _match_moments(y: Array, expectation: Expectation) -> float:
    """The norm at which two bounded features of y have their observed means."""
    from scipy.optimize import minimize_scalar

    centre = np.median(y)
    spread = np.quantile(np.abs(y - centre), 0.9) or np.abs(y - centre).max() or abs(centre) or 1

    def features(values: Array) -> Array:
        squashed = np.tanh((values - centre) / spread)
        return np.array([squashed, squashed**2])

    observed = features(y)
    # The extra term keeps a variance positive where a feature happens to be constant.
    means, variances = observed.mean(axis=1), (observed.var(axis=1) + 0.25 / len(y)) / len(y)

    def misfit(log_norm: float) -> float:
        try:
            with np.errstate(all="ignore"):
                expected = expectation(np.exp(log_norm), features)
        except ValueError:  # the model overflows, or cannot be resolved, at an absurd norm
            return np.inf
        return float(np.mean((expected - means) ** 2 / variances))

    misfits = np.array([misfit(log_norm) for log_norm in _LOG_NORMS])
    grid, misfits = _LOG_NORMS[misfits < np.inf], misfits[misfits < np.inf]
    if len(grid) < 3:
        expectation(1.0, features)  # raises the model's own error
    # The three deepest local minima are refined.
    dips = 1 + np.flatnonzero((misfits[1:-1] < misfits[:-2]) & (misfits[1:-1] <= misfits[2:]))
    fits = sorted(
        (float(fit.fun), float(fit.x), dip)
        for dip in dips[np.argsort(misfits[dips])][:3]
        for fit in [
            minimize_scalar(misfit, bounds=grid[[dip - 1, dip + 1]], options={"xatol": 1e-7})
        ]
    )
    if not fits or min(misfits[0], misfits[-1]) < fits[0][0] + _AS_GOOD:
        raise ValueError(
            "y says nothing about the norm under this model: a vanishing or an unbounded norm "
            "explains it as well as any other. Pass more measurements, or a norm known otherwise."
        )
    best, log_norm, dip = fits[0]
    for other, other_log_norm, other_dip in fits[1:]:
        ridge = misfits[min(dip, other_dip) : max(dip, other_dip)].max()
        if other < best + _AS_GOOD < ridge:
            raise ValueError(
                f"y does not determine the norm: {np.exp(log_norm):.3g} and "
                f"{np.exp(other_log_norm):.3g} explain it equally well. Pass a known norm."
            )
    return float(np.exp(log_norm))

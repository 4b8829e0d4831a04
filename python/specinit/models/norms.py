"""Estimating the signal's norm from the distribution of y."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import ndtri

from .._base.typing import Array, Field

# A norm fits if its chi-squared misfit is within this of the best: two standard errors.
_AS_GOOD = 4.0
_LOG_NORMS = np.log(np.geomspace(1e-12, 1e12, 81))


def evenly_spread_normals(count: int, field: Field) -> Array:
    """Quantiles of a standard normal, which average far better than random draws."""
    levels = (np.arange(count) + 0.5) / count
    if field == "real":
        return ndtri(levels)
    golden_angle = np.pi * (3 - np.sqrt(5))
    return np.sqrt(-np.log(levels)) * np.exp(1j * golden_angle * np.arange(count))


def match_moments(
    y: Array, expectation: Callable[[float, Callable[[Array], Array]], Array]
) -> float:
    """The norm at which two bounded features of y have their observed means."""
    centre = np.median(y)
    spread = np.quantile(np.abs(y - centre), 0.9) or np.abs(y - centre).max() or abs(centre) or 1

    def features(values: Array) -> Array:
        squashed = np.tanh((values - centre) / spread)
        return np.array([squashed, squashed**2])

    observed = features(y)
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

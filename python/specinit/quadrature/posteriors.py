"""The law of s given each outcome y, as point masses. The linear and refined limits need it whole.

What they compute from one outcome's posterior is smooth in y, so a thousand outcomes stand for all.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .._base.typing import Array
from .laws import Continuous, Deterministic, Law
from .mixtures import Density, integrands, near_levels, with_gaussian_noise
from .panels import Panels, gauss_rule, nodes_in
from .projection import Projection

_MOST_OUTCOMES = 1000
_NEGLIGIBLE = 1e-12  # as a probability


@dataclass(frozen=True)
class Posteriors:
    """Some outcomes, numbered from 0. Each entry is the probability of one of them with one s."""

    outcome: Array
    s: Array
    mass: Array

    @classmethod
    def scaled(cls, outcome: Array, s: Array, weight: Array, p: Array) -> "Posteriors":
        """With the weights of each outcome scaled to sum to its probability in p."""
        share = weight / np.maximum(np.bincount(outcome, weight, len(p)), 1e-300)[outcome]
        kept = share > _NEGLIGIBLE
        return cls(outcome[kept], s[kept], (share * p[outcome])[kept])

    @classmethod
    def on_panels(cls, panels: Panels, projection: Projection, p: Array) -> "Posteriors":
        """Each panel's owner is outcome * rays + ray, and its first function is a density in s."""
        outcome, ray = np.divmod(panels.owner, len(projection.directions))
        s = projection.directions[ray][:, None] * nodes_in(panels.lower, panels.upper)
        weight = panels.values[0] * panels.weights
        return cls.scaled(np.repeat(outcome, s.shape[1]), s.ravel(), weight.ravel(), p)


def of_density(law: Law, density: Density, projection: Projection) -> Iterator[Posteriors]:
    y, p = _outcomes(law)
    for batch, panels in integrands(
        density, y, projection, projection.graded_panels(), negligible=1e-17, tolerance=1e-9
    ):
        yield Posteriors.on_panels(panels, projection, p[batch])


def of_noisy_link(clean: Deterministic, noise: float) -> Iterator[Posteriors]:
    y, p = _outcomes(with_gaussian_noise(clean, noise))
    step = max(1, 20_000 // len(clean.resolved.owner))
    for at in range(0, len(y), step):
        panels = near_levels(clean, noise, y[at : at + step])
        yield Posteriors.on_panels(panels, clean.projection, p[at : at + step])


def of_link(law: Deterministic) -> Iterator[Posteriors]:
    """Where the link is flat, s may lie anywhere on the flat. Elsewhere it is a preimage."""
    flats, resolved, projection = law.flats, law.resolved, law.projection
    y = resolved.values[0]
    flat = (y.min(axis=1) == y.max(axis=1)) & np.isin(y[:, 0], flats.y)
    owner = np.searchsorted(flats.y, y[flat, 0]) * len(projection.directions) + resolved.owner[flat]
    if flat.any():
        panels = Panels(
            owner, resolved.lower[flat], resolved.upper[flat], resolved.values[1:, flat]
        )
        yield Posteriors.on_panels(panels, projection, flats.p)
    if law.sloping_share:
        law.check_invertible()
        # A posterior jumps where the link turns, and so no outcome may lie just there.
        panels = law.panels(law.kinks())
        t, weights = gauss_rule(panels.lower, panels.upper)
        levels, p = law.measure(panels.owner, t), law.densities(t)[0] * weights
        sloping = ~np.isin(levels, flats.y)
        levels, p = _thinned(levels[sloping], p[sloping])
        found = law.inverse(levels)
        s, weight = projection.directions[found.ray] * found.t, law.densities(found.t)[0]
        p *= law.sloping_share / p.sum()
        yield Posteriors.scaled(found.index, s, weight / found.slope, p)


def _outcomes(law: Law) -> tuple[Array, Array]:
    y, p = law.outline()
    apart = np.isin(y, law.point_masses.y if isinstance(law, Continuous) else ())
    spread = _thinned(y[~apart], p[~apart])
    return np.append(spread[0], y[apart]), np.append(spread[1], p[apart])


def _thinned(y: Array, p: Array) -> tuple[Array, Array]:
    """Outcomes that are left out share their mass between those on either side."""
    y, which = np.unique(y, return_inverse=True)
    p = np.bincount(which, p)
    y, p = y[p > _NEGLIGIBLE], p[p > _NEGLIGIBLE]
    if len(y) <= _MOST_OUTCOMES:
        return y, p
    # Linear interpolation errs least where its nodes are spread as the cube root of the density.
    spread = np.cumsum(np.cbrt(p))
    steps = np.diff(np.floor(_MOST_OUTCOMES * spread / spread[-1]), prepend=-1)
    kept = np.append(y[:-1][steps[:-1] > 0], y[-1])
    fraction, before = np.modf(np.interp(y, kept, np.arange(len(kept))))
    sides = np.append(before, before + 1).astype(int)
    return kept, np.bincount(sides, np.append(p * (1 - fraction), p * fraction))[: len(kept)]

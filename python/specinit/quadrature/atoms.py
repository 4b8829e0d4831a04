"""The law of z = T(y) as point masses, fine enough for every integral of the theory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._base.checks import evaluate
from .._base.typing import Array, Elementwise
from .laws import Continuous, Discrete, Law
from .panels import Panels, nodes_in, refine, subdivide
from .supremum import far_supremum, supremum, typical_size, unbounded

# Values of lambda - tau, in units of z, at which the integrands must be resolved.
_GAPS = np.array([1e-6, 1e-3, 1, 1e3, 1e7])[:, None, None]
_LOWEST = -1e150  # stands for minus infinity


@dataclass(frozen=True)
class Atoms:
    """Ascending values z, with masses p = P(z) and q = E[v; z]."""

    z: Array
    p: Array
    q: Array
    tau: float  # the least lambda, which may lie above every atom

    @classmethod
    def merged(cls, z: Array, p: Array, q: Array, top: float) -> "Atoms":
        kept = p + q > 0
        z, which = np.unique(np.maximum(z[kept], _LOWEST), return_inverse=True)
        tau = max(top, float(z[-1]))
        return cls(z, np.bincount(which, p[kept]), np.bincount(which, q[kept]), tau)

    @property
    def scale(self) -> float:
        """A unit for z: tau, or a typical size if z is never positive."""
        return self.tau if self.tau > 0 else typical_size(self.z, self.p)


def atoms_of(
    law: Law,
    T: Elementwise,
    breaks: Array | None = None,
    fineness: int = 1,
    scatter: float = 0.0,
    least_tau: float = 0.0,
) -> Atoms:
    """`fineness` cuts every panel of a continuous law into that many. `scatter` is T's noise."""

    def weights(y: Array) -> Array:
        return evaluate(T, y.ravel(), "T(y)").reshape(y.shape)

    with np.errstate(all="ignore"):
        if isinstance(law, Discrete):
            z = _checked(weights(law.y), law.y)
            top = far_supremum(weights(law.rare)) if len(law.rare) else -np.inf
            return Atoms.merged(z, law.p, law.q, max(top, least_tau))
        assert isinstance(law, Continuous)
        breaks = np.empty(0) if breaks is None else breaks
        return _continuous_atoms(law, weights, breaks, fineness, scatter, least_tau)


def _continuous_atoms(
    law: Continuous,
    weights: Callable[[Array], Array],
    breaks: Array,
    fineness: int,
    scatter: float,
    least_tau: float,
) -> Atoms:
    def values_at(ray: Array, t: Array) -> Array:
        y, (p, q) = law.measure(ray, t), law.densities(t)
        z = _checked(np.where(p > 0, weights(y), _LOWEST), y)
        return np.array([np.maximum(z, _LOWEST), p, q])

    start = law.panels(breaks)
    start = replace(start, values=values_at(start.owner, nodes_in(start.lower, start.upper)))
    z, p, _ = start.values
    masses = law.point_masses
    mass_z = _checked(weights(masses.y), masses.y) if len(masses.y) else masses.y
    top = max(supremum(law, weights, start), mass_z.max(initial=-np.inf))
    while True:
        tau = max(top, least_tau)
        scale = tau if tau > 0 else typical_size(z.ravel(), (p * start.weights).ravel())
        # Near tau the integrands magnify the rounding error of T.
        gaps = np.tile(_GAPS.ravel(), 2)
        tolerances = 1e-12 + 2e-15 / gaps + np.minimum(scatter / scale * (1 + 1 / gaps), 1e-2)
        panels = refine(start, values_at, partial(_integrands, tau, scale), tolerances)
        # Refinement may uncover a narrow feature that rises higher.
        if panels.values[0].max() > top + 1e-12 * scale:
            top = supremum(law, weights, panels)
        if top <= tau + 0.1 * scale:
            break
    if fineness > 1:
        owner = np.repeat(panels.owner, fineness)
        lower, upper = subdivide(panels.lower, panels.upper, fineness)
        panels = Panels(owner, lower, upper, values_at(owner, nodes_in(lower, upper)))
    z, p, q = panels.values
    p, q = np.append(p * panels.weights, masses.p), np.append(q * panels.weights, masses.q)
    return Atoms.merged(np.append(z, mass_z), p, q, max(top, least_tau))


def _integrands(tau: float, scale: float, values: Array) -> Array:
    z, p, q = values
    ratio = z / (scale * _GAPS + np.abs(tau - z))
    weighted = (p + q) * ratio
    return np.concatenate([weighted, weighted * ratio])


def _checked(z: Array, y: Array) -> Array:
    if not z.max() < np.inf:
        if np.isnan(z).any():
            raise ValueError(
                f"T(y) is NaN at y = {y[np.isnan(z)][0]:g}, which this model can produce. "
                "Define T for every y, for example through np.maximum(y, 0)."
            )
        raise unbounded(f"at y = {y[z == np.inf][0]:g}")
    return z

"""The law of z = T(y) as point masses, fine enough for every integral of the theory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._base.checks import evaluate
from .._base.typing import Array, Elementwise
from .laws import Continuous, Discrete, Law
from .panels import Panels, nodes_in, refine, subdivide

# Values of lambda - tau, in units of z, at which the integrands must be resolved.
_GAPS = np.array([1e-6, 1e-3, 1, 1e3, 1e7])[:, None, None]
# Near tau the integrands magnify the rounding error of T.
_TOLERANCES = np.tile(1e-12 + 2e-15 / _GAPS.ravel(), 2)
_LOWEST = -1e150  # stands for minus infinity


@dataclass(frozen=True)
class Atoms:
    """Ascending values z, with masses p = P(z) and q = E[v; z]."""

    z: Array
    p: Array
    q: Array
    tau: float  # max(sup z, 0), which may lie above every atom

    @classmethod
    def merged(cls, z: Array, p: Array, q: Array, top: float) -> "Atoms":
        kept = p + q > 0
        z, which = np.unique(np.maximum(z[kept], _LOWEST), return_inverse=True)
        tau = max(top, float(z[-1]), 0.0)
        return cls(z, np.bincount(which, p[kept]), np.bincount(which, q[kept]), tau)

    @property
    def scale(self) -> float:
        """A unit for z: tau, or a typical size if z is never positive."""
        return self.tau or _typical_size(self.z, self.p)


def atoms_of(law: Law, T: Elementwise, breaks: Array | None = None, fineness: int = 1) -> Atoms:
    """`fineness` cuts every panel of a continuous law into that many."""

    def weights(y: Array) -> Array:
        return evaluate(T, y.ravel(), "T(y)").reshape(y.shape)

    with np.errstate(all="ignore"):
        if isinstance(law, Discrete):
            z = _checked(weights(law.y), law.y)
            top = _far_supremum(weights(law.rare)) if len(law.rare) else -np.inf
            return Atoms.merged(z, law.p, law.q, top)
        assert isinstance(law, Continuous)
        return _continuous_atoms(law, weights, np.empty(0) if breaks is None else breaks, fineness)


def _continuous_atoms(
    law: Continuous, weights: Callable[[Array], Array], breaks: Array, fineness: int
) -> Atoms:
    def values_at(ray: Array, t: Array) -> Array:
        y, (p, q) = law.measure(ray, t), law.densities(t)
        z = _checked(np.where(p > 0, weights(y), _LOWEST), y)
        return np.array([np.maximum(z, _LOWEST), p, q])

    start = law.panels(breaks)
    start = replace(start, values=values_at(start.owner, nodes_in(start.lower, start.upper)))
    z, p, _ = start.values
    top = _supremum(law, weights, start)
    while True:
        tau = max(top, 0)
        scale = tau or _typical_size(z.ravel(), (p * start.weights).ravel())
        panels = refine(start, values_at, partial(_integrands, tau, scale), _TOLERANCES)
        # Refinement may uncover a narrow feature that rises higher.
        if panels.values[0].max() > top + 1e-12 * scale:
            top = _supremum(law, weights, panels)
        if top <= tau + 0.1 * scale:
            break
    if fineness > 1:
        owner = np.repeat(panels.owner, fineness)
        lower, upper = subdivide(panels.lower, panels.upper, fineness)
        panels = Panels(owner, lower, upper, values_at(owner, nodes_in(lower, upper)))
    z, p, q = panels.values
    return Atoms.merged(z.ravel(), (p * panels.weights).ravel(), (q * panels.weights).ravel(), top)


def _integrands(tau: float, scale: float, values: Array) -> Array:
    z, p, q = values
    ratio = z / (scale * _GAPS + np.abs(tau - z))
    weighted = (p + q) * ratio
    return np.concatenate([weighted, weighted * ratio])


def _supremum(law: Continuous, weights: Callable[[Array], Array], panels: Panels) -> float:
    """sup T over all possible y, however rare: it decides where the bulk of the spectrum ends."""

    def along(ray: int, t: Array) -> Array:
        return np.fmax(weights(law.measure(np.array([ray]), t[None]))[0], -np.inf)

    ray = panels.owner[panels.values[0].max(axis=1).argmax()]
    own = panels.owner == ray
    t = nodes_in(panels.lower[own], panels.upper[own]).ravel()
    top, where = _peak(partial(along, ray), t, panels.values[0, own].ravel())
    # At a pole T is far lower a hair away, on both sides, and lower again a little further off.
    steps = (abs(where) + 1e-3 * (t[-1] - t[0])) * np.array([1e-9, 1e-6])
    sides = np.r_[where - steps, where + steps]
    near, further = (
        np.where((sides > t[0]) & (sides < t[-1]), along(ray, sides), -np.inf)
        .reshape(2, 2)
        .max(axis=0)
    )
    typical = _typical_size(panels.values[0].ravel(), (panels.values[1] * panels.weights).ravel())
    if top > 3 * typical and min(top - near, near - further) > 0.02 * abs(near):
        raise _unbounded("near a pole")

    for ray, t in law.tails():
        t = np.append(2 * t[0] - t[1], t)
        far = along(ray, t)
        if _far_supremum(far) > top - 0.5 * abs(top):
            top = max(top, _peak(partial(along, ray), t, far)[0])
    return top


def _peak(function: Callable[[Array], Array], t: Array, z: Array) -> tuple[float, float]:
    """Closes in on the highest of the values z. Returns it, and where it is."""
    best = int(z.argmax())
    top, where = z[best], t[best]
    for _ in range(7):
        t = np.linspace(t[max(best - 2, 0)], t[min(best + 2, len(t) - 1)], 257)
        z = function(t)
        best = int(z.argmax())
        if z[best] > top:
            top, where = z[best], t[best]
        if z[best] - z.min() <= 1e-13 * abs(top) or (best in (0, 256) and z[best] <= top):
            break
    return float(top), float(where)


def _far_supremum(z: Array) -> float:
    """The highest of values taken at ever rarer y. They must level off."""
    z = z[z > -np.inf]
    if len(z) == 0:
        return -np.inf
    if z.max() == np.inf or (
        z[-1] > 0 and z[-1] - z[: -min(20, len(z) // 4 + 1)].max(initial=0) > 1e-6 * z[-1]
    ):
        raise _unbounded("as y grows in size")
    return float(z.max())


def _typical_size(z: Array, p: Array) -> float:
    """The median of |z| where it is not zero."""
    nonzero = (z != 0) & (p > 0)
    if not nonzero.any():
        return 1.0
    order = np.argsort(np.abs(z[nonzero]))
    cumulative = np.cumsum(p[nonzero][order])
    return float(np.abs(z[nonzero])[order][np.searchsorted(cumulative, cumulative[-1] / 2)])


def _checked(z: Array, y: Array) -> Array:
    if not z.max() < np.inf:
        if np.isnan(z).any():
            raise ValueError(
                f"T(y) is NaN at y = {y[np.isnan(z)][0]:g}, which this model can produce. "
                "Define T for every y, for example through np.maximum(y, 0)."
            )
        raise _unbounded(f"at y = {y[z == np.inf][0]:g}")
    return z


def _unbounded(where: str) -> ValueError:
    return ValueError(
        f"T is unbounded above {where}. A few extreme measurements then own the top eigenvector, "
        "so as n grows the eigenvalues diverge and rho falls to 0. Use a bounded T, such as "
        "preprocess.Clip(t), Truncate(t) or optimal(model), or use simulate for a finite n."
    )

"""The joint law of y and v = |s|^2, which is all that the limit depends on.

p is the law of y, and q(dy) = E[v; y in dy]. Their ratio q / p is E[v | y].
"""

from abc import ABC, abstractmethod

import numpy as np

from .._base.caching import cached_property
from .._base.typing import Array, Elementwise
from .panels import Interpolant, Panels, nodes_in, refine, subdivide
from .projection import REACH, Projection

# Multiples by which a range is extended, to see what T does where y is possible but very rare.
FAR = np.r_[np.geomspace(1, 1e6, 150)[1:], np.geomspace(1e7, 1e70, 64)]


class Law(ABC):
    @abstractmethod
    def mean_square(self, y: Array) -> Array:
        """E[v | y]"""

    @abstractmethod
    def outline(self) -> tuple[Array, Array]:
        """Values of y and their rough probabilities."""

    def quantiles(self, levels: Array) -> Array:
        y, p = self.outline()
        order = np.argsort(y)
        return np.take(
            y[order], np.searchsorted(np.cumsum(p[order]) / p.sum(), levels), mode="clip"
        )


class Discrete(Law):
    """Ascending outcomes with their masses. `rare` lists further ones of negligible mass."""

    def __init__(self, y: Array, p: Array, q: Array, rare: Array | None = None) -> None:
        possible = p > 0
        self.y, self.p, self.q = y[possible], p[possible], q[possible]
        self.rare = np.empty(0) if rare is None else rare

    def mean_square(self, y: Array) -> Array:
        return np.interp(y, self.y, self.q / self.p)

    def outline(self) -> tuple[Array, Array]:
        return self.y, self.p


class Continuous(Law):
    """y, p and q as functions of a parameter t, on one or more rays."""

    @abstractmethod
    def panels(self, breaks: Array) -> Panels:
        """Where refinement starts, with an edge wherever y is one of `breaks`."""

    @abstractmethod
    def measure(self, ray: Array, t: Array) -> Array:
        """y at t, which has one row for each entry of `ray`."""

    @abstractmethod
    def densities(self, t: Array) -> tuple[Array, Array]:
        """p and q for each unit of t."""

    @abstractmethod
    def tails(self) -> list[tuple[int, Array]]:
        """Rays, and values of t that run outward from the end of their panels."""

    def outline(self) -> tuple[Array, Array]:
        panels = self.panels(np.empty(0))
        t = nodes_in(panels.lower, panels.upper)
        return self.measure(panels.owner, t).ravel(), (
            self.densities(t)[0] * panels.weights
        ).ravel()


class Deterministic(Continuous):
    """y = link(u), with t = |s|."""

    def __init__(self, link: Elementwise, projection: Projection) -> None:
        self.link, self.projection = link, projection

    def measure(self, ray: Array, t: Array) -> Array:
        return np.asarray(self.link(self.projection.points(ray, t).ravel())).reshape(t.shape)

    def densities(self, t: Array) -> tuple[Array, Array]:
        return self.projection.densities(t)

    def tails(self) -> list[tuple[int, Array]]:
        return [(ray, REACH * FAR) for ray in range(len(self.projection.directions))]

    def panels(self, breaks: Array) -> Panels:
        if len(breaks) == 0:
            return self.projection.panels()
        radii = self._preimages(breaks)[1]
        return self.projection.panels(self.projection.norm * radii)

    @cached_property
    def resolved(self) -> Panels:
        """Panels on which the link is smooth, holding y, p and q."""

        def evaluate(ray: Array, t: Array) -> Array:
            return np.array([self.measure(ray, t), *self.densities(t)])

        def tests(values: Array) -> Array:
            y, p, q = values
            return np.array([y * (p + q), p + q])

        return refine(self.projection.panels(), evaluate, tests)

    @cached_property
    def _flats(self) -> Discrete:
        """The values that the link takes with positive probability."""
        y, p, q = self.resolved.values
        flat = y.min(axis=1) == y.max(axis=1)
        levels, which = np.unique(y[flat, 0], return_inverse=True)
        p, q = (np.bincount(which, (f * self.resolved.weights)[flat].sum(axis=1)) for f in (p, q))
        wide = np.bincount(which, (self.resolved.upper - self.resolved.lower)[flat]) > 1e-6
        return Discrete(levels[wide], p[wide], q[wide])

    @cached_property
    def _branches(self) -> list[tuple[int, Array, Array]]:
        """Stretches (ray, t, y) along which y rises, or falls with t reversed."""
        panels, branches = self.resolved, []
        for ray in np.unique(panels.owner):
            own = panels.owner == ray
            t = np.append(subdivide(panels.lower[own], panels.upper[own], 64)[0], REACH)
            y = self.measure(np.array([ray]), t[None])[0]
            direction = np.sign(np.diff(y))
            turns = np.flatnonzero(np.diff(direction)) + 1
            for first, last in zip(np.r_[0, turns], np.r_[turns, len(direction)], strict=True):
                if step := int(direction[first]):
                    branches.append((ray, t[first : last + 1][::step], y[first : last + 1][::step]))
        return branches

    def _preimages(self, y: Array) -> tuple[Array, Array, Array]:
        """Every t with link = y: the index into y, t, and the slope |dy / dt| there."""
        found = [(np.empty(0, int), np.empty(0), np.empty(0))]
        for ray, knots, levels in self._branches:
            inside = np.flatnonzero((y >= levels[0]) & (y <= levels[-1]))
            if len(inside) == 0:
                continue
            cell = np.searchsorted(levels[1:-1], y[inside])
            left, right = np.sort([knots[cell], knots[cell + 1]], axis=0)
            t = np.interp(y[inside], levels, knots)
            step = (right - left) / 8
            for _ in range(3):
                lower = np.maximum(t - step, 0)
                below, at, above = self.measure(np.full(3, ray), np.array([lower, t, t + step]))
                slope = (above - below) / (t + step - lower)
                t = np.clip(t + (y[inside] - at) / np.where(slope, slope, np.inf), left, right)
            found.append((inside, t, np.abs(slope)))
        index, t, slope = map(np.concatenate, zip(*found, strict=True))
        return index, t, slope

    def mean_square(self, y: Array) -> Array:
        flat = y.ravel()
        if len(self._flats.y) and self._flats.p.sum() > 1 - 1e-9:
            return self._flats.mean_square(y)
        if len(self.projection.directions) > 2:
            raise ValueError(
                "The best T is not available for a noiseless link that depends on the phase of a "
                "complex u. Give the model some noise, or make the link a function of abs(u)."
            )
        # A measurement beyond the range of the panels is taken for the nearest one within it.
        levels = self.resolved.values[0]
        index, t, slope = self._preimages(np.clip(flat, levels.min(), levels.max()))
        p, q = (np.bincount(index, f / (slope + 1e-200), len(flat)) for f in self.densities(t))
        ratio = np.divide(q, p, out=np.ones(len(flat)), where=p > 0)
        on_flat = np.isin(flat, self._flats.y)
        if on_flat.any():
            ratio[on_flat] = self._flats.mean_square(flat[on_flat])
        return ratio.reshape(y.shape)


class Intensity(Deterministic):
    """y = |u|^2, where y gives v exactly."""

    def mean_square(self, y: Array) -> Array:
        return np.maximum(y, 0) / self.projection.norm**2


class Tabulated(Continuous):
    """Densities p(y) and q(y), interpolated on panels that resolve them. Here t = y."""

    def __init__(self, resolved: Panels, open_ends: tuple[bool, bool]) -> None:
        self.edges = np.append(resolved.lower, resolved.upper[-1])
        self.table, self.open_ends = Interpolant(self.edges, resolved.values), open_ends
        self._resolved = resolved

    def panels(self, breaks: Array) -> Panels:
        return Panels.between(np.union1d(self.edges, np.clip(breaks, *self.edges[[0, -1]])))

    def measure(self, ray: Array, t: Array) -> Array:
        return t

    def densities(self, t: Array) -> tuple[Array, Array]:
        p, q = np.maximum(self.table(t), 0)
        return p, q

    def tails(self) -> list[tuple[int, Array]]:
        first, last = self.edges[[0, -1]]
        outward = last - (last - first) * FAR, first + (last - first) * FAR
        return [(0, t) for t, is_open in zip(outward, self.open_ends, strict=True) if is_open]

    @cached_property
    def _ratio(self) -> Interpolant:
        """q / p at the nodes, carried flat across stretches where y all but never falls."""
        y = nodes_in(self._resolved.lower, self._resolved.upper)
        p, q = self._resolved.values
        known = p * np.diff(self.edges)[:, None] > 1e-22
        return Interpolant(self.edges, np.interp(y, y[known], q[known] / p[known])[None])

    def mean_square(self, y: Array) -> Array:
        return np.maximum(self._ratio(y)[0], 0)

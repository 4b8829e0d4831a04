"""The joint law of y and v = |s|^2, which is all that the limit depends on.

p is the law of y, and q(dy) = E[v; y in dy]. Their ratio q / p is E[v | y].
"""

from abc import ABC, abstractmethod

import numpy as np

from .._base.caching import cached_property
from .._base.typing import Array, Elementwise
from .panels import Interpolant, Panels, nodes_in, refine
from .preimages import Inverse
from .projection import REACH, Projection

# Multiples by which a range is extended, to see what T does where y is possible but very rare.
FAR = np.r_[np.geomspace(1, 1e6, 150)[1:], np.geomspace(1e7, 1e70, 64)]


class Law(ABC):
    # How far rounding scatters `mean_square` about a smooth curve, which quadrature must not chase.
    scatter = 0.0

    @abstractmethod
    def mean_square(self, y: Array) -> Array:
        """E[v | y]"""

    @abstractmethod
    def outline(self) -> tuple[Array, Array]:
        """Values of y and their rough probabilities."""

    def kinks(self) -> Array:
        """Values of y at which `mean_square` may change too abruptly for quadrature to notice."""
        return np.empty(0)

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

    def where_certain(self, y: Array, otherwise: Array) -> Array:
        """E[v | y] where y is one of the outcomes, even if it was stored in single precision."""
        with np.errstate(over="ignore"):
            is_outcome = np.isin(y, np.append(self.y, self.y.astype(np.float32)))
        return np.where(is_outcome, self.mean_square(y), otherwise) if len(self.y) else otherwise

    def outline(self) -> tuple[Array, Array]:
        return self.y, self.p


class Continuous(Law):
    """y, p and q as functions of a parameter t, on one or more rays."""

    # Values of y with a probability of their own, besides those functions.
    point_masses = Discrete(*np.empty((3, 0)))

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
        y, p = self.measure(panels.owner, t), self.densities(t)[0] * panels.weights
        return np.append(y, self.point_masses.y), np.append(p, self.point_masses.p)


class Deterministic(Continuous):
    """y = link(u), with t = |s|."""

    scatter = 1e-10  # from the slopes near a turning point

    def __init__(self, link: Elementwise, projection: Projection) -> None:
        self.link, self.projection = link, projection

    def measure(self, ray: Array, t: Array) -> Array:
        return np.asarray(self.link(self.projection.points(ray, t).ravel())).reshape(t.shape)

    def densities(self, t: Array) -> tuple[Array, Array]:
        return self.projection.densities(t)

    def tails(self) -> list[tuple[int, Array]]:
        return [(ray, REACH * FAR) for ray in range(len(self.projection.directions))]

    def panels(self, breaks: Array) -> Panels:
        if len(breaks) == 0 or self._is_stepwise:
            return self.projection.panels()
        radii = self.inverse(breaks).t
        return self.projection.panels(self.projection.norm * radii)

    @cached_property
    def resolved(self) -> Panels:
        """Panels on which the link is smooth, holding y, p and q."""

        def evaluate(ray: Array, t: Array) -> Array:
            return np.array([self.measure(ray, t), *self.densities(t)])

        def tests(values: Array) -> Array:
            y, p, q = values
            return np.array([y * (p + q), p + q])

        with np.errstate(all="ignore"):  # a node may fall on a pole
            return refine(self.projection.panels(), evaluate, tests)

    @cached_property
    def flats(self) -> Discrete:
        """The values that the link takes with positive probability."""
        y, p, q = self.resolved.values
        flat = y.min(axis=1) == y.max(axis=1)
        levels, which = np.unique(y[flat, 0], return_inverse=True)
        p, q = (np.bincount(which, (f * self.resolved.weights)[flat].sum(axis=1)) for f in (p, q))
        wide = np.bincount(which, (self.resolved.upper - self.resolved.lower)[flat]) > 1e-6
        return Discrete(levels[wide], p[wide], q[wide])

    @cached_property
    def inverse(self) -> Inverse:
        return Inverse(self.measure, self.projection.panels())

    @property
    def _is_stepwise(self) -> bool:
        return self.flats.p.sum() > 1 - 1e-9 or len(self.inverse.critical_levels) == 0

    @property
    def sloping_share(self) -> float:
        """The probability that y has only isolated preimages."""
        return 0.0 if self._is_stepwise else 1 - float(self.flats.p.sum())

    def check_invertible(self) -> None:
        if self.projection.sees_phase:
            raise ValueError(
                "The best T or linear estimate is not available for a noiseless link that depends "
                "on the phase of a complex u. Give the model some noise, or make the link a "
                "function of abs(u)."
            )

    def kinks(self) -> Array:
        return np.empty(0) if self._is_stepwise else self.inverse.critical_levels

    def mean_square(self, y: Array) -> Array:
        if self._is_stepwise:
            return self.flats.mean_square(y)
        self.check_invertible()
        ratios = []
        # In batches, because each y may have many preimages.
        for batch in np.array_split(y.ravel(), 1 + y.size // 16_384):
            found = self.inverse(batch)
            p, q = (np.bincount(found.index, f / found.slope) for f in self.densities(found.t))
            ratios.append(q / p)
        return self.flats.where_certain(y, np.concatenate(ratios).reshape(y.shape))


class Intensity(Deterministic):
    """y = |u|^2, where y gives v exactly."""

    scatter = 0.0

    def kinks(self) -> Array:
        return np.empty(0)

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
        return self.point_masses.where_certain(y, np.maximum(self._ratio(y)[0], 0))

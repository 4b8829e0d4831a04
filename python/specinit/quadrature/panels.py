"""Piecewise Chebyshev interpolation and adaptive quadrature, vectorised over panels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev, legendre

from .._base.typing import Array

DEGREE = 16
# Clenshaw-Curtis nodes include both ends of a panel, so no jump can hide between two panels.
NODES = chebyshev.chebpts2(DEGREE + 1)
TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(NODES, DEGREE)).T
WEIGHTS = TO_COEFFICIENTS @ [0 if k % 2 else 2 / (1 - k * k) for k in range(DEGREE + 1)]
# From values at the nodes to slopes there, on a panel from -1 to 1.
TO_SLOPES = chebyshev.chebval(NODES, chebyshev.chebder(TO_COEFFICIENTS.T))
_RULES = np.column_stack([TO_COEFFICIENTS[:, -2:], WEIGHTS])
_GAUSS_NODES, _GAUSS_WEIGHTS = legendre.leggauss(10)


def nodes_in(lower: Array, upper: Array) -> Array:
    """(panels, 17) nodes. The end nodes lie just inside, so a jump on an edge costs nothing."""
    fractions = np.clip((NODES + 1) / 2, 2.0**-44, 1 - 2.0**-44)
    return lower[:, None] + (upper - lower)[:, None] * fractions


def gauss_rule(lower: Array, upper: Array) -> tuple[Array, Array]:
    """(panels, 10) Gauss-Legendre nodes, which keep clear of the edges, and their weights."""
    half = (upper - lower)[:, None] / 2
    return lower[:, None] + half * (_GAUSS_NODES + 1), half * _GAUSS_WEIGHTS


def subdivide(lower: Array, upper: Array, parts: int) -> tuple[Array, Array]:
    edges = lower[:, None] + (upper - lower)[:, None] * (np.arange(parts + 1) / parts)
    edges[:, -1] = upper
    return edges[:, :-1].ravel(), edges[:, 1:].ravel()


@dataclass(frozen=True)
class Panels:
    """Intervals, each belonging to one of several integrals, with values at their nodes."""

    owner: Array
    lower: Array
    upper: Array
    values: Array  # (functions, panels, 17)

    @classmethod
    def between(cls, edges: Array) -> "Panels":
        return cls(np.zeros(len(edges) - 1, int), edges[:-1], edges[1:], np.empty(0))

    @classmethod
    def joined(cls, parts: Sequence[tuple[Array, ...]]) -> "Panels":
        """From the four fields of each part."""
        owners, lowers, uppers, tables = zip(*parts, strict=True)
        owner, lower, upper = map(np.concatenate, (owners, lowers, uppers))
        return cls(owner, lower, upper, np.concatenate(tables, axis=1))

    @property
    def weights(self) -> Array:
        return (self.upper - self.lower)[:, None] / 2 * WEIGHTS

    def integrals(self, owners: int) -> Array:
        shares = (self.values * self.weights).sum(axis=-1)
        return np.array([np.bincount(self.owner, share, owners) for share in shares])


def refine(
    start: Panels,
    evaluate: Callable[[Array, Array], Array],
    tests: Callable[[Array], Array] = lambda values: values,
    tolerance: float | Array = 1e-12,
    most_panels: int = 20_000,
    pooled: int = 1,
    negligible: float = 0.0,
) -> Panels:
    """Split panels until each of tests(evaluate(owner, nodes)) is resolved on each.

    A panel is resolved when its last two Chebyshev coefficients, times its width, are within
    `tolerance` of the absolute integral of its owner, or are `negligible`. Each run of `pooled`
    owners counts as one integral.
    """
    owner, lower, upper = start.owner, start.lower, start.upper
    owners = int(owner.max()) // pooled + 1
    done: list[tuple[Array, ...]] = []
    settled: Array | float = 0.0
    for level in range(40):
        values = evaluate(owner, nodes_in(lower, upper))
        rules = np.abs(tests(values) @ _RULES) * (upper - lower)[:, None]
        sizes = rules[..., 2]
        totals = settled + _sum_by(owner // pooled, sizes, owners)
        allowed = (totals.T * tolerance).T + negligible
        unresolved = (rules[..., 0] + rules[..., 1] > allowed[:, owner // pooled]).any(axis=0)
        unresolved &= upper - lower > 2.0**-48 * np.abs(upper)
        if level == 39 or not unresolved.any():
            done.append((owner, lower, upper, values))
            break
        if unresolved.sum() > most_panels:
            raise ValueError(
                "T or the model is too irregular to integrate: it has thousands of jumps, or is "
                "random. Pass deterministic, piecewise smooth functions in double precision."
            )
        smooth = ~unresolved
        done.append((owner[smooth], lower[smooth], upper[smooth], values[:, smooth]))
        settled = settled + _sum_by(owner // pooled, sizes * smooth, owners)
        # With few unresolved panels the cost is in the number of levels, so they are cut finer.
        parts = 8 if unresolved.sum() < 16 else 4
        owner = np.repeat(owner[unresolved], parts)
        lower, upper = subdivide(lower[unresolved], upper[unresolved], parts)
    found = Panels.joined(done)
    order = np.lexsort((found.lower, found.owner))
    return Panels(
        found.owner[order], found.lower[order], found.upper[order], found.values[:, order]
    )


def _sum_by(owner: Array, values: Array, owners: int) -> Array:
    if owners == 1:
        return values.sum(axis=1, keepdims=True)
    return np.array([np.bincount(owner, row, owners) for row in values])


class Interpolant:
    """Several functions, each a polynomial on each of a row of adjacent panels."""

    def __init__(self, edges: Array, values: Array) -> None:
        self.edges = edges
        self.coefficients = values @ TO_COEFFICIENTS

    def __call__(self, points: Array) -> Array:
        """(functions, *points.shape) values. Points outside take the value at the nearer end."""
        flat = np.clip(np.ravel(points), self.edges[0], self.edges[-1])
        values = np.empty((len(self.coefficients), len(flat)))
        for at in range(0, len(flat), 4096):
            piece = flat[at : at + 4096]
            panel = np.searchsorted(self.edges[1:-1], piece, "right")
            lower, upper = self.edges[panel], self.edges[panel + 1]
            basis = chebyshev.chebvander(2 * (piece - lower) / (upper - lower) - 1, DEGREE)
            values[:, at : at + 4096] = np.einsum("fpk,pk->fp", self.coefficients[:, panel], basis)
        return values.reshape(len(values), *np.shape(points))

    def sample(self, per_panel: int) -> tuple[Array, Array]:
        """Evenly spaced points in every panel, and the values there."""
        local = np.linspace(-1, 1, per_panel, endpoint=False)
        points = subdivide(self.edges[:-1], self.edges[1:], per_panel)[0]
        values = self.coefficients @ chebyshev.chebvander(local, DEGREE).T
        return points, values.reshape(len(values), -1)

"""Theorem 1 and Proposition 1 for one set of atoms.

With c = z / (lambda - z), everything follows from A = E c (v - 1), B = E c^2 and C = E c^2 v.
As functions of t = log(lambda - tau) these are analytic in a strip of half-width pi, so one small
Chebyshev table serves every alpha.
"""

from collections.abc import Callable

import numpy as np

from .._base.caching import cached_property
from .._base.typing import Array
from .atoms import Atoms
from .panels import Interpolant, nodes_in

# From lambda - tau = 1e-13 to 3e19, in units of z, on panels narrower than the strip.
_EDGES = np.arange(-30.0, 46, 3)
# Rows of the table. MEAN is E c, and SIZE = E |c| (v + 1) measures the rounding error of A.
A, B, C, MEAN, MEAN_V, SIZE = range(6)


def expectations(atoms: Atoms, gaps: Array) -> Array:
    """The six rows at lambda = tau + gaps, summed directly."""
    nonzero = atoms.z != 0
    z, p, q = atoms.z[nonzero], atoms.p[nonzero], atoms.q[nonzero]
    first, second = np.array([q - p, p, q, np.sign(z) * (p + q)]).T, np.array([p, q]).T
    depth, rows = atoms.tau - z, np.empty((6, len(gaps)))
    step = max(1, 2**14 // max(1, len(z)))
    for at in range(0, len(gaps), step):
        c = gaps[at : at + step, None] + depth
        np.divide(z, c, out=c)
        rows[[A, MEAN, MEAN_V, SIZE], at : at + step] = (c @ first).T
        c *= c
        rows[B : C + 1, at : at + step] = (c @ second).T
    return rows


class Equations:
    def __init__(self, atoms: Atoms) -> None:
        self.atoms, self.scale = atoms, atoms.scale
        nodes = nodes_in(_EDGES[:-1], _EDGES[1:])
        values = expectations(atoms, self.scale * np.exp(nodes.ravel()))
        self.table = Interpolant(_EDGES, values.reshape(6, *nodes.shape))
        self.grid, self.samples = self.table.sample(96)

    def eigenvalue_at(self, t: Array) -> Array:
        """The lambda that t stands for."""
        return self.atoms.tau + self.scale * np.exp(t)

    def solve(self, row: int, alpha: Array) -> Array:
        """The largest t at which a row equals 1 / alpha, or the end of the table if none does."""
        envelope = np.maximum.accumulate(self.samples[row, ::-1])
        cell = np.clip(len(envelope) - np.searchsorted(envelope, 1 / alpha), 1, len(envelope) - 1)
        return _crossings(
            lambda t: self.table(t)[row] * alpha - 1,
            self.grid[[cell - 1, cell]],
            self.samples[row, [cell - 1, cell]] * alpha - 1,
        )

    def predict(self, alpha: Array) -> tuple[Array, Array, Array]:
        """rho, lambda1 and lambda2."""
        edge, spike = self.solve(B, alpha), self.solve(A, alpha)
        bulk = self.zeta(self.eigenvalue_at(edge), self.table(edge), alpha)
        if self.atoms.tau == 0:
            bulk[edge == self.grid[0]] = 0  # D has a null space
        rows = self.table(spike)
        apart = ((spike > edge) | (spike == self.grid[-1])) & (rows[A] > rows[B])
        top = np.where(apart, np.maximum(bulk, self.eigenvalue_at(spike) * rows[MEAN_V]), bulk)
        return np.where(apart, self.alignment(rows), 0), top, bulk

    @staticmethod
    def zeta(eigenvalue: Array, rows: Array, alpha: Array | float) -> Array:
        return eigenvalue * (1 / alpha + rows[MEAN])

    @staticmethod
    def alignment(rows: Array) -> Array:
        """rho at alpha = 1 / A."""
        excess = np.maximum(rows[A] - rows[B], 0)
        return excess / np.maximum(excess + rows[C], 1e-300)

    @cached_property
    def transitions(self) -> tuple[Array, bool]:
        """Each t at which A - B changes sign, and whether it is already positive at tau."""
        excess = self.samples[A] - self.samples[B]
        decided = np.flatnonzero(np.abs(excess) > 1e-11 * (self.samples[SIZE] + self.samples[B]))
        changes = np.flatnonzero(np.diff(excess[decided] > 0))
        ends = decided[np.array([changes, changes + 1])]
        roots = _crossings(
            lambda t: np.subtract(*self.table(t)[[A, B]]), self.grid[ends], excess[ends]
        )
        return roots, bool(len(decided) and excess[decided[0]] > 0)

    @cached_property
    def critical_points(self) -> Array:
        roots, at_boundary = self.transitions
        return np.r_[self.grid[: int(at_boundary)], roots]

    @cached_property
    def critical_ratios(self) -> Array:
        return 1 / self.table(self.critical_points)[A]


def _crossings(function: Callable[[Array], Array], ends: Array, values: Array) -> Array:
    """Roots inside narrow brackets, or the end nearer to zero where the signs agree.

    The brackets make three secant steps exact. SciPy's vectorised root finder takes several times
    as long as the rest of a curve.
    """
    (older, newer), (older_value, value) = ends, values
    bracketed = older_value * value <= 0
    fallback = np.where(older_value < 0, older, newer)
    for step in range(4):
        slope = np.where(value != older_value, value - older_value, np.inf)
        older, newer = newer, np.clip(newer - value * (newer - older) / slope, *ends)
        if step < 3:
            older_value, value = value, function(newer)
    return np.where(bracketed, newer, fallback)

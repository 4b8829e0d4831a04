"""Theorem 1 and Proposition 1 for one set of atoms.

Everything follows from the expectations A, B and C, which the design defines.
As functions of t = log(lambda - tau) these are analytic in a strip of half-width pi, so one small
Chebyshev table serves every alpha.
"""

from collections.abc import Callable

import numpy as np

from .._base.caching import cached_property
from .._base.typing import Array
from .atoms import Atoms
from .bulk import multiplicity
from .designs import SIZE, A, B, C, Design
from .panels import Interpolant, nodes_in

# From lambda - tau = 1e-13 to 3e19, in units of z, on panels narrower than the strip.
_EDGES = np.arange(-30.0, 46, 3)


class Equations:
    def __init__(self, atoms: Atoms, design: Design) -> None:
        self.atoms, self.design, self.scale = atoms, design, atoms.scale
        nodes = nodes_in(_EDGES[:-1], _EDGES[1:])
        values = design.expectations(atoms, self.scale * np.exp(nodes.ravel()))
        self.table = Interpolant(_EDGES, values.reshape(6, *nodes.shape))
        self.grid, self.samples = self.table.sample(96)

    def eigenvalue_at(self, t: Array) -> Array:
        """The lambda that t stands for."""
        return self.atoms.tau + self.scale * np.exp(t)

    def solve(self, row: int, alpha: Array) -> Array:
        """The largest t at which a row is 1 / (alpha - least_ratio), or else the table's end."""
        alpha = alpha - self.design.least_ratio
        envelope = np.maximum.accumulate(self.samples[row, ::-1])
        cell = np.clip(len(envelope) - np.searchsorted(envelope, 1 / alpha), 1, len(envelope) - 1)
        return _crossings(
            lambda t: self.table(t)[row] * alpha - 1,
            self.grid[[cell - 1, cell]],
            self.samples[row, [cell - 1, cell]] * alpha - 1,
        )

    def ratio_at(self, rows: Array) -> Array:
        """The alpha whose outlier lies at these rows."""
        return self.design.least_ratio + 1 / rows[A]

    def is_tied(self, alpha: Array) -> Array:
        """Whether so many rows have the weight tau that it is a repeated top eigenvalue."""
        tau = self.atoms.tau
        return self.design.may_repeat(np.array(tau)) & (multiplicity(self.atoms, tau, alpha) > 0)

    def predict(self, alpha: Array) -> tuple[Array, Array, Array]:
        """rho, lambda1 and lambda2."""
        edge, spike = self.solve(B, alpha), self.solve(A, alpha)
        bulk = self.design.zeta(self.eigenvalue_at(edge), self.table(edge), alpha)
        bulk[self.is_tied(alpha)] = self.atoms.tau
        rows = self.table(spike)
        apart = ((spike > edge) | (spike == self.grid[-1])) & (rows[A] > rows[B])
        outlier = self.design.phi(self.eigenvalue_at(spike), rows)
        top = np.where(apart, np.maximum(bulk, outlier), bulk)
        return np.where(apart, self.alignment(rows), 0), top, bulk

    def alignment(self, rows: Array) -> Array:
        """rho at `ratio_at(rows)`."""
        excess = np.maximum(rows[A] - rows[B], 0)
        error = rows[C] * self.design.error_scale(self.ratio_at(np.maximum(rows, 1e-300)))
        return excess / np.maximum(excess + error, 1e-300)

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
        return self.ratio_at(self.table(self.critical_points))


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

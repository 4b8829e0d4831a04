"""What the limit takes from the law of A.

With c = z / (lambda - z), each design gives A = E c (v - 1), B = E c^2 and C = E c^2 v, or centred
forms of them. The edge of the bulk is where B = 1 / (alpha - least_ratio), and the outlier is where
A is. The odds (A - B) / C then give rho. docs/theory.md has the equations.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from .._base.checks import as_ratios, check_choice
from .._base.typing import Array
from .atoms import Atoms

# Rows of expectations. MEAN gives zeta, MEAN_V gives phi, and SIZE the rounding error of A.
A, B, C, MEAN, MEAN_V, SIZE = range(6)


class Design(ABC):
    name: str
    least_ratio: float  # alpha must exceed it
    least_tau: float  # lambda runs from sup z or from here, whichever is greater

    def ratios(self, alpha: Any) -> Array:
        """alpha, checked."""
        ratios = as_ratios(alpha)
        if np.any(ratios <= self.least_ratio):
            raise ValueError(
                f"alpha holds {ratios.min():g}, but design={self.name!r} needs more rows than "
                "columns. Pass ratios m / n above 1."
            )
        return ratios

    def expectations(self, atoms: Atoms, gaps: Array) -> Array:
        """The six rows at lambda = tau + gaps, summed directly."""
        parts = 1 + len(gaps) * len(atoms.z) // 2**15  # that fit in the cache
        pieces = np.array_split(gaps, max(1, min(parts, len(gaps))))
        return np.concatenate(self._expectations(atoms, pieces), axis=1)

    @abstractmethod
    def _expectations(self, atoms: Atoms, pieces: list[Array]) -> list[Array]: ...

    @abstractmethod
    def zeta(self, lam: Array, rows: Array, alpha: Array) -> Array:
        """The eigenvalue of D that lambda stands for."""

    @abstractmethod
    def phi(self, lam: Array, rows: Array) -> Array:
        """zeta, at the alpha whose outlier is at lambda."""

    @abstractmethod
    def subordination(self, z: Array, p: Array, lam: Array, alpha: float) -> tuple[Array, ...]:
        """For a complex lambda: zeta, its slope, and the Stieltjes transform of D at zeta."""

    @abstractmethod
    def may_repeat(self, z: Array) -> Array:
        """Whether z0 is an eigenvalue n - k times over, if only k rows have another weight."""

    def error_scale(self, alpha: Array) -> Array | float:
        """rho = odds / (odds + error_scale)."""
        return 1.0

    @abstractmethod
    def linear_odds(self, information: float, alpha: Array) -> Array:
        """For the best linear estimate, from E |E[s | y]|^2."""

    def fixed_point_ratio(self, k: Array, information: Array) -> Array:
        """The alpha at which message passing stays at the odds k / (1 - k). This is GAMP's."""
        return k / information


class Gaussian(Design):
    """Lu and Li's: independent standard normal entries."""

    name, least_ratio, least_tau = "gaussian", 0.0, 0.0

    def _expectations(self, atoms: Atoms, pieces: list[Array]) -> list[Array]:
        nonzero = atoms.z != 0
        z, p, q = atoms.z[nonzero], atoms.p[nonzero], atoms.q[nonzero]
        first, second = np.array([q - p, p, q, np.sign(z) * (p + q)]).T, np.array([p, q]).T
        depth, parts = atoms.tau - z, []
        for gaps in pieces:
            c, rows = gaps[:, None] + depth, np.empty((6, len(gaps)))
            np.divide(z, c, out=c)
            rows[[A, MEAN, MEAN_V, SIZE]] = (c @ first).T
            c *= c
            rows[[B, C]] = (c @ second).T
            parts.append(rows)
        return parts

    def zeta(self, lam: Array, rows: Array, alpha: Array) -> Array:
        return lam * (1 / alpha + rows[MEAN])

    def phi(self, lam: Array, rows: Array) -> Array:
        return lam * rows[MEAN_V]

    def subordination(self, z: Array, p: Array, lam: Array, alpha: float) -> tuple[Array, ...]:
        c = z / (lam[:, None] - z)
        return lam * (1 / alpha + c @ p), 1 / alpha - (c * c) @ p, alpha / lam

    def may_repeat(self, z: Array) -> Array:
        return z == 0

    def linear_odds(self, information: float, alpha: Array) -> Array:
        return alpha * information


class Whitened(Design):
    """Gaussian entries, with D v = lambda (A^H A / m) v solved in place of D v = lambda v.

    With g = 1 / (lambda - z) and the mean zbar = E z g / E g, c becomes (z - zbar) g, and C the
    variance of c under the weights v. The source for the eigenvalues is Dudeja, Bakhshizadeh, Ma
    and Maleki, "Analysis of Spectral Methods for Phase Retrieval with Random Orthogonal Matrices".
    """

    name, least_ratio, least_tau = "whitened", 1.0, -np.inf

    def _expectations(self, atoms: Atoms, pieces: list[Array]) -> list[Array]:
        # In terms of tau - z nothing cancels as lambda nears tau.
        p, q, depth, parts = atoms.p, atoms.q, atoms.tau - atoms.z, []
        masses = np.array([p, q]).T
        moments = np.column_stack([masses, masses * depth[:, None]])
        for gaps in pieces:
            g, rows = 1 / (gaps[:, None] + depth), np.empty((6, len(gaps)))
            sums = (g @ moments).T
            mean_depths = sums[2:] / sums[:2]
            c = (mean_depths[0][:, None] - depth) * g
            rows[[MEAN, MEAN_V]] = atoms.tau - mean_depths
            rows[A], rows[SIZE] = c @ (q - p), np.abs(c) @ (q + p)
            rows[[B, C]] = ((c * c) @ masses).T
            rows[C] = np.maximum(rows[C] - rows[A] ** 2, 0)
            parts.append(rows)
        return parts

    def zeta(self, lam: Array, rows: Array, alpha: Array) -> Array:
        return rows[MEAN] + (lam - rows[MEAN]) / alpha

    def phi(self, lam: Array, rows: Array) -> Array:
        return rows[MEAN_V]

    def subordination(self, z: Array, p: Array, lam: Array, alpha: float) -> tuple[Array, ...]:
        g = 1 / (lam[:, None] - z)
        total = g @ p
        mean, slope = g @ (z * p) / total, 1 - (1 - 1 / alpha) * ((g * g) @ p) / total**2
        return mean + (lam - mean) / alpha, slope, alpha * total

    def may_repeat(self, z: Array) -> Array:
        return np.ones(np.shape(z), bool)

    def linear_odds(self, information: float, alpha: Array) -> Array:
        return (alpha - 1) * information / max(1 - information, 1e-16)


class Orthonormal(Whitened):
    """Haar columns, with A^H A = m I. There is no whitening to undo, which magnifies the error."""

    name = "orthonormal"

    def error_scale(self, alpha: Array) -> Array | float:
        return 1 - 1 / alpha

    def fixed_point_ratio(self, k: Array, information: Array) -> Array:
        """This is VAMP's."""
        return 1 + k * (1 - information) / information


_DESIGNS = {design.name: design for design in (Gaussian(), Orthonormal(), Whitened())}


def design_named(name: str) -> Design:
    check_choice(name, "design", tuple(_DESIGNS))
    return _DESIGNS[name]

"""A change of variables x = W v with W^H C W = I, for a Gram matrix C."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .. import _tuning as tuning
from .._base.typing import Array
from .eigen import EigenSolver, HermitianMap
from .products import StoredMatrix


@dataclass(frozen=True)
class Whitening:
    """W = diag(scales) R^H, where the scales give C a unit diagonal and R removes the correlations.

    If C is singular, W has only `rank` nonzero columns, and whitens that many columns of C.
    """

    scales: Array
    rank: int
    # R is the identity, or else R v = L^-1 v[pivots] for this triangular matrix L^-1.
    inverse_factor: StoredMatrix | None = None
    pivots: Array | None = None

    @classmethod
    def of_diagonal(cls, diagonal: Array) -> Whitening:
        seen = diagonal > 0
        scales = np.divide(1, np.sqrt(diagonal), where=seen, out=np.zeros(len(seen)))
        return cls(scales, int(seen.sum()))

    @classmethod
    def of_matrix(cls, matrix: Array, rounding: float) -> Whitening:
        """By Cholesky's method with pivoting, which stops at a pivot below `rounding`.

        On a unit diagonal, C[pivots][:, pivots] = L L^H.
        """
        from scipy.linalg import get_lapack_funcs

        n, scales = len(matrix), cls.of_diagonal(matrix.diagonal().real).scales
        correlations = matrix * scales
        correlations *= scales[:, None]
        factor, invert = get_lapack_funcs(("pstrf", "trtri"), (matrix,))
        # LAPACK sees the transpose in place, so its upper factor is L^T.
        upper, pivots, rank, _ = factor(correlations.T, tol=rounding, overwrite_a=True)
        inverse = invert(upper[:rank, :rank], overwrite_c=True)[0].T
        for i, row in enumerate(inverse):
            row[i + 1 :] = 0
        if rank < n:
            inverse = np.pad(inverse, (0, n - rank))
        return cls(scales, rank, StoredMatrix(inverse), pivots - 1)

    @property
    def unused(self) -> Array:
        """Which columns of W are zero."""
        if self.inverse_factor is None:
            return self.scales == 0
        return np.arange(len(self.scales)) >= self.rank

    def apply(self, block: Array) -> Array:
        """W v"""
        if self.inverse_factor is None:
            return block * self.scales
        x = np.empty(block.shape, block.dtype)
        x[:, self.pivots] = self.inverse_factor.apply_adjoint(block)
        return x * self.scales

    def columns(self) -> Array:
        """Those of W, as rows."""
        if self.inverse_factor is None or self.pivots is None:
            return np.diag(self.scales)
        return self.inverse_factor.matrix.conj()[:, np.argsort(self.pivots)] * self.scales

    def apply_adjoint(self, block: Array) -> Array:
        """W^H x"""
        if self.inverse_factor is None:
            return block * self.scales
        return self.inverse_factor.apply((block * self.scales)[:, self.pivots])

    def around(self, apply: Callable[[Array], Array]) -> Callable[[Array], Array]:
        """From the product with D to that with W^H D W."""
        return lambda block: self.apply_adjoint(apply(self.apply(block)))

    def congruent(self, matrix: Array) -> Array:
        """W^H D W. The rows of conj(D) are the columns of D."""
        half = self.apply_adjoint(matrix.conj())
        return np.ascontiguousarray(self.apply_adjoint(half.conj().T).conj())

    def scaled(self, scales: Array) -> Whitening:
        """diag(scales) W"""
        return replace(self, scales=scales * self.scales)

    def amplification(self, dtype: np.dtype[np.generic]) -> float:
        """About |R|^2, the factor by which whitening magnifies rounding errors in D."""
        R, n = self.inverse_factor, len(self.scales)
        if R is None:
            return 1.0
        ones, work = np.ones(n), tuning.READ_COST["memory"] * n * n * dtype.itemsize
        square = HermitianMap(lambda block: R.apply_normal(ones, block), work, block=1)
        return float(EigenSolver(n, dtype).run(square, tuning.NORM_PASSES).values[0])

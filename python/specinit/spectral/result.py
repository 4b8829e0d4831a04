"""What `estimate` returns, and what it may claim."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from .._base.alerts import AmbiguityWarning, ConvergenceWarning, warn
from .._base.typing import Array
from ..linalg.eigen import Eigenpairs, EigenSolver


@dataclass(frozen=True, eq=False)
class Estimate:
    """The top k eigenpairs of D, from `estimate`.

    Attributes
    ----------
    vectors : ndarray
        n x k, of unit norm. The largest entry of each column is real and positive.
    values : ndarray
        The eigenvalues, descending.
    residuals : ndarray
        |D v - lambda v| / |lambda|, or over |D| where lambda is zero to rounding.
    passes : int
        Reads of A. For an accumulator, products with its matrix.
    converged : bool
        Whether these are eigenpairs of the exact D, to `tol` or as far as double precision goes.
    tied : bool
        Whether the top eigenvalue repeats, which makes `vector` arbitrary within its eigenspace.
    products : int
        Products of D with a block of vectors: through A, a copy of it, or the formed matrix.

    Examples
    --------
    >>> import specinit as si
    >>> found = si.estimate([[2, 0], [0, 1]], [1, 1], si.preprocess.Identity())
    >>> found.values.round(9).tolist(), found.converged, found.tied
    ([2.0], True, False)
    """

    vectors: Array = field(repr=False)
    values: Array
    residuals: Array
    passes: int
    converged: bool
    tied: bool
    products: int = 0

    @property
    def vector(self) -> Array:
        """The top eigenvector: the estimate of the signal's direction."""
        return self.vectors[:, 0]


def report(
    found: Eigenpairs,
    eigen: EigenSolver,
    passes: int,
    known_tie: bool = False,
    advice: str | None = None,
) -> Estimate:
    """The public result, with a warning if it is not to be trusted."""
    values, k = found.values.tolist(), eigen.k
    # Each entry of D is wrong by at least the spacing of the smallest numbers.
    found.rounding = max(found.rounding, eigen.n * math.ulp(0))
    residuals = [
        residual / (abs(value) if abs(value) > found.rounding else found.norm or 1)
        for value, residual in zip(values, found.residuals.tolist()[:k], strict=False)
    ]
    gap = values[0] - values[1] if len(values) > 1 else math.inf
    tied = bool(known_tie or gap <= eigen.tie * abs(values[0]) + found.rounding)
    converged = found.converged
    if not converged:
        advice = advice or (
            f"It stopped after {found.products} products at residual {max(residuals):.1e}. "
            + _remedy(found, eigen)
        )
        warn(
            f"The eigen-solver did not converge to tol = {eigen.tol:g}. {advice}",
            ConvergenceWarning,
        )
    elif tied and not known_tie and found.rounding > eigen.tol * abs(values[0]):
        # Rounding may have drowned a gap that LAPACK would find.
        converged = found.by_lapack
        warn(
            f"The top eigenvalue of D, {values[0]:.6g}, is repeated to within its rounding error "
            f"of {found.rounding:.1e}, so the direction returned is arbitrary. Centre and rescale "
            "the columns of A, drop dependent ones, or bound T from below.",
            AmbiguityWarning,
        )
    elif tied:
        warn(
            f"The top eigenvalue of D, {values[0]:.6g}, is repeated, so the direction returned "
            "is arbitrary within its eigenspace. More data or another T may break the tie.",
            AmbiguityWarning,
        )
    vectors = _with_fixed_phases(found.vectors[:k]).astype(eigen.dtype, copy=False).T
    return Estimate(
        vectors,
        found.values[:k],
        np.array(residuals),
        passes,
        converged,
        tied,
        found.products,
    )


def _with_fixed_phases(vectors: Array) -> Array:
    """Each row, turned in place so that its largest entry is real and positive."""
    sizes = np.abs(vectors)
    # The first of several equal entries leads, whichever rounding favours.
    leads = np.arange(len(sizes)), (sizes >= (1 - 1e-9) * sizes.max(axis=1)[:, None]).argmax(axis=1)
    vectors *= (sizes[leads] / vectors[leads])[:, None]
    vectors[leads] = sizes[leads]
    return vectors


def _remedy(found: Eigenpairs, eigen: EigenSolver) -> str:
    if found.stalled:
        return (
            "The products with A are too inexact to go further. If it is an operator, check its "
            "precision and that rmatvec is the adjoint of matvec."
        )
    # Passes grow like the root of this ratio, and at 1e4 they run into the hundreds.
    if found.norm > 1e4 * abs(found.values[eigen.k - 1]):
        return (
            "D is far larger than these eigenvalues. Centre and rescale the columns of A, bound T "
            'from below, or leave solver="auto" free of max_passes.'
        )
    return "Raise max_passes."

"""A change of variables v = W u that turns D v = lambda C v into an ordinary eigenproblem."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._base.memory import require_memory
from .._base.precision import is_single
from .._base.typing import Array
from ..operators import Design
from ..operators.blocks import ArrayDesign
from .eigen import EigenSolver, Product
from .matrix import form_matrix

_MILD = 10


@dataclass(frozen=True)
class Whitening:
    """W and W^H, each acting on a (b, n) block, with W^H C W = I for C = A^H A / m."""

    outward: Callable[[Array], Array]
    inward: Callable[[Array], Array]
    mild: bool = False  # whether it is known to magnify errors in a product only a little
    # Rounding errors scale with the columns. So they grow by |W|^2 for columns of equal length, and
    # the size of a sum is first divided by the greatest mean square of a column.
    error_growth: float = 1.0
    mean_square: float = 1.0

    def around(self, apply: Callable[[Array], Array]) -> Callable[[Array], Array]:
        return lambda vectors: self.inward(apply(self.outward(vectors)))

    def congruent(self, matrix: Array) -> Array:
        """W^H D W. The rows of conj(D) are the columns of D."""
        return self.inward(np.ascontiguousarray(self.inward(matrix.conj()).conj().T)).conj()


def diagonal_whitening(scales: Array) -> Whitening:
    return Whitening(lambda vectors: vectors * scales, lambda vectors: vectors * scales)


def whitening_for(design: Design) -> Whitening | None:
    """None if the design is in single precision, and too ill-conditioned for that."""
    from scipy.linalg import get_lapack_funcs

    m, n = design.shape
    if design.orthogonal_columns:
        squares = design.squares(np.ones(n), np.inf)[1]
        if not squares.all():
            raise _dependent_columns(design)
        mild = squares.max() <= _MILD * squares.min()
        whitening = diagonal_whitening(np.sqrt(m / squares))
        whitening = replace(whitening, mild=mild, mean_square=squares.max() / m)
        return None if is_single(design.dtype) and not mild else whitening
    if m < n:
        raise _dependent_columns(design)

    require_memory(
        4 * n * n * design.double.itemsize, f"whiten=True at n = {n}", "Pass whiten=False."
    )
    covariance = form_matrix(design, np.ones(m), design.double).values
    lengths = np.sqrt(covariance.diagonal().real)
    if not lengths.all():
        raise _dependent_columns(design)
    covariance /= np.outer(lengths, lengths)
    cholesky, invert = get_lapack_funcs(("potrf", "trtri"), (covariance,))
    # LAPACK sees conj(C) = U^H U in place. So C = L L^H with L = U^T, and W = L^-H.
    upper, failed = cholesky(covariance.T, overwrite_a=True)
    if failed or upper.diagonal().real.min() ** 2 < 2.0**-48 * n:
        if is_single(design.dtype):
            return None
        raise _dependent_columns(design)
    factor = invert(upper, overwrite_c=True)[0].T
    error_growth = _squared_norm(factor)
    mild = error_growth < _MILD and lengths.max() < _MILD * lengths.min()
    if is_single(design.dtype) and not mild:
        return None
    factor /= lengths
    inverse = ArrayDesign(factor)
    return Whitening(
        outward=lambda vectors: inverse.adjoint(np.ascontiguousarray(vectors.T)),
        inward=lambda vectors: np.ascontiguousarray(inverse.forward(vectors).T),
        mild=mild,
        error_growth=error_growth,
        mean_square=lengths.max() ** 2,
    )


def _squared_norm(matrix: Array) -> float:
    """Roughly. For W, it is the factor by which rounding errors grow."""
    design = ArrayDesign(matrix)
    square = Product.on(design, partial(design.product, np.ones(len(matrix))), block=1)
    return float(EigenSolver(len(matrix), matrix.dtype).run(square, 6).values[0])


def _dependent_columns(design: Design) -> ValueError:
    return ValueError(
        f"whiten=True needs A^H A to be invertible, but the columns of A, of shape {design.shape}, "
        "are linearly dependent to within rounding. Drop zero or repeated columns, subtract large "
        "means, add rows, or pass whiten=False."
    )

"""What the columns of A have in common: the matrix C = A^H diag(w) A, scaled to a unit diagonal."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._base.caching import cached_property
from ..._base.precision import is_single
from ..._base.typing import Array
from ...operators import Design
from ...operators.blocks import ArrayDesign
from ...spectral.eigen import Eigenpairs, EigenSolver, Product
from ...spectral.matrix import form_matrix
from ...spectral.whitening import Whitening, diagonal_whitening
from .problem import Problem

# Up to this n, C is formed and diagonalised when it is needed.
MOST_FACTORED = 2000


@dataclass(frozen=True)
class Spectrum:
    """C = U diag(values) U^H"""

    values: Array
    vectors: ArrayDesign

    def filtered(self, gains: Array) -> Callable[[Array], Array]:
        """Multiplication of a block by U diag(gains) U^H."""
        return lambda block: self.vectors.product(gains, block)


class Columns:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.n = problem, problem.design.shape[1]
        self.seen = problem.curvature > 0
        self.scales = np.divide(
            1, np.sqrt(problem.curvature), where=self.seen, out=np.zeros(self.n)
        )
        self.scaling = diagonal_whitening(self.scales)
        self.factorable = self.n <= MOST_FACTORED and not problem.design.orthogonal_columns

    def apply(self, design: Design) -> Callable[[Array], Array]:
        return self.scaling.around(self.problem.product(design, self.problem.weights))

    @cached_property
    def spectrum(self) -> Spectrum:
        from scipy.linalg import eigh

        design = self.problem.design
        matrix = self.problem.lower(form_matrix(design, self.problem.weights, design.double).values)
        matrix *= np.outer(self.scales * design.shape[0], self.scales)
        values, vectors = eigh(matrix, overwrite_a=True, driver="evd")
        return Spectrum(np.maximum(values, 0), ArrayDesign(np.ascontiguousarray(vectors.conj().T)))

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """Roughly the least and the greatest eigenvalue of C, leaving out columns of zeros."""
        problem = self.problem
        if problem.design.orthogonal_columns:
            return 1.0, 1.0
        if self.n > 64:
            found = self._lowest(problem.rough, 40)
            if found.converged and -found.values[0] > 1e-4 * found.norm:
                return -found.values[0], found.norm
        if self.factorable:
            values = self.spectrum.values[np.count_nonzero(~self.seen) :]
            return values[0], values[-1]
        found = self._lowest(problem.design, 300)
        return -found.values[0], found.norm

    def _lowest(self, design: Design, passes: int) -> Eigenpairs:
        apply, unseen = self.apply(design), ~self.seen
        operator = Product.on(design, lambda block: -apply(block) - unseen * block, block=1)
        # A null vector would keep the residual above this until Lanczos had found it.
        tol = min(0.1, 4 / math.sqrt(self.n))
        return EigenSolver(self.n, self.problem.dtype).run(
            operator, passes, tol=tol, rounding=self.rounding
        )

    @property
    def rounding(self) -> float:
        """Eigenvalues of C this far below the greatest count as zero."""
        return 1e-6 if is_single(self.problem.design.dtype) else 1e-13

    @cached_property
    def whitening(self) -> Whitening | None:
        """Full whitening, where the columns are far more correlated than random ones would be."""
        rows_per_column = self.problem.equations / self.n
        if not self.factorable or rows_per_column <= 1.1:
            return None
        chance = ((math.sqrt(rows_per_column) + 1) / (math.sqrt(rows_per_column) - 1)) ** 2
        least, greatest = self.extremes
        if greatest < 3 * chance * least:
            return None
        values = self.spectrum.values
        kept = values > self.rounding * values[-1]
        root = self.spectrum.filtered(kept / np.sqrt(np.where(kept, values, 1)))
        return Whitening(
            lambda block: root(block) * self.scales, lambda block: root(block * self.scales)
        )

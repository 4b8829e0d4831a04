"""The top of D for one design: matrix-free or on the formed matrix, whichever should be faster."""

import math

import numpy as np

from .._base.arrays import count_nonzero
from .._base.memory import memory_limit
from .._base.precision import is_single
from .._base.typing import Array
from ..operators import Design
from .eigen import DEFAULT_PASSES, Eigenpairs, EigenSolver, Product
from .matrix import form_matrix
from .refinement import solve_roughly
from .rounding import product_rounding, sum_rounding, underflows_single
from .whitening import Whitening, whitening_for

_ALWAYS_FORMED = 32


class Eigenproblem:
    """Weights and options. It counts the work done for them, in whichever precisions."""

    def __init__(self, weights: Array, eigen: EigenSolver, whiten: bool = False) -> None:
        self.weights, self.eigen, self.whiten = weights, eigen, whiten
        self.active = count_nonzero(weights != 0)
        self.reads = self.products = 0
        self._passes = 0  # over A or a copy of it, which is what max_passes limits
        self._size = 0.0  # the greatest v^H A^H diag(|z|) A v that a product has shown
        self._whitening: Whitening | None = None

    @property
    def out_of_passes(self) -> bool:
        return self._passes >= (self.eigen.max_passes or math.inf)

    @property
    def _tol(self) -> float:
        """Undoing the whitening magnifies an error in the vector by up to the condition of W."""
        eigen, whitening = self.eigen, self._whitening
        if whitening is None or whitening.mild or eigen.max_passes:
            return eigen.tol
        return eigen.tol / math.sqrt(whitening.error_growth * eigen.n)

    def solve(self, design: Design, guess: Eigenpairs | None = None) -> Eigenpairs | None:
        """None if the design is in single precision, and too ill-conditioned to whiten."""
        self.eigen.precision, self._size = design.dtype, 0.0
        if design.is_copy:
            self.reads += 1
        if self.whiten:
            self._count_read(design)
            self._whitening = whitening_for(design)
            if self._whitening is None:
                return None
        found = self._confirmed(design, guess) or self._by_fastest_route(design)
        if self._whitening:
            vectors = self._whitening.outward(found.vectors)
            vectors /= np.abs(vectors).max(axis=1, keepdims=True)
            found.vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return found

    def _confirmed(self, design: Design, guess: Eigenpairs | None) -> Eigenpairs | None:
        """Estimates of rounding are cautious, so one finer pass often confirms a near miss."""
        if not guess or self.whiten or not self.eigen.tolerates(guess.rounding / 100, guess):
            return None
        product = self._product(design, self.weights, block=len(guess.vectors))
        found = self._of_mean(self.eigen.run(product, 1, guess.vectors))
        return found if found.converged or self.out_of_passes else None

    def _by_fastest_route(self, design: Design) -> Eigenpairs:
        eigen, may_form = self.eigen, self._may_form(design)
        found = None if may_form and eigen.n <= _ALWAYS_FORMED else self._matrix_free(design)
        if found:
            if is_single(design.dtype):  # beyond its rounding, the way on is double precision
                finished = found.converged or found.stalled
            else:
                finished = found.converged and eigen.tolerates(found.rounding, found)
            if finished or not may_form or eigen.max_passes:
                return found
        return self._formed(design)

    def _may_form(self, design: Design) -> bool:
        size = design.shape[1] ** 2 * design.double.itemsize
        return self.eigen.solver == "auto" and (size < 1e6 or size < memory_limit() / 8)

    def _formed(self, design: Design) -> Eigenpairs:
        self._passes += 1
        self._count_read(design)
        D = form_matrix(design, self.weights, design.double)
        matrix = self._whitening.congruent(D.values) if self._whitening else D.values
        rounding = sum_rounding(design.dtype) * self._felt(D.size)
        found = self.eigen.run_on_matrix(matrix, rounding, tol=self._tol)
        self.products += found.products
        return found

    def _matrix_free(self, design: Design) -> Eigenpairs | None:
        """None if forming D should be faster. Gives up once forming it would have been."""
        (m, n), costs, eigen, active = design.shape, design.costs, self.eigen, self.active
        limit = eigen.max_passes and max(1, eigen.max_passes - self._passes)
        # More measurements widen the gap. These are block Lanczos's passes on typical problems.
        digits = -math.log10(min(eigen.tol, 0.1))
        passes = eigen.k + digits * (1 + 7 / math.sqrt(max(m / n, 4)))
        exact_cost = passes * costs.product
        rough_cost = (passes + 3) * costs.rough_product + (2.5 + digits // 5) * costs.product
        rough_cost += 2e5 / active  # its restarts
        tolerant = (self._whitening is None or self._whitening.mild) and (limit or 99) > 10
        roughly = tolerant and rough_cost < exact_cost
        free_cost = rough_cost if roughly else exact_cost

        if self._may_form(design):
            size = n * n * design.double.itemsize
            formed_cost = costs.accumulate + 1.5 * size / active
            modest = size <= min(256 << 20, max(32 << 20, m * n * design.dtype.itemsize / 4))
            if modest and formed_cost <= free_cost:
                return None
            limit = limit or int(max(100 if modest else 500, 3 * passes * formed_cost / free_cost))

        exact = self._product(design, self.weights)
        if rough := roughly and design.rough(self.weights):
            self._count_read(design)
            rough_product = self._product(rough, self.weights[self.weights != 0])
            found = solve_roughly(eigen, exact, rough_product, limit or DEFAULT_PASSES)
        else:
            found = eigen.run(exact, limit, tol=self._tol)
        return self._of_mean(found)

    def _product(self, design: Design, weights: Array, block: int | None = None) -> Product:
        def apply(vectors: Array) -> Array:
            self._passes, self.products = self._passes + 1, self.products + 1
            self._count_read(design)
            product, parts = design.sized_product(weights, vectors), vectors.view(float).ravel()
            self._size = max(self._size, product.size / np.einsum("i,i->", parts, parts))
            return product.values

        return Product.on(
            design, self._whitening.around(apply) if self._whitening else apply, block
        )

    def _of_mean(self, found: Eigenpairs) -> Eigenpairs:
        """From the pairs of the sum over rows to those of D, with the rounding that was seen."""
        eigen, m = self.eigen, len(self.weights)
        growth = self._whitening.error_growth if self._whitening else 1.0
        size = max(growth * found.norm, self._felt(self._size))
        found.rounding = max(found.rounding, product_rounding(eigen.precision, eigen.n) * size)
        eigen.accept_stall(found, size)
        if is_single(eigen.precision) and underflows_single(self._size, self.weights):
            found.rounding = math.inf
        found.values /= m
        found.residuals /= m
        found.norm /= m
        found.rounding /= m
        return found

    def _felt(self, size: float) -> float:
        """The size of a sum, as the whitened problem feels its rounding error."""
        whitening = self._whitening
        return size / whitening.mean_square * whitening.error_growth if whitening else size

    def _count_read(self, design: Design) -> None:
        if not design.is_copy:
            self.reads += 1

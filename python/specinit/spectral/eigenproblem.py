"""Following a route to the top of D, and keeping count of the work and the rounding error."""

import math
from dataclasses import dataclass, replace

import numpy as np

from .. import _tuning as tuning
from .._base.arrays import count_nonzero
from .._base.memory import memory_limit
from .._base.precision import is_single
from .._base.typing import Array
from ..linalg.dense_eigen import top_of_matrix
from ..linalg.eigen import Eigenpairs, EigenSolver, HermitianMap
from ..linalg.mixed_eigen import top_in_mixed_precision
from ..linalg.products import dot
from ..linalg.rounding import product_rounding, sum_rounding, underflows_single
from ..operators import Operator
from ..operators.costs import costs_of, hermitian_map, quicker_copy
from .conditioning import Conditioning
from .matrix import form_matrix
from .routes import Route, choose_route, expected_passes, slowness_of


@dataclass
class Work:
    """What one call has spent, in all precisions together."""

    max_passes: int | None = None
    passes: int = 0  # over A or a copy of it
    reads: int = 0  # of A itself
    products: int = 0  # with D, formed or not

    @property
    def passes_left(self) -> int | None:
        return self.max_passes and max(1, self.max_passes - self.passes)

    @property
    def exhausted(self) -> bool:
        return self.max_passes is not None and self.passes >= self.max_passes

    def count_read(self, operator: Operator) -> None:
        if not operator.is_copy:
            self.reads += 1


class Eigenproblem:
    """W^H D W u = lambda u and v = W u, in the precision of one operator. W is I unless given."""

    def __init__(
        self,
        operator: Operator,
        weights: Array,
        solver: EigenSolver,
        work: Work,
        conditioning: Conditioning | None = None,
    ) -> None:
        self.operator, self.weights, self.solver, self.work = operator, weights, solver, work
        self.conditioning = conditioning or Conditioning()
        self._size = 0.0  # the greatest v^H A^H diag(|z|) A v that a product has shown
        self._alpha = operator.shape[0] / operator.shape[1]
        self._slowness = slowness_of(weights, self._alpha) if solver.n > tuning.ALWAYS_FORMED else 1
        self._tol = solver.tol
        if not (self.conditioning.is_mild or work.max_passes):
            # Undoing the whitening magnifies an error in the vector by up to the condition of W.
            self._tol /= math.sqrt(self.conditioning.amplification * solver.n)

    def solve(self) -> Eigenpairs:
        operator = self.operator
        route = choose_route(
            operator.shape,
            operator.dtype,
            costs_of(operator),
            self.solver,
            weighted_rows=count_nonzero(self.weights != 0),
            slowness=self._slowness,
            passes_left=self.work.passes_left,
            well_conditioned=self.conditioning.is_mild,
            memory=memory_limit(),
        )
        found = self._matrix_free(route) if route.matrix_free else None
        if found is None or (route.may_form and not self._is_final(found)):
            found = self._formed()
        if whitening := self.conditioning.whitening:
            vectors = whitening.apply(found.vectors)
            vectors /= np.abs(vectors).max(axis=1, keepdims=True)  # so that no square overflows
            found.vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        return found

    def check(self, guess: Eigenpairs) -> Eigenpairs:
        """The best pairs in the span of a guess, from one pass."""
        exact = self._map(self.operator, self.weights, block=len(guess.vectors))
        return self._of_mean(self.solver.run(exact, 1, guess.vectors))

    def _is_final(self, found: Eigenpairs) -> bool:
        if self.work.max_passes:
            return True
        if is_single(self.operator.dtype):  # beyond its rounding, the way on is double precision
            return found.converged or found.stalled
        return found.converged and self.solver.tolerates(found.rounding, found)

    def _formed(self) -> Eigenpairs:
        operator, whitening = self.operator, self.conditioning.whitening
        self.work.passes += 1
        self.work.count_read(operator)
        D = form_matrix(operator, self.weights, operator.signal_dtype)
        matrix = whitening.congruent(D.values) if whitening else D.values
        rounding = sum_rounding(operator.dtype) * self.conditioning.whitened_size(D.size)
        passes = expected_passes(self.solver, self._alpha, self._slowness)
        found = top_of_matrix(self.solver, matrix, rounding, tol=self._tol, expected_passes=passes)
        self.work.products += found.products
        return found

    def _matrix_free(self, route: Route) -> Eigenpairs:
        exact = self._map(self.operator, self.weights)
        copy = quicker_copy(self.operator, self.weights) if route.mixed_precision else None
        if copy is None:
            run = self.solver.run if self.work.max_passes else self.solver.run_narrowly
            return self._of_mean(run(exact, route.max_passes, tol=self._tol))
        self.work.count_read(self.operator)
        low = self._map(copy, self.weights[self.weights != 0])
        passes = route.max_passes or tuning.DEFAULT_PASSES
        return self._of_mean(
            top_in_mixed_precision(self.solver, exact, low, copy.copy_error, passes)
        )

    def _map(self, operator: Operator, weights: Array, block: int | None = None) -> HermitianMap:
        """m W^H D W"""

        def apply(vectors: Array) -> Array:
            self.work.passes += 1
            self.work.products += 1
            self.work.count_read(operator)
            product = operator.sized_product(weights, vectors)
            self._size = max(self._size, product.size / (dot(vectors, vectors) or math.inf))
            return product.values

        whitening = self.conditioning.whitening
        whitened = hermitian_map(operator, whitening.around(apply) if whitening else apply, block)
        return replace(whitened, precision=self.operator.dtype)

    def _of_mean(self, found: Eigenpairs) -> Eigenpairs:
        """From the pairs of the sum over rows to those of D, with the rounding that was seen."""
        (m, n), dtype, conditioning = self.operator.shape, self.operator.dtype, self.conditioning
        size = max(conditioning.amplification * found.norm, conditioning.whitened_size(self._size))
        found.rounding = max(found.rounding, product_rounding(dtype, n) * size)
        self.solver.accept_stall(found, size)
        if is_single(dtype) and underflows_single(self._size, self.weights):
            found.rounding = math.inf
        found.values /= m
        found.residuals /= m
        found.norm /= m
        found.rounding /= m
        return found

"""Exact eigenpairs from many low-precision products and a few exact ones.

The centre of the refinement is a subspace. With P the projector on it, Q = I - P, and E the
low-precision copy of D, the model is

    D P + P D Q + Q E Q,

which is Hermitian, and exact on the subspace.
"""

import math
from dataclasses import replace

import numpy as np

from .. import _tuning as tuning
from .._base.typing import Array
from .eigen import Eigenpairs, EigenSolver, HermitianMap
from .mixed_precision import refine


def top_in_mixed_precision(
    solver: EigenSolver, exact: HermitianMap, low: HermitianMap, low_error: float, max_passes: int
) -> Eigenpairs:
    """As `solver.run(exact)`. Products with either map count towards `max_passes`."""
    refinement = _Refinement(solver, exact, low, low_error, max_passes)
    refine(refinement, solver.tol, gain=low_error)
    return refinement.found


class _Refinement:
    found: Eigenpairs

    def __init__(
        self,
        solver: EigenSolver,
        exact: HermitianMap,
        low: HermitianMap,
        low_error: float,
        max_passes: int,
    ) -> None:
        self.solver, self.exact, self.low, self.low_error = solver, exact, low, low_error
        self.model, self.passes_left = low, max_passes
        self.start: Array | None = None
        self.error = math.inf

    @property
    def is_done(self) -> bool:
        return self.found.converged or self.passes_left < 2

    def improve(self, goal: float) -> bool:
        # The copy's rounding touches only what is added to the last exact answer.
        rounding = tuning.LOW_PRECISION_ROUNDING * self.low_error * min(1, self.error)
        self._take(self.solver.run(self.model, self.passes_left - 1, self.start, goal, rounding))
        return False  # an eigenproblem has no noise, so any stall is the copy's

    def recentre(self) -> float:
        def apply(vectors: Array) -> Array:
            products = self.exact.apply(vectors)
            self.model = _exact_on(vectors, products, self.low)
            return products

        on_model, k = self.found, self.solver.k
        exact = replace(self.exact, apply=apply, block=len(on_model.vectors))
        found = self._take(self.solver.run(exact, 1, self.start))
        found.norm = max(found.norm, on_model.norm)
        least = float(np.abs(found.values[:k]).min())
        # The copy is of no use if D is far larger than its top, or if the top is zero.
        if not on_model.converged or least == 0:
            return math.inf
        self.error = float(found.residuals[:k].max()) / least
        return self.error

    def finish_in_full_precision(self) -> None:
        self._take(self.solver.run(self.exact, self.passes_left, self.start))

    def _take(self, found: Eigenpairs) -> Eigenpairs:
        self.found, self.start = found, found.vectors
        self.passes_left -= found.products
        return found


def _exact_on(vectors: Array, products: Array, low: HermitianMap) -> HermitianMap:
    """The model for the span of the orthonormal `vectors`, from their exact `products`."""
    duals, product_duals = vectors.conj().T.copy(), products.conj().T.copy()

    def apply(block: Array) -> Array:
        inside = block @ duals
        outside = block - inside @ vectors
        if np.abs(outside).max() < 1e-15:  # the start lies in the span, and needs no pass
            return inside @ products
        image = low.apply(outside)
        return image + inside @ products + (outside @ product_duals - image @ duals) @ vectors

    return replace(low, apply=apply)

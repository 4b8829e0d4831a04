"""An exact eigenvector from many cheap, rough products and a few exact ones."""

from dataclasses import replace

import numpy as np

from .._base.typing import Array
from .eigen import Eigenpairs, EigenSolver, Product

# The rough operator is wrong by about this much, so solving it more finely gains nothing.
ROUGH_TOL = 3e-5


def solve_roughly(eigen: EigenSolver, exact: Product, rough: Product, budget: int) -> Eigenpairs:
    """Solve with `rough`, check with `exact`, and correct `rough` by what the check revealed."""
    seen: list[Array] = []

    def recorded(vectors: Array) -> Array:
        seen[:] = vectors, exact.apply(vectors)
        return seen[1]

    operator, start, tol, spent, residual = rough, None, max(0.8 * eigen.tol, ROUGH_TOL), 0, np.inf
    while True:
        found = eigen.run(
            operator, budget - spent - 1, start, tol, rounding=min(tol, ROUGH_TOL) / 30
        )
        spent += found.products + 1
        rough_converged, start, norm = found.converged, found.vectors, found.norm
        found = eigen.run(replace(exact, apply=recorded, block=len(start)), 1, start)
        found.norm = max(found.norm, norm)
        worst = found.residuals[: eigen.k].max()
        if found.converged or spent + 2 > budget:
            break
        if worst > residual / 4 or not rough_converged:
            # The rough operator is too rough: D is far larger than its top, or the top is zero.
            found = eigen.run(exact, budget - spent, start)
            spent += found.products
            break
        operator, residual = _corrected(rough, *seen), worst
        tol = max(0.8 * eigen.tol, ROUGH_TOL * tol)
    found.products = spent
    return found


def _corrected(rough: Product, vectors: Array, products: Array) -> Product:
    """Exact on the span of the orthonormal `vectors`, and rough only within its complement."""
    duals, product_duals = vectors.conj().T.copy(), products.conj().T.copy()

    def apply(block: Array) -> Array:
        inside = block @ duals
        outside = block - inside @ vectors
        if np.abs(outside).max() < 1e-15:
            return inside @ products
        image = rough.apply(outside)
        return image + inside @ products + (outside @ product_duals - image @ duals) @ vectors

    return replace(rough, apply=apply)

"""The top eigenvectors of D, with or without forming it."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import as_measurements, how_many
from .._base.memory import memory_limit
from .._base.precision import is_single
from .._base.typing import Array, Elementwise, Seed
from ..designs import Design, as_design
from .eigen import Eigenpairs, EigenSolver, Estimate, Product
from .matrix import check_usable, form_matrix, weights_for
from .refinement import solve_roughly
from .whitening import Whitening, whitening_for

_ALWAYS_FORMED = 32


def estimate(
    A: Any,
    y: ArrayLike,
    T: Elementwise,
    *,
    k: int = 1,
    solver: str = "auto",
    tol: float | None = None,
    max_passes: int | None = None,
    whiten: bool = False,
    seed: Seed = 0,
    progress: bool | None = None,
) -> Estimate:
    """The k algebraically largest eigenpairs of D = A^H diag(T(y)) A / m.

    Args:
        A: One sensing vector in each row: an array, a memmap, a sparse matrix, a LinearOperator,
            a GaussianDesign, a CodedDiffraction, or an HDF5, Zarr or Dask array.
        y: One real measurement for each row.
        T: A vectorised, elementwise function of y.
        k: How many eigenpairs to find.
        solver: "lanczos" and "power" never form D. "auto" forms it where that is faster.
        tol: The bound on |D v - lambda v| / |lambda|: 1e-6 in double precision, 1e-4 in single.
        max_passes: The most reads of A.
        whiten: Solve D v = lambda (A^H A / m) v, for correlated columns. This takes one more pass.
        seed: For the start vectors.
        progress: Force the bar for passes over streamed input on or off.
    """
    design = as_design(A, progress=progress)
    eigen = EigenSolver(design.shape[1], design.dtype, k, solver, tol, max_passes, seed)
    weights = weights_for(as_measurements(y, design.measurement_shape), T)
    active = how_many(weights != 0)
    check_usable(design.shape[0], active > 0)

    whitening = whitening_for(design) if whiten else None
    if whiten and whitening is None:
        design = as_design(A, np.float64, progress)
        whitening = whitening_for(design)
    found = top_of_design(design, weights, eigen, active, whitening)
    if (
        is_single(eigen.dtype)
        and (found.converged or max_passes is None)
        and eigen.is_blurred(found)
    ):
        # D is far larger than its top eigenvalues, which single precision cannot then resolve.
        design = as_design(A, np.float64, progress)
        eigen.computed_in(design.dtype)
        whitening = whitening and whitening_for(design)
        found = top_of_design(design, weights, eigen, active, whitening)
    # With no positive weight, the null space that too few rows leave is the top eigenspace.
    return eigen.report(found, known_tie=active + 1 < design.shape[1] and weights.max() <= 0)


def top_of_design(
    design: Design,
    weights: Array,
    eigen: EigenSolver,
    active: int,
    whitening: Whitening | None = None,
) -> Eigenpairs:
    """Solve matrix-free or on a formed D, whichever should be faster, or one and then the other."""
    found = None
    if eigen.solver != "auto" or design.shape[1] > _ALWAYS_FORMED:
        found = _without_forming(design, weights, eigen, active, whitening)
    spent = found.passes if found else 0
    if not found or (not found.converged and not eigen.max_passes and _may_form(design, eigen)):
        matrix = form_matrix(design, weights, design.double)
        found = eigen.run_on_matrix(whitening.congruent(matrix) if whitening else matrix)
        found.passes = spent + 1
    if whitening:
        vectors = whitening.outward(found.vectors)
        found.vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return found


def _may_form(design: Design, eigen: EigenSolver) -> bool:
    size = design.shape[1] ** 2 * design.double.itemsize
    return eigen.solver == "auto" and (size < 1e6 or size < memory_limit() / 8)


def _without_forming(
    design: Design, weights: Array, eigen: EigenSolver, active: int, whitening: Whitening | None
) -> Eigenpairs | None:
    """None if forming D should be faster. Gives up once forming it would have been."""
    (m, n), costs = design.shape, design.costs
    # More measurements widen the gap. These are block Lanczos's passes on typical problems.
    digits = -math.log10(min(eigen.tol, 0.1))
    passes = eigen.k + digits * (1 + 7 / math.sqrt(max(m / n, 4)))
    exact_cost = passes * costs.product
    rough_cost = (passes + 3) * costs.rough_product + (2.5 + digits // 5) * costs.product
    rough_cost += 2e5 / active  # its restarts
    tolerant = (whitening is None or whitening.mild) and (eigen.max_passes or 99) > 10
    roughly = tolerant and rough_cost < exact_cost
    free_cost = rough_cost if roughly else exact_cost

    limit = eigen.max_passes
    if _may_form(design, eigen):
        size = n * n * design.double.itemsize
        formed_cost = costs.accumulate + 1.5 * size / active
        modest = size <= min(256 << 20, max(32 << 20, m * n * design.dtype.itemsize / 4))
        if modest and formed_cost <= free_cost:
            return None
        limit = limit or int(max(100 if modest else 500, 3 * passes * formed_cost / free_cost))

    def product(design: Design, weights: Array) -> Product:
        plain = Product.on(design, partial(design.product, weights))
        return replace(plain, apply=whitening.around(plain.apply)) if whitening else plain

    exact = product(design, weights)
    if rough := roughly and design.rough(weights):
        found = solve_roughly(eigen, exact, product(rough, weights[weights != 0]), limit)
    else:
        found = eigen.run(exact, limit)
    found.values /= m
    found.residuals /= m
    found.norm /= m
    return found

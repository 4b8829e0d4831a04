"""The top eigenvectors of D, with or without forming it."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import as_measurements
from .._base.memory import memory_limit
from .._base.typing import Array, Elementwise, Seed
from ..designs import Design, as_design
from .eigen import Eigenpairs, EigenSolver, Estimate, Product
from .matrix import check_usable, form_matrix, weights_for
from .whitening import Whitening, whitening_for

# What block Lanczos takes on a typical problem above its threshold, at the default tolerance.
TYPICAL_PASSES = 18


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
    active = np.count_nonzero(weights != 0)
    check_usable(design.shape[0], active > 0)

    whitening = None
    if whiten:
        # Whitening multiplies rounding errors by the condition number of A^H A.
        design = as_design(A, np.float64, progress)
        whitening = whitening_for(design)
    found = top_of_design(design, weights, eigen, whitening, active)
    # With no positive weight, the null space that too few rows leave is the top eigenspace.
    return eigen.report(found, known_tie=active + 1 < design.shape[1] and weights.max() <= 0)


def top_of_design(
    design: Design,
    weights: Array,
    eigen: EigenSolver,
    whitening: Whitening | None = None,
    active: int | None = None,
) -> Eigenpairs:
    """Solve matrix-free or on a formed D, whichever should be faster, or first one then the other."""
    (m, n), costs = design.shape, design.costs
    active = active or m
    # The price of forming D and solving on it, in passes.
    price = (costs.accumulate + 4 * n * n * design.double.itemsize / 8 / active) / costs.product
    size = n * n * design.double.itemsize
    may_form = eigen.solver == "auto" and size < memory_limit() / 8
    modest = size <= max(32 << 20, m * n * design.dtype.itemsize / 4) and size <= 256 << 20

    limit, spent = eigen.max_passes, 0
    if not (may_form and (n <= 32 or (modest and price <= TYPICAL_PASSES + eigen.k))):
        if may_form and limit is None:
            limit = int(max(60, 3 * price) if modest else max(500, 3 * price))
        apply = partial(design.product, weights)
        product = Product(
            whitening.around(apply) if whitening else apply,
            costs.product * active,
            costs.block,
            design.on_kernel_threads,
        )
        found = eigen.run(product, limit)
        found.values /= m
        found.residuals /= m
        found.norm /= m
        if found.converged or limit == eigen.max_passes:
            return _in_original_coordinates(found, whitening)
        spent = found.passes

    matrix = form_matrix(design, weights, design.double)
    found = eigen.run_on_matrix(whitening.congruent(matrix) if whitening else matrix)
    found.passes = spent + 1
    return _in_original_coordinates(found, whitening)


def _in_original_coordinates(found: Eigenpairs, whitening: Whitening | None) -> Eigenpairs:
    if whitening:
        vectors = whitening.outward(found.vectors)
        found.vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return found

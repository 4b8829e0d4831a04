"""The top eigenvectors of D, with or without forming it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import NonFiniteDesign, as_measurements
from .._base.precision import is_single
from .._base.typing import Elementwise, Seed
from ..operators import Design, as_design
from .eigen import Eigenpairs, EigenSolver
from .matrix import check_usable, weights_for
from .result import Estimate, report
from .routes import Eigenproblem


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
        max_passes: The most passes over A or a copy of it, in both precisions together. Those of
            `whiten` do not count.
        whiten: Solve D v = lambda (A^H A / m) v, for correlated columns. This reads A once more.
        seed: For the start vectors.
        progress: Force the bar for passes over streamed input on or off.
    """
    design = as_design(A, progress=progress)
    n = design.shape[1]
    eigen = EigenSolver(n, design.dtype, k, solver, tol, max_passes, seed, ties=True)
    weights = weights_for(as_measurements(y, design.measurement_shape, A), T)
    problem = Eigenproblem(weights, eigen, whiten)
    check_usable(design.shape[0], problem.active > 0)

    found = _in_single(problem, design) if is_single(design.dtype) else problem.solve(design)
    if is_single(design.dtype) and not (found and (found.converged or problem.out_of_passes)):
        found = problem.solve(as_design(A, np.float64, progress), guess=found)
    assert found is not None

    found.products = problem.products
    # With no positive weight, the null space that too few rows leave is the top eigenspace.
    known_tie = problem.active + 1 < n and weights.max() <= 0
    advice = None
    if is_single(eigen.precision) and not eigen.tolerates(found.rounding, found):
        advice = "Single precision cannot deliver it, and max_passes leaves no pass for double."
    return report(found, eigen, problem.reads, known_tie, advice)


def _in_single(problem: Eigenproblem, design: Design) -> Eigenpairs | None:
    """It has converged only if rounding is within the tolerance. None if it cannot be had."""
    try:
        found = problem.solve(design)
    except NonFiniteDesign:  # double precision tells an overflow from a NaN in A
        return None
    if found and not problem.eigen.tolerates(found.rounding, found):
        found.converged = False
    return found

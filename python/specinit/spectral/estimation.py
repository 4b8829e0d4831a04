"""The spectral estimate: in the precision of A, and again in double if that cannot deliver."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _tuning as tuning
from .._base.arrays import count_nonzero
from .._base.checks import NonFiniteDesign, as_measurements
from .._base.precision import is_single
from .._base.typing import Array, Elementwise, Seed
from ..linalg.eigen import Eigenpairs, EigenSolver
from ..operators import Operator, as_operator
from .conditioning import Conditioning, whitened
from .eigenproblem import Eigenproblem, Work
from .matrix import check_usable, weights_for
from .options import checked_passes, checked_solver
from .result import Estimate, report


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

    The top eigenvector is the spectral estimate of the direction of the signal behind y.

    Parameters
    ----------
    A : matrix or operator
        m x n, with one sensing vector in each row: an array, a memmap, a data frame, a sparse
        matrix, a LinearOperator, an `Operator` such as `GaussianDesign` or `CodedDiffraction`, or
        an HDF5, Zarr or Dask array.
    y : array_like
        One real measurement for each row.
    T : callable
        The preprocessing: a vectorised function that turns each y into the weight of its row. See
        `specinit.preprocess`.
    k : int, default 1
        How many eigenpairs to find.
    solver : {"auto", "lanczos", "power"}
        "lanczos" and "power" never form D. "auto" forms it where that is faster.
    tol : float, optional
        The bound on |D v - lambda v| / |lambda|: 1e-6 in double precision, 1e-4 in single.
    max_passes : int, optional
        The most passes over A or a copy of it, in both precisions together. Those of `whiten` do
        not count.
    whiten : bool, default False
        Solve D v = lambda (A^H A / m) v, for correlated columns. This reads A once more.
    seed : int, SeedSequence, Generator or None, default 0
        For the start vectors.
    progress : bool, optional
        Force the bar for passes over streamed input on or off.

    Returns
    -------
    Estimate
        The eigenpairs. A warning comes with any that have not converged, or are tied.

    References
    ----------
    Y. M. Lu and G. Li, "Spectral Initialization for Nonconvex Estimation: High-Dimensional Limit
    and Phase Transitions", equations (3) and (4).

    Examples
    --------
    >>> import specinit as si
    >>> A, y, x = si.sample(si.models.PhaseRetrieval(), n=100, m=2000, seed=0)
    >>> found = si.estimate(A, y, si.preprocess.Clip(4))
    >>> found.converged, si.squared_cosine(found.vector, x) > 0.7
    (True, True)
    """
    operator = as_operator(A, progress=progress)
    m, n = operator.shape
    eigen = checked_solver(n, operator.dtype, k, solver, tol, seed)
    work = Work(checked_passes(max_passes))
    weights = weights_for(as_measurements(y, operator.measurement_shape, A), T)
    weighted_rows = count_nonzero(weights != 0)
    check_usable(m, weighted_rows > 0)

    advice = None
    if is_single(operator.dtype):
        found = _in_single(operator, weights, eigen, work, whiten)
        if found is None or not (found.converged or work.exhausted):
            operator = as_operator(A, np.float64, progress)
            found = _solve(operator, weights, eigen, work, whiten, guess=found)
    else:
        found = _solve(operator, weights, eigen, work, whiten)
    if found is None:
        raise ValueError("A computes only in single precision, which cannot whiten its columns.")
    if is_single(operator.dtype) and not eigen.tolerates(found.rounding, found):
        found.converged = False
        cause = "max_passes leaves no pass for double" if work.exhausted else "A offers no other"
        advice = f"Single precision cannot deliver it, and {cause}."

    found.products = work.products
    # With no positive weight, the null space that too few rows leave is the top eigenspace.
    known_tie = weighted_rows + 1 < n and weights.max() <= 0
    return report(found, eigen, work.reads, known_tie, advice)


def _in_single(
    operator: Operator, weights: Array, solver: EigenSolver, work: Work, whiten: bool
) -> Eigenpairs | None:
    """It has converged only if rounding is within the tolerance. None if it cannot be had."""
    try:
        found = _solve(operator, weights, solver, work, whiten)
    except NonFiniteDesign:  # double precision tells an overflow from a NaN in A
        return None
    if found and not solver.tolerates(found.rounding, found):
        found.converged = False
    return found


def _solve(
    operator: Operator,
    weights: Array,
    solver: EigenSolver,
    work: Work,
    whiten: bool,
    guess: Eigenpairs | None = None,
) -> Eigenpairs | None:
    """None if the operator is in single precision, and too ill-conditioned to whiten."""
    if operator.is_copy:
        work.reads += 1  # to make the copy
    conditioning: Conditioning | None = None
    if whiten:
        work.count_read(operator)
        if (conditioning := whitened(operator)) is None:
            return None
    problem = Eigenproblem(operator, weights, solver, work, conditioning)
    # Estimates of rounding are cautious, so one finer pass often confirms a near miss.
    if guess and not whiten and solver.tolerates(guess.rounding / tuning.NEAR_MISS, guess):
        found = problem.check(guess)
        if found.converged or work.exhausted:
            return found
    return problem.solve()

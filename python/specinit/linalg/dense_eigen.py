"""The top eigenpairs of a stored matrix: by iteration if that can resolve them, else by LAPACK."""

import numpy as np

from .. import _tuning as tuning
from .._base.typing import Array
from .eigen import Eigenpairs, EigenSolver


def top_of_matrix(
    solver: EigenSolver,
    matrix: Array,
    rounding: float,
    max_passes: int | None = None,
    tol: float | None = None,
) -> Eigenpairs:
    """As `solver.run`, for a matrix that is wrong by `rounding`."""
    may_factor = solver.method == "auto" and max_passes is None
    if may_factor:
        max_passes = tuning.LAPACK_BASE_PASSES + int(tuning.LAPACK_PASSES_PER_COLUMN * solver.n)
    found = solver.run(matrix, max_passes, tol=tol)
    found.rounding = max(found.rounding, rounding)
    if may_factor and not (found.converged and solver.tolerates(found.rounding, found)):
        return _by_lapack(matrix, min(solver.n, max(2, solver.k)), found)
    return found


def _by_lapack(matrix: Array, count: int, first: Eigenpairs) -> Eigenpairs:
    """Also resolves the small eigenvalues of a matrix whose columns differ widely in their units.

    That takes the longest columns first, and bisection to full accuracy.
    """
    from scipy.linalg import get_lapack_funcs

    n, scale = len(matrix), float(np.abs(matrix).max()) or 1.0
    matrix = (matrix.view(float) / scale).view(matrix.dtype)
    lengths = np.linalg.norm(matrix, axis=1)
    order = np.argsort(-lengths, kind="stable")
    solve = get_lapack_funcs("heevr" if matrix.dtype.kind == "c" else "syevr", (matrix,))
    ordered = matrix[np.ix_(order, order)]
    values, columns, returned, _, failure = solve(
        ordered, range="I", il=n - count + 1, iu=n, lower=1, abstol=1e-300, lwork=64 * n
    )
    if failure or returned != count:  # bisection can fail on eigenvalues that are equal
        values, columns = (part[..., -count:] for part in np.linalg.eigh(ordered))
    values, vectors = values[:count][::-1], np.empty((count, n), matrix.dtype)
    vectors[:, order] = columns.T[::-1]
    residuals = scale * np.linalg.norm(vectors @ matrix.T - values[:, None] * vectors, axis=1)
    # Each column's rounding error is in proportion to its length.
    share = float(np.max(np.abs(vectors[:2]) ** 2 @ lengths) / (lengths.max() or 1))
    return Eigenpairs(
        scale * values,
        vectors,
        residuals,
        norm=max(first.norm, scale * lengths.max()),
        products=first.products + 1,
        converged=True,
        rounding=max(first.rounding * share, residuals[:2].max()),
        by_lapack=True,
    )

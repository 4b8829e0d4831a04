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
    expected_passes: float = 0,
) -> Eigenpairs:
    """As `solver.run`, for a matrix that is wrong by `rounding`."""
    may_factor, products, norm = solver.method == "auto" and max_passes is None, 0, 0.0
    if not (may_factor and suits_lapack(solver, expected_passes)):
        found = solver.run(matrix, _lapack_passes(solver) if may_factor else max_passes, tol=tol)
        found.rounding = max(found.rounding, rounding)
        if not may_factor or (found.converged and solver.tolerates(found.rounding, found)):
            return found
        rounding, products, norm = found.rounding, found.products, found.norm
    found = _by_lapack(matrix, min(solver.n, max(2, solver.k)), rounding)
    found.products, found.norm = found.products + products, max(found.norm, norm)
    return found


def suits_lapack(solver: EigenSolver, expected_passes: float) -> bool:
    """Whether it should beat iteration on a stored matrix. The kernel reduces small ones itself."""
    has_many_pairs = solver.k > max(tuning.MOST_WIDE_BLOCK, tuning.LAPACK_PAIRS * solver.n)
    is_slow = has_many_pairs or expected_passes > _lapack_passes(solver)
    return is_slow and solver.n > tuning.LEAST_FOR_LAPACK


def _lapack_passes(solver: EigenSolver) -> int:
    return tuning.LAPACK_BASE_PASSES + int(tuning.LAPACK_PASSES_PER_COLUMN * solver.n)


def _by_lapack(matrix: Array, count: int, rounding: float) -> Eigenpairs:
    """Also resolves the small eigenvalues of a matrix whose columns differ widely in their units.

    That takes the longest columns first, and bisection to full accuracy.
    """
    scale = float(np.abs(matrix).max()) or 1.0
    matrix = (matrix.view(float) / scale).view(matrix.dtype)
    lengths = np.linalg.norm(matrix, axis=1)
    if lengths.max() > tuning.GRADED * lengths.min():
        order = np.argsort(-lengths, kind="stable")
        values, vectors = _top_pairs(matrix[np.ix_(order, order)], count, to_full_accuracy=True)
        vectors = vectors[:, np.argsort(order)]
    else:
        values, vectors = _top_pairs(matrix, count, to_full_accuracy=False)
    vectors = np.ascontiguousarray(vectors)
    residuals = scale * np.linalg.norm(vectors @ matrix.T - values[:, None] * vectors, axis=1)
    # Each column's rounding error is in proportion to its length.
    share = float(np.max(np.abs(vectors[:2]) ** 2 @ lengths) / (lengths.max() or 1))
    return Eigenpairs(
        scale * values,
        vectors,
        residuals,
        norm=scale * max(lengths.max(), abs(values[0])),
        products=1,
        converged=True,
        rounding=max(rounding * share, residuals[:2].max()),
        by_lapack=True,
    )


def _top_pairs(matrix: Array, count: int, to_full_accuracy: bool) -> tuple[Array, Array]:
    """The eigenvalues in descending order, and their vectors as rows."""
    from scipy.linalg import get_lapack_funcs

    n, failure, returned = len(matrix), 0, 0
    if to_full_accuracy or count < tuning.ALL_PAIRS * n:
        solve = get_lapack_funcs("heevr" if matrix.dtype.kind == "c" else "syevr", (matrix,))
        abstol = 1e-300 if to_full_accuracy else 0
        values, columns, returned, _, failure = solve(
            matrix, range="I", il=n - count + 1, iu=n, lower=1, abstol=abstol, lwork=64 * n
        )
    if failure or returned != count:  # bisection can also fail, on eigenvalues that are equal
        values, columns = (part[..., -count:] for part in np.linalg.eigh(matrix))
    return values[:count][::-1], columns.T[::-1]

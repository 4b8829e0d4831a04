"""How evenly a matrix's column space is spread over its rows."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..._base.arrays import max_abs
from ..._base.checks import as_numeric, check_finite
from ..._base.precision import in_double, is_moderate, is_single
from ..._base.typing import Array
from ...linalg.products import row_squares


def incoherence(U: ArrayLike) -> float:
    """N max_i |Q_i|^2 / r, for an orthonormal basis Q of the columns of U.

    The lower it is, the fewer entries completion needs.

    Parameters
    ----------
    U : array_like
        An n x r factor, or a vector.

    Returns
    -------
    float
        From 1, for rows of equal leverage, up to n / r.

    References
    ----------
    C. Ma, "Generic analysis of local convergence" (lecture, University of Chicago, 2021),
    Definition 8.9.

    Examples
    --------
    >>> import specinit as si
    >>> si.incoherence([1, 1, 1, 1]), si.incoherence([1, 0, 0, 0])
    (1.0, 4.0)
    """
    factor = as_numeric(U, "U")
    if factor.ndim not in (1, 2) or not factor.any():
        raise ValueError(f"U has shape {factor.shape} or is zero. Pass a nonzero n x r factor.")
    # Directions within about ten roundoffs in single precision, or 1e4 in double, are not real.
    rounding = 1e-6 if is_single(factor.dtype) else 1e-12
    basis = _column_basis(np.asarray(factor, in_double(factor.dtype)), rounding)
    return float(row_squares(basis).max() * len(basis) / basis.shape[1])


def _column_basis(factor: Array, rounding: float) -> Array:
    columns = factor.reshape(len(factor), -1)
    with np.errstate(all="ignore"):
        gram = columns.conj().T @ columns
    if is_moderate(max_abs(gram)):
        values, vectors = np.linalg.eigh(gram)
        if values[0] > 1e-4 * values[-1]:  # the Gram matrix squares the condition number
            return columns @ (vectors / np.sqrt(values))
    check_finite(factor, "U")
    peaks = np.abs(columns).max(axis=0)
    basis, values, _ = np.linalg.svd(columns[:, peaks > 0] / peaks[peaks > 0], full_matrices=False)
    return np.ascontiguousarray(basis[:, values > rounding * values[0]])

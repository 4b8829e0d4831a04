"""The spectral method in NumPy and SciPy: the usual way, and the best ways known."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.sparse import issparse
from scipy.sparse.linalg import LinearOperator, eigsh

Array = NDArray[Any]


def plain_matrix(A: Any, z: Array) -> Array:
    if isinstance(A, LinearOperator):
        return A.rmatmat(z[:, None] * A.matmat(np.eye(A.shape[1]))) / A.shape[0]
    if issparse(A):
        return (A.conj().T @ A.multiply(z[:, None]).tocsr()).toarray() / A.shape[0]
    return A.conj().T @ (z[:, None] * A) / len(A)


def symmetric_matrix(A: Array, z: Array) -> Array:
    """Leaves out zero weights, and reaches BLAS's syrk through one B.T @ B for each sign."""
    m, n = A.shape
    total = np.zeros((n, n), A.dtype)
    for chosen, combine in ((z > 0, np.add), (z < 0, np.subtract)):
        if chosen.any():
            rows = np.flatnonzero(chosen)
            scaled = A[rows]
            scaled *= np.sqrt(np.abs(z[rows]) / m)[:, None]
            combine(total, scaled.conj().T @ scaled, out=total)
    return total


def full_eigh(A: Any, z: Array) -> Array:
    return np.linalg.eigh(plain_matrix(A, z))[1][:, -1]


def partial_eigh(A: Any, z: Array, form: Callable[[Any, Array], Array]) -> Array:
    last = A.shape[1] - 1
    return eigh(form(A, z), subset_by_index=(last, last))[1][:, 0]


def whitened_eigh(A: Any, z: Array, in_scipy: bool) -> Array:
    """The top of D v = lambda (A^H A / m) v. SciPy's BLAS threads can contend with NumPy's."""
    form, last = symmetric_matrix if isinstance(A, np.ndarray) else plain_matrix, A.shape[1] - 1
    covariance = A.conj().T @ A / len(A) if isinstance(A, np.ndarray) else form(A, np.ones_like(z))
    if in_scipy:
        return eigh(form(A, z), covariance, subset_by_index=(last, last))[1][:, 0]
    inward = np.linalg.inv(np.linalg.cholesky(covariance))
    return inward.conj().T @ np.linalg.eigh(inward @ form(A, z) @ inward.conj().T)[1][:, -1]


def arpack(A: Any, z: Array, tol: float, k: int = 1) -> tuple[Array, Array]:
    """Ascending eigenvalues of A^H diag(z) A / m, and their vectors, without forming it."""
    m, n = A.shape
    scaled = z / m

    def apply(v: Array) -> Array:
        w = scaled * (A @ v)
        return A.rmatvec(w) if isinstance(A, LinearOperator) else (w.conj() @ A).conj()

    start = np.random.default_rng(0).standard_normal(n).astype(A.dtype)
    return eigsh(LinearOperator((n, n), apply, dtype=A.dtype), k, which="LA", tol=tol, v0=start)


def shifted_block_power(A: Array, z: Array, tol: float, shift: float, block: int = 4) -> Array:
    """Subspace iteration on D + shift I with Rayleigh-Ritz. The caller supplies the best shift."""
    m, n = A.shape
    scaled = (z / m)[:, None]
    V = np.linalg.qr(np.random.default_rng(0).standard_normal((n, block)).astype(A.dtype))[0]
    while True:
        W = ((scaled * (A @ V)).conj().T @ A).conj().T
        values, mix = np.linalg.eigh(V.conj().T @ W)
        top = V @ mix[:, -1]
        if np.linalg.norm(W @ mix[:, -1] - values[-1] * top) <= tol * abs(values[-1]):
            return top
        V = np.linalg.qr(W + shift * V)[0]


def explicit_trial(
    n: int, m: int, weights_of: Callable[[Array], Array], rng: np.random.Generator
) -> tuple[float, float, float]:
    """rho, lambda1 and lambda2 in single precision, drawing only the rows that have weight."""
    s = rng.standard_normal(m)
    z = weights_of(s)
    used = z != 0
    A = rng.standard_normal((used.sum(), n), dtype=np.float32)
    A[:, 0] = s[used]  # the signal lies along the first axis
    values, vectors = arpack(A, (z[used] * used.mean()).astype(np.float32), 1e-4, k=2)
    return vectors[0, 1] ** 2, values[1], values[0]

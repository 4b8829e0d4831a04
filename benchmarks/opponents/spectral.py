"""The spectral method in NumPy and SciPy: the usual way, and the best ways known."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh, eigh_tridiagonal, get_blas_funcs
from scipy.sparse import issparse
from scipy.sparse.linalg import LinearOperator, eigsh

Array = NDArray[Any]
Product = Callable[[Array], Array]


def plain_matrix(A: Any, z: Array) -> Array:
    if isinstance(A, LinearOperator):
        return A.rmatmat(z[:, None] * A.matmat(np.eye(A.shape[1]))) / A.shape[0]
    if issparse(A):
        return (A.conj().T @ A.multiply(z[:, None]).tocsr()).toarray() / A.shape[0]
    return A.conj().T @ (z[:, None] * A) / len(A)


def scaled_rows(A: Array, z: Array) -> Any:
    """(sign, sqrt(|z| / m) a) for rows of one sign at a time, in batches that stay in cache."""
    batch = max(4 * A.shape[1], 2**21 // A[0].nbytes)
    for sign, chosen in ((1, z > 0), (-1, z < 0)):
        rows = np.flatnonzero(chosen)
        for some in np.split(rows, range(batch, len(rows), batch)) if len(rows) else ():
            scaled = A.take(some, axis=0)
            parts = scaled.view(scaled.real.dtype)
            parts *= np.sqrt(np.abs(z[some]) / len(A))[:, None].astype(parts.dtype)
            yield sign, scaled


def syrk_matrix(A: Array, z: Array) -> Array:
    """NumPy sends B.T @ B to BLAS's syrk. It does so for complex rows only in their real view."""
    real, total = A.real.dtype, 0
    for sign, scaled in scaled_rows(A, z):
        square = scaled.view(real).T @ scaled.view(real)
        if sign < 0:
            np.negative(square, out=square)
        square += total
        total = square
    if A.dtype == real:
        return total
    D = np.empty((A.shape[1],) * 2, A.dtype)
    np.add(total[0::2, 0::2], total[1::2, 1::2], out=D.real)
    np.subtract(total[0::2, 1::2], total[1::2, 0::2], out=D.imag)
    return D


def blas_matrix(A: Array, z: Array) -> Array:
    """SciPy's syrk or herk, which adds to the total in place."""
    update = get_blas_funcs("herk" if A.dtype.kind == "c" else "syrk", (A,))
    upper = np.zeros((A.shape[1],) * 2, A.dtype, order="F")
    for sign, scaled in scaled_rows(A, z):
        upper = update(sign, scaled.T, beta=1, c=upper, overwrite_c=True)
    D = upper.conj() + upper.T
    D.flat[:: len(D) + 1] /= 2
    return D


def ways_to_form(A: Any) -> list[Callable[[Any, Array], Array]]:
    return [plain_matrix, syrk_matrix, blas_matrix] if isinstance(A, np.ndarray) else [plain_matrix]


def product_with_D(A: Any, z: Array) -> Product:
    """An array is read in blocks that stay in cache between its two products."""
    scaled = z / A.shape[0]
    if isinstance(A, LinearOperator):
        return lambda v: A.rmatvec(scaled * A.matvec(v))
    if not issparse(A) and np.count_nonzero(z) < 0.7 * len(z):
        A, scaled = A[z != 0], scaled[z != 0]
    by_rows = not issparse(A) and A.flags.c_contiguous
    step = max(1, 2**23 // A[0].nbytes) if by_rows else A.shape[0]
    cuts = range(step, A.shape[0], step)
    blocks = list(zip(np.split(A, cuts) if cuts else [A], np.split(scaled, cuts), strict=True))
    return lambda v: sum((weights * (rows @ v)).conj() @ rows for rows, weights in blocks).conj()


def lanczos(product: Product, n: int, dtype: Any, tol: float, k: int = 1) -> tuple[Array, Array]:
    """Ascending top eigenvalues and their vectors. It stops at the first step that meets `tol`."""
    basis, alphas, betas = np.empty((min(n, 800), n), dtype), [], []
    w = np.random.default_rng(0).standard_normal(n).astype(dtype)
    beta = float(np.linalg.norm(w))
    for size in range(1, len(basis) + 1):
        basis[size - 1] = w / beta
        known, w = basis[:size], product(basis[size - 1])
        overlaps = (known @ w.conj()).conj()
        w -= overlaps @ known
        w -= (known @ w.conj()).conj() @ known
        alphas.append(float(overlaps[-1].real))
        beta, wanted = float(np.linalg.norm(w)), (max(0, size - k), size - 1)
        values, mix = eigh_tridiagonal(alphas, betas, select="i", select_range=wanted)
        if size >= k and np.all(beta * np.abs(mix[-1]) <= tol * np.abs(values)):
            break
        betas.append(beta)
    return values, known.T @ mix.astype(known.real.dtype)


def lanczos_top(A: Any, z: Array, tol: float, form: Any = None) -> Array:
    """Matrix-free, or on the D that `form` gives."""
    product = partial(np.matmul, form(A, z)) if form else product_with_D(A, z)
    return lanczos(product, A.shape[1], A.dtype, tol)[1][:, -1]


def arpack_top(A: Any, z: Array, tol: float) -> Array:
    """With its default of 20 vectors, ARPACK would take 20 products even on an easy problem."""
    n = A.shape[1]
    D = LinearOperator((n, n), product_with_D(A, z), dtype=A.dtype)
    start = np.random.default_rng(0).standard_normal(n).astype(A.dtype)
    return eigsh(D, 1, which="LA", tol=tol, v0=start, ncv=10)[1][:, 0]


def full_eigh(A: Any, z: Array, form: Any = plain_matrix) -> Array:
    return np.linalg.eigh(form(A, z))[1][:, -1]


def partial_eigh(A: Any, z: Array, form: Any) -> Array:
    last = A.shape[1] - 1
    return eigh(form(A, z), subset_by_index=(last, last))[1][:, 0]


def covariance(A: Any, form: Any) -> Array:
    if isinstance(A, np.ndarray) and A.dtype.kind == "f":
        return A.T @ A / len(A)
    return form(A, np.ones(A.shape[0], np.finfo(A.dtype).dtype))


def whitened_eigh(A: Any, z: Array) -> Array:
    """The top of D v = lambda (A^H A / m) v, all on SciPy's BLAS."""
    form, last = ways_to_form(A)[-1], A.shape[1] - 1
    return eigh(form(A, z), form(A, np.ones_like(z)), subset_by_index=(last, last))[1][:, 0]


def whitened_lanczos(A: Any, z: Array, tol: float) -> Array:
    """The same without forming D, and with triangular solves that run on one thread."""
    form = syrk_matrix if isinstance(A, np.ndarray) else plain_matrix
    upper = np.linalg.cholesky(covariance(A, form)).T  # conj(L^H), in Fortran's order
    solve, product = partial(get_blas_funcs("trsv", (upper,)), upper), product_with_D(A, z)

    def outward(u: Array) -> Array:
        return solve(u.conj()).conj()

    top = lanczos(lambda u: solve(product(outward(u)), trans=1), A.shape[1], A.dtype, tol)[1]
    return outward(top[:, -1])


def explicit_trial(
    n: int, m: int, weights_of: Callable[[Array], Array], fill: Callable[[Array], Array]
) -> tuple[float, float, float]:
    """rho, lambda1 and lambda2 in single precision, drawing only the rows that have weight."""
    s = fill(np.empty(m))
    z = weights_of(s)
    used = z != 0
    A = fill(np.empty((used.sum(), n), np.float32))
    A[:, 0] = s[used]  # the signal lies along the first axis
    product = product_with_D(A, (z[used] * used.mean()).astype(np.float32))
    values, vectors = lanczos(product, n, np.float32, 1e-4, k=2)
    return vectors[0, 1] ** 2, values[1], values[0]


def integer_matrix(A: Array, z: Array) -> Array:
    """D for 8-bit entries. Under equal weights, single precision is exact on a few rows."""
    n, is_equal = A.shape[1], z.min() == z.max()
    step = max(4 * n, 2**19 // n)
    if is_equal:
        step = min(step, 2**24 // max(int(A.max()), -int(A.min())) ** 2)
    total = np.zeros((n, n))
    for first in range(0, len(A), step):
        rows, weights = A[first : first + step], z[first : first + step]
        if is_equal:
            rows = rows.astype("f4")
            total += rows.T @ rows
            continue
        for sign in 1, -1:
            chosen = sign * weights > 0
            scaled = rows[chosen] * np.sqrt(sign * weights[chosen])[:, None]
            total += sign * (scaled.T @ scaled)
    return total * ((z[0] if is_equal else 1) / len(A))

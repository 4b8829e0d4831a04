"""The fastest completion and the most frugal sensing known in NumPy. Each yields its factors."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse
from scipy.sparse.linalg import svds

Array = NDArray[Any]


def entries_at(U: Array, V: Array, rows: Array, cols: Array) -> Array:
    """(U @ V.T)[rows, cols], in pieces that stay in cache."""
    pieces = (slice(first, first + 8192) for first in range(0, len(rows), 8192))
    return np.concatenate(
        [np.einsum("ik,ik->i", U.take(rows[at], 0), V.take(cols[at], 0)) for at in pieces]
    )


def rebalance(U: Array, V: Array) -> tuple[Array, Array]:
    (left, left_mix), (right, right_mix) = np.linalg.qr(U), np.linalg.qr(V)
    outer, values, inner = np.linalg.svd(left_mix @ right_mix.T)
    return left @ (outer * values**0.5), right @ (inner.T * values**0.5)


def annealed_als(observed: csr_array, rank: int) -> Iterator[tuple[Array, Array]]:
    """Alternating least squares with a ridge in proportion to the residual."""
    counts = np.diff(observed.indptr), np.bincount(observed.indices, minlength=observed.shape[1])
    rows, cols, y = (
        np.repeat(np.arange(observed.shape[0]), counts[0]),
        observed.indices.astype(np.intp),
        observed.data,
    )

    def with_values(values: Array) -> csr_array:
        return csr_array((values, observed.indices, observed.indptr), observed.shape)

    left_scale, right_scale = ((count + count.mean()) ** -0.5 for count in counts)
    U, values, V = svds(
        with_values(y * left_scale[rows] * right_scale[cols]), rank, tol=1e-2, random_state=0
    )
    U, V = U * values * left_scale[:, None], V.T * right_scale[:, None]
    fitted = entries_at(U, V, rows, cols)
    U, V = rebalance(U * (fitted @ y / (fitted @ fitted)), V)

    pattern, (first, second) = with_values(np.ones(len(y))), np.triu_indices(rank)
    unpack = np.empty((rank, rank), int)
    unpack[first, second] = unpack[second, first] = range(len(first))

    def regress(pattern: Any, data: Any, other: Array) -> Array:
        normal = (pattern @ (other[:, first] * other[:, second]))[:, unpack]
        normal += (ridge + 1e-14 * np.einsum("ikk->i", normal).max()) * np.eye(rank)
        return np.linalg.solve(normal, (data @ other)[:, :, None])[:, :, 0]

    per_residual = 0.2 * sum(size**-0.5 for size in observed.shape)
    ridge = per_residual * np.linalg.norm(y)
    while True:
        U = regress(pattern, observed, V)
        U, V = rebalance(U, regress(pattern.T, observed.T, U))
        ridge = min(ridge, per_residual * np.linalg.norm(entries_at(U, V, rows, cols) - y))
        yield U, V


def hard_impute(observed: Array, rank: int) -> Iterator[tuple[Array, Array]]:
    """Fills the NaNs from the last fit, and takes one step of subspace iteration on the result."""
    seen = ~np.isnan(observed)
    known, step = np.nan_to_num(observed), seen / seen.mean()
    V = np.random.default_rng(0).standard_normal((observed.shape[1], rank))
    filled = known
    while True:
        U = np.linalg.qr(filled @ V)[0]
        V = filled.T @ U
        yield U, V
        filled = U @ V.T
        filled += step * (known - filled)


def jacobian_of(flat: Any, shape: tuple[int, int]) -> Callable[[Array, Array], Array]:
    """From U and V to the rows [A_i V, A_i^T U]. A sparse A stays sparse."""
    m, (n1, n2) = flat.shape[0], shape
    if issparse(flat):
        entries = flat.tocoo()
        rows, columns = np.divmod(entries.col, n2)
        by_rows = csr_array((entries.data, (entries.row * n1 + rows, columns)), (m * n1, n2))
        by_columns = csr_array((entries.data, (entries.row * n2 + columns, rows)), (m * n2, n1))
        return lambda U, V: np.c_[(by_rows @ V).reshape(m, -1), (by_columns @ U).reshape(m, -1)]
    stack = np.ascontiguousarray(flat).reshape(m, n1, n2)
    return lambda U, V: np.c_[
        (stack.reshape(-1, n2) @ V).reshape(m, -1), (U.T @ stack).transpose(0, 2, 1).reshape(m, -1)
    ]


def sensing_gauss_newton(
    flat: Any, shape: tuple[int, int], y: Array, rank: int
) -> Iterator[tuple[Array, Array]]:
    """Gauss-Newton with the Jacobian formed, and a ridge that vanishes with the residual."""
    (n1, n2), jacobian_at = shape, jacobian_of(flat, shape)
    left, values, right = np.linalg.svd((y @ flat).reshape(n1, n2), full_matrices=False)
    U, V = left[:, :rank] * values[:rank], right[:rank].T
    fitted = flat @ (U @ V.T).ravel()
    U *= fitted @ y / (fitted @ fitted)
    ridge = 0.1 * values[0]
    while True:
        U, V = rebalance(U, V)
        Z = np.r_[U, V]
        jacobian = jacobian_at(U, V)
        errors = y - jacobian @ Z.ravel() / 2
        level = 0.2 * np.linalg.norm((errors @ flat).reshape(n1, n2), 2)
        ridge = max(min(0.7 * ridge, level), 1e-13 * values[0])
        normal = jacobian.T @ jacobian + ridge * np.eye(Z.size, dtype=Z.dtype)
        step = np.linalg.solve(normal, errors @ jacobian - ridge * Z.ravel()).reshape(Z.shape)
        before = errors @ errors + ridge * np.sum(Z * Z)
        for halvings in range(10):
            trial = Z + step / 2**halvings
            U, V = trial[:n1], trial[n1:]
            if np.sum((y - flat @ (U @ V.T).ravel()) ** 2) + ridge * np.sum(trial**2) < before:
                break
        yield U, V

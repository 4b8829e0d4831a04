"""Algebra on the tall factors of a low-rank matrix U V^T."""

import numpy as np

from .. import _tuning as tuning
from .._base.typing import Array
from ..linalg.eigen import EigenSolver
from ..linalg.products import cross_product, times
from ..operators import Operator
from ..operators.costs import hermitian_map


def balancing(left: Array, right: Array) -> tuple[Array, Array, Array]:
    """Square P and Q with P Q^T = I that give left P and right Q the same diagonal Gram matrix.

    Also returns that diagonal: the singular values of left right^T, descending.
    """

    def root(factor: Array) -> Array:
        square = cross_product(factor)
        # Vanished or parallel columns keep a trace of length, so that the transforms exist.
        np.fill_diagonal(square, square.diagonal() * (1 + 1e-13) + 1e-22 * square.max() + 1e-100)
        return np.linalg.cholesky(square)

    left_root, right_root = root(left), root(right)
    outer, values, inner = np.linalg.svd(left_root.T @ right_root)
    values = np.maximum(values, 1e-25 * values[0])
    return right_root @ inner.T / np.sqrt(values), left_root @ outer / np.sqrt(values), values


def balanced(left: Array, right: Array) -> tuple[Array, Array, Array]:
    """The same product as U sqrt(S) and V sqrt(S), and the singular values S."""
    if left.shape[1] == 0:
        return left, right, np.empty(0)
    to_left, to_right, values = balancing(left, right)
    return times(left, to_left), times(right, to_right), values


def positive_part(left: Array, right: Array, rank: int) -> Array:
    """X of this rank such that X X^T is nearest to left right^T."""
    count = left.shape[1]
    basis, mix = np.linalg.qr(np.c_[left, right])
    core = mix[:, :count] @ mix[:, count:].T
    values, vectors = np.linalg.eigh((core + core.T) / 2)
    kept = np.flatnonzero(values > 1e-14 * np.abs(values).max(initial=0))[::-1][:rank]
    return times(basis, vectors[:, kept] * np.sqrt(values[kept]))


def degrees_of_freedom(shape: tuple[int, int], rank: int, symmetric: bool) -> int:
    rank = min(rank, *shape)
    if symmetric:
        return shape[0] * rank - rank * (rank - 1) // 2
    return rank * (sum(shape) - rank)


def spectral_factors(
    matrix: Operator, rank: int, symmetric: bool, passes: int, seed: int = 0
) -> tuple[Array, Array]:
    """Balanced factors of the best approximation of this rank, semidefinite if symmetric."""
    ones = np.ones(matrix.shape[0])

    def apply(block: Array) -> Array:
        if symmetric:
            return np.ascontiguousarray(matrix.forward(block).T)
        return matrix.product(ones, block)  # M^T M, whose eigenvalues are squared singular values

    solver = EigenSolver(matrix.shape[1], matrix.dtype, rank, tol=tuning.FACTOR_TOL, seed=seed)
    found = solver.run(hermitian_map(matrix, apply, block=rank), passes)
    values, vectors = found.values[:rank], found.vectors[:rank]
    # A component that starts at zero would stay there.
    values = np.maximum(values, tuning.FAINTEST_START * found.norm or 1e-100)
    if symmetric:
        factor = np.ascontiguousarray(vectors.T * np.sqrt(values))
        return factor, factor
    return matrix.forward(vectors) / values**0.25, np.ascontiguousarray(vectors.T * values**0.25)

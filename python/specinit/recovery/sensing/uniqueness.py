"""Necessary tests for the measurements to determine the matrix."""

import numpy as np

from ... import _tuning as tuning
from ..._base.arrays import count_nonzero
from ..._base.typing import Array
from ...linalg.eigen import EigenSolver
from ...operators.costs import hermitian_map
from ..factors import degrees_of_freedom
from .measurements import Measurements


def ambiguity(data: Measurements, Z: Array) -> str | None:
    """Why the matrix with the factors Z cannot be the only answer, if a test shows that."""
    rank, count = max(1, Z.shape[1]), count_nonzero(data.weights)
    freedom = degrees_of_freedom(data.factorisation.shape, rank, data.factorisation.symmetric)
    if count <= freedom:
        return f"{count} measurements are too few for the {freedom} unknowns of rank {rank}."
    if Z.size and _has_null_direction(data, Z):
        return "the measurements are linearly dependent, or never involve some part of the matrix."
    return None


def _has_null_direction(data: Measurements, Z: Array) -> bool:
    """Whether J^T W J is singular, apart from the moves (U G, -V G^T) that leave M as it is."""
    factorisation = data.factorisation
    # Orthonormal factors span the same tangent space, without the spread of the singular values.
    frame = factorisation.stack(*(np.linalg.qr(factor)[0] for factor in factorisation.split(Z)))
    left, right = factorisation.split(frame)

    def negated(block: Array) -> Array:
        change = block.reshape(Z.shape)
        image = data.fast.product(data.weights, factorisation.jvp(frame, change))
        to_left, to_right = factorisation.split(change)
        G = (left.T @ to_left - to_right.T @ right) / 2
        gauge_cost = factorisation.stack(left @ G, -right @ G.T)
        return -(factorisation.vjp(frame, image) + gauge_cost).reshape(1, -1)

    found = EigenSolver(Z.size, np.dtype(float)).run(
        hermitian_map(data.fast, negated, block=1),
        tuning.MOST_GRAM_PASSES,
        tol=tuning.JACOBIAN_TOL,
        rounding=tuning.SINGLE_GRAM_ROUNDING,
    )
    return bool(-found.values[0] < tuning.SINGLE_GRAM_ROUNDING * found.norm)

"""The lecture's two measures of how hard a problem is."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._base.arrays import max_abs
from ..._base.checks import as_count, as_numeric, check_finite
from ..._base.precision import in_double, is_moderate, is_single
from ..._base.seeds import Purpose, generator_for
from ..._base.typing import Array, Seed
from ..arguments import check_row_squares
from .measurements import sensing_design

_MOST_STEPS = 200


def incoherence(U: ArrayLike) -> float:
    """n max_i |U_i|^2 / r for an orthonormal basis of the columns of U: from 1 up to n / r."""
    factor = as_numeric(U, "U")
    if factor.ndim not in (1, 2) or not factor.any():
        raise ValueError(f"U has shape {factor.shape} or is zero. Pass a nonzero n x r factor.")
    rounding = 1e-6 if is_single(factor.dtype) else 1e-12
    basis = _column_basis(np.asarray(factor, in_double(factor.dtype)), rounding).view(float)
    rank = basis.shape[1] // (2 if factor.dtype.kind == "c" else 1)
    return float(np.einsum("ij,ij->i", basis, basis).max() * len(basis) / rank)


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


def rip_constant(
    A: Any,
    rank: int,
    *,
    symmetric: bool = False,
    shape: tuple[int, int] | None = None,
    seed: Seed = 0,
) -> float:
    """A lower bound on the restricted isometry constant, found by search.

    It is the largest |mean_i <A_i, M>^2 - 1| found among matrices M of this rank and unit Frobenius
    norm, or among the symmetric ones. A is as in `matrix_sensing`.
    """
    design, shape = sensing_design(A, shape, symmetric)
    rank, m = as_count(rank, "rank"), design.shape[0]
    rng, weights = generator_for(seed, Purpose.START), np.full(m, 1 / m)

    def project(M: Array) -> Array:
        if symmetric:
            values, vectors = np.linalg.eigh(M + M.T)
            kept = np.argsort(-np.abs(values))[:rank]
            M = vectors[:, kept] * values[kept] @ vectors[:, kept].T
        else:
            left, values, right = np.linalg.svd(M, full_matrices=False)
            M = left[:, :rank] * values[:rank] @ right[:rank]
        return M / np.linalg.norm(M)

    def measure(M: Array) -> tuple[float, Array]:
        image = design.product(weights, M.reshape(1, -1)).reshape(shape)
        return float(np.sum(M * image)), image

    def extreme(M: Array, sign: int) -> float:
        """Projected gradient steps that raise (sign 1) or lower the quadratic form."""
        M = project(M)
        value, image = measure(M)
        step = 1 / (float(np.linalg.norm(image)) or 1)
        for _ in range(_MOST_STEPS):
            trial = project(M + sign * step * (image - value * M))
            found, trial_image = measure(trial)
            if abs(found - value) <= 1e-6 * max(1, value):
                break
            if sign * (found - value) > 0:
                M, value, image, step = trial, found, trial_image, 1.3 * step
            else:
                step /= 3
        return value

    # A matrix aligned with one A_i is what breaks the property for phase retrieval.
    lengths = design.squares(np.ones(design.shape[1]), np.inf)[0]
    check_row_squares(lengths, may_vanish=True)
    longest = design.adjoint(np.eye(m, 1, -int(lengths.argmax()))).reshape(shape)
    random = rng.standard_normal((3, *shape))
    highest = max(
        extreme(M, 1) for M in (longest + 1e-9 * (np.abs(longest).max() or 1) * random[0], *random)
    )
    return max(highest - 1, 1 - min(extreme(M, -1) for M in random))

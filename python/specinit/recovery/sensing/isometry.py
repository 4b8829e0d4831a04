"""How far the measurements are from an isometry on matrices of low rank."""

from __future__ import annotations

from typing import Any

import numpy as np

from ... import _tuning as tuning
from ..._base.checks import as_count
from ..._base.seeds import Purpose, generator_for
from ..._base.typing import Array, Seed
from ..arguments import check_row_squares
from .measurements import sensing_operator


def rip_constant(
    A: Any,
    rank: int,
    *,
    symmetric: bool = False,
    shape: tuple[int, int] | None = None,
    seed: Seed = 0,
) -> float:
    """A lower bound on the restricted isometry constant, found by search.

    The search is projected gradient ascent and descent on the form mean_i <A_i, M>^2.

    Parameters
    ----------
    A : array_like or operator
        As in `matrix_sensing`.
    rank : int
        The rank of the matrices M.
    symmetric : bool, default False
        Whether to search only the symmetric ones.
    shape : tuple of int, optional
        The shape of M, where A does not show it.
    seed : int, SeedSequence, Generator or None, default 0
        For the starts of the search.

    Returns
    -------
    float
        The largest |mean_i <A_i, M>^2 - 1| that was found among M of unit Frobenius norm.

    References
    ----------
    C. Ma, "Generic analysis of local convergence" (lecture, University of Chicago, 2021),
    Definition 8.1.

    Examples
    --------
    >>> import specinit as si
    >>> si.rip_constant(si.standard_normal((1500, 10, 10), seed=0), rank=1) < 0.5
    True
    """
    operator, shape = sensing_operator(A, shape, symmetric)
    rank, m = as_count(rank, "rank"), operator.shape[0]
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
        image = operator.product(weights, M.reshape(1, -1)).reshape(shape)
        return float(np.sum(M * image)), image

    def extreme(M: Array, sign: int) -> float:
        """Projected gradient steps that raise (sign 1) or lower the quadratic form."""
        M = project(M)
        value, image = measure(M)
        step = 1 / (float(np.linalg.norm(image)) or 1)
        for _ in range(tuning.RIP_STEPS):
            trial = project(M + sign * step * (image - value * M))
            found, trial_image = measure(trial)
            if abs(found - value) <= tuning.RIP_TOL * max(1, value):
                break
            if sign * (found - value) > 0:
                M, value, image, step = trial, found, trial_image, tuning.RIP_STEP_GROWTH * step
            else:
                step *= tuning.RIP_STEP_CUT
        return value

    # A matrix aligned with one A_i is what breaks the property for phase retrieval.
    lengths = operator.squared_norms(np.ones(operator.shape[1]), np.inf)[0]
    check_row_squares(lengths, may_vanish=True)
    longest = operator.adjoint(np.eye(m, 1, -int(lengths.argmax()))).reshape(shape)
    random = rng.standard_normal((tuning.RIP_STARTS, *shape))
    longest += 1e-9 * (np.abs(longest).max() or 1) * random[0]  # so that no projection of it is 0
    highest = max(extreme(M, 1) for M in (longest, *random))
    return max(highest - 1, 1 - min(extreme(M, -1) for M in random))

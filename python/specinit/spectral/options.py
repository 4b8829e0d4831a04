"""The eigen-solver that a user's options ask for."""

from typing import Any

import numpy as np

from .._base.checks import as_count, as_number, check_choice
from .._base.memory import require_memory
from .._base.typing import Seed
from ..linalg.eigen import EigenSolver


def checked_solver(
    n: int, dtype: np.dtype[Any], k: int, solver: str, tol: float | None, seed: Seed
) -> EigenSolver:
    check_choice(solver, "solver", ("auto", "lanczos", "power"))
    k = as_count(k, "k")
    if k > n:
        raise ValueError(f"k is {k}, but D has only n = {n} eigenvalues. Pass k <= {n}.")
    # The basis and its products hold at least a dozen vectors of doubles for each pair.
    require_memory(100 * n * (k + 2), f"Finding {k} eigenvectors of length {n}", "Lower k.")
    tol = None if tol is None else as_number(tol, "tol", above=0)
    return EigenSolver(n, dtype, k, method=solver, tol=tol, seed=seed, ties=True)


def checked_passes(max_passes: int | None) -> int | None:
    return None if max_passes is None else as_count(max_passes, "max_passes")

"""The public function: from users' arguments and units to the observed entries, and back."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ... import _tuning as tuning
from ..._base.checks import as_count, as_number, check_choice
from ..._base.labels import with_columns_like_rows
from ..._base.seeds import Purpose, stream_for
from ..._base.typing import Array, Seed
from ..factors import balanced, positive_part
from ..monitor import Monitor
from ..results import LowRank
from .entries import read_entries
from .observed import Observed
from .policy import Policy
from .projected_gradient import projected_gradient
from .uniqueness import ambiguity


def matrix_completion(
    observed: Any,
    rank: int | None = None,
    *,
    symmetric: bool = False,
    method: str = "auto",
    shape: tuple[int, int] | None = None,
    tol: float | None = None,
    callback: Callable[[tuple[Array, Array]], Any] | None = None,
    max_iterations: int = 10_000,
    step: float | None = None,
    mu: float | None = None,
    seed: Seed = 0,
    progress: bool | None = None,
) -> LowRank:
    """A real low-rank matrix from some of its entries.

    The default method is alternating least squares that learns its ridge, its noise level and its
    rank. The result's `stages` tell the route.

    Parameters
    ----------
    observed : array_like, sparse matrix or tuple
        An array with NaN, a masked array, a sparse matrix (stored zeros count), or
        (values, (rows, cols)) together with `shape`.
    rank : int, optional
        The most components to use. By default it is found. Too high a rank does no harm.
    symmetric : bool, default False
        Whether the matrix is symmetric and positive semidefinite. Either triangle will do.
    method : {"auto", "projected_gradient"}
        The second is gradient descent with clipped rows. It needs the rank, and more entries.
    shape : tuple of int, optional
        The matrix's shape, where `observed` does not have one.
    tol : float, optional
        The residual that counts as solved: 1e-8, or 1e-6 for data in single precision.
    callback : callable, optional
        Called with the factors (U, V) after each iteration. Return True, or raise StopIteration, to
        stop.
    max_iterations : int, default 10000
        Over all stages together.
    step : float, optional
        For "projected_gradient", in units of 1 / sigma_1. The default is 0.4.
    mu : float, optional
        For "projected_gradient", the incoherence that sets the radius for clipping rows. By default
        it is that of the start, and grows if it holds the descent back.
    seed : int, SeedSequence, Generator or None, default 0
        For the start.
    progress : bool, optional
        Force the progress bar on or off.

    Returns
    -------
    LowRank
        The factors and offsets, with their `status`.

    References
    ----------
    Y. J. Lim and Y. W. Teh, "Variational Bayesian Approach to Movie Rating Prediction", KDD Cup and
    Workshop (2007).

    C. Ma, "Generic analysis of local convergence" (lecture, University of Chicago, 2021), Theorem
    8.10, for projected gradient descent.

    Examples
    --------
    >>> import specinit as si
    >>> found = si.matrix_completion([[1, 2, 4], [2, 4, 8], [3, 6, float("nan")]])
    >>> found.status, found.rank, round(float(found.predict(2, 2)), 4)
    ('solved', 1, 12.0)
    """
    check_choice(method, "method", ("auto", "projected_gradient"))
    rank = None if rank is None else as_count(rank, "rank")
    if method == "auto" and (step is not None or mu is not None):
        raise ValueError('step and mu apply only to method="projected_gradient".')
    step = tuning.COMPLETION_STEP if step is None else as_number(step, "step", above=0)
    mu = None if mu is None else as_number(mu, "mu", above=0)
    if symmetric:
        observed = with_columns_like_rows(observed, "observed")
    entries = read_entries(observed, shape)
    if symmetric and entries.shape[0] != entries.shape[1]:
        raise ValueError(
            f"symmetric=True, but observed has shape {entries.shape}. Pass a square matrix."
        )
    if tol is None:
        tol = tuning.SINGLE_COMPLETION_TOL if entries.single else tuning.DOUBLE_COMPLETION_TOL
    monitor = Monitor("matrix_completion", tol, max_iterations, callback, progress)
    data, start_seed = Observed(entries, symmetric), stream_for(seed, Purpose.START)[0]

    def present(factors: tuple[Array, Array]) -> tuple[Array, Array]:
        return data.in_full(factors[0] * math.sqrt(data.unit), factors[1] * math.sqrt(data.unit))

    mean, offsets = 0.0, (np.zeros(data.shape[0]), np.zeros(data.shape[1]))
    with monitor.presenting(present):
        if not data.by_row.values.any():
            monitor.begin("the zero matrix, for data that are all zero")
            left, right = (np.zeros((size, 0)) for size in data.shape)
        elif method == "auto":
            goal = tuning.SYMMETRIC_MARGIN * monitor.tol if symmetric else monitor.tol
            fit = Policy(data, goal, monitor, start_seed).solve(rank)
            (left, right), mean, offsets = fit.factors(), fit.mean, fit.offsets()
        elif rank is None:
            raise ValueError('method="projected_gradient" needs a rank. Only "auto" can find it.')
        else:
            rank = min(rank, *data.shape)
            left, right = projected_gradient(data, monitor, rank, step, mu, start_seed)

    left, right = _canonical(data, left, right)
    residual = data.residual(left, right, offsets[0] + mean, offsets[1])
    fitted, found = residual <= monitor.tol, left.shape[1]
    # In an exact fit, an offset is one more unknown for each row and column.
    unknowns = found + 1 if fitted and offsets[0].any() else max(1, found)
    outcome = monitor.conclude(residual, fitted, not monitor.must_stop, ambiguity(data, unknowns))
    row_offsets, column_offsets = (part * data.unit for part in data.in_full(*offsets))
    row_offsets += mean * data.unit
    return LowRank(*outcome, found, *present((left, right)), row_offsets, column_offsets)


def _canonical(data: Observed, left: Array, right: Array) -> tuple[Array, Array]:
    """Balanced factors, or equal ones if symmetric, without the components that have vanished."""
    if data.symmetric and left.shape[1]:
        factor = _symmetric_factor(data, left, right)
        return factor, factor
    left, right, values = balanced(left, right)
    kept = values > tuning.VANISHED
    return left[:, kept].copy("C"), right[:, kept].copy("C")


def _symmetric_factor(data: Observed, left: Array, right: Array) -> Array:
    """X with X X^T near left right^T. Unlinked blocks have coordinates of their own."""
    row_blocks, column_blocks = data.blocks
    # A block that links one set of rows only to another is listed twice. Either copy fits it.
    factor = np.where((row_blocks <= column_blocks)[:, None], left, right)
    order = np.argsort(row_blocks, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(row_blocks[order])) + 1):
        if row_blocks[rows[0]] == column_blocks[rows[0]]:
            part = positive_part(left[rows], right[rows], left.shape[1])
            factor[rows] = np.pad(part, ((0, 0), (0, left.shape[1] - part.shape[1])))
    return np.ascontiguousarray(factor[:, factor.any(axis=0)])

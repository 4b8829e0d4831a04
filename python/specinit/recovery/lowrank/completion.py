import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._base.checks import as_count, as_number, check_choice
from ..._base.labels import with_columns_like_rows
from ..._base.seeds import Purpose, stream_for
from ..._base.typing import Array, Seed
from ..outcome import Monitor
from .adaptive import Completion
from .diagnostics import incoherence
from .entries import read_entries
from .factors import balanced, gram, positive_part, spectral_factors
from .gradient import descend
from .observed import Observed
from .result import LowRank
from .uniqueness import ambiguity
from .variational import Beliefs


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

    Args:
        observed: A sparse matrix (stored zeros count), an array with NaN, a masked array, or
            (values, (rows, cols)) together with `shape`.
        rank: The most components to use. None finds the rank; too high a rank does no harm.
        symmetric: The matrix is symmetric and positive semidefinite. Either triangle will do.
        method: "auto", or "projected_gradient" for the lecture's method, which needs the rank.
        shape: The matrix's shape, where `observed` does not have one.
        tol: The residual that counts as solved: 1e-8, or 1e-6 for data in single precision.
        callback: Called with the factors (U, V) after each sweep. Return True to stop.
        max_iterations: The most sweeps.
        step: For "projected_gradient", in units of 1 / sigma_1. The default is 0.4.
        mu: For "projected_gradient", the incoherence that sets the radius for clipping rows. By
            default it is that of the start, and grows if it holds the descent back.
        seed: For the start.
        progress: Force the progress bar on or off.
    """
    check_choice(method, "method", ("auto", "projected_gradient"))
    rank = None if rank is None else as_count(rank, "rank")
    if method == "auto" and (step is not None or mu is not None):
        raise ValueError('step and mu apply only to method="projected_gradient".')
    if symmetric:
        observed = with_columns_like_rows(observed, "observed")
    entries = read_entries(observed, shape)
    if symmetric and entries.shape[0] != entries.shape[1]:
        raise ValueError(
            f"symmetric=True, but observed has shape {entries.shape}. Pass a square matrix."
        )
    tol = (1e-6 if entries.single else 1e-8) if tol is None else tol
    monitor = Monitor("matrix_completion", tol, max_iterations, callback, progress)
    data, start_seed = Observed(entries, symmetric), stream_for(seed, Purpose.START)[0]

    def show(left: Array, right: Array) -> tuple[Array, Array]:
        root = math.sqrt(data.unit)
        return _in_full(data, 0, left * root), _in_full(data, 1, right * root)

    def show_beliefs(beliefs: Beliefs) -> tuple[Array, Array]:
        return show(*beliefs.factors()[:2])

    mean, offsets = 0.0, [np.zeros(size) for size in data.shape]
    with monitor:
        if not data.by_row.values.any():
            left, right = (np.zeros((size, 0)) for size in data.shape)
        elif method == "auto":
            # Making the fit symmetric adds a little to its residual.
            monitor.tol /= 1 + 9 * symmetric
            beliefs = Completion(data, rank, monitor, show_beliefs, start_seed).run()
            mean, (left, right, *offsets) = beliefs.mean, beliefs.factors()
        elif rank is None:
            raise ValueError('method="projected_gradient" needs a rank. Only "auto" can find it.')
        else:
            left, right = _projected_gradient(
                data, min(rank, *data.shape), step, mu, monitor, show, start_seed
            )

    if symmetric and left.shape[1]:
        left = right = _symmetric_factor(data, left, right)
    else:
        left, right, values = balanced(left, right)
        left, right = (factor[:, values > 1e-12].copy("C") for factor in (left, right))
    residual = _residual(
        data,
        np.c_[left, offsets[0] + mean, np.ones(len(left))],
        np.c_[right, np.ones(len(right)), offsets[1]],
    )
    found = left.shape[1]
    # In an exact fit, an offset is one more unknown for each line.
    unknowns_per_line = max(1, found + (residual <= tol and bool(offsets[0].any())))
    doubt = ambiguity(data, unknowns_per_line)
    outcome = monitor.conclude(residual, residual <= tol, not monitor.exhausted, doubt)
    row_offsets, column_offsets = (
        _in_full(data, axis, offsets[axis]) * data.unit for axis in (0, 1)
    )
    return LowRank(
        *outcome, found, *show(left, right), row_offsets + mean * data.unit, column_offsets
    )


def _symmetric_factor(data: Observed, left: Array, right: Array) -> Array:
    """X with X X^T near left right^T. Unlinked blocks have coordinates of their own."""
    row_blocks, column_blocks = data.blocks
    # A block that links one set of lines only to another is listed twice. Either copy fits it.
    factor = np.where((row_blocks <= column_blocks)[:, None], left, right)
    order = np.argsort(row_blocks, kind="stable")
    for lines in np.split(order, np.flatnonzero(np.diff(row_blocks[order])) + 1):
        if row_blocks[lines[0]] == column_blocks[lines[0]]:
            part = positive_part(left[lines], right[lines], left.shape[1])
            factor[lines] = np.pad(part, ((0, 0), (0, left.shape[1] - part.shape[1])))
    return np.ascontiguousarray(factor[:, factor.any(axis=0)])


def _in_full(data: Observed, axis: int, values: Array) -> Array:
    """Puts back the lines that have no entries, as zeros."""
    full = np.zeros((data.full_shape[axis], *values.shape[1:]))
    full[(data.live_rows, data.live_columns)[axis]] = values
    return full


def _residual(data: Observed, left: Array, right: Array) -> float:
    squares = data.as_given.csr.residuals(left, right, None)
    return math.sqrt(squares.sum() / len(data.as_given.values))


def _projected_gradient(
    data: Observed,
    rank: int,
    step: float | None,
    mu: float | None,
    monitor: Monitor,
    show: Callable[[Array, Array], object],
    seed: int,
) -> tuple[Array, Array]:
    step = 0.4 if step is None else as_number(step, "step", above=0)
    share = data.count / math.prod(data.shape)
    left, right = spectral_factors(
        data.design(data.by_row.values / share), rank, data.symmetric, 100, seed
    )
    top = np.linalg.eigvalsh(gram(right))[-1]
    level = (
        max(incoherence(left), incoherence(right)) if mu is None else as_number(mu, "mu", above=0)
    )
    clipped = False

    def misfit(left: Array, right: Array) -> tuple[float, Array, Array, float]:
        to_left, to_right = np.empty_like(left), np.empty_like(right)
        square = data.by_row.csr.residuals(left, right, to_left).sum()
        if data.symmetric:
            to_right = to_left
        else:
            data.by_column.csr.residuals(right, left, to_right)
        return (
            square / (2 * share),
            to_left / -share,
            to_right / -share,
            math.sqrt(square / data.count),
        )

    def clip(factor: Array) -> Array:
        nonlocal clipped
        radius = math.sqrt(2 * level * rank * top / len(factor))
        lengths = np.sqrt(np.einsum("ik,ik->i", factor, factor))
        clipped |= bool(lengths.max() > radius)
        return factor * (radius / np.maximum(lengths, radius))[:, None]

    while True:
        left, right = descend(
            misfit, left, None if data.symmetric else right, step, monitor, show, clip
        )
        clipped = False
        clip(left * 1.001), clip(right * 1.001)
        if (
            mu is not None
            or not clipped
            or monitor.exhausted
            or misfit(left, right)[3] <= monitor.tol
        ):
            return left, right
        level *= 2

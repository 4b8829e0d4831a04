import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._base.checks import (
    as_count,
    as_measurements,
    as_number,
    as_numeric,
    as_real,
    check_choice,
)
from ..._base.precision import is_single
from ..._base.seeds import Purpose, stream_for
from ..._base.typing import Array, Seed
from ...operators import Design
from ...operators.base import evening_weights
from ...operators.blocks import ArrayDesign
from ...operators.gaussian import draw
from ..arguments import check_row_squares, check_start, tolerance
from ..outcome import Monitor
from .factors import balanced, degrees_of_freedom, positive_part, spectral_factors
from .gauss_newton import GaussNewton
from .gradient import descend
from .measurements import Stacking, sensing_design
from .result import LowRank

# Spare components, and the factor by which the ridge must fall at each step.
_ATTEMPTS = (0, 0.7), (2, 0.85), (4, 0.93)


def matrix_sensing(
    A: Any,
    y: ArrayLike,
    rank: int,
    *,
    symmetric: bool = False,
    method: str = "auto",
    shape: tuple[int, int] | None = None,
    x0: Any = None,
    tol: float | None = None,
    callback: Callable[[tuple[Array, Array]], Any] | None = None,
    max_iterations: int = 10_000,
    step: float | None = None,
    seed: Seed = 0,
    progress: bool | None = None,
) -> LowRank:
    """A real low-rank matrix M from measurements y_i = <A_i, M>.

    Args:
        A: An (m, n1, n2) array, or anything that `estimate` takes, acting on M.ravel(), together
            with `shape`.
        y: The measurements.
        rank: The most components to use.
        symmetric: M is symmetric and positive semidefinite. The A_i need not be.
        method: "auto", or "gradient" for the lecture's spectral start and gradient descent.
        shape: The shape of M, where A does not show it.
        x0: A start in place of the spectral one: X if symmetric, and otherwise (U, V).
        tol: The residual that counts as solved: 1e-7 in double precision, 1e-5 in single.
        callback: Called with the factors (U, V) after each iteration. Return True to stop.
        max_iterations: The most iterations.
        step: For "gradient", in units of 1 / sigma_1. The default is 1 / 3.
        seed: For the start.
        progress: Force the progress bar on or off.
    """
    check_choice(method, "method", ("auto", "gradient"))
    if method == "auto" and step is not None:
        raise ValueError('step applies only to method="gradient". "auto" finds its own steps.')
    step = 1 / 3 if step is None else as_number(step, "step", above=0)
    design, shape = sensing_design(A, shape, symmetric, progress)
    rank, stacking = min(as_count(rank, "rank"), *shape), Stacking(shape, symmetric)
    single = is_single(design.dtype) or is_single(as_numeric(y, "y").dtype)
    tol = tolerance(tol, single)
    monitor = Monitor("matrix_sensing", tol, max_iterations, callback, progress)
    stream = stream_for(seed, Purpose.START)
    weights = _isometric_weights(design, stacking, method == "auto", stream)
    y = as_measurements(y, design.measurement_shape, A) * (weights > 0)
    peak = float(np.abs(y).max()) or 1.0
    unit = peak * math.sqrt(np.sum(weights * (y / peak) ** 2)) or 1.0
    root = math.sqrt(unit)

    def show(left: Array, right: Array) -> tuple[Array, Array]:
        return left * root, right * root

    solver = GaussNewton(design, y / unit, weights, stacking, monitor, show)
    start = None if x0 is None else _given_start(x0, stacking, rank) / root
    with monitor:
        if not y.any():
            Z, residual = stacking.stack(*(np.zeros((size, 0)) for size in shape)), 0.0
        elif method == "auto":
            Z, residual = _best_attempt(solver, start, rank, stream[0])
        else:
            Z = _gradient_descent(
                solver, _spectral_start(solver, rank, stream[0]) if start is None else start, step
            )
            residual = solver.residual(solver.errors(Z))

    left, right = stacking.split(Z)
    if symmetric and y.any():
        left = right = positive_part(left, right, rank)
    else:
        left, right, _ = balanced(left, right)
    ambiguity = _ambiguity(solver, stacking.stack(left, right))
    outcome = monitor.conclude(residual, residual <= tol, not monitor.exhausted, ambiguity)
    return LowRank(
        *outcome, left.shape[1], *show(left, right), np.zeros(shape[0]), np.zeros(shape[1])
    )


def _isometric_weights(
    design: Design, stacking: Stacking, balance: bool, stream: tuple[int, int]
) -> Array:
    """Weights w with sum w <A_i, M>^2 near |M|^2. With `balance`, every row counts alike."""
    rows = design.squares(np.ones(design.shape[1]), math.inf)[0]
    check_row_squares(rows)
    weights = evening_weights(rows, 0 if balance else math.inf)
    probes = draw((4, *stacking.shape), np.dtype(float), stream)
    probes = (probes + probes.transpose(0, 2, 1) if stacking.symmetric else probes).reshape(4, -1)
    gain = np.sum(weights[:, None] * design.forward(probes) ** 2) / np.sum(probes**2)
    return weights / (gain or 1)


def _given_start(x0: Any, stacking: Stacking, rank: int) -> Array:
    parts = [as_real(part, "x0") for part in ([x0] if stacking.symmetric else x0)]
    wanted = [(size, rank) for size in stacking.shape[: 2 - stacking.symmetric]]
    parts = [part[:, None] if part.ndim == 1 else part for part in parts]
    if [part.shape for part in parts] != wanted:
        raise ValueError(
            f"x0 has shapes {[part.shape for part in parts]}. Pass factors of shapes {wanted}."
        )
    Z = np.concatenate(parts)
    check_start(Z)
    return Z


def _spectral_start(solver: GaussNewton, rank: int, seed: int) -> Array:
    """The top of the surrogate matrix sum y_i A_i, rescaled by least squares."""
    stacking = solver.stacking
    surrogate = solver.pull(solver.y).reshape(stacking.shape)
    if stacking.symmetric:
        surrogate = (surrogate + surrogate.T) / 2
    Z = stacking.stack(
        *spectral_factors(ArrayDesign(surrogate), rank, stacking.symmetric, 100, seed)
    )
    fitted = solver.y - solver.errors(Z)
    scale = np.sum(solver.weights * fitted * solver.y) / (np.sum(solver.weights * fitted**2) or 1)
    return Z * math.sqrt(scale if scale > 0 else 1)


def _best_attempt(
    solver: GaussNewton, start: Array | None, rank: int, seed: int
) -> tuple[Array, float]:
    stacking, monitor, fits = solver.stacking, solver.monitor, []
    surplus = len(solver.y) / degrees_of_freedom(stacking.shape, rank, stacking.symmetric)
    for spares, cooling in _ATTEMPTS:
        if start is None or spares:
            start = _spectral_start(solver, min(rank + spares, *stacking.shape), seed)
        fits.append(solver.run(start, rank, cooling))
        # With this many measurements, what remains is noise.
        if fits[-1][1] <= monitor.tol or monitor.exhausted or surplus > 4:
            break
    return min(fits, key=lambda fit: fit[1])


def _gradient_descent(solver: GaussNewton, Z: Array, step: float) -> Array:
    stacking = solver.stacking

    def misfit(left: Array, right: Array) -> tuple[float, Array, Array, float]:
        errors = solver.errors(stacking.stack(left, right))
        slope = -solver.pull(errors).reshape(stacking.shape)
        return (
            np.sum(solver.weights * errors**2) / 2,
            slope @ right,
            slope.T @ left,
            solver.residual(errors),
        )

    left, right = stacking.split(Z)
    return stacking.stack(
        *descend(
            misfit, left, None if stacking.symmetric else right, step, solver.monitor, solver.show
        )
    )


def _ambiguity(solver: GaussNewton, Z: Array) -> str | None:
    stacking, rank = solver.stacking, max(1, Z.shape[1])
    count = np.count_nonzero(solver.weights)
    freedom = degrees_of_freedom(stacking.shape, rank, stacking.symmetric)
    if count <= freedom:
        return f"{count} measurements are too few for the {freedom} unknowns of rank {rank}."
    if Z.size and solver.has_blind_direction(Z):
        return "the measurements are linearly dependent, or never involve some part of the matrix."
    return None

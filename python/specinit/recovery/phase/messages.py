"""Vector approximate message passing (Schniter, Rangan and Fletcher), with a Gaussian prior.

It works on the balanced matrix B = sqrt(w) A diag(scales), for which B^H B is the C of `Columns`.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ... import _native
from ..._base.typing import Array
from ...operators.gaussian import draw
from ..outcome import Monitor
from .columns import Columns
from .problem import Problem

_DAMPING = 0.8
# Descent takes over at this residual.
_HAND_OVER = 0.02
_MOST_STEPS, _PATIENCE = 1000, 250

# From r and a ridge: (C + ridge)^-1 r, and the trace of C (C + ridge)^-1.
Ridge = Callable[[Array, float], tuple[Array, float]]


def pass_messages(
    problem: Problem,
    columns: Columns,
    x: Array,
    trust: float,
    monitor: Monitor,
    show: Callable[[Array], Array],
    patient: bool,
) -> Array:
    """The best iterate from a start that explains the share `trust` of the intensity."""
    design, rows = problem.rough, problem.equations
    scales = np.sqrt(problem.weights)
    amplitudes = scales * np.sqrt(np.maximum(problem.y, 0))
    prior, posterior = np.zeros((2, len(scales)), design.double)
    signal_variance = problem.energy / np.count_nonzero(columns.seen)
    # A real signal meets only half of the noise in complex projections.
    share = 0.5 if problem.real and design.dtype.kind == "c" else 1.0
    solve = _ridge_solver(columns)

    mix, variance = (math.sqrt(trust), 0.0, 0.0), (1 - trust) * problem.energy / rows
    # B^H applied to B x, the posterior mean and the prior mean. Keeping these saves a read of A.
    images: list[Any] = [columns.scales * problem.product(design, problem.weights)(x), 0.0, 0.0]
    best, best_residual, best_step = x, math.inf, 0
    for step in range(_MOST_STEPS):
        channel = _native.core.RowMap.channel(mix, variance, amplitudes, scales, prior, posterior)
        (uncertainty, misfit), pull = problem.sweep(design, channel, x)
        images[2] = mix[0] * images[0] + mix[1] * images[1] + mix[2] * images[2]
        images[1] = columns.scales * pull
        residual = math.sqrt(misfit / problem.energy)
        monitor.record(residual, partial(show, x))
        if residual < best_residual:
            best_step = step if residual < 0.98 * best_residual else best_step
            best, best_residual = x, residual
        if (
            residual < _HAND_OVER
            or step - best_step > (_PATIENCE if patient else 15)
            or monitor.exhausted
        ):
            break

        # What the measurements add to the prior, and then what the linear model adds to that.
        shrink = min(max(uncertainty / rows / variance, 1e-6), 0.98)
        noise = variance * shrink / (1 - shrink)
        pull = (images[1] - shrink * images[2]) / (1 - shrink)
        ridge = share * noise / signal_variance
        balanced, trace = solve(pull, ridge)
        x, images[0] = columns.scales * balanced, pull - ridge * balanced
        fitted = min(share * trace / rows, 0.98)
        fresh = _DAMPING / (1 - fitted)
        back = -fresh * fitted / (1 - shrink)
        mix = fresh, back, 1 - _DAMPING - back * shrink
        variance = max(
            fresh * noise * fitted + (1 - _DAMPING) * variance, 1e-12 * problem.energy / rows
        )
    return best


def _ridge_solver(columns: Columns) -> Ridge:
    problem, seen = columns.problem, np.count_nonzero(columns.seen)
    if problem.design.orthogonal_columns:
        return lambda pull, ridge: (pull / (1 + ridge), seen / (1 + ridge))
    if columns.factorable:
        spectrum = columns.spectrum
        return lambda pull, ridge: (
            spectrum.filtered(1 / (spectrum.values + ridge))(pull),
            float(np.sum(spectrum.values / (spectrum.values + ridge))),
        )

    from scipy.sparse.linalg import LinearOperator, cg

    # One random probe, solved alongside, estimates the trace.
    apply, shape = columns.apply(problem.rough), (2, columns.n)
    probe = draw((1, columns.n), problem.dtype, (0, 0)) * columns.seen
    latest = np.zeros(2 * columns.n, problem.dtype)

    def solve(pull: Array, ridge: float) -> tuple[Array, float]:
        size = np.linalg.norm(pull) / np.linalg.norm(probe)
        system = LinearOperator(
            (latest.size,) * 2,
            lambda v: apply(v.reshape(shape)).ravel() + ridge * v,
            dtype=latest.dtype,
        )
        latest[:] = cg(system, np.r_[pull[0] / size, probe[0]], latest, rtol=1e-3, maxiter=30)[0]
        solution, probed = latest.reshape(shape)
        unexplained = ridge * np.vdot(probe, probed).real / np.vdot(probe, probe).real
        return size * solution[None], seen * (1 - unexplained)

    return solve

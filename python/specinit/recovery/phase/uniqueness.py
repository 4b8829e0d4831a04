"""Tests for the intensities to determine the signal. Each is necessary, and none is sufficient.

Some look at A alone. The others look for a second answer that fits as well as the one found.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ... import _tuning as tuning
from ..._base.alerts import name_some
from ..._base.arrays import count_nonzero
from ..._base.seeds import fixed_normals
from ..._base.typing import Array
from ...linalg.gram import DiagonalGram
from ...linalg.products import row_squares
from ..likelihoods import AmplitudeLikelihood
from ..monitor import Monitor
from .descent import Fit
from .plan import PhasePlan
from .stages import Stages, distance
from .structure import distinct_rows, follow_links, thinly_measured


def ambiguity(
    plan: PhasePlan,
    data: AmplitudeLikelihood,
    fit: Fit,
    monitor: Monitor,
    rng: np.random.Generator,
) -> str | None:
    """Why the signal cannot be unique, if a test shows that."""
    exact = fit.error <= monitor.tol
    if reason := next(_too_few_measurements(plan, data, len(fit.x)), None):
        return reason
    # On a large opaque operator the rest costs more than a solve, and only "solved" needs it.
    if not (exact or plan.n <= tuning.MOST_FACTORED or isinstance(plan.gram, DiagonalGram)):
        return _twin(plan, data, fit, monitor.tol)
    if reason := next(_faults_of_columns(plan), None):
        return reason
    if not fit.x.any():
        return None
    reason = _twin(plan, data, fit, monitor.tol)
    if reason or not fit.finished:
        return reason
    far = _far(max(fit.error, monitor.tol))
    if exact and (reason := _too_few_levels(plan, data, fit.x, far)):
        return reason

    def has_returned(x: Array) -> bool:
        return distance(plan, x, fit.x) < far

    stages = Stages(plan, data, monitor, rng, holds_dim_entries=bool(plan.dim_square))
    for start, reason in _rivals(stages, fit, exact):
        budget = max(tuning.LEAST_RIVAL_ITERATIONS, monitor.iterations)
        stages.monitor = monitor.aside(budget, has_returned)
        rival = stages.descend(start, "a rival")
        fits = rival.error <= monitor.tol or (not exact and rival.loss < tuning.AS_GOOD * fit.loss)
        if fits and not has_returned(rival.x):
            return reason
    return None


def is_generic(plan: PhasePlan) -> bool:
    """Whether A spreads the light, and passes the tests for a signal in general position."""
    probe = Fit(fixed_normals((1, plan.n), plan.dtype), 0, 0, 0)
    data = AmplitudeLikelihood(row_squares(plan.operator.forward(probe.x)), plan.weights)
    return (
        not any(_too_few_measurements(plan, data, 1))
        and not any(_faults_of_columns(plan))
        and not _twin(plan, data, probe, tuning.SINGLE_AGREEMENT)
        and plan.spreads_light
        and plan.links.neighbours >= tuning.FEW_NEIGHBOURS
    )


def needs_rivals(plan: PhasePlan) -> bool:
    """A matrix that is like a random one determines the signal."""
    is_fourier_like = plan.n <= tuning.MOST_FACTORED and plan.is_orthogonal
    is_fourier_like &= not isinstance(plan.gram, DiagonalGram)  # several masks settle it
    is_loose = not plan.is_well_conditioned or plan.links.neighbours < tuning.FEW_NEIGHBOURS
    return is_fourier_like or is_loose


def have_few_entries(plan: PhasePlan, squares: Array) -> Any:
    """From |x|^2, along the last axis. Patterns of one modulus cannot tell such signals apart."""
    energies, few = np.sort(squares * plan.column_squares), tuning.FEW_ENTRIES
    rest = energies[..., :-few].sum(axis=-1)
    return (plan.n > 2 * few) & (rest < tuning.FAINT_ENTRY**2 * energies[..., -1])


def _too_few_measurements(plan: PhasePlan, data: AmplitudeLikelihood, rank: int) -> Iterator[str]:
    unseen, lone = ~plan.seen, np.zeros(plan.n, bool)
    most = 1 if rank == 1 and plan.dtype.kind != "c" else 2  # two circles meet in two points
    exact = (data.loss_weights > 0) & (data.y < data.ceiling)  # saturation gives only an inequality
    is_whole = count_nonzero(exact) == plan.live_rows
    distinct = plan.distinct_rows if is_whole else distinct_rows(plan.fast, exact, plan.scales)
    rows, squares = count_nonzero(distinct), plan.column_squares
    # A column that few rows involve is short, unless the others were left out or are repeats.
    is_short = squares.min() < tuning.LONE_ENTRY * squares.mean() / plan.live_rows
    is_thinned = not is_whole or rows < (1 - 2 * tuning.CHANCE_REPEATS) * plan.live_rows
    if rows and (is_thinned or is_short or plan.has_uneven_columns):
        unseen, lone = thinly_measured(plan.operator, plan.weights * distinct, most)
    if unseen.any():
        yield (
            f"no measurement involves {name_some('entry', np.flatnonzero(unseen))} of the "
            "flattened signal, which the result leaves at its start."
        )
    if rows <= plan.unknowns(rank):
        yield (
            f"{rows} distinct measurements are too few for {plan.unknowns(rank)} unknowns. "
            "Take more measurements."
        )
    if lone.any():
        yield (
            f"too few measurements involve {name_some('entry', np.flatnonzero(lone))} of the "
            "flattened signal, so another value fits as well. Add rows that involve it."
        )


def _too_few_levels(plan: PhasePlan, data: AmplitudeLikelihood, x: Array, far: float) -> str | None:
    """Under +-1 patterns, rows that agree on a signal's few entries give it the same equation."""
    squares = np.sum(np.abs(x) ** 2, axis=0)
    if not have_few_entries(plan, squares):
        return None
    entries = count_nonzero((energies := squares * plan.column_squares) > far**2 * energies.sum())
    y = np.sort(data.y[data.loss_weights > 0])
    levels = 1 + count_nonzero(np.diff(y) > far**2 * y[-1])
    if levels > (entries if len(x) == 1 and plan.dtype.kind != "c" else 2 * entries - 1):
        return None
    return (
        f"y takes only {levels} values, which are too few for a signal of {entries} entries. "
        "Use patterns with entries of different sizes."
    )


def _faults_of_columns(plan: PhasePlan) -> Iterator[str]:
    least, greatest = plan.gram_extremes
    if least <= plan.gram_rounding * greatest:
        yield "the columns of A are linearly dependent. Drop the redundant ones."
    if (part := count_nonzero(plan.links.reached)) < plan.n:
        yield (
            f"no measurement joins {part} entries of the signal to the other {plan.n - part}, "
            "so each part has a sign or phase of its own. Add rows that involve both."
        )


def _twin(plan: PhasePlan, data: AmplitudeLikelihood, fit: Fit, tol: float) -> str | None:
    """Fourier magnitudes cannot tell a signal from its conjugate mirror image."""
    twin = np.ascontiguousarray(fit.x[:, ::-1].conj())
    squares = plan.column_squares
    if not fit.x.any() or np.any(np.abs(squares - squares[::-1]) > squares / 2):
        return None
    loss = data.loss_at()(np.asarray(plan.fast.forward(twin)))[0].value
    rounding = data.energy * (tol + tuning.RESIDUAL_OVER_COPY_ERROR * plan.fast.copy_error) ** 2
    if loss > tuning.AS_GOOD * fit.loss + rounding or distance(plan, twin, fit.x) < _far(tol):
        return None
    return (
        "the conjugate mirror image of the signal fits as well, as it does for plain Fourier "
        "magnitudes. Add masks, or a scan."
    )


def _rivals(stages: Stages, fit: Fit, exact: bool) -> Iterator[tuple[Array, str]]:
    """Starts from which descent may reach another answer, each with what that would mean."""
    plan, data, x = stages.plan, stages.data, fit.x
    if plan.links.steps > 1:
        sizes = np.abs(x).max(axis=0) * np.sqrt(plan.column_squares)
        support = sizes > min(_far(fit.error), tuning.FAINT_ENTRY) * math.sqrt(np.mean(sizes**2))
        if plan.is_local or not support.all():
            part = follow_links(plan.operator, data.loss_weights, plan.scales, support).reached
            if np.any(support & ~part):
                yield (
                    np.where(part, -x, x),
                    "the signal has parts that no measurement joins, since it vanishes between "
                    "them. Each has a sign or phase of its own. Use wider windows.",
                )
    if exact and (needs_rivals(plan) or have_few_entries(plan, np.sum(np.abs(x) ** 2, axis=0))):
        noise = stages.random_start(len(x))
        yield (
            x + tuning.NUDGE * noise,
            "a signal nearby fits as well. Take more varied measurements.",
        )
        if not plan.is_local or plan.n <= tuning.MOST_FACTORED:  # else it has no chance
            yield noise, "another start fits as well, elsewhere. Take more varied measurements."


def _far(error: float) -> float:
    """The distance beyond which two fits with this error are two answers."""
    return min(tuning.FAR_IN_ROOT_ERRORS * math.sqrt(error), tuning.SURELY_FAR)

"""Solving slabs of signals: in blocks if that pays, and otherwise one after another."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .... import _tuning as tuning
from ...._base.checks import as_real
from ...._base.containers import with_nan
from ...._base.seeds import seed_sequence
from ...._base.typing import Array
from ...likelihoods import AmplitudeLikelihood
from ...monitor import Monitor
from ...results import Stage
from ..descent import Fit
from ..histogram import are_roots_of_counts
from ..single import AMPLITUDES, Problem, levels
from ..uniqueness import ambiguity, have_few_entries
from .basis import Basis, blocks_pay
from .policy import Policy
from .readings import Readings
from .signals import Slab

OUTCOME = np.dtype([("status", "U15"), ("residual", float), ("background", float)], align=True)


class Part(NamedTuple):
    """The results for consecutive signals, a row for each, from number `first` on."""

    first: int
    x: Array
    outcomes: Array
    outliers: Array
    history: Array
    stages: tuple[Stage, ...]
    are_amplitudes: bool = False  # whether y looks like that


class Block(NamedTuple):
    """Consecutive signals from number `first` on: a column of y and a row of x0 for each."""

    first: int
    y: Array
    x0: Array | None


class Solver:
    """For `count` signals in all. Each block's starts come from the seed and its place."""

    def __init__(self, problem: Problem, count: int, seed: np.random.SeedSequence) -> None:
        self.problem, self.count, self.seed = problem, count, seed
        self.basis = _basis_if_it_pays(problem, count)

    def blocks(self, values: Any, x0: Array | None, slab: Slab) -> Iterator[Block]:
        """From the slab's part of y and of x0. Without a basis, each signal is a block."""
        y, first = with_nan(values, "y").reshape(self.problem.given.shape[0], -1), slab.blocks[0][0]
        for block in slab.blocks:
            for numbers in [block] if self.basis else (range(k, k + 1) for k in block):
                which = slice(numbers.start - first, numbers.stop - first)
                yield Block(numbers.start, y[:, which], None if x0 is None else x0[which])

    def solve(self, block: Block) -> Part:
        (first, given, x0), basis = block, self.basis
        y, seed = np.array(as_real(given.T, "y")), seed_sequence(self.seed, first)
        unreadable = np.abs(y) > 1e300
        if basis:
            unreadable |= _are_dropped(y) & (basis.plan.weights > 0)
        y[unreadable] = np.nan
        if basis:
            part = self._together(basis, first, y, x0, np.random.default_rng(seed))
            if first == 0 and len(suspects := _may_be_amplitudes(given.T, part.outcomes)):
                with basis.lock:
                    alone = self._alone(0, np.array(given[:, suspects[0]], float), None, seed)
                part = part._replace(are_amplitudes=alone.are_amplitudes)
        else:
            part = self._alone(first, y[0], None if x0 is None else x0[0], seed)
        return part._replace(outliers=part.outliers | unreadable)

    def _monitor(self) -> Monitor:
        limit = self.problem.options.max_iterations
        return Monitor("", self.problem.tol, limit, callback=None, progress=False, warns=False)

    def _alone(self, first: int, y: Array, x0: Array | None, seed: Any) -> Part:
        problem = self.problem
        if np.isnan(y).all():
            x = np.zeros((1, problem.given.shape[1]), problem.result_dtype)
            outcome = "underdetermined", math.nan, problem.options.background or 0.0
            outliers = np.zeros((1, len(y)), bool)
            return Part(first, x, np.array([outcome], OUTCOME), outliers, np.zeros(0), ())
        found = problem.solve(y, x0 if x0 is not None and x0.any() else None, self._monitor(), seed)
        outcomes = np.array([(found.status, found.residual, found.background)], OUTCOME)
        x, outliers = found.x.reshape(1, -1), found.outliers[None]
        return Part(
            first, x, outcomes, outliers, found.history, found.stages, AMPLITUDES in found.message
        )

    def _together(
        self, basis: Basis, first: int, y: Array, x0: Array | None, rng: np.random.Generator
    ) -> Part:
        options, plan, monitor = self.problem.options, basis.plan, self._monitor()
        readings = Readings(y, *levels(options.saturation, options.background), plan.weights)
        roots = np.sqrt(readings.units)[:, None]
        policy = Policy(basis, readings, monitor, rng, options.background is None)
        v, fits = policy.solve(None if x0 is None else x0 / roots)
        x, is_exact = basis.signals(v), fits["error"] <= monitor.tol
        are_doubtful = _are_underdetermined(basis, readings, x, fits, monitor, rng)

        outcomes = np.empty(len(y), OUTCOME)
        outcomes["residual"], outcomes["background"] = fits["residual"], readings.backgrounds
        outcomes["status"] = np.select(
            [are_doubtful, is_exact, fits["finished"]],
            ["underdetermined", "solved", "stationary"],
            "unfinished",
        )
        dtype = self.problem.result_dtype
        if x.imag.any():
            dtype = np.promote_types(dtype, np.complex64)
        x = (roots * (x if dtype.kind == "c" else x.real)).astype(dtype)
        return Part(first, x, outcomes, readings.outliers, *monitor.route())


def starts_of(slab: Slab, x0: Array | None) -> Array | None:
    return None if x0 is None else x0[slab.blocks[0].start : slab.blocks[-1].stop]


def _basis_if_it_pays(problem: Problem, count: int) -> Basis | None:
    if problem.options.method != "auto" or not blocks_pay(
        plan := problem.plans.equilibrated, count
    ):
        return None
    may_widen = plan.oversampling(2) > tuning.LEAST_TO_WIDEN
    splits = problem.splits and (problem.is_complex or may_widen)
    return Basis(plan, splits, may_be_real=not problem.is_complex)


def _are_dropped(y: Array) -> Array:
    """The few frames, if any, in which every signal reads the same."""
    are_flat = np.all(y == y[0], axis=0)
    return are_flat & (len(y) >= tuning.LEAST_FRAME and are_flat.mean() < tuning.MOST_DROPPED)


def _may_be_amplitudes(y: Array, outcomes: Array) -> Array:
    """Amplitudes pass for a background. The signals that do, if most do or are roots of counts."""
    which = np.flatnonzero((outcomes["status"] == "stationary") & (outcomes["background"] > 0))
    which = which[np.isfinite(y[which]).all(axis=1)]
    if len(which) == 0 or len(which) > len(y) / 2 or are_roots_of_counts(y[which[0]].astype(float)):
        return which
    return which[:0]


def _are_underdetermined(
    basis: Basis,
    readings: Readings,
    x: Array,
    fits: Array,
    monitor: Monitor,
    rng: np.random.Generator,
) -> Array:
    """A is generic, so most signals need no test of their own."""
    plan, light, ceilings = basis.plan, readings.light, readings.ceilings
    rows = np.count_nonzero(readings.known & (light < ceilings) & plan.distinct_rows, axis=1)
    need_tests = rows <= max(basis.unknowns, plan.distinct_rows.sum() / 2)
    exact = np.flatnonzero(fits["error"] <= monitor.tol)
    need_tests[exact] |= basis.needs_rivals | have_few_entries(plan, np.abs(x[exact]) ** 2)
    found = rows == 0
    for k in np.flatnonzero(need_tests & ~found):
        data = AmplitudeLikelihood(light[k], plan.weights, readings.known[k], ceilings[k, 0])
        columns = x[k : k + 1]
        if basis.splits:
            columns = np.array([x[k].real] if fits["is_real"][k] else [x[k].real, x[k].imag])
        loss = fits["variance"][k] * fits["freedom"][k]
        fit = Fit(columns, fits["residual"][k], fits["error"][k], loss, fits["finished"][k])
        with basis.lock:
            found[k] = bool(ambiguity(plan, data, fit, monitor.aside(0), rng))
    return found

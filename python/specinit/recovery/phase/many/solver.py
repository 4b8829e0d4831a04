"""Solving slabs of signals: in blocks if that pays, and otherwise one after another."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .... import _tuning as tuning
from ...._base.caching import cached_property
from ...._base.checks import as_real
from ...._base.containers import with_nan
from ...._base.seeds import seed_sequence
from ...._base.typing import Array
from ...likelihoods import AmplitudeLikelihood
from ...monitor import Monitor
from ...results import Stage
from ..descent import Fit
from ..single import Problem, levels
from ..uniqueness import ambiguity
from .basis import Basis, blocks_pay
from .policy import Policy
from .readings import Readings

OUTCOME = np.dtype([("status", "U15"), ("residual", float), ("background", float)], align=True)


class Part(NamedTuple):
    """The results for consecutive signals, a row for each, from number `first` on."""

    first: int
    x: Array
    outcomes: Array
    outliers: Array
    history: Array
    stages: tuple[Stage, ...]


class Block(NamedTuple):
    """Consecutive signals from number `first` on: a column of y and a row of x0 for each."""

    first: int
    y: Array
    x0: Array | None


class Solver:
    """For `count` signals in all. Each block's starts come from the seed and its place."""

    def __init__(self, problem: Problem, count: int, seed: np.random.SeedSequence) -> None:
        self.problem, self.count, self.seed = problem, count, seed
        most = tuning.BLOCK_MEASUREMENTS // problem.given.shape[0]
        most = min(max(most, tuning.LEAST_BLOCK), tuning.MOST_BLOCK)
        # Equal blocks, and an even number of them, keep threads busy to the end.
        self.block_count = 2 * math.ceil(count / most / 2) if count > tuning.LEAST_BLOCK else 1
        self.block_size = math.ceil(count / self.block_count)

    @cached_property
    def basis(self) -> Basis | None:
        problem = self.problem
        if problem.options.method != "auto":
            return None
        plan = problem.plans.equilibrated
        if not blocks_pay(plan, self.count):
            return None
        may_widen = plan.n > 1 and plan.oversampling(2) > tuning.LEAST_TO_WIDEN
        splits = problem.splits and (problem.is_complex or may_widen)
        return Basis(plan, splits, may_be_real=not problem.is_complex)

    def blocks(self, slab: Any, x0: Array | None, first: int, run: int) -> Iterator[Block]:
        """They divide each `run` of signals evenly, so no result depends on the slab's width."""
        y = with_nan(slab, "y").reshape(self.problem.given.shape[0], -1)
        for start in range(0, y.shape[1], run):
            numbers = np.arange(start, min(start + run, y.shape[1]))
            count = math.ceil(len(numbers) / self.block_size) if self.basis else len(numbers)
            for block in np.array_split(numbers, count):
                which = slice(int(block[0]), int(block[-1]) + 1)
                yield Block(first + which.start, y[:, which], None if x0 is None else x0[which])

    def solve(self, block: Block) -> Part:
        problem, (first, given, x0) = self.problem, block
        y = np.array(as_real(given.T, "y"))
        if (infinite := np.isinf(y)).any():
            y[infinite] = np.nan
        monitor = Monitor("", problem.tol, problem.options.max_iterations, None, False, warns=False)
        seed = seed_sequence(self.seed, first)
        if self.basis:
            part = self._together(self.basis, first, y, x0, monitor, np.random.default_rng(seed))
        else:
            part = self._alone(first, y[0], None if x0 is None else x0[0], monitor, seed)
        return part._replace(outliers=part.outliers | infinite)

    def _alone(self, first: int, y: Array, x0: Array | None, monitor: Monitor, seed: Any) -> Part:
        problem = self.problem
        if np.isnan(y).all():
            x = np.zeros((1, problem.given.shape[1]), problem.result_dtype)
            outcome = "underdetermined", math.nan, problem.options.background or 0.0
            outliers = np.zeros((1, len(y)), bool)
            return Part(first, x, np.array([outcome], OUTCOME), outliers, np.zeros(0), ())
        found = problem.solve(y, x0 if x0 is not None and x0.any() else None, monitor, seed)
        outcomes = np.array([(found.status, found.residual, found.background)], OUTCOME)
        x, outliers = found.x.reshape(1, -1), found.outliers[None]
        return Part(first, x, outcomes, outliers, found.history, found.stages)

    def _together(
        self,
        basis: Basis,
        first: int,
        y: Array,
        x0: Array | None,
        monitor: Monitor,
        rng: np.random.Generator,
    ) -> Part:
        options, plan = self.problem.options, basis.plan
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
    need_tests |= basis.needs_rivals & (fits["error"] <= monitor.tol)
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

"""Many signals: from the user's y, through slabs and blocks, to one result."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .... import _tuning as tuning
from ...._base.alerts import AmbiguityWarning, ConvergenceWarning, name_some, warn
from ...._base.checks import as_numeric, check_finite
from ...._base.containers import is_dask
from ...._base.labels import column_labels, in_order_of, like_measurements
from ...._base.memory import require_memory
from ...._base.progress import Progress
from ...._base.seeds import Purpose, seed_sequence
from ...._base.threads import side_by_side
from ...._base.typing import Array, Seed
from ....operators import Operator
from ....operators.cluster import DaskOperator
from ....operators.external import ExternalOperator
from ...results import Recovery
from ..single import AMPLITUDES, Problem, levels
from .signals import Signals
from .solver import OUTCOME, Part, Solver, starts_of
from .workers import solve_on_workers

_ADVICE = {
    "underdetermined": "The data do not determine {}. Check for missing or stuck values.",
    "unfinished": "Raise max_iterations to go on with {}.",
}


def solve_many(
    problem: Problem, signals: Signals, x0: ArrayLike | None, seed: Seed, progress: bool | None
) -> Recovery:
    given, count = problem.given, signals.count
    (m, n), shape = given.shape, _signal_shape(given, signals)
    levels(problem.options.saturation, problem.options.background)
    require_memory(
        count * (n * problem.result_dtype.itemsize + m),
        f"The result for {count} signals",
        "Pass a part of them at a time.",
    )
    starts = _given_starts(x0, problem, signals)
    root = seed_sequence(seed, Purpose.START)
    is_remote = is_dask(signals.array) and not isinstance(given, DaskOperator)
    with Progress(progress, "phase_retrieval", "signals", count) as bar:
        results = _Results(count, bar)
        (solve_on_workers if is_remote else _solve_here)(
            problem, signals, starts, root, results.add
        )

    whole = results.whole
    status, residual, background = (
        whole.outcomes[field].reshape(signals.shape)
        for field in ("status", "residual", "background")
    )
    return Recovery(
        status,
        residual,
        whole.history,
        _conclude(whole, problem, signals.shape),
        whole.stages,
        whole.x.T.reshape(*shape, *signals.shape),
        like_measurements(whole.outliers.T, problem.A, signals.given),
        background,
    )


def _signal_shape(operator: Operator, signals: Signals) -> tuple[int, ...]:
    """As for one signal, an external operator's x is flat if y is."""
    is_flat = isinstance(operator, ExternalOperator) and signals.depth == 1
    return operator.shape[1:] if is_flat else operator.signal_shape


def _given_starts(x0: ArrayLike | None, problem: Problem, signals: Signals) -> Array | None:
    """x0 with a row for each signal. It may also be one start for them all."""
    if x0 is None:
        return None
    x = as_numeric(in_order_of(column_labels(problem.A), x0, "x0", "the columns of A"), "x0")
    n, shape = problem.given.shape[1], problem.given.signal_shape
    if x.shape not in (shape, (n,), (*shape, *signals.shape), (n, *signals.shape)):
        raise ValueError(
            f"x0 has shape {x.shape}, but the signals have shape {(*shape, *signals.shape)}."
        )
    check_finite(x, "x0")
    if problem.result_dtype.kind != "c" and not problem.splits:
        if np.any(x.imag):
            raise TypeError("x0 is complex, but the signals are real. Pass a real x0.")
        x = x.real
    return np.broadcast_to(x.reshape(n, -1).T, (signals.count, n))


def _solve_here(
    problem: Problem,
    signals: Signals,
    x0: Array | None,
    seed: np.random.SeedSequence,
    take: Callable[[Part], None],
) -> None:
    solver = Solver(problem, signals.count, seed)
    blocks = (
        block
        for slab in signals.slabs()
        for block in solver.blocks(signals.array[slab.place], starts_of(slab, x0), slab)
    )
    # While one block is in NumPy, which uses one core, the others keep the rest busy.
    at_once = min(tuning.MOST_BLOCKS_AT_ONCE, signals.block_count) if solver.basis else 1
    for part in side_by_side(solver.solve, blocks, at_once):
        take(part)


class _Results:
    """Joins parts in any order, and keeps the route of the one that took most iterations."""

    whole: Part

    def __init__(self, count: int, progress: Progress) -> None:
        self._count, self._progress = count, progress

    def add(self, part: Part) -> None:
        whole = getattr(self, "whole", None) or part._replace(
            x=np.zeros((self._count, part.x.shape[1]), part.x.dtype),
            outcomes=np.empty(self._count, OUTCOME),
            outliers=np.zeros((self._count, part.outliers.shape[1]), bool),
        )
        if not np.can_cast(part.x.dtype, whole.x.dtype):
            whole = whole._replace(x=whole.x.astype(part.x.dtype))
        if len(part.history) > len(whole.history):
            whole = whole._replace(history=part.history, stages=part.stages)
        rows = slice(part.first, part.first + len(part.x))
        whole.x[rows], whole.outcomes[rows] = part.x, part.outcomes
        whole.outliers[rows] = part.outliers
        self.whole = whole._replace(are_amplitudes=whole.are_amplitudes or part.are_amplitudes)
        self._progress.advance(len(part.x))


def _named(numbers: Array, shape: tuple[int, ...]) -> str:
    places = np.transpose(np.unravel_index(numbers, shape)).tolist()
    return name_some("signal", numbers if len(shape) == 1 else [*map(tuple, places)])


def _conclude(whole: Part, problem: Problem, shape: tuple[int, ...]) -> str:
    """The message, with one warning if any signal is not to be trusted."""
    status, residuals = whole.outcomes["status"], whole.outcomes["residual"]
    found = {name: np.flatnonzero(status == name) for name in ("solved", "stationary", *_ADVICE)}
    counts = ", ".join(f"{len(which)} {name}" for name, which in found.items() if len(which))
    sentences = [f"Of {len(status)} signals: {counts}."]
    sentences += [
        advice.format(_named(found[name], shape))
        for name, advice in _ADVICE.items()
        if len(found[name])
    ]
    if len(sentences) > 1:
        category = AmbiguityWarning if len(found["underdetermined"]) else ConvergenceWarning
        warn(" ".join(sentences), category)
    if len(noisy := residuals[found["stationary"]]):
        sentences.append(
            f"The stationary ones have residuals of {np.median(noisy):.2g} in the median, and "
            f"{noisy.max():.2g} at most."
        )
        noise = "That is their noise, or else a wrong minimum."
        sentences.append(AMPLITUDES if whole.are_amplitudes else noise)
    if outliers := np.count_nonzero(whole.outliers):
        sentences.append(f"It set aside {outliers} measurements as outliers.")
    if problem.options.background is None and (
        lowered := np.count_nonzero(whole.outcomes["background"])
    ):
        sentences.append(f"It subtracted a background from {lowered} signals.")
    if problem.splits and whole.x.dtype.kind == "c":
        sentences.append("A is real, so the complex conjugate of each signal fits equally well.")
    return " ".join(sentences)

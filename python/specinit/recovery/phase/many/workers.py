"""A Dask y, solved where its chunks are. Only A goes out, and only results come back."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...._base.progress import Progress
from ...._base.threads import kernel_threads
from ...._base.typing import Array
from ....operators import as_operator
from ..single import Options, Problem
from .signals import Signals
from .solver import Part, Solver


class _SolverOfEachThread:
    """Plans fill as they are used, so threads do not share one."""

    def __init__(self, A: Any, options: Options, count: int, seed: np.random.SeedSequence) -> None:
        self._arguments, self._local = (A, options, count, seed), threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def solve(self, slab: Any, x0: Array | None, first: int, run: int) -> list[Part]:
        A, options, count, seed = self._arguments
        with kernel_threads(1):  # Dask already runs one task on each of its threads
            if not hasattr(self._local, "solver"):
                problem = Problem(A, as_operator(A, progress=False), options)
                self._local.solver = Solver(problem, count, seed)
            solver = self._local.solver
            return [solver.solve(block) for block in solver.blocks(slab, x0, first, run)]


def parts_from_workers(
    solver: Solver, signals: Signals, x0: Array | None, unit: int, progress: Progress
) -> Iterator[Part]:
    from dask import compute, delayed
    from dask.callbacks import Callback

    problem, width, each = solver.problem, signals.slab_width(unit), signals.per_index
    chunks = dict.fromkeys(range(signals.array.ndim), -1) | {signals.axis: width}
    slabs = signals.array.rechunk(chunks).to_delayed().ravel()
    shared = delayed(
        _SolverOfEachThread(problem.A, problem.options, solver.count, solver.seed), traverse=False
    )
    tasks = [
        shared.solve(
            slab, None if x0 is None else x0[first : first + width * each], first, unit * each
        )
        for slab, first in zip(slabs, range(0, solver.count, width * each), strict=True)
    ]
    keys = {task.key for task in tasks}

    def count_signals(key: Any, result: Any, *_: Any) -> None:
        if key in keys:
            progress.advance(sum(len(part.x) for part in result))

    with Callback(posttask=count_signals):
        results = list(compute(*tasks))
    while results:
        yield from results.pop(0)

"""A Dask y, solved where its chunks are. Only A goes out, and only results come back."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ...._base.threads import kernel_threads
from ...._base.typing import Array
from ....operators import as_operator
from ..single import Options, Problem
from .signals import Signals, Slab
from .solver import Part, Solver, starts_of


class _SolverOfEachThread:
    """Plans fill as they are used, so threads do not share one."""

    def __init__(self, A: Any, options: Options, count: int, seed: np.random.SeedSequence) -> None:
        self._arguments, self._local = (A, options, count, seed), threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._arguments

    def solve(self, y: Any, x0: Array | None, slab: Slab) -> list[Part]:
        A, options, count, seed = self._arguments
        with kernel_threads(1):  # Dask already runs one task on each of its threads
            if not hasattr(self._local, "solver"):
                problem = Problem(A, as_operator(A, progress=False), options)
                self._local.solver = Solver(problem, count, seed)
            solver = self._local.solver
            return [solver.solve(block) for block in solver.blocks(y, x0, slab)]


def solve_on_workers(
    problem: Problem,
    signals: Signals,
    x0: Array | None,
    seed: np.random.SeedSequence,
    take: Callable[[Part], None],
) -> None:
    from dask import compute, delayed
    from dask.callbacks import Callback

    chunks = signals.array.rechunk(signals.slab_shape).to_delayed().ravel()
    shared = delayed(_SolverOfEachThread(problem.A, problem.options, signals.count, seed))
    tasks = [
        shared.solve(chunk, starts_of(slab, x0), delayed(slab, traverse=False))
        for chunk, slab in zip(chunks, signals.slabs(), strict=True)
    ]
    keys = {task.key for task in tasks}

    def empty(parts: list[Part]) -> None:
        while parts:
            take(parts.pop())

    def after_task(key: Any, result: Any, *_: Any) -> None:
        empty(result if key in keys else [])

    # Dask's own schedulers hand over each result as it comes. A client gives them all at the end.
    with Callback(posttask=after_task):
        for parts in compute(*tasks):
            empty(parts)

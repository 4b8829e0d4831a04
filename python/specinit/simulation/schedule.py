"""Sharing trials among this machine's threads, or the workers of an executor."""

import threading
from collections.abc import Iterator
from concurrent.futures import Executor, as_completed
from dataclasses import replace
from typing import Any

from .. import _native
from .. import _tuning as tuning
from .._base.threads import kernel_threads, teams_would_collide, thread_pool
from .trial import Experiment

# A ratio's index, its m, and some trial numbers.
Task = tuple[int, int, range]
Outcomes = list[tuple[float, float, float]]


def run_trials(
    experiment: Experiment, sizes: list[int], trials: int, executor: Any
) -> Iterator[tuple[Task, Outcomes]]:
    """Groups of trials at each number of rows, in the order in which they finish."""
    threads, tasks = _native.core.max_threads(), list[Task]()
    for row, m in enumerate(sizes):
        rows = m * (experiment.n if experiment.explicit else 1)
        step = max(1, min(tuning.ROWS_PER_TASK // rows, trials // (2 * threads)))
        tasks += [(row, m, range(trials)[first : first + step]) for first in range(0, trials, step)]
    if executor is not None:
        return _run_on(_as_executor(executor), experiment, tasks, 1, None)
    parts = 2 if experiment.model.field == "complex" else 1
    return _run_here(experiment, tasks, threads, parts * max(sizes))


def _as_executor(executor: Any) -> Any:
    if not hasattr(executor, "submit"):
        raise TypeError(f"executor is {executor!r}. Pass a concurrent.futures executor.")
    return executor.get_executor() if hasattr(executor, "get_executor") else executor


def _run_here(
    experiment: Experiment, tasks: list[Task], threads: int, reals: int
) -> Iterator[tuple[Task, Outcomes]]:
    workers = min(threads, len(tasks))
    if experiment.explicit:
        # One thread for each trial keeps its sums, and so its bits, independent of the machine.
        threads = workers
        experiment = replace(experiment, memory_share=experiment.memory_share / 2 / workers)
    else:
        # Lanczos takes about 40 steps to an outlier, and n^(1/3) times a few to the bulk's edge.
        steps = 40 if experiment.k == 1 else 5 * experiment.n ** (1 / 3)
        each = reals * (40 + 4 * steps)  # bytes for the rows, and for each Lanczos vector
        workers = int(max(1, min(workers, tuning.PARALLEL_TRIAL_BYTES / each)))
        experiment = replace(experiment, memory_share=experiment.memory_share / workers)
    if workers == 1 or teams_would_collide(threads, workers):
        yield from ((task, _run_task(experiment, task, threads, None)) for task in tasks)
        return
    stop = threading.Event()
    with thread_pool(workers) as pool:
        try:
            yield from _run_on(pool, experiment, tasks, threads // workers, stop)
        finally:
            stop.set()


def _run_on(
    executor: Executor,
    experiment: Experiment,
    tasks: list[Task],
    threads: int,
    stop: threading.Event | None,
) -> Iterator[tuple[Task, Outcomes]]:
    futures = {}
    try:
        for task in tasks:
            futures[executor.submit(_run_task, experiment, task, threads, stop)] = task
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        for future in futures:
            future.cancel()


def _run_task(
    experiment: Experiment, task: Task, threads: int, stop: threading.Event | None
) -> Outcomes:
    _, m, numbers = task
    with kernel_threads(threads, stop):
        return [experiment.run(m, number) for number in numbers]

"""Many trials, on this machine's threads or on an executor."""

import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._base.alerts import AmbiguityWarning, warn
from .._base.checks import as_count, as_ratios, check_callable, check_choice, check_elementwise
from .._base.memory import keep_freed_memory, memory_limit, require_memory
from .._base.progress import Progress
from .._base.seeds import seed_sequence
from .._base.threads import kernel_threads
from .._base.typing import Elementwise, Seed
from ..models.base import Model, check_model
from ..preprocess import Preprocessor
from .result import Simulation
from .trial import Experiment

# Trials run side by side only while together they should need less memory than this.
_PARALLEL_BYTES = 1.2e9
_ROWS_PER_TASK = 200_000

# A ratio's index, its m, and some trial numbers.
Task = tuple[int, int, range]
Outcomes = list[tuple[float, float, float]]


def simulate(
    model: Model,
    T: Elementwise,
    *,
    n: int,
    alpha: ArrayLike,
    trials: int = 16,
    k: int = 2,
    seed: Seed = 0,
    method: str = "auto",
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Simulation:
    """Draw rho and the top two eigenvalues of D, for a Gaussian A with m = round(alpha * n) rows.

    Args:
        model: The law of y.
        T: A vectorised, elementwise function of y.
        n: The signal's dimension.
        alpha: One sampling ratio, or several.
        trials: How many independent trials to run at each ratio.
        k: 1 leaves out lambda2, which above the threshold takes most of the time.
        seed: Each trial derives its own stream, so threads and order change nothing.
        method: "reduced" (which "auto" picks) draws a trial exactly in distribution without
            drawing A. "explicit" draws A.
        executor: Any concurrent.futures executor, or a Dask client. Each task uses one thread.
        progress: Force the progress bar on or off.
    """
    check_model(model)
    check_callable(T, "T", "preprocess.Truncate(3)")
    check_choice(method, "method", ("auto", "reduced", "explicit"))
    n, trials = as_count(n, "n"), as_count(trials, "trials")
    if as_count(k, "k") > 2:
        raise ValueError(f"k is {k}. Pass 2 for both top eigenvalues, or 1 for the first alone.")
    ratios = np.array(as_ratios(alpha), ndmin=1)
    if ratios.ndim != 1 or len(ratios) == 0:
        raise ValueError(f"alpha has shape {ratios.shape}. Pass one ratio or a list of them.")
    sizes = [round(ratio * n) for ratio in ratios.tolist()]
    if min(sizes) == 0:
        raise ValueError(f"alpha = {ratios.min():g} gives no rows at n = {n}. Raise either one.")
    if not isinstance(T, Preprocessor):
        u = model.norm * np.linspace(-2, 2, 8, dtype=model._dtype)
        check_elementwise(T, model.measure(u, seed=0))

    explicit, parts = method == "explicit", 2 if model.field == "complex" else 1
    least_bytes = parts * (40 * max(sizes) + 400 * n * explicit)
    require_memory(least_bytes, f"A trial with m = {max(sizes)} and n = {n}", "Lower n or alpha.")
    require_memory(100 * len(ratios) * trials, f"Keeping {trials} trials", "Run fewer at a time.")
    experiment = Experiment(
        model, T, n, int(k), explicit, seed_sequence(seed), memory_limit() * 0.7
    )

    threads = _native.core.max_threads()
    tasks = [
        (row, m, range(first, min(trials, first + step)))
        for row, m in enumerate(sizes)
        for step in [
            max(1, min(_ROWS_PER_TASK // (m * (n if explicit else 1)), trials // (2 * threads)))
        ]
        for first in range(0, trials, step)
    ]
    if executor is None:
        finished = _run_here(experiment, tasks, threads, parts * max(sizes))
    else:
        finished = _run_on(_as_executor(executor), experiment, tasks, 1, None)
    results = np.empty((3, len(ratios), trials))
    with Progress(progress, "simulate", "trial", len(ratios) * trials) as bar:
        for (row, _, numbers), outcomes in finished:
            results[:, row, numbers] = np.transpose(outcomes)
            bar.advance(len(numbers))

    if undefined := np.count_nonzero(np.isnan(results[0])):
        warn(
            f"In {undefined} of {results[0].size} trials the top eigenvalue is a repeated zero, "
            "so rho is NaN. Use more measurements, or a T with positive values.",
            AmbiguityWarning,
        )
    return Simulation(model, T, n, "explicit" if explicit else "reduced", ratios, *results)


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
        experiment, threads = (
            replace(experiment, most_bytes=experiment.most_bytes / 2 / workers),
            workers,
        )
    else:
        steps = 40 if experiment.k == 1 else 5 * experiment.n ** (1 / 3)
        workers = int(max(1, min(workers, _PARALLEL_BYTES / (reals * (40 + 4 * steps)))))
        experiment = replace(experiment, most_bytes=experiment.most_bytes / workers)
    if workers == 1:
        yield from ((task, _run_task(experiment, task, threads, None)) for task in tasks)
        return
    stop = threading.Event()
    with ThreadPoolExecutor(workers) as pool:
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
    keep_freed_memory()
    with kernel_threads(threads, stop):
        return [experiment.run(m, number) for number in numbers]

"""Python's threads beside the kernel's."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

from .. import _native

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Task = TypeVar("Task")
Result = TypeVar("Result")

_BLAS_LIMIT = threading.Lock()


def thread_pool(workers: int) -> "Executor":
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(workers, initializer=_native.unpin_thread)


@contextmanager
def kernel_threads(count: int, stop: threading.Event | None = None) -> Iterator[None]:
    """Limit the kernel's threads for the calling thread. Once `stop` is set, it is interrupted."""
    core = _native.core
    before = core.max_threads()
    core.set_max_threads(count)
    core.stop_on(stop)
    try:
        yield
    finally:
        core.stop_on(None)
        core.set_max_threads(before)


def side_by_side(
    work: Callable[[Task], Result], tasks: Iterable[Task], most_workers: int
) -> Iterator[Result]:
    """As `map`, on threads that share out the kernel's. Few tasks are taken ahead of their turn."""
    threads = _native.core.max_threads()
    workers = max(count for count in range(1, most_workers + 1) if threads % count == 0)
    if workers == 1 or teams_would_collide(threads, workers):
        yield from map(work, tasks)
        return
    stop, running = threading.Event(), deque["Future[Result]"]()

    def run(task: Task) -> Result:
        with kernel_threads(threads // workers, stop):
            return work(task)

    with thread_pool(workers) as pool:
        try:
            for task in tasks:
                running.append(pool.submit(run, task))
                if len(running) > 2 * workers:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def teams_would_collide(threads: int, workers: int) -> bool:
    """Under OMP_PROC_BIND, all threads that lead a team would be pinned to the same core."""
    return threads >= 2 * workers and bool(_native.core.processors_in_places())


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For a small factorisation. After a call, OpenBLAS's threads would spin for 0.1 s."""
    from threadpoolctl import threadpool_limits

    # The limit is the whole process's, so two threads could restore each other's.
    with _BLAS_LIMIT, threadpool_limits(1, "blas"):
        yield

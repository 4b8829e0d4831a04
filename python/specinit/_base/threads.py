"""Python's threads beside the kernel's."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from .. import _native

if TYPE_CHECKING:
    from concurrent.futures import Executor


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

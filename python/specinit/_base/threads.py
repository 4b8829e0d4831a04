"""Keeping work that is already parallel from starting threads of its own."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from .. import _native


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

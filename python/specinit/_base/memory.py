"""Refusing, before any work, what cannot fit in memory, and reusing what does."""

import os
import resource

import numpy as np

_PHYSICAL = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def memory_limit() -> int:
    """The machine's memory in bytes, or this process's cap if that is lower."""
    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return _PHYSICAL if cap == resource.RLIM_INFINITY else min(_PHYSICAL, cap)


def keep_freed_memory() -> None:
    """Stop glibc from handing small arrays' pages back, only to fault them in again at once.

    It raises its thresholds for that to the size of the largest block it has seen freed.
    """
    np.empty(24 << 20, np.uint8)


def require_memory(size: float, what: str, alternative: str) -> None:
    if size > 1e6 and size > (limit := memory_limit()):
        raise MemoryError(
            f"{what} needs {size / 1e9:,.1f} GB, but the limit here is {limit / 1e9:,.1f} GB. "
            f"{alternative}"
        )

"""Refusing, before any work, what cannot fit in memory."""

import os
import resource

_PHYSICAL = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def memory_limit() -> int:
    """The machine's memory in bytes, or this process's cap if that is lower."""
    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return _PHYSICAL if cap == resource.RLIM_INFINITY else min(_PHYSICAL, cap)


def require_memory(size: float, what: str, alternative: str) -> None:
    limit = memory_limit()
    if size > limit:
        raise MemoryError(
            f"{what} needs {size / 1e9:,.1f} GB, but the limit here is {limit / 1e9:,.1f} GB. "
            f"{alternative}"
        )

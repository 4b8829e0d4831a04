"""Refusing, before any work, what cannot fit in memory."""

import math
import os
import resource
from contextlib import suppress
from functools import cache


def memory_limit() -> float:
    """The machine's memory in bytes, or the cap on this container or process if that is lower."""
    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return _machine_limit() if cap == resource.RLIM_INFINITY else min(_machine_limit(), cap)


@cache
def _machine_limit() -> float:
    return min(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), cgroup_limit())


def cgroup_limit(groups: str = "/proc/self/cgroup", mount: str = "/sys/fs/cgroup") -> float:
    """The lowest limit on this process's control group or on one above it, in version 1 or 2."""
    limit = math.inf
    for line in _read(groups).splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers == "":
            root, name = mount, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = f"{mount}/memory", "memory.limit_in_bytes"
        else:
            continue
        # A container may be told the host's path while its own group is mounted at the root.
        folders = path.split("/")
        for depth in range(len(folders)):
            value = _read(os.path.join(root, *folders[: depth + 1], name)).strip()
            if value.isdigit():
                limit = min(limit, int(value))
    return limit


def _read(path: str) -> str:
    with suppress(OSError), open(path) as file:
        return file.read()
    return ""


def require_memory(size: float, what: str, alternative: str) -> None:
    if size > 1e6 and size > (limit := memory_limit()):
        raise MemoryError(
            f"{what} needs {size / 1e9:,.1f} GB, but the limit here is {limit / 1e9:,.1f} GB. "
            f"{alternative}"
        )

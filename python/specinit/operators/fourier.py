"""Sharing a stack of Fourier transforms among threads.

Each thread takes a few patterns at a time through every step, while they are in its cache.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .. import _native
from .. import _tuning as tuning
from .._base.caching import cached_property
from .._base.threads import thread_pool
from .._base.typing import Array

if TYPE_CHECKING:
    from concurrent.futures import Executor

Result = TypeVar("Result")
# One thread's patterns, a few at a time: their place in the stack, and scratch of their shape.
Groups = Iterator[tuple[slice, Array]]


class FourierWorkspace:
    """Threads and scratch for a stack of this shape. Only one call may use it at a time."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._count, (*leading, last), size = shape[0], shape[1:], math.prod(shape[1:])
        threaded = math.prod(shape) >= tuning.LEAST_THREADED_FFT
        threads = _native.core.max_threads() if threaded else 1
        self._workers = min(threads, self._count)
        self._group = max(1, min(self._count // self._workers, tuning.FFT_GROUP_ENTRIES // size))
        self._options: Any = {
            "axes": range(1, len(shape)),
            "norm": "ortho",
            "overwrite_x": True,
            "workers": threads // self._workers,
        }
        # Rows of a power-of-two length would share cache sets, so a cache line is put between them.
        aliased = leading and last % 32 == 0 and size > tuning.LEAST_PADDED_FFT
        padded = (self._workers, self._group, *leading, last + 8 if aliased else last)
        self._scratch = np.empty(padded, dtype)[..., :last]

    def share(self, work: Callable[[Groups], Result]) -> list[Result]:
        """work(groups) on each thread."""
        others = [self._pool.submit(work, self._groups(w)) for w in range(1, self._workers)]
        return [work(self._groups(0)), *(other.result() for other in others)]

    def fft(self, group: Array) -> Array:
        """The unitary transform of each pattern, which may be done in place."""
        from scipy.fft import fftn

        return np.asarray(fftn(group, **self._options))

    def ifft(self, group: Array) -> Array:
        from scipy.fft import ifftn

        return np.asarray(ifftn(group, **self._options))

    @cached_property
    def _pool(self) -> Executor:
        return thread_pool(self._workers - 1)

    def _groups(self, worker: int) -> Groups:
        first, last = (self._count * k // self._workers for k in (worker, worker + 1))
        for start in range(first, last, self._group):
            stop = min(last, start + self._group)
            yield slice(start, stop), self._scratch[worker, : stop - start]

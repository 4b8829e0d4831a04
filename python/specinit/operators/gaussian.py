"""Counter-based Gaussian samples, and the matrix that is made of them on demand."""

from __future__ import annotations

import copy
import math
import operator
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _native
from .. import _tuning as tuning
from .._base.checks import as_count, as_numeric
from .._base.memory import require_memory
from .._base.precision import as_kernel_dtype, working_dtype
from .._base.seeds import Purpose, draw_normals, stream_for
from .._base.typing import Array, Seed
from .arrays import array_operator, in_chunks
from .base import Operator
from .kernel import KernelOperator, Part, Task


def standard_normal(
    shape: int | Iterable[int],
    *,
    seed: Seed,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """Standard normal samples. Complex ones are circular, with unit variance.

    A seed gives the same samples whatever the number of threads, and in every later release. A
    longer draw begins with the shorter one.

    Parameters
    ----------
    shape : int or tuple of int
        The shape of the result.
    seed : int, SeedSequence, Generator or None
        None draws fresh entropy.
    dtype : dtype, optional
        float32, float64, complex64 or complex128. By default that of `out`, or else float64.
    out : ndarray, optional
        An array of that shape and dtype to fill.

    Returns
    -------
    ndarray
        The samples, in `out` if it was given.

    References
    ----------
    J. Salmon, M. Moraes, R. Dror and D. Shaw, "Parallel Random Numbers: As Easy as 1, 2, 3", for
    the Philox generator.

    Examples
    --------
    >>> import specinit as si
    >>> longer, shorter = si.standard_normal(9, seed=1), si.standard_normal(3, seed=1)
    >>> bool((longer[:3] == shorter).all())
    True
    """
    sizes = shape if isinstance(shape, Iterable) else (shape,)
    shape = tuple(as_count(size, "a size in shape", least=0) for size in sizes)
    if out is None:
        return draw_normals(
            shape, as_kernel_dtype(dtype or float), stream_for(seed, Purpose.SAMPLES)
        )

    if not isinstance(out, np.ndarray):
        raise TypeError(f"out is a {type(out).__name__}. Pass a NumPy array.")
    wanted = as_kernel_dtype(out.dtype if dtype is None else dtype)
    if out.shape != shape or out.dtype != wanted or not out.flags.writeable:
        raise ValueError(
            f"out is a {'' if out.flags.writeable else 'read-only '}{out.dtype} array of shape "
            f"{out.shape}. Pass a writeable {wanted} array of shape {shape}."
        )
    stream = stream_for(seed, Purpose.SAMPLES)
    if out.flags.c_contiguous and out.flags.aligned:
        _native.core.fill_normal(out, stream, 0)
    else:
        out[...] = draw_normals(shape, wanted, stream)
    return out


class GaussianDesign(KernelOperator):
    """An m x n standard Gaussian matrix that is never stored: rows are made again when read.

    It offers `A[rows]`, `A @ x` and `numpy.asarray(A)`, and every solver takes it.

    Parameters
    ----------
    m, n : int
        The numbers of rows and of columns.
    seed : int, SeedSequence, Generator or None
        An int gives the same entries, to rounding, on every machine and in every later release.
    dtype : dtype, default float64
        float32, float64, complex64 or complex128.

    Attributes
    ----------
    shape, dtype
        As for an array.

    Examples
    --------
    >>> import specinit as si
    >>> A = si.GaussianDesign(10**9, 50, seed=0)
    >>> A[-3:].shape
    (3, 50)
    """

    ndim = 2
    source, most_copy_bytes = "generator", tuning.STREAMED_COPY_BYTES
    _progress: bool | None = None

    def __init__(self, m: int, n: int, *, seed: Seed, dtype: DTypeLike = np.float64) -> None:
        super().__init__((as_count(m, "m", least=0), as_count(n, "n")), dtype)
        if math.prod(self.shape) >= 2**62:
            raise ValueError(f"m and n are {self.shape}, but a design holds under 2**62 entries.")
        self._stream = stream_for(seed, Purpose.DESIGN)

    def __repr__(self) -> str:
        return f"GaussianDesign({self.shape[0]}, {self.shape[1]}, dtype={self.dtype})"

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, tuple):
            if len(key) > 2 or sum(np.ndim(index) > 0 for index in key) > 1:
                raise IndexError("Index a GaussianDesign by rows, or by rows and then columns.")
            return self[key[0]][(..., *key[1:])]
        key = slice(None) if key is Ellipsis else key
        m, n = self.shape
        rows: Any = range(m)
        if isinstance(key, slice):
            rows = rows[key]
            if rows.step == 1:
                return draw_normals((len(rows), n), self.dtype, self._stream, rows.start * n)
        elif np.ndim(key) == 0:
            return draw_normals((n,), self.dtype, self._stream, rows[operator.index(key)] * n)
        elif np.asarray(key).dtype == bool:
            rows = np.arange(m)[key]
        else:
            rows = [rows[i] for i in key]
        return np.array([self[i] for i in rows], self.dtype).reshape(len(rows), n)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError(
                "A GaussianDesign is not stored, so it cannot be viewed without a copy."
            )
        return np.asarray(self[:], dtype)

    def __matmul__(self, x: ArrayLike) -> Array:
        array = as_numeric(x, "x")
        m, n = self.shape
        if array.ndim not in (1, 2) or len(array) != n:
            raise ValueError(f"x has shape {array.shape}, but A has {n} columns.")
        if array.dtype.kind == "c" and self.dtype.kind != "c":
            return self @ array.real + 1j * (self @ array.imag)
        dtype = np.result_type(self.dtype, working_dtype(array.dtype, "x"))
        shape = (m, *array.shape[1:])
        require_memory(math.prod(shape) * 2 * dtype.itemsize, "A @ x", "Multiply slices of A.")
        if math.prod(shape) == 0:
            return np.zeros(shape, dtype)
        X = np.ascontiguousarray(array.reshape(n, -1).T, self.signal_dtype)
        return self.forward(X).reshape(shape).astype(dtype, copy=False)

    def each(self, task: Task[Part], weights: Array | None = None) -> Iterator[Part]:
        """The task's result for each chunk of rows. The kernel draws them in cache."""
        m, n = self.shape

        def on_rows(rows: slice) -> Part:
            design = _native.core.Design.from_stream(
                rows.stop - rows.start, n, self.dtype, self._stream, rows.start
            )
            return task(design, rows)

        step = max(1, tuning.GENERATED_CHUNK_BYTES // (n * self.dtype.itemsize))
        return in_chunks(on_rows, m, step, weights, self._progress)

    def prepared(self, dtype: np.dtype[Any], progress: bool | None) -> Operator:
        """A copy with a progress bar, or its slices where the kernel cannot or need not draw."""
        is_small = math.prod(self.shape) * dtype.itemsize <= tuning.LOADED_BYTES
        # Another dtype would be other samples, and a subclass may have changed them.
        if (
            is_small
            or dtype != self.dtype
            or type(self).__getitem__ is not GaussianDesign.__getitem__
        ):
            return array_operator(self, dtype, progress)
        own = copy.copy(self)
        own._progress = progress
        return own

"""Counter-based Gaussian samples, and the matrix that is made of them on demand."""

import math
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _native
from .._base.checks import as_count, as_numeric
from .._base.memory import require_memory
from .._base.precision import as_kernel_dtype, in_double, working_dtype
from .._base.seeds import Purpose, stream_for
from .._base.typing import Array, Seed, Stream
from .blocks import FROM_GENERATOR, StreamedDesign

if TYPE_CHECKING:
    from .._native._core import Design as Block


def draw(shape: tuple[int, ...], dtype: np.dtype[Any], stream: Stream, first: int = 0) -> Array:
    require_memory(
        math.prod(shape) * dtype.itemsize,
        f"An array of shape {shape}",
        "A GaussianDesign (sample(..., lazy=True)) is never stored, and can be read in slices.",
    )
    out = np.empty(shape, dtype)
    _native.core.fill_normal(out, stream, first)
    return out


def standard_normal(
    shape: int | Iterable[int],
    *,
    seed: Seed,
    dtype: DTypeLike | None = None,
    out: Array | None = None,
) -> Array:
    """Standard normal samples; complex ones are circular with unit variance.

    `dtype` defaults to that of `out`, or else to float64. A seed gives the same samples whatever
    the number of threads, and a longer draw begins with the shorter one.
    """
    sizes = shape if isinstance(shape, Iterable) else (shape,)
    shape = tuple(as_count(size, "a size in shape", least=0) for size in sizes)
    if out is None:
        return draw(shape, as_kernel_dtype(dtype or float), stream_for(seed, Purpose.SAMPLES))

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
        out[...] = draw(shape, wanted, stream)
    return out


class GaussianDesign:
    """An m x n standard Gaussian matrix that is never stored: rows are made again when read.

    >>> A = GaussianDesign(10**9, 50, seed=0)
    >>> A[-3:].shape
    (3, 50)
    """

    ndim = 2

    def __init__(self, m: int, n: int, *, seed: Seed, dtype: DTypeLike = np.float64) -> None:
        self.shape = as_count(m, "m", least=0), as_count(n, "n")
        if math.prod(self.shape) >= 2**62:
            raise ValueError(f"m and n are {self.shape}, but a design holds under 2**62 entries.")
        self.dtype = as_kernel_dtype(dtype)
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
                return draw((len(rows), n), self.dtype, self._stream, rows.start * n)
        elif np.ndim(key) == 0:
            return draw((n,), self.dtype, self._stream, rows[operator.index(key)] * n)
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
        vectors = np.ascontiguousarray(array.reshape(n, -1).T, in_double(self.dtype))
        return LazyDesign(self, None).forward(vectors).reshape(shape).astype(dtype, copy=False)


class LazyDesign(StreamedDesign):
    """The kernel draws each panel in cache, so blocks cost no memory and serve only the bar."""

    def __init__(self, source: GaussianDesign, progress: bool | None) -> None:
        super().__init__(source, source.dtype, FROM_GENERATOR, progress, block_bytes=1 << 31)

    def load(self, rows: slice) -> "Block":
        return _native.core.Design.from_stream(
            rows.stop - rows.start, self.shape[1], self.dtype, self.source._stream, rows.start
        )

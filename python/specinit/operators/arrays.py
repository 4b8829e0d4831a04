"""Dense and sparse arrays, in memory or read in slices."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _native
from .. import _tuning as tuning
from .._base.checks import as_numeric
from .._base.containers import checked_sparse, is_sparse
from .._base.memory import memory_limit
from .._base.precision import KERNEL_DTYPES
from .._base.progress import Progress
from .._base.typing import Array
from .kernel import KernelOperator, Part, ResidentOperator, Task

if TYPE_CHECKING:
    from .._native._core import Design


def array_operator(A: Any, dtype: np.dtype[Any], progress: bool | None = None) -> KernelOperator:
    """For a sparse matrix, or for anything that can be sliced by rows."""
    if is_sparse(A):
        return SparseOperator(checked_sparse(A, "A"), dtype)
    size = A.shape[0] * A.shape[1] * dtype.itemsize
    if isinstance(A, np.ndarray):
        mapped = isinstance(A, np.memmap)
        if mapped and size > memory_limit() / 2:
            return StreamedOperator(A, dtype, "disk", progress, tuning.MAPPED_CHUNK_BYTES)
        array = as_numeric(A, "A")
        if size <= tuning.CHUNK_BYTES or is_readable_in_place(array, dtype):
            return DenseOperator(array, dtype, mapped=mapped)
        return StreamedOperator(array, dtype, "conversion", progress, tuning.CHUNK_BYTES)
    if 0 < size <= tuning.LOADED_BYTES and not progress:
        return DenseOperator(as_numeric(A[0 : A.shape[0]], "A"), dtype, is_copy=True)
    return StreamedOperator(A, dtype, "disk", progress, tuning.CHUNK_BYTES)


def is_readable_in_place(array: Array, dtype: np.dtype[Any]) -> bool:
    """The kernel widens bool, int8 and uint8 to float64 as it reads them."""
    if array.itemsize == 1:
        return dtype == np.float64
    return array.dtype == dtype and dtype in KERNEL_DTYPES and array.flags.aligned


class DenseOperator(ResidentOperator):
    """A NumPy array of any strides. It is copied only if the kernel cannot read it."""

    def __init__(
        self, array: Array, dtype: np.dtype[Any], mapped: bool = False, is_copy: bool = False
    ) -> None:
        super().__init__([(_design_of(array, dtype), len(array))], array.shape[1], dtype)
        by_rows = array.dtype != dtype or array.strides[1] == array.itemsize
        self.source, self.is_copy = "memory" if by_rows else "strided", is_copy
        self.most_copy_bytes = tuning.STREAMED_COPY_BYTES if mapped else math.inf
        if array.itemsize == 1 and dtype == np.float64:
            self.source, self.most_copy_bytes = "bytes", tuning.STREAMED_COPY_BYTES
        self._first_row = array[:1]

    def has_imaginary_part(self) -> bool:
        return bool(self._first_row.imag.any()) or super().has_imaginary_part()


class SparseOperator(ResidentOperator):
    """A SciPy sparse matrix, as compressed rows."""

    def __init__(self, matrix: Any, dtype: np.dtype[Any]) -> None:
        (m, n), rows = matrix.shape, matrix.tocsr()
        self.stored_entries = int(rows.indptr[-1])
        design = _native.core.Design.from_csr(
            n,
            np.ascontiguousarray(rows.indptr),
            np.ascontiguousarray(rows.indices[: self.stored_entries], rows.indptr.dtype),
            np.ascontiguousarray(rows.data[: self.stored_entries], dtype),
        )
        super().__init__([(design, m)], n, dtype)


class StreamedOperator(KernelOperator):
    """A file or an array to be converted, of which only one chunk is held at a time."""

    most_copy_bytes = tuning.STREAMED_COPY_BYTES

    def __init__(
        self, array: Any, dtype: np.dtype[Any], source: str, progress: bool | None, chunk_bytes: int
    ) -> None:
        m, n = array.shape
        super().__init__((m, n), dtype)
        self._array, self._progress, self.source = array, progress, source
        # A whole number of the file's own chunks, so that none is decoded twice, unless they are
        # huge.
        rows = chunk_bytes // (n * dtype.itemsize)
        unit = (getattr(array, "chunks", None) or (1,))[0]
        unit = min(unit, max(1, tuning.MOST_CHUNK_GROWTH * rows))
        self._step = unit * max(1, rows // unit)

    def each(self, task: Task[Part], weights: Array | None = None) -> Iterator[Part]:
        def on_rows(rows: slice) -> Part:
            return task(_design_of(self._array[rows], self.dtype), rows)

        return in_chunks(on_rows, self.shape[0], self._step, weights, self._progress)


def in_chunks(
    on_rows: Callable[[slice], Part],
    m: int,
    step: int,
    weights: Array | None,
    progress: bool | None,
) -> Iterator[Part]:
    """on_rows(rows) for each `step` rows that have any weight, with a progress bar."""
    with Progress(progress, "pass over A", "row", m) as bar:
        for first in range(0, m, step):
            rows = slice(first, min(m, first + step))
            if weights is None or weights[rows].any():
                yield on_rows(rows)
            bar.advance(rows.stop - first)


def _design_of(rows: Any, dtype: np.dtype[Any]) -> Design:
    array = as_numeric(rows, "A")
    if not is_readable_in_place(array, dtype):
        array = np.array(array, dtype)
    return _native.core.Design.from_array(array)

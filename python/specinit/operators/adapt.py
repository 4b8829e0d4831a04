"""The one place that tells kinds of input apart."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._base.checks import as_numeric
from .._base.containers import (
    checked_sparse,
    has_sparse_gaps,
    is_dask,
    is_sparse,
    is_sparse_frame,
    number_dtype,
    unwrapped,
)
from .._base.memory import memory_limit
from .._base.precision import KERNEL_DTYPES, working_dtype
from .._base.typing import Array
from .base import Design
from .blocks import (
    FROM_CONVERSION,
    FROM_DISK,
    STREAMED_BLOCK_BYTES,
    ArrayDesign,
    SparseDesign,
    StreamedDesign,
)
from .diffraction import CodedDiffraction, DiffractionDesign
from .gaussian import GaussianDesign, LazyDesign
from .operator import operator_design


def as_design(A: Any, at_least: DTypeLike = np.float32, progress: bool | None = None) -> Design:
    """Adapt A, to be computed in its own dtype or in `at_least`, whichever is wider."""
    if type(A) is np.ndarray and A.ndim == 2 and A.size and _is_ready(A, at_least):
        return ArrayDesign(A)
    if isinstance(A, CodedDiffraction):
        return DiffractionDesign(A.masks, np.promote_types(A.dtype, at_least))
    A = _unwrapped_matrix(A)
    if hasattr(A, "matvec"):
        return operator_design(A, at_least)
    if (given := number_dtype(A)) is None:
        A = as_numeric(A, "A")
        given = A.dtype
    if len(A.shape) != 2 or A.shape[1] == 0:
        raise ValueError(
            f"A has shape {A.shape}. Pass a matrix with one sensing vector in each row."
        )

    dtype = np.promote_types(working_dtype(given, "A"), at_least)
    if is_sparse(A):
        return SparseDesign(checked_sparse(A, "A"), dtype)
    if is_dask(A):
        from .cluster import DaskDesign

        return DaskDesign(A, dtype)
    size = A.shape[0] * A.shape[1] * dtype.itemsize
    if isinstance(A, np.ndarray):
        mapped = isinstance(A, np.memmap)
        if mapped and size > memory_limit() / 2:
            return StreamedDesign(A, dtype, FROM_DISK, progress, block_bytes=64 << 20)
        array = as_numeric(A, "A")
        if size <= STREAMED_BLOCK_BYTES or _is_ready(array, at_least):
            return ArrayDesign(array, dtype, mapped)
        return StreamedDesign(array, dtype, FROM_CONVERSION, progress)
    if 0 < size <= 1 << 20 and not progress:
        loaded = ArrayDesign(as_numeric(A[0 : A.shape[0]], "A"), dtype)
        loaded.is_copy = True
        return loaded
    if type(A) is GaussianDesign and dtype == A.dtype:
        return LazyDesign(A, progress)
    return StreamedDesign(A, dtype, FROM_DISK, progress)


def _is_ready(array: Array, at_least: DTypeLike) -> bool:
    dtype = array.dtype
    return (
        dtype in KERNEL_DTYPES
        and np.promote_types(dtype, at_least) == dtype
        and array.flags.aligned
    )


def _unwrapped_matrix(A: Any) -> Any:
    """The matrix inside a wrapper, which the kernel reads faster itself."""
    if type(A).__name__ == "MatrixLinearOperator":
        return A.args[0]
    if has_sparse_gaps(A, filled_with_nan=True):
        raise ValueError(
            "A is a sparse frame whose gaps are NaN. If they mean zero, pass A.fillna(0)."
        )
    if is_sparse_frame(A):
        return A.sparse.to_coo() if all(dtype.fill_value == 0 for dtype in A.dtypes) else A
    return unwrapped(A)

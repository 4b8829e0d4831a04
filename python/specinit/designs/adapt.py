"""The one place that tells kinds of input apart."""

import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._base.checks import as_numeric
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
from .operator import OperatorDesign


def is_sparse(matrix: Any) -> bool:
    # Whoever made a sparse matrix has imported its module, so there is no need to load it here.
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(matrix))


def is_dask(array: Any) -> bool:
    return hasattr(array, "__dask_graph__") and array.__dask_graph__() is not None


def as_design(A: Any, at_least: DTypeLike = np.float32, progress: bool | None = None) -> Design:
    """Adapt A, to be computed in its own dtype or in `at_least`, whichever is wider."""
    if type(A) is np.ndarray and A.ndim == 2 and A.size and _is_ready(A, at_least):
        return ArrayDesign(A)
    if isinstance(A, CodedDiffraction):
        return DiffractionDesign(A.masks, np.promote_types(A.dtype, at_least))
    if hasattr(A, "matvec"):
        A = _unwrap(A)
    elif not (isinstance(getattr(A, "dtype", None), np.dtype) and A.dtype.kind in "biufc"):
        A = as_numeric(A, "A")
    if len(A.shape) != 2 or A.shape[1] == 0:
        raise ValueError(
            f"A has shape {A.shape}. Pass a matrix with one sensing vector in each row."
        )

    dtype = np.promote_types(working_dtype(A.dtype, "A"), at_least)
    if is_sparse(A):
        return SparseDesign(A, dtype)
    if hasattr(A, "matvec"):
        return OperatorDesign(A, dtype)
    if is_dask(A):
        from .cluster import DaskDesign

        return DaskDesign(A, dtype)
    size = A.shape[0] * A.shape[1] * dtype.itemsize
    if isinstance(A, np.ndarray):
        mapped, array = isinstance(A, np.memmap), as_numeric(A, "A")
        if mapped and size > memory_limit() / 2:
            return StreamedDesign(array, dtype, FROM_DISK, progress, block_bytes=64 << 20)
        if size <= STREAMED_BLOCK_BYTES or _is_ready(array, at_least):
            return ArrayDesign(array, dtype, mapped)
        return StreamedDesign(array, dtype, FROM_CONVERSION, progress)
    if 0 < size <= 1 << 20 and not progress:
        loaded = ArrayDesign(np.asarray(A[0 : A.shape[0]]), dtype)
        loaded.is_copy = True
        return loaded
    if isinstance(A, GaussianDesign) and dtype == A.dtype:
        return LazyDesign(A, progress)
    return StreamedDesign(A, dtype, FROM_DISK, progress)


def _is_ready(array: Array, at_least: DTypeLike) -> bool:
    dtype = array.dtype
    return (
        dtype in KERNEL_DTYPES
        and np.promote_types(dtype, at_least) == dtype
        and array.flags.aligned
    )


def _unwrap(operator: Any) -> Any:
    """The matrix inside aslinearoperator(matrix), which the kernel reads faster itself."""
    return operator.args[0] if type(operator).__name__ == "MatrixLinearOperator" else operator

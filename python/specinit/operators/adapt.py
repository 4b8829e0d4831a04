"""From each kind of A that users pass to its operator."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._base.checks import as_numeric
from .._base.containers import (
    column_names,
    has_sparse_gaps,
    is_dask,
    is_sparse,
    is_sparse_frame,
    number_dtype,
    unwrapped,
)
from .._base.precision import in_double, working_dtype
from .._base.typing import Array
from .arrays import array_operator
from .base import Operator
from .cluster import DaskOperator
from .external import ExternalOperator, external_operator
from .subclass import SubclassOperator, has_own_products


def as_operator(A: Any, at_least: DTypeLike = np.float32, progress: bool | None = None) -> Operator:
    """A, to be computed in its own dtype or in `at_least`, whichever is wider."""
    if isinstance(A, Operator):
        if has_own_products(A):
            return SubclassOperator(A)
        return A.prepared(np.promote_types(A.dtype, at_least), progress)
    A = _unwrapped_matrix(A)
    if hasattr(A, "matvec"):
        return external_operator(A, at_least)
    if (given := number_dtype(A)) is None:
        A = as_numeric(A, "A")
        given = A.dtype
    if len(A.shape) != 2 or A.shape[1] == 0:
        raise ValueError(
            f"A has shape {A.shape}. Pass a matrix with one sensing vector in each row."
        )
    dtype = np.promote_types(working_dtype(given, "A"), at_least)
    return DaskOperator(A, dtype) if is_dask(A) else array_operator(A, dtype, progress)


def as_rows(A: Any, dtype: np.dtype[Any]) -> Array | None:
    """A matrix in memory as a C array: of `dtype`, or double if that would round it. Else None."""
    if type(A) is not np.ndarray or A.dtype is not dtype:
        if is_sparse(A) or isinstance(A, np.ndarray):
            A = as_numeric(A, "A")
        if type(A) is not np.ndarray or not np.can_cast(A.dtype, dtype, "same_kind"):
            return None
        dtype = dtype if np.can_cast(A.dtype, dtype) else in_double(dtype)
    return np.ascontiguousarray(A, dtype)


def is_list_or_frame(A: Any) -> bool:
    """Whether A is dense and in memory, but has yet to become an array."""
    return isinstance(A, list) or (column_names(A) is not None and not is_sparse_frame(A))


def flattened(A: Any) -> tuple[Any, tuple[int, int] | None]:
    """A stack of m matrices as m rows, with the shape of each. Any other A as it is, with None."""
    A = unwrapped(A)
    if hasattr(A, "shape") and len(A.shape) != 3:
        return A, None
    if not (isinstance(A, np.memmap) or is_dask(A)):
        A = as_numeric(A, "A")
    if A.ndim != 3:
        return A, None
    return A.reshape(len(A), A.shape[1] * A.shape[2]), A.shape[1:]


def result_shape(operator: Operator, y: Any) -> tuple[int, ...]:
    """The shape in which to return x. As in PyLops, an external operator's is flat if y is."""
    is_flat = isinstance(operator, ExternalOperator) and np.size(y) in np.shape(y)
    return operator.shape[1:] if is_flat else operator.signal_shape


def _unwrapped_matrix(A: Any) -> Any:
    """The matrix inside a wrapper, which the kernel reads faster itself."""
    if type(A) is np.ndarray:
        return unwrapped(A)
    if hasattr(A, "matvec"):
        from scipy.sparse.linalg import aslinearoperator

        return A.args[0] if type(A) is type(aslinearoperator(np.eye(1))) else A
    if has_sparse_gaps(A, filled_with_nan=True):
        raise ValueError(
            "A is a sparse frame whose gaps are NaN. If they mean zero, pass A.fillna(0)."
        )
    if is_sparse_frame(A):
        return A.sparse.to_coo() if all(dtype.fill_value == 0 for dtype in A.dtypes) else A
    return unwrapped(A)

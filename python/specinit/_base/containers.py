"""Arrays of numbers from the containers that users keep them in. A mask is never dropped."""

import copy
import math
import numbers
import os
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from .memory import require_memory
from .typing import Array

# How MATLAB and h5py name the parts of a complex number in an HDF5 file.
_COMPLEX_FIELDS = ("real", "imag"), ("r", "i")
# The types of None, pandas.NA and numpy.ma.masked.
_MISSING_TYPES = "NoneType", "NAType", "MaskedConstant"


def is_sparse(matrix: Any) -> bool:
    # Whoever made a sparse matrix has imported its module, so there is no need to load it here.
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(matrix))


def is_pandas(values: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(values, pandas.DataFrame | pandas.Series)


def is_sparse_frame(frame: Any) -> bool:
    """pandas offers `.sparse` only where every column is."""
    return is_pandas(frame) and frame.ndim == 2 and hasattr(frame, "sparse")


def is_xarray(values: Any) -> bool:
    return hasattr(type(values), "indexes") and hasattr(type(values), "variable")


def is_dask(array: Any) -> bool:
    return hasattr(array, "__dask_graph__") and array.__dask_graph__() is not None


def unwrapped(values: Any) -> Any:
    """The sparse matrix or Dask array inside a wrapper, which would otherwise be made dense."""
    if type(values) is np.ndarray:  # np.load returns a pickled matrix in an array of no axes
        return values.item() if values.dtype == object and values.ndim == 0 else values
    # Asking any other kind of xarray for its `.data` would load a file whole.
    if is_xarray(values) and (
        is_dask(values) or _is_pydata(getattr(values.variable, "_data", None))
    ):
        values = values.data
    if _is_pydata(values):
        is_matrix = values.ndim == 2 and values.fill_value == 0
        return values.asformat("coo").to_scipy_sparse() if is_matrix else values.todense()
    return values


def in_memory(values: Any) -> Any:
    """As `unwrapped`, with a Dask array computed. That keeps its mask, which NumPy would drop."""
    values = unwrapped(values)
    return unwrapped(values.compute()) if is_dask(values) else values


def _is_pydata(values: Any) -> bool:
    """Whether it is an array of the `sparse` package."""
    return hasattr(values, "asformat") and hasattr(values, "fill_value")


def number_dtype(values: Any) -> np.dtype[Any] | None:
    """The dtype of the numbers in an array, or None if they have to be read to tell."""
    dtype = getattr(values, "dtype", None)
    if not isinstance(dtype, np.dtype):
        return None
    if dtype.names in _COMPLEX_FIELDS:
        return np.result_type(dtype[0], dtype[1], np.complex64)
    return dtype if dtype.kind in "biufc" else None


def checked_sparse(matrix: Any, name: str) -> Any:
    """The matrix as CSR, CSC, BSR or COO. SciPy and the kernel would crash on a bad index."""
    try:
        if matrix.format == "coo":
            coordinates = matrix.coords if hasattr(matrix, "coords") else (matrix.row, matrix.col)
            type(matrix)((matrix.data, coordinates), matrix.shape)
            return matrix
        matrix = matrix if hasattr(matrix, "check_format") else matrix.tocsr()
        copy.copy(matrix).check_format()  # on a copy, because it also tidies
        if matrix.indptr[-1] <= 0 and matrix.indptr.any():  # which it lets pass
            raise ValueError("indptr must be a non-decreasing sequence")
    except ValueError as error:
        raise ValueError(
            f"{name} is a sparse matrix of shape {matrix.shape} with invalid indices: {error}. "
            "Number its rows and columns from 0."
        ) from None
    return matrix


def read_numbers(values: Any, name: str) -> tuple[Array, Array | None]:
    """A plain array, and its mask if any entry is masked. None and pandas' NA become NaN."""
    values = in_memory(values)
    if is_sparse(values):
        size = math.prod(values.shape) * values.dtype.itemsize
        require_memory(size, f"Making the sparse {name} dense", f"Check the shape of {name}.")
        return checked_sparse(values, name).toarray(), None
    _refuse_known_mistakes(values, name)
    try:
        given = _with_masks(values)
        array = np.asarray(given)
        if array.dtype == object and array.size and array.ndim and _is_vector(array.flat[0]):
            return read_numbers(array.tolist(), name)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from error

    mask = np.asarray(given.mask if hasattr(type(given), "mask") else False)
    if array.dtype.names:
        array, mask = _from_records(array, mask, name)
    elif array.dtype == object and array.ndim:
        array = _from_objects(array, column_names(values), name)
    if array.dtype.kind not in "biufc":
        raise TypeError(
            f"{name} is a {type(values).__name__} with dtype {array.dtype}. "
            "Pass an array of numbers, with no text or dates."
        )
    return array, np.broadcast_to(mask, array.shape) if mask.any() else None


def with_nan(values: Any, name: str) -> Array:
    """An array in which masked entries, None and pandas' NA have become NaN."""
    array, mask = read_numbers(values, name)
    return array if mask is None else np.where(mask, np.nan, array)


def column_names(table: Any) -> Any:
    """Those of an Arrow, pandas, polars or Dask table, or of a record array, or None."""
    if isinstance(table, np.ndarray):
        return table.dtype.names if number_dtype(table) is None else None
    if hasattr(type(table), "column_names"):
        return table.column_names
    return list(table.columns) if hasattr(type(table), "columns") else None


def _with_masks(values: Any) -> Any:
    """NumPy drops the masks of arrays that lie in a sequence, however deep."""
    if isinstance(values, list | tuple | deque):
        kinds = set(map(type, values))
        if any(hasattr(kind, "filled") or issubclass(kind, list | tuple | deque) for kind in kinds):
            parts = [_with_masks(part) for part in values]
            is_masked = any(hasattr(part, "filled") for part in parts)
            return np.ma.stack(parts) if is_masked else np.array(parts)
    return np.asanyarray(values)


def _is_vector(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim > 0)


def _refuse_known_mistakes(values: Any, name: str) -> None:
    """NumPy would take these for a single object, for their keys, or for numbers."""
    remedy = None
    if isinstance(values, str | os.PathLike):
        remedy = "Load the file, and pass the array."
    elif isinstance(values, Mapping):
        remedy = f"Pass one of its arrays. Its keys begin {list(islice(values, 5))}."
    elif isinstance(values, Iterator):
        remedy = "Pass an array, or feed its batches to an Accumulator."
    elif hasattr(type(values), "collect"):
        remedy = f"Pass {name}.collect()."
    elif isinstance(values, list | tuple) and values and is_sparse(values[0]):
        remedy = "Join its sparse rows with scipy.sparse.vstack."
    if remedy:
        raise TypeError(f"{name} is a {type(values).__name__}, not an array. {remedy}")
    if hasattr(type(values), "collect_schema"):  # polars turns dates into numbers
        for column, dtype in values.collect_schema().items():
            if dtype.is_temporal():
                raise _not_a_number(name, f"values of type {dtype}", column)


def _from_records(array: Array, mask: Array, name: str) -> tuple[Array, Array]:
    """Complex numbers stored as pairs, or else a table with one field for each column."""
    fields = array.dtype.names or ()
    for field in fields:
        if array[field].dtype.kind not in "biufc":
            raise _not_a_number(name, f"values of dtype {array.dtype[field]}", field)
    if mask.dtype.names:
        mask = np.stack([mask[field] for field in fields], axis=-1)
    if fields not in _COMPLEX_FIELDS:
        return np.stack([array[field] for field in fields], axis=-1), mask
    pairs = np.empty(array.shape, number_dtype(array))
    pairs.real, pairs.imag = (array[field] for field in fields)
    return pairs, np.asarray(mask.any(axis=-1)) if mask.ndim else mask


def _from_objects(array: Array, columns: Any, name: str) -> Array:
    kinds = set(map(type, array.flat))
    missing = {kind for kind in kinds if kind.__name__ in _MISSING_TYPES}
    foreign = {kind for kind in kinds - missing if not issubclass(kind, numbers.Number | np.bool_)}
    if foreign:
        at = next(at for at, entry in np.ndenumerate(array) if type(entry) in foreign)
        column = None if array.ndim != 2 else at[1] if columns is None else columns[at[1]]
        raise _not_a_number(name, f"{array[at]!r:.40} in row {at[0]}", column)
    if missing:
        is_missing = np.vectorize(lambda entry: type(entry) in missing, otypes=[bool])
        array = np.where(is_missing(array), np.nan, array)
    values = np.array(array.tolist()).reshape(array.shape)
    return values.astype(float) if values.dtype == object else values  # such as Decimal


def _not_a_number(name: str, what: str, column: Any) -> TypeError:
    where = name if column is None else f"Column {column!r} of {name}"
    return TypeError(f"{where} has {what}, but must hold numbers. Drop it or convert it first.")


def has_sparse_gaps(frame: Any, filled_with_nan: bool) -> bool:
    """Whether a pandas frame has sparse columns with gaps that read as NaN, or as a number."""
    dtypes = frame.dtypes if is_pandas(frame) and frame.ndim == 2 else ()
    return any(
        hasattr(dtype, "fill_value")
        and sys.modules["pandas"].isna(dtype.fill_value) == filled_with_nan
        and frame.iloc[:, at].sparse.density < 1
        for at, dtype in enumerate(dtypes)
    )

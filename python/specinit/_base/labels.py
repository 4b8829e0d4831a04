"""Matching labelled data by their labels, so that position never silently stands in for them."""

from typing import Any

import numpy as np

from .containers import column_names, is_dask, is_pandas, is_xarray
from .typing import Array


def has_no_labels(values: Any) -> bool:
    """A quick test for the usual case: a plain array without named fields."""
    return type(values) is np.ndarray and values.dtype.names is None


def row_labels(values: Any) -> Any:
    """The pandas Index along the first axis of a pandas or xarray object, or None."""
    return _index_along(values, 0)


def column_labels(table: Any) -> list[Any] | None:
    labels = _index_along(table, 1)
    labels = column_names(table) if labels is None else labels
    return None if labels is None else list(labels)


def more_telling(first: list[Any] | None, second: list[Any] | None) -> list[Any] | None:
    """Of two sets of labels that go together, the first, unless it is missing or only numbering."""
    return second if second and (first is None or _is_numbering(first)) else first


def _index_along(values: Any, axis: int) -> Any:
    if is_xarray(values) and values.ndim > axis:
        return values.indexes.get(values.dims[axis])
    if is_pandas(values) and values.ndim > axis:
        return values.axes[axis]
    return values.index.compute() if axis == 0 and _is_dask_frame(values) else None


def _is_dask_frame(values: Any) -> bool:
    return is_dask(values) and hasattr(type(values), "index")


def _is_numbering(labels: Any) -> bool:
    """0, 1, 2, ... is what pandas gives to data that came without labels."""
    return np.array_equal(np.asarray(labels, object), np.arange(len(labels)))


def matching_order(labels: Any, wanted: Any, name: str, other: str) -> Array | None:
    """Where each of the `wanted` labels stands in `labels`, or None to go by position."""
    if labels is None or wanted is None or len(labels) != len(wanted):
        return None
    if (hasattr(labels, "equals") and labels.equals(wanted)) or list(labels) == list(wanted):
        return None
    places = {label: place for place, label in enumerate(labels)}
    order = np.array([places.get(label, -1) for label in wanted])
    # Numbering says nothing where no label is shared. Where some are, it may or may not be meant.
    if _is_numbering(labels) or _is_numbering(wanted):
        if order.max() < 0:
            return None
    elif np.array_equal(np.sort(order), np.arange(len(order))):
        return order
    mine, theirs = next(pair for pair in zip(labels, wanted, strict=True) if pair[0] != pair[1])
    raise ValueError(
        f"The labels of {name} differ from those of {other}: {mine!r} stands against "
        f"{theirs!r} in the index. Reindex one by the other, or pass arrays to go by position."
    )


def in_order_of(wanted: Any, values: Any, name: str, other: str) -> Any:
    """`values`, with its rows in the order of the `wanted` labels if both have labels."""
    order = None if wanted is None else matching_order(row_labels(values), wanted, name, other)
    if order is None:
        return values
    values = values.compute() if _is_dask_frame(values) else values
    return values.iloc[order] if is_pandas(values) else values[order]


def matched_to_rows(A: Any, y: Any) -> Any:
    """y in the order of the rows of A."""
    if type(y) is np.ndarray:
        return y
    if is_xarray(A) and is_xarray(y):
        shared = [dim for dim in y.dims if dim in A.dims and y.sizes[dim] > 1]
        if shared and shared[0] != A.dims[0]:
            raise ValueError(
                f"y runs along {shared[0]!r}, but A has the dimensions {A.dims}. "
                f"Pass A.transpose({shared[0]!r}, ...)."
            )
    if _index_along(y, 1) is not None and len(y) == 1:
        y = y.T
    return y if row_labels(y) is None else in_order_of(row_labels(A), y, "y", "A")


def like_measurements(values: Array, A: Any, y: Any) -> Array:
    """From one value for each row of A, to the order and the shape in which y was given."""
    given = y.T if _index_along(y, 1) is not None and len(y) == 1 else y
    labels, wanted = row_labels(given), row_labels(A)
    if labels is None or wanted is None:
        return values.reshape(np.shape(y) or values.shape)
    order = matching_order(labels, wanted, "y", "A")
    shape = (len(values),) if _is_dask_frame(y) else np.shape(y)
    return (values if order is None else values[np.argsort(order)]).reshape(shape)


def with_columns_like_rows(table: Any, name: str) -> Any:
    """A square table whose columns bear its rows' labels, with both in one order."""
    rows, columns = _index_along(table, 0), _index_along(table, 1)
    if rows is None or columns is None or set(rows) != set(columns):
        return table
    return in_order_of(rows, table.T, f"the columns of {name}", "its rows").T

"""Turning what users pass into clean values, or into an error that names the cause."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from .arrays import max_abs
from .containers import read_numbers, with_nan
from .labels import matched_to_rows
from .typing import Array

_DOUBLE = np.dtype(float)


class IndexValueError(IndexError, ValueError):
    """An index out of range is bad input, and also what NumPy users catch as an IndexError."""


def as_scalar(value: Any) -> Any:
    """Files return a number as an array of one entry."""
    return value.item() if getattr(value, "size", None) == 1 and hasattr(value, "item") else value


def as_count(value: Any, name: str, least: int = 1) -> int:
    """A whole number. Floats such as 1e6 count as one."""
    if type(value) is not int:
        value = as_scalar(value)
        whole = isinstance(value, numbers.Real) and float(value).is_integer()
        if not whole or isinstance(value, bool):
            raise TypeError(f"{name} is {value!r}. Pass a whole number.")
    if value < least:
        raise ValueError(f"{name} is {value}. Pass a whole number of at least {least}.")
    return int(value)


def as_number(value: Any, name: str, *, above: float = -math.inf) -> float:
    value = as_scalar(value)
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} is {value!r}. Pass a real number.")
    number = float(value)
    if not above < number < math.inf:
        bound = f" above {above:g}" if above > -math.inf else ""
        raise ValueError(f"{name} is {number}. Pass a finite number{bound}.")
    return number


def as_shape(shape: Any) -> tuple[int, int]:
    sizes = np.asarray(shape, object).ravel()
    if len(sizes) != 2:
        raise ValueError(f"shape is {shape!r}. Pass the two sizes of the matrix, (n1, n2).")
    return as_count(sizes[0], "shape[0]"), as_count(sizes[1], "shape[1]")


def check_choice(value: Any, name: str, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}. Choose from {', '.join(map(repr, choices))}.")


def check_callable(function: Any, name: str, example: str) -> None:
    if not callable(function) or isinstance(function, type):
        arrived = f"the class {function.__name__}" if isinstance(function, type) else None
        raise TypeError(
            f"{name} is {arrived or 'of type ' + type(function).__name__}. "
            f"Pass a vectorised function, such as {example}."
        )


def as_numeric(values: Any, name: str) -> Array:
    """A plain array of numbers, without a copy where there is one already."""
    if type(values) is np.ndarray and values.dtype.kind in "biufc":
        return values
    array, mask = read_numbers(values, name)
    if mask is not None:
        raise ValueError(
            f"{name} has masked entries, which have no meaning here. Drop or fill them first."
        )
    return array


def check_finite(values: Array, name: str, advice: str = "Drop or replace such entries.") -> None:
    if values.dtype == np.float64 and values.flags.c_contiguous and max_abs(values) < math.inf:
        return
    finite = np.isfinite(values)
    if not finite.all():
        where = np.argwhere(~finite)[0].tolist()
        raise ValueError(
            f"{name} must be finite, without NaN or infinity, but has {values[tuple(where)]} "
            f"at {where}. {advice}"
        )


def as_real(values: Any, name: str) -> Array:
    """A contiguous float64 array."""
    array = as_numeric(values, name)
    if array.dtype.kind == "c":
        raise TypeError(
            f"{name} is complex ({array.dtype}), but must be real. "
            "Take its real part or its squared magnitude."
        )
    return np.asarray(array, _DOUBLE, "C")


def as_points(values: Any, name: str) -> Array:
    """Distinct finite numbers, ascending."""
    points = as_real(values, name).ravel()
    check_finite(points, name)
    return np.unique(points)


def as_indices(values: Any, name: str, size: int, wrap: bool = False) -> Array:
    """Positions from 0 to size - 1. With `wrap`, negative ones count from the end."""
    array = as_numeric(values, name)
    if array.dtype.kind not in "iu" and (
        array.dtype.kind != "f" or np.any(array != np.floor(array))
    ):
        raise TypeError(
            f"{name} has dtype {array.dtype} and is not all whole numbers. Pass indices."
        )
    lowest, highest = (array.min(), array.max()) if array.size else (0, 0)
    if array.size and (highest >= size or lowest < (-size if wrap else 0)):
        raise IndexValueError(
            f"{name} holds {highest if highest >= size else lowest}, which is out of range for a "
            f"size of {size}. Number rows and columns from 0."
        )
    indices = array.astype(np.int64, copy=False)
    return indices % size if lowest < 0 else indices


def as_ratios(alpha: Any) -> Array:
    ratios = as_real(alpha, "alpha")
    valid = (ratios > 0) & (ratios < np.inf)
    if not valid.all():
        raise ValueError(f"alpha holds {ratios[~valid][0]}. Pass finite, positive ratios m / n.")
    return ratios


def as_measurements(y: Any, shape: tuple[int, ...], A: Any, may_lack: bool = False) -> Array:
    """`y` as a finite float64 vector, in the order of the rows of A if both have labels.

    It may come as a column, a row, or shaped like `A @ x`. With `may_lack`, entries that are NaN or
    masked are missing, and stay NaN.
    """
    y = matched_to_rows(A, y)
    array = as_real(with_nan(y, "y") if may_lack else y, "y")
    if array.shape == shape and array.ndim == 1 and max_abs(array) < math.inf:
        return array
    rows = math.prod(shape)
    if array.shape not in ((rows,), shape, (rows, 1), (1, rows)):
        expected = f"has {rows} rows" if len(shape) == 1 else f"measures shape {shape}"
        transposed = getattr(A, "shape", ())[1:] == (array.size,)
        raise ValueError(
            f"y has shape {array.shape}, but A {expected}. "
            "Pass one sensing vector per row and one measurement for each."
            + (" A looks transposed, as MATLAB's arrays are in HDF5 files." if transposed else "")
        )
    if not may_lack:
        check_finite(array, "y", "Drop those measurements, with their rows of A.")
    elif not max_abs(array) < math.inf:
        check_finite(np.where(np.isnan(array), 0, array), "y", "Mark a missing one with NaN.")
    return array.reshape(rows)


def evaluate(function: Any, points: Array, name: str) -> Array:
    """A user's real elementwise function. It gets a copy, in case it works in place."""
    try:
        values = function(points.copy())
    except (TypeError, ValueError) as error:
        error.add_note(f"{name} was called with an array. For scalar code, use np.vectorize.")
        raise
    return as_returned(values, points, name)


def as_returned(values: Any, points: Array, name: str) -> Array:
    """What an elementwise function returned for `points`."""
    values = as_real(values, name)
    if values.shape != points.shape:
        raise ValueError(
            f"{name} has shape {values.shape} for an argument of shape {points.shape}. "
            "Pass a vectorised function that returns one value for each element."
        )
    return values


def check_elementwise(T: Any, y: Array) -> None:
    """Refuse a T, such as y / y.mean(), whose value depends on the rest of the batch."""
    few = y[:: max(1, len(y) // 32)]
    with np.errstate(all="ignore"):
        whole = evaluate(T, few, "T(y)")
        halves = [evaluate(T, part, "T(y)") for part in np.array_split(few, 2) if len(part)]
    apart = np.concatenate(halves)
    if (whole != apart).any() and not np.allclose(whole, apart, rtol=1e-9, atol=0, equal_nan=True):
        raise ValueError(
            "T is not elementwise: T(y) changes with the other values in the batch. "
            "Compute statistics such as y.mean() beforehand, and use them as constants."
        )


class NonFiniteDesign(ValueError):
    def __init__(
        self,
        message: str = "A has NaN or infinity in a row that is used, or entries so large that "
        "their products overflow. Drop or replace those rows, or rescale A.",
    ) -> None:
        super().__init__(message)

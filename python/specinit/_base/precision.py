"""The four dtypes that the kernel computes in, and the choice between them."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

KERNEL_DTYPES = tuple(np.dtype(code) for code in "fdFD")


def as_kernel_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    chosen = np.dtype(dtype)
    if chosen not in KERNEL_DTYPES:
        raise TypeError(f"dtype is {chosen}. Choose float32, float64, complex64 or complex128.")
    return chosen


def working_dtype(dtype: DTypeLike, name: str) -> np.dtype[Any]:
    """Single precision stays single; every other numeric type is computed in double."""
    given = np.dtype(dtype)
    if given.kind not in "biufc":
        raise TypeError(f"{name} has dtype {given}. Pass real or complex numbers.")
    return np.dtype(given.char if given.char in "fF" else "D" if given.kind == "c" else "d")


def in_double(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype("D" if dtype.kind == "c" else "d")


def in_single(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype("F" if dtype.kind == "c" else "f")


def is_single(dtype: np.dtype[Any]) -> bool:
    return dtype.char in "fF"


def is_moderate(square: float) -> bool:
    """Whether a sum of squares is so far from the ends of the range that no rescaling is needed."""
    return 1e-140 < square < 1e140

"""How close an estimate is to the truth, up to what the measurements cannot tell."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._base.arrays import max_abs
from ._base.checks import as_numeric, check_finite
from ._base.labels import in_order_of, row_labels
from ._base.precision import KERNEL_DTYPES, in_double, is_moderate
from ._base.typing import Array


def squared_cosine(a: ArrayLike, b: ArrayLike) -> float:
    """|<a, b>|^2 / (|a|^2 |b|^2): 1 for parallel arrays and 0 for orthogonal ones."""
    a, b = _pair(a, b, "a", "b")
    aa, bb, ab = _native.core.inner_products(a, b)
    if not (is_moderate(aa) and is_moderate(bb)):
        a, b = _divided(a, _scale(a, "a")), _divided(b, _scale(b, "b"))
        aa, bb, ab = _native.core.inner_products(a, b)
    return min(1.0, abs(ab) ** 2 / (aa * bb))


def distance(x: ArrayLike, truth: ArrayLike) -> float:
    """The least |c x - truth| / |truth| over signs or global phases c."""
    x, truth, (xx, tt, overlap), factor = _with_products(*_pair(x, truth, "x", "truth"), "x")
    square = xx + tt - 2 * abs(overlap)
    if square < 0.01 * tt:  # most digits of the difference have cancelled
        square = _native.core.squared_misfit(x, truth, overlap / abs(overlap))
    return factor * math.sqrt(square / tt)


def factor_distance(X: ArrayLike, truth: ArrayLike) -> float:
    """The least |X Q - truth| / |truth| over rotations Q, for n x r factors."""
    X, truth, (xx, tt, _), factor = _with_products(*_pair(X, truth, "X", "truth"), "X")
    if truth.ndim not in (1, 2):
        raise ValueError(f"truth has shape {truth.shape}. Pass n x r factors.")
    shape, dtype = (len(truth), -1), in_double(X.dtype)
    X, truth = np.asarray(X, dtype).reshape(shape), np.asarray(truth, dtype).reshape(shape)
    overlaps = X.conj().T @ truth
    square = xx + tt - 2 * np.linalg.svd(overlaps, compute_uv=False).sum()
    if square < 0.01 * tt:
        left, _, right = np.linalg.svd(overlaps)
        square = _native.core.squared_misfit(X @ (left @ right), truth, 1)
    return factor * math.sqrt(square / tt)


def _pair(first: Any, second: Any, first_name: str, second_name: str) -> tuple[Array, Array]:
    """Two contiguous arrays of one dtype, with their entries in the same order."""
    second = in_order_of(row_labels(first), second, second_name, first_name)
    a, b = as_numeric(first, first_name), as_numeric(second, second_name)
    if a.size == 0 or (a.shape != b.shape and a.squeeze().shape != b.squeeze().shape):
        raise ValueError(
            f"{first_name} has shape {a.shape} and {second_name} has shape {b.shape}. "
            "Pass two non-empty arrays of one shape."
        )
    dtype = a.dtype
    if dtype is not b.dtype or dtype not in KERNEL_DTYPES:
        dtype = in_double(np.result_type(a, b))
    return np.asarray(a, dtype, "C"), np.asarray(b, dtype, "C")


def _with_products(
    x: Array, truth: Array, name: str
) -> tuple[Array, Array, tuple[float, float, complex], float]:
    """The pair with its squares in range, its inner products, and a factor for its distance."""
    products = _native.core.inner_products(x, truth)
    if is_moderate(products[0]) and is_moderate(products[1]):
        return x, truth, products, 1.0
    check_finite(x, name)
    scale = _scale(truth, "truth")
    # Once x dwarfs the truth, its distance is in proportion to its size.
    x_scale = max(scale, max_abs(x) / 1e50)
    x, truth = _divided(x, x_scale), _divided(truth, scale)
    return x, truth, _native.core.inner_products(x, truth), x_scale / scale


def _divided(values: Array, scale: float) -> Array:
    """Part by part, because complex division overflows on the tiniest numbers."""
    dtype = in_double(values.dtype)
    return (values.astype(dtype).ravel().view(float) / scale).view(dtype).reshape(values.shape)


def _scale(values: Array, name: str) -> float:
    check_finite(values, name)
    if not (largest := max_abs(values)):
        raise ValueError(f"{name} is zero, so it has no direction or scale. Pass a nonzero array.")
    return largest

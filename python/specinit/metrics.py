"""How close an estimate is to the truth, up to what the measurements cannot tell."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._base.arrays import max_abs
from ._base.checks import as_numeric, check_finite
from ._base.labels import in_order_of, row_labels
from ._base.precision import in_double, is_moderate
from ._base.typing import Array


def squared_cosine(a: ArrayLike, b: ArrayLike) -> float:
    """The alignment |<a, b>|^2 / (|a|^2 |b|^2), which the theory calls rho.

    Parameters
    ----------
    a, b : array_like
        Two nonzero arrays of one shape, real or complex.

    Returns
    -------
    float
        1 for parallel arrays, and 0 for orthogonal ones.

    Examples
    --------
    >>> import specinit as si
    >>> si.squared_cosine([1, 0], [-3, 3])
    0.5
    """
    a, b = _pair(a, b, "a", "b")
    aa, bb = _square(a), _square(b)
    if not (is_moderate(aa) and is_moderate(bb)):
        a, b = _divided(a, _scale(a, "a")), _divided(b, _scale(b, "b"))
        aa, bb = _square(a), _square(b)
    return min(1.0, float(abs(np.vdot(a, b))) ** 2 / (aa * bb))


def distance(x: ArrayLike, truth: ArrayLike) -> float:
    """The relative error of a signal, up to a sign or a global phase.

    Parameters
    ----------
    x : array_like
        The estimate.
    truth : array_like
        The true signal, of the same shape and not zero.

    Returns
    -------
    float
        The least |c x - truth| / |truth| over numbers c with |c| = 1.

    Examples
    --------
    >>> import specinit as si
    >>> si.distance([-3, 0], [3, 4])
    0.8
    """
    x, truth = _pair(x, truth, "x", "truth")
    return _procrustes_distance(x.reshape(-1, 1), truth.reshape(-1, 1), "x")


def factor_distance(X: ArrayLike, truth: ArrayLike) -> float:
    """The relative error of an n x r factor, up to a rotation.

    Parameters
    ----------
    X : array_like
        The estimate, n x r.
    truth : array_like
        The true factor, of the same shape and not zero.

    Returns
    -------
    float
        The least |X Q - truth| / |truth| over orthogonal or unitary r x r matrices Q.

    Examples
    --------
    >>> import specinit as si
    >>> round(si.factor_distance([[0, 1], [2, 0]], [[1, 0], [0, 2]]), 9)
    0.0
    """
    X, truth = _pair(X, truth, "X", "truth")
    if truth.ndim not in (1, 2):
        raise ValueError(f"truth has shape {truth.shape}. Pass n x r factors.")
    return _procrustes_distance(X.reshape(len(truth), -1), truth.reshape(len(truth), -1), "X")


def _procrustes_distance(X: Array, truth: Array, name: str) -> float:
    """With X^H truth = U S V^H, the best Q is U V^H, and leaves |X|^2 + |truth|^2 - 2 trace S."""
    xx, tt, factor = _square(X), _square(truth), 1.0
    if not (is_moderate(xx) and is_moderate(tt)):
        check_finite(X, name)
        scale = _scale(truth, "truth")
        # Once X dwarfs the truth, its distance is in proportion to its size.
        x_scale = max(scale, max_abs(X) / 1e50)
        X, truth, factor = _divided(X, x_scale), _divided(truth, scale), x_scale / scale
        xx, tt = _square(X), _square(truth)
    overlaps = np.vdot(X, truth).reshape(1, 1) if X.shape[1] == 1 else X.conj().T @ truth
    left, values, right = np.linalg.svd(overlaps)
    square = xx + tt - 2 * values.sum()
    if square < 0.01 * tt:  # two digits or more have cancelled
        square = _square(np.dot(X, left @ right) - truth)
    return factor * math.sqrt(square / tt)


def _pair(first: Any, second: Any, first_name: str, second_name: str) -> tuple[Array, Array]:
    """Two contiguous arrays in double precision, with their entries in the same order."""
    second = in_order_of(row_labels(first), second, second_name, first_name)
    a, b = as_numeric(first, first_name), as_numeric(second, second_name)
    if a.size == 0 or (a.shape != b.shape and a.squeeze().shape != b.squeeze().shape):
        raise ValueError(
            f"{first_name} has shape {a.shape} and {second_name} has shape {b.shape}. "
            "Pass two non-empty arrays of one shape."
        )
    dtype = in_double(np.result_type(a, b))
    return np.asarray(a, dtype, "C"), np.asarray(b, dtype, "C")


def _square(values: Array) -> float:
    return float(np.vdot(values, values).real)


def _divided(values: Array, scale: float) -> Array:
    """Part by part, because complex division overflows on the tiniest numbers."""
    return (values.ravel().view(float) / scale).view(values.dtype).reshape(values.shape)


def _scale(values: Array, name: str) -> float:
    check_finite(values, name)
    if not (largest := max_abs(values)):
        raise ValueError(f"{name} is zero, so it has no direction or scale. Pass a nonzero array.")
    return largest

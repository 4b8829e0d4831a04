"""How close an estimate is to the truth, up to what the measurements cannot tell."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._base.checks import as_numeric, check_finite, in_double
from ._base.typing import Array


def _pair(first: Any, second: Any, names: tuple[str, str]) -> tuple[Array, Array]:
    a, b = as_numeric(first, names[0]), as_numeric(second, names[1])
    if a.squeeze().shape != b.squeeze().shape or a.size == 0:
        raise ValueError(
            f"{names[0]} has shape {a.shape} and {names[1]} has shape {b.shape}. "
            "Pass two non-empty arrays of one shape."
        )
    check_finite(a, names[0])
    check_finite(b, names[1])
    dtype = in_double(np.result_type(a, b))
    return a.astype(dtype).reshape(b.shape), b.astype(dtype)


def _peak(values: Array, name: str) -> float:
    """Dividing by the largest magnitude keeps squares in range."""
    peak = float(np.abs(values).max())
    if peak == 0:
        raise ValueError(f"{name} is zero, so it has no direction or scale. Pass a nonzero array.")
    return peak


def squared_cosine(a: ArrayLike, b: ArrayLike) -> float:
    """|<a, b>|^2 / (|a|^2 |b|^2): 1 for parallel arrays and 0 for orthogonal ones."""
    a, b = _pair(a, b, ("a", "b"))
    a, b = a / _peak(a, "a"), b / _peak(b, "b")
    return min(1.0, float(abs(np.vdot(a, b)) ** 2 / (np.vdot(a, a) * np.vdot(b, b)).real))


def distance(x: ArrayLike, truth: ArrayLike) -> float:
    """The least |c x - truth| / |truth| over signs or global phases c."""
    x, truth = _pair(x, truth, ("x", "truth"))
    return _aligned_error(x.reshape(-1, 1), truth.reshape(-1, 1))


def factor_distance(X: ArrayLike, truth: ArrayLike) -> float:
    """The least |X Q - truth| / |truth| over rotations Q, for n x r factors."""
    X, truth = _pair(X, truth, ("X", "truth"))
    if truth.ndim not in (1, 2):
        raise ValueError(f"truth has shape {truth.shape}. Pass n x r factors.")
    return _aligned_error(X.reshape(len(X), -1), truth.reshape(len(X), -1))


def _aligned_error(X: Array, truth: Array) -> float:
    peak = _peak(truth, "truth")
    X, truth = X / peak, truth / peak
    left, _, right = np.linalg.svd(X.conj().T @ truth)
    return float(np.linalg.norm(X @ (left @ right) - truth) / np.linalg.norm(truth))

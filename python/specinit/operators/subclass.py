"""A user's own subclass of Operator, with its products checked and converted."""

from __future__ import annotations

import numpy as np

from .._base.checks import as_numeric
from .._base.typing import Array
from .base import Operator

_FAST_PATHS = "map_rows", "sized_product", "weighted_sum", "gram", "squared_norms"


def has_own_products(A: Operator) -> bool:
    return _is_users(A, "forward") or _is_users(A, "adjoint")


class SubclassOperator(Operator):
    """Of its fast paths, only the user's own are taken. A built-in parent's describe the parent."""

    def __init__(self, A: Operator) -> None:
        if not hasattr(A, "signal_shape"):
            raise TypeError(f"{type(A).__name__} must call super().__init__(shape, dtype).")
        super().__init__(A.shape, A.dtype)
        self._A, self.projection_dtype = A, A.projection_dtype
        self.signal_shape, self.measurement_shape = A.signal_shape, A.measurement_shape
        self.is_copy, self.copy_error = A.is_copy, A.copy_error
        self.offers_copy = _is_users(A, "low_precision")
        vars(self).update({name: getattr(A, name) for name in _FAST_PATHS if _is_users(A, name)})

    def forward(self, X: Array) -> Array:
        shape = self.shape[0], len(X)
        return _checked(self._A.forward(X), "forward", shape, self.projection_dtype)

    def adjoint(self, U: Array) -> Array:
        shape = U.shape[1], self.shape[1]
        return _checked(self._A.adjoint(U), "adjoint", shape, self.signal_dtype)

    def low_precision(self, weights: Array | None = None) -> Operator | None:
        copy = self._A.low_precision(weights) if self.offers_copy else None
        return SubclassOperator(copy) if copy and has_own_products(copy) else copy


def _is_users(A: Operator, method: str) -> bool:
    return not getattr(type(A), method).__module__.startswith(f"{__package__}.")


def _checked(
    result: Array, method: str, shape: tuple[int, int], dtype: np.dtype[np.generic]
) -> Array:
    values = as_numeric(result, f"The result of A.{method}")
    if values.shape != shape:
        raise ValueError(
            f"A.{method} returned shape {values.shape}, not {shape}. Signals are the rows of a "
            "(b, n) array, and their projections are the columns of an (m, b) array."
        )
    if values.dtype.kind == "c" and dtype.kind != "c":
        raise TypeError(
            f"A.{method} returned {values.dtype}, but A is real. Give it a complex dtype."
        )
    return np.asarray(values, dtype, "C")

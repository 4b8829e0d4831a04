"""A dense matrix in 16-bit integers, for sweeps of many signals at once."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _native
from .. import _tuning as tuning
from .._base.typing import Array
from .base import Operator
from .rows import RowFunction, RowSums


class PackedOperator(Operator):
    """diag(row_factors) M, for a single-precision M whose entries are of one size.

    Each row of X is a signal of its own, with its own map and sums. Signals are of `dtype`.
    """

    is_copy, copy_error = True, tuning.PACKED_ERROR

    def __init__(self, matrix: Array, row_factors: Array, dtype: np.dtype[Any]) -> None:
        super().__init__(matrix.shape, matrix.dtype)
        self.signal_dtype, self.projection_dtype = dtype, np.promote_types(dtype, matrix.dtype)
        self._design = _native.core.PackedDesign(matrix, row_factors)

    @property
    def precision(self) -> str:
        return "int16"

    def forward(self, X: Array) -> Array:
        return self._design.forward(self._widened(X)).T

    def adjoint(self, U: Array) -> Array:
        raise NotImplementedError("The kernel applies it only within a sweep.")

    def product(self, weights: Array, X: Array) -> Array:
        """With one row of weights, or with one for each signal."""
        return self._sweep(_native.core.RowMap.weighting(weights), X)[1]

    def map_rows(self, function: RowFunction, X: Array) -> tuple[RowSums, Array]:
        """The sums are columns, with an entry for each signal."""
        assert function.compiled
        sums, back = self._sweep(function.compiled, X)
        return RowSums(*sums[:, :, None]), back

    def _sweep(self, row_map: Any, X: Array) -> tuple[Array, Array]:
        sums, back = self._design.sweep(self._widened(X), row_map)
        return sums, back if back.dtype == X.dtype else np.ascontiguousarray(back.real)

    def _widened(self, X: Array) -> Array:
        """Under a real M, a real X stays real, and takes half the time."""
        return np.asarray(X, np.promote_types(X.dtype, self.dtype), "C")

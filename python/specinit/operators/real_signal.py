"""A complex matrix that acts on real signals only."""

from __future__ import annotations

import numpy as np

from .._base.typing import Array
from ..linalg.gram import DiagonalGram, Gram
from .base import Operator
from .rows import RowFunction, RowSums, WeightedSum


class RealSignalOperator(Operator):
    """x -> M x for real x. Its adjoint is Re(M^H u), and so its D is the real part of that of M."""

    def __init__(self, matrix: Operator) -> None:
        super().__init__(matrix.shape, np.finfo(matrix.dtype).dtype)
        self.matrix, self.projection_dtype = matrix, matrix.projection_dtype
        self.signal_shape, self.measurement_shape = matrix.signal_shape, matrix.measurement_shape
        self.is_copy, self.copy_error = matrix.is_copy, matrix.copy_error

    @property
    def precision(self) -> str:
        return self.matrix.precision

    def forward(self, X: Array) -> Array:
        return self.matrix.forward(X.astype(complex))

    def adjoint(self, U: Array) -> Array:
        return _real_part(self.matrix.adjoint(np.asarray(U, complex)))

    def map_rows(self, function: RowFunction, X: Array) -> tuple[RowSums, Array]:
        sums, values = self.matrix.map_rows(function, X.astype(complex))
        return sums, _real_part(values)

    def sized_product(self, weights: Array, X: Array) -> WeightedSum:
        product = self.matrix.sized_product(weights, X.astype(complex))
        return WeightedSum(_real_part(product.values), product.size)

    def weighted_sum(self, weights: Array) -> WeightedSum:
        total = self.matrix.weighted_sum(weights)
        return WeightedSum(_real_part(total.values), total.size)

    def gram(self, weights: Array, scales: Array, factored: bool = True) -> Gram:
        gram = self.matrix.gram(weights, scales, factored)
        return gram if isinstance(gram, DiagonalGram) else super().gram(weights, scales, factored)

    def squared_norms(self, column_weights: Array, offset: float) -> tuple[Array, Array]:
        return self.matrix.squared_norms(column_weights, offset)

    def low_precision(self, weights: Array | None = None) -> Operator | None:
        copy = self.matrix.low_precision(weights)
        return copy and RealSignalOperator(copy)


def on_real_signals(operator: Operator) -> Operator:
    return RealSignalOperator(operator) if operator.dtype.kind == "c" else operator


def _real_part(values: Array) -> Array:
    return np.ascontiguousarray(values.real)

"""A matrix of a complex dtype whose entries are all real."""

from __future__ import annotations

import numpy as np

from .._base.typing import Array
from .base import Operator
from .real_signal import RealSignalOperator


class RealEntriesOperator(RealSignalOperator):
    """Real signals then have real projections."""

    def __init__(self, matrix: Operator) -> None:
        super().__init__(matrix)
        self.projection_dtype = self.signal_dtype

    map_rows = Operator.map_rows

    def forward(self, X: Array) -> Array:
        return np.ascontiguousarray(super().forward(X).real)

    def low_precision(self, weights: Array | None = None) -> Operator | None:
        copy = self.matrix.low_precision(weights)
        return copy and RealEntriesOperator(copy)


def as_real_if_it_is(operator: Operator) -> Operator:
    if operator.dtype.kind != "c" or operator.has_imaginary_part():
        return operator
    return RealEntriesOperator(operator)

"""SciPy and PyLops linear operators, which offer only their products."""

from typing import Any

import numpy as np

from .._base.typing import Array
from .base import Costs, Design


class OperatorDesign(Design):
    on_kernel_threads = False

    def __init__(self, operator: Any, dtype: np.dtype[Any]) -> None:
        m, n = map(int, operator.shape)
        super().__init__((m, n), dtype)
        self.operator = operator
        # Forming D takes n products, so it pays only where a solver would take about as many.
        product = 20 + 2e4 / max(1, m)
        self.costs = Costs(product, product * n * 0.6, 1)

    def forward(self, vectors: Array) -> Array:
        return self._apply(self.operator.matvec, self.operator.matmat, vectors.T)

    def adjoint(self, values: Array) -> Array:
        try:
            products = self._apply(self.operator.rmatvec, self.operator.rmatmat, values)
        except (NotImplementedError, TypeError) as error:
            raise TypeError(
                "A is a LinearOperator whose adjoint could not be applied. Give it an rmatvec."
            ) from error
        return np.ascontiguousarray(products.T)

    def _apply(self, to_vector: Any, to_matrix: Any, columns: Array) -> Array:
        # A copy, in case the operator works in place. Matrix products pay only on wider blocks.
        columns = columns.astype(self.dtype)
        if columns.shape[1] > 3:
            images = np.asarray(to_matrix(columns))
        else:
            images = np.stack([np.ravel(to_vector(column.copy())) for column in columns.T], axis=1)
        if images.dtype.kind == "c" and self.dtype.kind != "c":
            raise TypeError(
                f"A declares dtype {self.operator.dtype}, but returned {images.dtype}. "
                "Build the operator with a complex dtype."
            )
        return np.ascontiguousarray(images, self.double)

"""SciPy and PyLops linear operators, which offer only their products."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from .._base.checks import peak
from .._base.memory import memory_limit
from .._base.seeds import Purpose, stream_for
from .._base.typing import Array
from .base import Costs, Design, WeightedSum, evening_weights
from .blocks import ArrayDesign
from .gaussian import draw

_FIRST_PROBES, _MOST_PROBES = 4, 48
_MOST_STORED_BYTES = 256 << 20


class OperatorDesign(Design):
    on_kernel_threads = False

    def __init__(self, operator: Any, dtype: np.dtype[Any]) -> None:
        m, n = map(int, operator.shape)
        super().__init__((m, n), dtype)
        self.operator = operator
        # Forming D takes n products, so it pays only where a solver would take about as many.
        product = 20 + 2e4 / max(1, m)
        self.costs = Costs(product, product * n * 0.3, 1)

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

    def weighted_sum(self, weights: Array) -> WeightedSum:
        # Beyond this n, the dense accumulation costs more than n products with a fast adjoint.
        stored = self._stored(most_columns=1500)
        return stored.weighted_sum(weights) if stored else super().weighted_sum(weights)

    def for_many_passes(self) -> Design:
        # A solver takes more products than this.
        return self._stored(most_columns=64) or self

    def _stored(self, most_columns: int) -> Design | None:
        """The entries, at one product for each column."""
        m, n = self.shape
        size = m * n * self.dtype.itemsize
        if not m or n > most_columns or size > min(_MOST_STORED_BYTES, memory_limit() / 8):
            return None
        self.adjoint(np.zeros((m, 1), self.double))  # a missing one is refused at every size
        units = np.eye(n, dtype=self.dtype)
        return ArrayDesign(
            self._images(self.operator.matvec, self.operator.matmat, units), self.dtype
        )

    def squares(self, column_weights: Array, floor: float) -> tuple[Array, Array]:
        (m, n), scales = self.shape, np.sqrt(column_weights)
        rows = self._probe(lambda probe: self.forward(probe * scales)[:, 0], n)
        roots = np.sqrt(evening_weights(rows, floor))
        return rows, self._probe(lambda probe: self.adjoint((probe * roots).T)[0], m)

    def _probe(self, image_of: Callable[[Array], Array], size: int) -> Array:
        """The mean square of the images of random vectors, or its average if it is level."""
        stream, total = stream_for(0, Purpose.START), np.zeros(1)
        for count in range(1, _MOST_PROBES + 1):
            total = (
                total + np.abs(image_of(draw((1, size), self.double, stream, count * size))) ** 2
            )
            if count == _FIRST_PROBES and total.all():
                # The log of a mean of k squared normals has a variance of about 2 / (k - 1).
                chance = 2 / (count * (2 if self.dtype.kind == "c" else 1) - 1)
                if np.log(total).var() < 1.3 * chance and total.max() < 10 * total.mean():
                    return np.full(len(total), total.mean() / count)
        return total / _MOST_PROBES

    def _apply(self, to_vector: Any, to_matrix: Any, columns: Array) -> Array:
        return np.array(self._images(to_vector, to_matrix, columns), self.double, order="C")

    @np.errstate(over="ignore", invalid="ignore")  # the solvers deal with what is not finite
    def _images(self, to_vector: Any, to_matrix: Any, columns: Array) -> Array:
        """Operators get copies, in case they work in place, and may reuse their output."""

        def image_of(column: Array) -> Array:
            return self._checked(to_vector(column.astype(self.dtype))).ravel()

        count = columns.shape[1]
        if count > 3:  # matrix products pay only on wider blocks
            # SciPy's own matmat goes wrong if matvec reuses its output, or needs flat vectors.
            mix = draw((count,), np.dtype(float), (0, 0))
            expected = image_of(np.einsum("jc,c->j", columns, mix)).astype(self.double)
            with suppress(ValueError):
                images = self._checked(to_matrix(columns.astype(self.dtype)))
                if peak(np.einsum("ic,c->i", images, mix) - expected) <= 1e-4 * peak(expected):
                    return images
        first = image_of(columns[:, 0])
        rows = np.empty((count, len(first)), self.dtype)
        rows[0] = first
        for c in range(1, count):
            rows[c] = image_of(columns[:, c])
        return rows.T

    def _checked(self, result: Any) -> Array:
        images = np.asarray(result)
        if images.dtype.kind == "c" and self.dtype.kind != "c":
            raise TypeError(
                f"A declares dtype {self.operator.dtype}, but returned {images.dtype}. "
                "Build the operator with a complex dtype."
            )
        return images

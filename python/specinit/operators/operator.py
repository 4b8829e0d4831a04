"""Linear operators, such as SciPy's and PyLops's, which offer only their products."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .._base.arrays import max_abs
from .._base.checks import as_numeric
from .._base.memory import memory_limit
from .._base.precision import working_dtype
from .._base.seeds import Purpose, stream_for
from .._base.typing import Array
from .base import Costs, Design, WeightedSum, evening_weights
from .blocks import ArrayDesign
from .gaussian import draw

_FIRST_PROBES, _MOST_PROBES = 4, 48
_MOST_STORED_BYTES = 256 << 20


def operator_design(operator: Any, at_least: DTypeLike) -> Design:
    """For anything with `shape`, `matvec` and `rmatvec`."""
    shape: Any = getattr(operator, "shape", ())
    if len(shape) != 2 or shape[1] == 0:
        raise ValueError(
            f"A is an operator of shape {shape}. Give it the shape (m, n) of a matrix."
        )
    given = getattr(operator, "dtype", None)
    if given is None:
        given = np.asarray(operator.matvec(np.zeros(shape[1]))).dtype
    dtype = np.promote_types(working_dtype(given, "A"), at_least)
    design = OperatorDesign(operator, dtype)
    if dtype.kind != "c" or shape[0] == 0:
        return design

    # Only a map from real signals has an adjoint that makes a random complex vector real.
    back = design.adjoint(draw((shape[0], 1), design.double, stream_for(0, Purpose.START)))
    if back.real.any() and not back.imag.any():
        return RealSignalDesign(operator, dtype)
    if not getattr(operator, "clinear", True):
        raise ValueError(
            "A has clinear=False: it is not linear in a complex signal, and its adjoint is not "
            "real. Pass it as an operator on the signal's real and imaginary parts."
        )
    return design


def _own_shape(operator: Any, name: str, size: int) -> tuple[int, ...]:
    """PyLops's. Another operator may mean something else by the same name."""
    sizes = np.asarray(getattr(operator, name, ()))
    is_shape = sizes.ndim == 1 and sizes.dtype.kind == "i" and sizes.prod() == size
    return tuple(sizes.tolist()) if is_shape else (size,)


class OperatorDesign(Design):
    on_kernel_threads = False

    def __init__(self, operator: Any, dtype: np.dtype[Any]) -> None:
        m, n = map(int, operator.shape)
        super().__init__((m, n), dtype)
        self.operator = operator
        self.measurement_shape = _own_shape(operator, "dimsd", m)
        self.signal_shape = _own_shape(operator, "dims", n)
        # Forming D takes n products, so it pays only where a solver would take about as many.
        product = 20 + 2e4 / max(1, m)
        self.costs = Costs(product, product * n * 0.3, 1)

    def forward(self, vectors: Array) -> Array:
        return np.array(self._images("", vectors.T), self.double, order="C")

    def adjoint(self, values: Array) -> Array:
        try:
            products = self._images("r", values)
        except (AttributeError, NotImplementedError, TypeError) as error:
            raise TypeError(
                "A is an operator whose adjoint could not be applied. Give it an rmatvec."
            ) from error
        return np.array(products.T, self.double, order="C")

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
        return ArrayDesign(self._images("", units), self.dtype)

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

    @np.errstate(over="ignore", invalid="ignore")  # the solvers deal with what is not finite
    def _images(self, prefix: str, columns: Array) -> Array:
        """Products by matvec or matmat, or with the prefix "r", by those of the adjoint.

        Operators get copies, in case they work in place, and may reuse their output.
        """
        size = self.shape[1 if prefix else 0]

        def image_of(column: Array) -> Array:
            return self._call(f"{prefix}matvec", column, size).ravel()

        count = columns.shape[1]
        if count > 3 and hasattr(self.operator, f"{prefix}matmat"):  # it pays only on wider blocks
            # SciPy's own matmat goes wrong if matvec reuses its output, or needs flat vectors.
            mix = draw((count,), np.dtype(float), (0, 0))
            expected = image_of(np.einsum("jc,c->j", columns, mix)).astype(self.double)
            with suppress(ValueError, NotImplementedError):
                images = self._call(f"{prefix}matmat", columns, size * count)
                if max_abs(np.einsum("ic,c->i", images, mix) - expected) <= 1e-4 * max_abs(
                    expected
                ):
                    return images
        rows = np.empty((count, size), self.dtype)
        for c in range(count):
            rows[c] = image_of(columns[:, c])
        return rows.T

    def _call(self, method: str, argument: Array, size: int) -> Array:
        result = getattr(self.operator, method)(argument.astype(self.dtype))
        images = as_numeric(result, f"The result of A.{method}")
        if images.size != size:
            raise ValueError(
                f"A has shape {self.shape}, but its {method} returned shape {images.shape}."
            )
        if images.dtype.kind == "c" and self.dtype.kind != "c":
            raise TypeError(
                f"A declares dtype {self.dtype}, but returned {images.dtype}. "
                "Build the operator with a complex dtype."
            )
        return images


class _ComplexExtension:
    """The complex matrix M of an operator that is given on real x as M x, and Re(M^H u) back."""

    def __init__(self, operator: Any, dtype: np.dtype[Any]) -> None:
        self._operator, self._real = operator, np.finfo(dtype).dtype
        self.shape = operator.shape

    def matvec(self, x: Array) -> Array:
        image = np.array(self._operator.matvec(x.real.astype(self._real)), x.dtype)
        if x.imag.any():
            image += 1j * self._operator.matvec(x.imag.astype(self._real))
        return image

    def rmatvec(self, u: Array) -> Array:
        # Im(M^H u) = Re(M^H (-i u))
        turned, real = -1j * u, np.real(self._operator.rmatvec(u)).copy()
        return real + 1j * np.real(self._operator.rmatvec(turned))


class RealSignalDesign(OperatorDesign):
    """Complex images of real signals, as of a real FFT. D is then real: Re(A^H diag(z) A) / m."""

    real_signal = True

    def __init__(self, operator: Any, dtype: np.dtype[Any]) -> None:
        super().__init__(operator, np.finfo(dtype).dtype)
        self._complex = OperatorDesign(_ComplexExtension(operator, dtype), dtype)
        self._plain = OperatorDesign(operator, dtype)

    def forward(self, vectors: Array) -> Array:
        return self._complex.forward(vectors)

    def adjoint(self, values: Array) -> Array:
        return np.ascontiguousarray(self._plain.adjoint(values).real)

    def weighted_sum(self, weights: Array) -> WeightedSum:
        return Design.weighted_sum(self, weights)

    def for_many_passes(self) -> Design:
        return self._complex.for_many_passes()

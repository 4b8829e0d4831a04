"""Linear operators such as SciPy's and PyLops's, which offer only their products."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _tuning as tuning
from .._base.arrays import max_abs
from .._base.checks import as_numeric
from .._base.memory import memory_limit
from .._base.precision import working_dtype
from .._base.seeds import fixed_normals
from .._base.typing import Array
from .arrays import DenseOperator
from .base import Operator
from .real_signal import RealSignalOperator
from .rows import WeightedSum


def external_operator(A: Any, at_least: DTypeLike) -> ExternalOperator:
    """For anything with `shape`, `matvec` and `rmatvec`."""
    shape: Any = getattr(A, "shape", ())
    if len(shape) != 2 or shape[1] == 0:
        raise ValueError(
            f"A is an operator of shape {shape}. Give it the shape (m, n) of a matrix."
        )
    given = getattr(A, "dtype", None)
    if given is None:
        given = np.asarray(A.matvec(np.zeros(shape[1]))).dtype
    dtype = np.promote_types(working_dtype(given, "A"), at_least)
    operator = ExternalOperator(A, dtype)
    if dtype.kind != "c" or shape[0] == 0:
        return operator

    # Only a map from real signals has an adjoint that makes a random complex vector real.
    back = operator.adjoint(fixed_normals((shape[0], 1), operator.projection_dtype))
    if back.real.any() and not back.imag.any():
        return ExternalOperator(A, dtype, real_signal=True)
    if not getattr(A, "clinear", True):
        raise ValueError(
            "A has clinear=False: it is not linear in a complex signal, and its adjoint is not "
            "real. Pass it as an operator on the signal's real and imaginary parts."
        )
    return operator


class ExternalOperator(Operator):
    """With `real_signal`, A maps real signals to complex values, as a real FFT does."""

    def __init__(self, A: Any, dtype: np.dtype[Any], real_signal: bool = False) -> None:
        m, n = map(int, A.shape)
        super().__init__((m, n), np.finfo(dtype).dtype if real_signal else dtype)
        self._A, self._entry_dtype = A, dtype
        self.projection_dtype = np.promote_types(dtype, float)
        self.measurement_shape = _own_shape(A, "dimsd", m)
        self.signal_shape = _own_shape(A, "dims", n)

    def forward(self, X: Array) -> Array:
        images = self._products(X.T, "matvec", "matmat", self.dtype, self.shape[0])
        return np.array(images, self.projection_dtype, order="C")

    def adjoint(self, U: Array) -> Array:
        try:
            images = self._products(U, "rmatvec", "rmatmat", self._entry_dtype, self.shape[1])
        except (AttributeError, NotImplementedError, TypeError) as error:
            raise TypeError(
                "A is an operator whose adjoint could not be applied. Give it an rmatvec."
            ) from error
        images = images if self.dtype.kind == "c" else images.real
        return np.array(images.T, self.signal_dtype, order="C")

    def weighted_sum(self, weights: Array) -> WeightedSum:
        stored = self.stored() if self.shape[1] <= tuning.MOST_COLUMNS_STORED_FOR_D else None
        return stored.weighted_sum(weights) if stored else super().weighted_sum(weights)

    def stored(self) -> Operator | None:
        """The entries, at one product for each column, if there is room for them."""
        (m, n), dtype = self.shape, self._entry_dtype
        room = min(tuning.MOST_STORED_BYTES, tuning.MEMORY_SHARE * memory_limit())
        if not 0 < m * n * dtype.itemsize <= room:
            return None
        self.adjoint(np.zeros((m, 1)))  # a missing one is refused at every size
        entries = self._products(np.eye(n, dtype=self.dtype), "matvec", "matmat", self.dtype, m)
        matrix = DenseOperator(entries, dtype)
        return matrix if dtype == self.dtype else RealSignalOperator(matrix)

    @np.errstate(over="ignore", invalid="ignore")  # the solvers deal with what is not finite
    def _products(
        self, columns: Array, of_vector: str, of_matrix: str, dtype: np.dtype[Any], size: int
    ) -> Array:
        """The images of the columns, each of `size` entries, by one of the two named methods.

        A gets copies in `dtype`, in case it works in place, and may reuse its output.
        """

        def image_of(column: Array) -> Array:
            return self._call(of_vector, column.astype(dtype), size).ravel()

        count = columns.shape[1]
        if count >= tuning.LEAST_MATMAT_COLUMNS and hasattr(self._A, of_matrix):
            # SciPy's own matmat goes wrong if matvec reuses its output, or needs flat vectors.
            mix = fixed_normals((count,), np.dtype(float))
            expected = image_of(np.einsum("jc,c->j", columns, mix)).astype(self.projection_dtype)
            with suppress(ValueError, NotImplementedError):
                images = self._call(of_matrix, columns.astype(dtype), size * count)
                error = max_abs(np.einsum("ic,c->i", images, mix) - expected)
                if error <= tuning.MATMAT_AGREEMENT * max_abs(expected):
                    return images
        rows = np.empty((count, size), self._entry_dtype)
        for c in range(count):
            rows[c] = image_of(columns[:, c])
        return rows.T

    def _call(self, method: str, argument: Array, size: int) -> Array:
        images = as_numeric(getattr(self._A, method)(argument), f"The result of A.{method}")
        if images.size != size:
            raise ValueError(
                f"A has shape {self.shape}, but its {method} returned shape {images.shape}."
            )
        if images.dtype.kind == "c" and self._entry_dtype.kind != "c":
            raise TypeError(
                f"A declares dtype {self.dtype}, but returned {images.dtype}. "
                "Build the operator with a complex dtype."
            )
        return images


def _own_shape(A: Any, name: str, size: int) -> tuple[int, ...]:
    """PyLops's. Another operator may mean something else by the same name."""
    sizes = np.asarray(getattr(A, name, ()))
    is_shape = sizes.ndim == 1 and sizes.dtype.kind == "i" and sizes.prod() == size
    return tuple(sizes.tolist()) if is_shape else (size,)

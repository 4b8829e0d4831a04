"""What a solver may ask of a sensing matrix."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import _tuning as tuning
from .._base.checks import NonFiniteDesign
from .._base.precision import as_kernel_dtype, in_double, is_single
from .._base.seeds import fixed_normals
from .._base.typing import Array
from ..linalg.gram import FactoredGram, Gram, ImplicitGram
from ..linalg.products import mirrored
from ..linalg.rounding import has_finite_diagonal
from .rows import RowFunction, RowSums, WeightedSum, equilibration, weighting


class Operator(ABC):
    """An m x n sensing matrix A, as every solver sees it.

    A subclass defines `forward` and `adjoint`. The other methods are built on those two, and may be
    overridden with faster ways to the same result. Signals travel in (b, n) blocks, one in each
    row. Their projections are (m, b), one measurement in each row. Both are in double precision.

    Parameters
    ----------
    shape : tuple of int
        (m, n).
    dtype : dtype
        float32, float64, complex64 or complex128: the field of the signals, and the precision in
        which products are computed.

    Attributes
    ----------
    shape, dtype
        As given.
    signal_shape, measurement_shape : tuple of int
        The shapes in which users hold x and y. By default (n,) and (m,).
    signal_dtype, projection_dtype : dtype
        Those of blocks: float64 or complex128. They differ only where a complex A acts on real
        signals.
    is_copy : bool
        Whether this is a copy, whose products do not read the user's A.
    copy_error : float
        The relative error of a copy from `low_precision`, and otherwise 0.

    Examples
    --------
    >>> import numpy as np, specinit as si
    >>> class Subtracted(si.Operator):
    ...     'B - C, without forming it.'
    ...     def __init__(self, B, C):
    ...         super().__init__(B.shape, B.dtype)
    ...         self.B, self.C = B, C
    ...     def forward(self, X):
    ...         return self.B @ X.T - self.C @ X.T
    ...     def adjoint(self, U):
    ...         return U.T @ self.B - U.T @ self.C
    >>> B, C = si.standard_normal((2, 200, 20), seed=0)
    >>> si.phase_retrieval(Subtracted(B, C), (B - C)[:, 0] ** 2).status
    'solved'
    """

    is_copy = False
    copy_error = 0.0

    def __init__(self, shape: tuple[int, int], dtype: DTypeLike) -> None:
        self.shape, self.dtype = shape, as_kernel_dtype(dtype)
        self.signal_dtype = self.projection_dtype = in_double(self.dtype)
        self.measurement_shape: tuple[int, ...] = shape[:1]
        self.signal_shape: tuple[int, ...] = shape[1:]

    @property
    def precision(self) -> str:
        """The name of the type in which the entries are multiplied."""
        return self.dtype.name

    @abstractmethod
    def forward(self, X: Array) -> Array:
        """A x for each row x of X, as the columns of a new (m, b) array."""

    @abstractmethod
    def adjoint(self, U: Array) -> Array:
        """A^H u for each column u of U, as the rows of a new (b, n) array."""

    def map_rows(self, function: RowFunction, X: Array) -> tuple[RowSums, Array]:
        """The function's sums, and A^H function(A X): in one read of A, where that can be done."""
        sums, values = function(np.asarray(self.forward(X), self.projection_dtype))
        return sums, np.asarray(self.adjoint(values), self.signal_dtype, "C")

    def product(self, weights: Array, X: Array) -> Array:
        """A^H diag(weights) A x for each row x of X."""
        return self.sized_product(weights, X).values

    def sized_product(self, weights: Array, X: Array) -> WeightedSum:
        """That product, with the size sum_i |weights_i| |a_i^H X|^2."""
        sums, values = self.map_rows(weighting(weights), X)
        return WeightedSum(values, sums.value)

    def weighted_sum(self, weights: Array) -> WeightedSum:
        """A new array with the lower triangle of A^H diag(weights) A, and scratch above it."""
        m, n = self.shape
        total, size = np.empty((n, n), self.signal_dtype), 0.0
        step = max(1, min(n, tuning.BLOCK_ENTRIES // max(m, n)))
        for first in range(0, n, step):
            units = np.eye(min(step, n - first), n, first, dtype=self.signal_dtype)
            columns = self.sized_product(weights, units)
            total[first : first + step], size = columns.values.conj(), size + columns.size
        # The unit vectors give the trace, and their rounding errors add up like a random matrix.
        return WeightedSum(total, size / math.sqrt(n))

    def gram(self, weights: Array, scales: Array, factored: bool = True) -> Gram:
        """The Gram matrix of diag(sqrt(weights)) A diag(scales). Formed only if `factored`."""

        def form() -> Array:
            total = self.weighted_sum(weights).values
            if not has_finite_diagonal(total):
                raise NonFiniteDesign
            matrix = mirrored(total, 1, total)
            matrix *= scales
            matrix *= scales[:, None]
            return matrix

        if factored:
            in_double_precision = tuning.DOUBLE_PIVOT_PER_COLUMN * self.shape[1]
            single = is_single(self.dtype)
            return FactoredGram(
                form, tuning.SINGLE_GRAM_ROUNDING if single else in_double_precision
            )
        return ImplicitGram(lambda X: scales * self.product(weights, scales * X))

    def squared_norms(self, column_weights: Array, offset: float) -> tuple[Array, Array]:
        """Weighted squared norms of the rows and of the columns, or estimates of them.

        Parameters
        ----------
        column_weights : ndarray
            The weights c.
        offset : float
            Sets the weights of the rows: w_i = 1 / (r_i + offset), or 1 if it is infinite.

        Returns
        -------
        rows : ndarray
            r_i = sum_j c_j |A_ij|^2.
        columns : ndarray
            sum_i w_i |A_ij|^2.
        """
        (m, n), real = self.shape, self.signal_dtype.kind != "c"

        def row_sample(which: int) -> Array:
            probe = fixed_normals((1, n), self.signal_dtype, which)
            return self.forward(probe * np.sqrt(column_weights))[:, 0]

        def column_sample(which: int) -> Array:
            probe = fixed_normals((m, 1), self.projection_dtype, which)
            return self.adjoint(probe * roots[:, None])[0]

        # For a normal vector g, the mean of |M g|^2 is the squared norms of the rows of M.
        rows = _mean_square(row_sample, real)
        roots = np.sqrt(equilibration(rows, offset))
        columns = _mean_square(column_sample, real)
        # The adjoint on real signals drops the imaginary half.
        return rows, columns if self.signal_dtype == self.projection_dtype else 2 * columns

    def has_imaginary_part(self) -> bool:
        """Whether any entry has one."""
        probe = fixed_normals((1, self.shape[1]), np.dtype(float)).astype(self.signal_dtype)
        return bool(self.forward(probe).imag.any())

    def low_precision(self, weights: Array | None = None) -> Operator | None:
        """A less precise copy that is quicker to apply, of the rows of nonzero weight, or None."""
        return None

    def prepared(self, dtype: np.dtype[Any], progress: bool | None) -> Operator:
        """The operator for one call of a solver: in `dtype` if it can, and with its own scratch."""
        return self


def _mean_square(sample: Callable[[int], Array], real: bool) -> Array:
    """The variance of each entry of normal samples, or their common variance if they look alike."""
    total, most = np.zeros(1), tuning.MOST_PROBED_REALS // (1 if real else 2)
    for count in range(1, most + 1):
        total = total + np.abs(sample(count)) ** 2
        if count == tuning.FIRST_PROBES and _could_be_equal(total, count if real else 2 * count):
            return np.full(len(total), total.mean() / count)
    return total / most


def _could_be_equal(sums: Array, k: int) -> bool:
    """Whether sums of k squared real normals scatter as they would if all had one variance."""
    # The log of such a sum has a variance of about 2 / (k - 1).
    return bool(
        sums.all()
        and np.log(sums).var() < tuning.PROBE_SCATTER * 2 / (k - 1)
        and sums.max() < tuning.PROBE_OUTLIER * sums.mean()
    )

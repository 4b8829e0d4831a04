"""What a solver may ask of a sensing matrix."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _native
from .._base.precision import in_double
from .._base.typing import Array

if TYPE_CHECKING:
    from .._native._core import RowMap


class Costs(NamedTuple):
    """Rough nanoseconds of one core for each row that is read. They steer choices, not results."""

    product: float
    accumulate: float
    block: int  # how many vectors a product takes for little more than the price of one
    rough_product: float = math.inf  # with the design that `rough` returns


@dataclass
class WeightedSum:
    """A sum over rows with weights z, and its size with weights |z|, where no terms cancel.

    Rounding error is in proportion to the size, however small the sum.
    """

    values: Array
    size: float

    def __add__(self, other: "WeightedSum") -> "WeightedSum":
        return WeightedSum(self.values + other.values, self.size + other.size)


def multiply_add_time(dtype: np.dtype[Any]) -> float:
    """Nanoseconds for one multiply-add of two entries, in the dense kernels."""
    per_byte = {"avx512": 0.0025, "avx2": 0.005}.get(_native.instruction_set, 0.014)
    return per_byte * dtype.itemsize * (2 if dtype.kind == "c" else 1)


def evening_weights(row_squares: Array, floor: float) -> Array:
    """1 / (row_squares + floor), or 1 for an infinite floor. Rows of zeros get no weight."""
    live = row_squares != 0
    if floor == math.inf:
        return live.astype(float)
    return np.divide(1, row_squares + floor, where=live, out=np.zeros(len(live)))


class Design(ABC):
    """An m x n linear map. Blocks of b vectors are (b, n) arrays, and their images (m, b) arrays.

    Both are C-contiguous and in double precision, whatever `dtype` the products are computed in.
    """

    costs: Costs
    # Whether products run on the kernel's threads. If not, solvers keep to one thread in between,
    # so that two thread pools do not spin against each other.
    on_kernel_threads = True
    # Whether A^H A is known to be diagonal.
    orthogonal_columns = False
    # Whether this is a copy, whose passes do not read the user's A.
    is_copy = False
    # Whether A acts on real signals only, although its images are complex.
    real_signal = False
    # The relative error of the design that `rough` returns.
    rough_error = 3e-5

    def __init__(self, shape: tuple[int, int], dtype: np.dtype[Any]) -> None:
        self.shape, self.dtype = shape, dtype
        self.double = in_double(dtype)
        self.measurement_shape: tuple[int, ...] = shape[:1]
        self.signal_shape: tuple[int, ...] = shape[1:]

    @abstractmethod
    def forward(self, vectors: Array) -> Array:
        """A V"""

    @abstractmethod
    def adjoint(self, values: Array) -> Array:
        """A^H W"""

    def product(self, weights: Array, vectors: Array) -> Array:
        """A^H (z * (A V))"""
        return self.sized_product(weights, vectors).values

    def sized_product(self, weights: Array, vectors: Array) -> WeightedSum:
        """The product, with the size sum_i |z_i| |a_i^H V|^2."""
        values = self.forward(vectors)
        size = _native.core.RowMap.weighting(weights).apply(values[None], 0)[0]
        return WeightedSum(self.adjoint(values), size)

    def sweep(self, row_map: "RowMap", vectors: Array) -> tuple[Array, Array]:
        """The map's two sums over the rows, and A^H map(A V)."""
        values = self.forward(vectors)
        return np.array(row_map.apply(values[None], 0)), self.adjoint(values)

    @abstractmethod
    def squares(self, column_weights: Array, floor: float) -> tuple[Array, Array]:
        """sum_j |A_ij|^2 c_j for each row and sum_i w_i |A_ij|^2 for each column, or estimates.

        The w_i are those of `evening_weights`.
        """

    def weighted_sum(self, weights: Array) -> WeightedSum:
        """A new array whose lower triangle is that of A^H diag(z) A. The rest of it is scratch.

        Its size is an estimate of the norm of A^H diag(|z|) A.
        """
        m, n = self.shape
        total, size = np.empty((n, n), self.double), 0.0
        step = max(1, min(n, 2**21 // max(m, n)))
        for first in range(0, n, step):
            units = np.eye(min(step, n - first), n, first, dtype=self.double)
            columns = self.sized_product(weights, units)
            total[first : first + step], size = columns.values.conj(), size + columns.size
        # The unit vectors give the trace, and their rounding errors add up like a random matrix.
        return WeightedSum(total, size / math.sqrt(n))

    def for_many_passes(self) -> "Design":
        """The same matrix, in the form that suits a solver which reads it dozens of times."""
        return self

    def rough(self, weights: Array | None = None) -> "Design | None":
        """The rows of nonzero weight, less precise but quicker to multiply by, if possible."""
        return None

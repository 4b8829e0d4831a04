"""What is done to each row's projections between A and A^H, and the sums that come of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import _native
from .._base.typing import Array
from ..linalg.products import row_squares

if TYPE_CHECKING:
    from .._native._core import RowMap


class RowSums(NamedTuple):
    """Numbers, or for many signals an array of each."""

    value: Any  # the function's own sum, such as a loss
    misfit: Any  # a sum of squared residuals, by which progress is judged


@dataclass(frozen=True)
class RowFunction:
    """Maps (m, b) projections, row by row, to their sums and to new (m, b) values.

    `definition` is NumPy. `compiled` is the same in the kernel, which can fuse it into a read of A.
    """

    definition: Callable[[Array], tuple[RowSums, Array]]
    compiled: RowMap | None = None

    def __call__(self, projections: Array) -> tuple[RowSums, Array]:
        """The projections may be overwritten."""
        if self.compiled is None:
            return self.definition(projections)
        values = np.ascontiguousarray(projections)
        return RowSums(*self.compiled.apply(values[None], 0)), values


def weighting(weights: Array) -> RowFunction:
    """Multiplies row i by z_i. Its value is sum |z_i| |u_i|^2."""

    def definition(projections: Array) -> tuple[RowSums, Array]:
        size = np.sum(np.abs(weights) * row_squares(projections))
        return RowSums(size, 0), weights[:, None] * projections

    return RowFunction(definition, _native.core.RowMap.weighting(weights))


@dataclass
class WeightedSum:
    """A sum over rows with weights z, and its size with weights |z|, where no terms cancel.

    Rounding error is in proportion to the size, however small the sum.
    """

    values: Array
    size: float

    def __add__(self, other: WeightedSum) -> WeightedSum:
        return WeightedSum(self.values + other.values, self.size + other.size)


def equilibration(squares: Array, offset: float = 0.0) -> Array:
    """The weights 1 / (squares + offset), or 1 for an infinite offset. Zeros get no weight."""
    nonzero = squares != 0
    if offset == math.inf:
        return nonzero.astype(float)
    return np.divide(1, squares + offset, where=nonzero, out=np.zeros(len(squares)))


def add_up(parts: Iterable[Any]) -> Any:
    """The sum, kept in the first part. None if there are no parts."""
    remaining = iter(parts)
    total = next(remaining, None)
    for part in remaining:
        total += part
    return total

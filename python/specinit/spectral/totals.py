"""The sums behind an accumulator, and the precision in which each batch is summed."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _tuning as tuning
from .._base.precision import in_double, is_single
from .._base.typing import Array
from ..linalg.eigen import EigenSolver
from ..linalg.products import mirrored
from ..linalg.rounding import has_finite_diagonal, sum_rounding
from ..operators import Operator, as_operator
from ..operators.rows import WeightedSum
from .matrix import weighted_sum


@dataclass(frozen=True)
class Totals:
    """All that is known of some rows. It is never changed, so no failure can spoil it."""

    values: Array  # the lower triangle of sum z a a^H, in double precision
    count: int = 0
    weighted: bool = False  # whether any weight was not zero
    size: float = 0.0  # of the sum, with which its rounding error grows
    single_size: float = 0.0  # the part of that which was summed in single precision
    seen: Array | None = None  # a few of the measurements

    def absorbing(self, other: "Totals") -> "Totals":
        """The totals of both. They take over this one's array."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.add(self.values, other.values, out=self.values)
        if not (has_finite_diagonal(values) and math.isfinite(self.size + other.size)):
            raise ValueError(
                "A and T(y) are so large that the sum of all rows would overflow, so these were "
                "not added. Rescale A or T(y)."
            )
        seen = [part for part in (self.seen, other.seen) if part is not None]
        return Totals(
            values,
            self.count + other.count,
            self.weighted or other.weighted,
            self.size + other.size,
            self.single_size + other.single_size,
            thinned(np.sort(np.concatenate(seen))) if seen else None,
        )


def thinned(y: Array) -> Array:
    """Evenly spaced measurements, and both extremes."""
    return np.append(y[:: 1 + len(y) // tuning.MOST_SEEN], (y.min(), y.max()))


class BatchSummer:
    """Sums a stream's batches: in single precision if they are, and if that should be enough."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._double = in_double(dtype)
        self._last_needed_double = False
        # The size of the stream's top eigenvalue, and how many rows it had when that was found.
        self._top, self._top_count = 0.0, 0

    def totals_of(
        self, A: Any, operator: Operator, y: Array, weights: Array, earlier: Totals
    ) -> Totals:
        single, weighted = is_single(operator.dtype), bool(weights.any())
        if single and self._last_needed_double:
            operator = as_operator(A, self._double)
        total = weighted_sum(operator, weights, copies=2)
        if single and weighted:
            self._last_needed_double = not self._suits_single(total, weights, earlier)
            if self._last_needed_double and is_single(operator.dtype):
                del total
                operator = as_operator(A, self._double)
                total = weighted_sum(operator, weights, copies=2)
        single_size = total.size if is_single(operator.dtype) else 0.0
        values = total.values.astype(self._double, copy=False)  # real signals give a real sum
        return Totals(values, len(y), weighted, total.size, single_size, thinned(y))

    def _suits_single(self, batch: WeightedSum, weights: Array, earlier: Totals) -> bool:
        """Whether the top eigenvalues should dwarf the rounding error of batches like this one."""
        least = (
            sum_rounding(np.dtype("f"))
            * batch.size
            / (tuning.SINGLE_SHARE_OF_TOL * tuning.SINGLE_EIGEN_TOL)
        )
        bulk, mean = _bulk_eigenvalue(batch.values), weights.mean()
        if bulk < least or mean >= 0:
            return bulk >= least
        # A bulk at mean(z) < 0 can leave the top near zero: under the optimal T it may fall like
        # max(z) n / m. Where that would be too low, it is measured, each time that m has doubled.
        n, count = len(batch.values), earlier.count + len(weights)
        if bulk * weights.max() / -mean * n / count >= least:
            return True
        if count >= 2 * self._top_count:
            D = earlier.values + batch.values
            solver = EigenSolver(n, D.dtype, tol=tuning.TOP_SIZE_TOL)
            found = solver.run(mirrored(D, 1 / count, D), tuning.TOP_SIZE_PASSES)
            self._top, self._top_count = abs(found.values[0]), count
        return self._top * len(weights) >= least


def _bulk_eigenvalue(total: Array) -> float:
    """The size of a typical eigenvalue of a lower triangle, from a few of its columns.

    The lower quartile ignores what means, large units and heavy rows add to a few eigenvalues, and
    also one that is near zero by chance.
    """
    step = math.ceil(len(total) / tuning.BULK_COLUMNS)
    values = np.sort(np.abs(np.linalg.eigvalsh(total[::step, ::step])))
    return float(values[(len(values) - 1) // 4])

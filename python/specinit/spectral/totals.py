"""The sums behind an accumulator, and the precision in which each batch is summed."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.precision import in_double, is_single
from .._base.typing import Array
from ..operators import Design, WeightedSum, as_design
from .eigen import SINGLE_TOL, EigenSolver
from .matrix import has_finite_diagonal, mirrored, weighted_sum
from .rounding import bulk_eigenvalue, sum_rounding

# Two functions T are compared on about this many of the measurements seen.
_MOST_SEEN = 256
# Single precision may use up this much of the tolerance. The rest is for an eigenvalue that falls.
_SHARE_OF_TOL = 0.7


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
    return np.append(y[:: 1 + len(y) // _MOST_SEEN], (y.min(), y.max()))


class BatchSummer:
    """Sums a stream's batches: in single precision if they are, and if that should be enough."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self._double = in_double(dtype)
        self._last_needed_double = False
        # The size of the stream's top eigenvalue, and how many rows it had when that was found.
        self._top, self._top_count = 0.0, 0

    def totals_of(
        self, A: Any, design: Design, y: Array, weights: Array, earlier: Totals
    ) -> Totals:
        single, weighted = is_single(design.dtype), bool(weights.any())
        if single and self._last_needed_double:
            design = as_design(A, self._double)
        total = weighted_sum(design, weights, copies=2)
        if single and weighted:
            self._last_needed_double = not self._suits_single(total, weights, earlier)
            if self._last_needed_double and is_single(design.dtype):
                del total
                design = as_design(A, self._double)
                total = weighted_sum(design, weights, copies=2)
        single_size = total.size if is_single(design.dtype) else 0.0
        values = total.values.astype(self._double, copy=False)  # real signals give a real sum
        return Totals(values, len(y), weighted, total.size, single_size, thinned(y))

    def _suits_single(self, batch: WeightedSum, weights: Array, earlier: Totals) -> bool:
        """Whether the top eigenvalues should dwarf the rounding error of batches like this one."""
        least = sum_rounding(np.dtype("f")) * batch.size / (_SHARE_OF_TOL * SINGLE_TOL)
        bulk, mean = bulk_eigenvalue(batch.values), weights.mean()
        if bulk < least or mean >= 0:
            return bulk >= least
        # A bulk at mean(z) < 0 can leave the top near zero: under the optimal T it may fall like
        # max(z) n / m. Where that would be too low, it is measured, each time that m has doubled.
        n, count = len(batch.values), earlier.count + len(weights)
        if bulk * weights.max() / -mean * n / count >= least:
            return True
        if count >= 2 * self._top_count:
            D = earlier.values + batch.values
            found = EigenSolver(n, D.dtype, tol=0.1).run(mirrored(D, 1 / count, D), 100)
            self._top, self._top_count = abs(found.values[0]), count
        return self._top * len(weights) >= least

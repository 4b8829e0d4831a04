"""How far rounding moves D, and whether single precision can deliver a tolerance.

With unit roundoff u, a computed D v is wrong by about c u |A^H diag(|z|) A| / m. That norm, the
size of the sum, can be far above the top eigenvalue: weights may cancel or be hugely negative, and
columns may have large means or units.
"""

import math
from typing import Any

import numpy as np

from .._base.precision import is_single
from .._base.typing import Array

# The constants c. They were measured against double precision for n from 3 to 1500, over means,
# units and weights. Where the size exceeded the eigenvalue, errors were below 1.5 u in a product.
# In a formed D they were mostly below 3 u. Two-valued entries and weights reached 10 u, so those
# can miss the tolerance by a factor of 3. To cover them would send clean data to double precision.
_IN_A_PRODUCT, _IN_A_SUM = 2, 4


def unit_roundoff(dtype: np.dtype[Any]) -> float:
    return 2.0**-24 if is_single(dtype) else 2.0**-53


def product_rounding(dtype: np.dtype[Any], n: int) -> float:
    """The error of one product, over its size. Long dot products add a little."""
    return _IN_A_PRODUCT * unit_roundoff(dtype) * (1 + math.sqrt(n) / 100)


def sum_rounding(dtype: np.dtype[Any]) -> float:
    """The error of a formed D, over its size."""
    return _IN_A_SUM * unit_roundoff(dtype)


def underflows_single(size: float, weights: Array) -> bool:
    """Whether the entries of A lie near the end of single precision's range, 1e-38."""
    return bool(size < 1e-60 * max(weights.max(), -weights.min()))


def bulk_eigenvalue(total: Array) -> float:
    """The size of a typical eigenvalue of a lower triangle, from a few of its columns.

    The lower quartile ignores what means, large units and heavy rows add to a few eigenvalues, and
    also one that is near zero by chance.
    """
    step = math.ceil(len(total) / 16)
    values = np.sort(np.abs(np.linalg.eigvalsh(total[::step, ::step])))
    return float(values[(len(values) - 1) // 4])

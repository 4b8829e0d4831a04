"""How far rounding moves a weighted sum D = A^H diag(z) A.

With unit roundoff u, a computed D v is wrong by about c u |A^H diag(|z|) A|. That norm, the size of
the sum, can be far above the top eigenvalue: weights may cancel or be hugely negative, and columns
may have large means or units.
"""

import math
from typing import Any

import numpy as np

from .. import _tuning as tuning
from .._base.arrays import max_abs
from .._base.precision import is_single
from .._base.typing import Array


def unit_roundoff(dtype: np.dtype[Any]) -> float:
    return 2.0**-24 if is_single(dtype) else 2.0**-53


def product_rounding(dtype: np.dtype[Any], n: int) -> float:
    """The error of one product, over its size. Long dot products add a little."""
    growth = 1 + math.sqrt(n / tuning.LONG_DOT_PRODUCT)
    return tuning.PRODUCT_ROUNDOFFS * unit_roundoff(dtype) * growth


def sum_rounding(dtype: np.dtype[Any]) -> float:
    """The error of a formed D, over its size."""
    return tuning.SUM_ROUNDOFFS * unit_roundoff(dtype)


def underflows_single(size: float, weights: Array) -> bool:
    """Whether entries of A are below 1e-30, near the end of single precision's range at 1e-38."""
    return bool(size < 1e-60 * max(weights.max(), -weights.min()))


def has_finite_diagonal(matrix: Array) -> bool:
    """Every entry of A reaches the diagonal, and no entry of the sum overflows before that does."""
    return max_abs(matrix.diagonal().copy()) < math.inf

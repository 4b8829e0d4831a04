"""The whitening behind `whiten=True`, and what it does to rounding errors.

With C = A^H A / m and W^H C W = I, the problem D v = lambda C v becomes W^H D W u = lambda u.
"""

from dataclasses import dataclass

import numpy as np

from .. import _tuning as tuning
from .._base.memory import require_memory
from .._base.precision import is_single
from ..linalg.gram import FactoredGram
from ..linalg.whitening import Whitening
from ..operators import Operator


@dataclass(frozen=True)
class Conditioning:
    """By default, that of no whitening."""

    whitening: Whitening | None = None
    is_mild: bool = True  # whether low precision can bear it
    amplification: float = 1.0  # of rounding errors, for columns of equal length
    mean_square: float = 1.0  # of the longest column

    def whitened_size(self, size: float) -> float:
        """The size of a sum over rows, as the whitened problem feels its rounding error."""
        return size / self.mean_square * self.amplification


def whitened(operator: Operator) -> Conditioning | None:
    """None if the operator is in single precision, and too ill-conditioned for that."""
    m, n = operator.shape
    if m < n:
        raise _dependent_columns(operator)
    gram = operator.gram(np.ones(m), np.full(n, m**-0.5))
    if isinstance(gram, FactoredGram):
        size = 4 * n * n * operator.signal_dtype.itemsize  # C, its factor, D and a product
        require_memory(size, f"whiten=True at n = {n}", "Pass whiten=False.")
    whitening = gram.whiten()
    if whitening is None or whitening.rank < n:
        if is_single(operator.dtype):
            return None
        raise _dependent_columns(operator)
    amplification, scales = whitening.amplification(operator.signal_dtype), whitening.scales
    is_mild = max(amplification, scales.max() / scales.min()) < tuning.MILD_WHITENING
    if is_single(operator.dtype) and not is_mild:
        return None
    return Conditioning(whitening, is_mild, amplification, mean_square=scales.min() ** -2)


def _dependent_columns(operator: Operator) -> ValueError:
    return ValueError(
        f"whiten=True needs A^H A to be invertible, but the columns of A, of shape "
        f"{operator.shape}, are linearly dependent to within rounding. Drop zero or repeated "
        "columns, subtract large means, add rows, or pass whiten=False."
    )

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ... import _native
from ..._base.checks import as_indices
from ..._base.memory import require_memory
from ..._base.typing import Array
from ..outcome import Outcome


@dataclass(frozen=True, eq=False)
class LowRank(Outcome):
    """The matrix left @ right.T + row_offsets[:, None] + column_offsets.

    The offsets are zero unless completion found that they help. For a symmetric problem, `left`
    and `right` are equal.
    """

    rank: int
    """The number of components found, which may be lower than the number asked for."""
    left: Array = field(repr=False)
    right: Array = field(repr=False)
    row_offsets: Array = field(repr=False)
    column_offsets: Array = field(repr=False)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.left), len(self.right)

    @property
    def factors(self) -> tuple[Array, Array]:
        """U and V with U @ V.T the whole matrix: `left` and `right`, with any offsets appended."""
        if not (self.row_offsets.any() or self.column_offsets.any()):
            return self.left, self.right
        return (
            np.c_[self.left, self.row_offsets, np.ones(self.shape[0])],
            np.c_[self.right, np.ones(self.shape[1]), self.column_offsets],
        )

    def predict(self, rows: ArrayLike, cols: ArrayLike) -> Any:
        """The entries at these positions, which broadcast as NumPy indices do."""
        i = as_indices(rows, "rows", self.shape[0], wrap=True)
        j = as_indices(cols, "cols", self.shape[1], wrap=True)
        try:
            i, j = (i, j) if i.shape == j.shape else np.broadcast_arrays(i, j)
        except ValueError:
            raise ValueError(
                f"rows has shape {i.shape} and cols has shape {j.shape}. Pass one of each for "
                "every entry, or np.ix_(rows, cols) for a block."
            ) from None
        products = _native.core.products_at(i.ravel(), j.ravel(), self.left, self.right)
        return (products.reshape(i.shape) + self.row_offsets[i] + self.column_offsets[j])[()]

    def to_dense(self) -> Array:
        n1, n2 = self.shape
        require_memory(8 * n1 * n2, f"A dense {n1} x {n2} matrix", "Use predict(rows, cols).")
        left, right = self.factors
        return left @ right.T

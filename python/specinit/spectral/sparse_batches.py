"""Sparse batches that wait in an accumulator until they repay a pass over its total."""

from typing import Any

import numpy as np

from .. import _tuning as tuning
from .._base.containers import checked_sparse, is_sparse
from .._base.typing import Array


class SparseBatches:
    def __init__(self) -> None:
        # Each batch comes with the rows and the numbers so far, so that one append adds it whole.
        self._batches: list[tuple[int, int, Any, Array, Array]] = []

    @staticmethod
    def copy_of(A: Any, n: int) -> Any:
        """A as compressed rows, if it is better kept sparse while it waits. Otherwise None."""
        if n < tuning.LEAST_SPARSE_COLUMNS or not is_sparse(A) or A.shape[1:] != (n,):
            return None
        is_small = A.nnz < min(_room(n), tuning.WAITING_DENSITY * A.shape[0] * n)
        return checked_sparse(A, "A").tocsr(copy=True) if is_small else None

    @property
    def rows(self) -> int:
        return self._batches[-1][0] if self._batches else 0

    def is_full(self, n: int) -> bool:
        return self._numbers >= _room(n)

    def add(self, A: Any, y: Array, weights: Array) -> None:
        numbers = self._numbers + A.nnz + 2 * len(y) + tuning.BATCH_NUMBERS
        self._batches.append((self.rows + len(y), numbers, A, y.copy(), weights.copy()))

    def joined(self) -> tuple[Any, Array, Array]:
        """All the rows, their measurements and their weights."""
        from scipy.sparse import vstack

        _, _, rows, y, weights = zip(*self._batches, strict=True)
        return vstack(rows, format="csr"), np.concatenate(y), np.concatenate(weights)

    @property
    def _numbers(self) -> int:
        return self._batches[-1][1] if self._batches else 0


def _room(n: int) -> float:
    """The numbers that may wait. They take less memory than the total does."""
    return max(tuning.WAITING_ENTRIES, n * n / 4)

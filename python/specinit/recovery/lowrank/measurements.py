"""Linear measurements y_i = <A_i, M> of a matrix, and the factors that stand for it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._base.checks import as_numeric, as_shape
from ..._base.containers import is_dask, unwrapped
from ..._base.typing import Array
from ...operators import Design, as_design


def sensing_design(
    A: Any, shape: Any, symmetric: bool, progress: bool | None = None
) -> tuple[Design, tuple[int, int]]:
    """The design whose rows are the flattened A_i, and the shape of M."""
    stated, A = None if shape is None else as_shape(shape), unwrapped(A)
    if not hasattr(A, "shape") or len(A.shape) == 3:
        A = A if isinstance(A, np.memmap) or is_dask(A) else as_numeric(A, "A")
        if A.ndim == 3:
            if stated not in (None, A.shape[1:]):
                raise ValueError(f"shape is {stated}, but A has shape {A.shape}. Leave shape out.")
            stated, A = A.shape[1:], A.reshape(len(A), A.shape[1] * A.shape[2])
    if stated is None or len(A.shape) != 2 or A.shape[1] != stated[0] * stated[1]:
        raise ValueError(
            f"A has shape {A.shape} and shape is {stated}. Pass an (m, n1, n2) array, or an "
            "(m, n1 * n2) matrix or operator together with shape=(n1, n2)."
        )
    design = as_design(A, progress=progress)
    if design.dtype.kind == "c" or design.real_signal:
        raise TypeError("A is complex, but matrix sensing is real.")
    if design.shape[0] == 0:
        raise ValueError("There are no measurements in A. Pass at least one.")
    if symmetric and stated[0] != stated[1]:
        raise ValueError(f"symmetric=True, but the matrix has shape {stated}. It must be square.")
    return design.for_many_passes(), stated


@dataclass(frozen=True)
class Stacking:
    """U above V in one array Z. For a symmetric matrix they are one and the same, X."""

    shape: tuple[int, int]
    symmetric: bool

    def stack(self, left: Array, right: Array) -> Array:
        return left if self.symmetric else np.concatenate([left, right])

    def split(self, Z: Array) -> tuple[Array, Array]:
        return Z[: self.shape[0]], Z[-self.shape[1] :]

    def matrix(self, Z: Array) -> Array:
        """U V^T, flattened into a block of one vector."""
        left, right = self.split(Z)
        return (left @ right.T).reshape(1, -1)

    def derivative(self, Z: Array, change: Array) -> Array:
        """How `matrix` moves when Z does."""
        (left, right), (to_left, to_right) = self.split(Z), self.split(change)
        return (to_left @ right.T + left @ to_right.T).reshape(1, -1)

    def pull_back(self, Z: Array, flat: Array) -> Array:
        """The adjoint of `derivative`."""
        (left, right), G = self.split(Z), flat.reshape(self.shape)
        parts = G @ right, G.T @ left
        return parts[0] + parts[1] if self.symmetric else np.concatenate(parts)

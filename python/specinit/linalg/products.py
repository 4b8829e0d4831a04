"""Products that leave BLAS's threads asleep.

After a call, those threads spin on the cores that the kernel's threads need next. So code that
alternates with the kernel multiplies long arrays here, and not with `@`.
"""

import numpy as np

from .. import _native
from .._base.typing import Array


def dot(a: Array, b: Array) -> float:
    """Re <a, b> for two contiguous arrays of one dtype, in double precision."""
    return float(np.einsum("i,i->", a.ravel().view(float), b.ravel().view(float)))


def row_squares(matrix: Array) -> Array:
    """The squared norm of each row."""
    parts = np.ascontiguousarray(matrix).view(float)
    return np.einsum("ij,ij->i", parts, parts)


def times(tall: Array, small: Array) -> Array:
    """tall @ small, for real matrices."""
    if tall.size == 0 or small.size == 0:
        return np.zeros((len(tall), small.shape[1]))
    return _native.core.Design.from_array(tall).forward(np.ascontiguousarray(small.T))


def cross_product(tall: Array) -> Array:
    """tall.T @ tall, for a real matrix."""
    total = np.zeros((tall.shape[1],) * 2)
    _native.core.Design.from_array(tall).accumulate(np.ones(len(tall)), total)
    return mirrored(total, 1, total)


def mirrored(triangle: Array, scale: float, out: Array) -> Array:
    """`scale` times the Hermitian matrix with this lower triangle. `out` may be `triangle`."""
    _native.core.mirror_triangle(triangle, scale, out)
    return out


class StoredMatrix:
    """A matrix M in double precision, which acts on blocks of vectors."""

    def __init__(self, matrix: Array) -> None:
        self.matrix, self._design = matrix, _native.core.Design.from_array(matrix)

    def apply(self, block: Array) -> Array:
        """M v for each vector v."""
        return np.ascontiguousarray(self._design.forward(np.ascontiguousarray(block)).T)

    def apply_adjoint(self, block: Array) -> Array:
        """M^H v for each vector v."""
        return self._design.adjoint(np.ascontiguousarray(block.T))

    def apply_normal(self, weights: Array, block: Array) -> Array:
        """M^H diag(weights) M v for each vector v."""
        return self._design.product(weights, block)[0]

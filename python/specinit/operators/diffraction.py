"""Coded diffraction patterns: the Fourier transforms of masked copies of a signal."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _tuning as tuning
from .._base.caching import cached_property
from .._base.checks import as_numeric, check_finite
from .._base.precision import in_single, is_single, working_dtype
from .._base.typing import Array
from ..linalg.gram import DiagonalGram, Gram
from .base import Operator
from .fourier import FourierWorkspace, Groups
from .rows import RowFunction, RowSums, WeightedSum, add_up, equilibration, weighting


class CodedDiffraction(Operator):
    """A x = the unitary FFT of mask * x for each mask, over all axes of the signal.

    Parameters
    ----------
    masks : array_like
        Shaped (L, *signal_shape). They are copied. Single precision is kept.

    Attributes
    ----------
    masks : ndarray
        The masks, complex and read-only. Measurements have their shape.
    shape : tuple of int
        (m, n), with n the size of the signal and m = L n.
    signal_shape : tuple of int
        The shape of x.

    References
    ----------
    E. J. Candès, X. Li and M. Soltanolkotabi, "Phase Retrieval from Coded Diffraction Patterns".

    Examples
    --------
    >>> import numpy as np, specinit as si
    >>> A = si.CodedDiffraction(np.ones((3, 8, 6)))
    >>> A.shape, (A @ np.ones((8, 6))).shape
    ((144, 48), (3, 8, 6))
    """

    # Only `prepared` copies keep one. The user's object may be shared by threads, or pickled.
    _workspace: FourierWorkspace | None = None

    def __init__(self, masks: ArrayLike) -> None:
        array = as_numeric(masks, "masks")
        if array.ndim < 2 or array.size == 0:
            raise ValueError(
                f"masks has shape {array.shape}. Stack one or more masks along the first axis."
            )
        check_finite(array, "masks")
        dtype = np.promote_types(working_dtype(array.dtype, "masks"), np.complex64)
        super().__init__((array.size, array[0].size), dtype)
        self.measurement_shape, self.signal_shape = array.shape, array.shape[1:]
        self.masks = np.array(array, dtype, order="C")
        self.masks.flags.writeable = False

    def __repr__(self) -> str:
        return (
            f"CodedDiffraction({len(self.masks)} masks of shape {self.signal_shape}, {self.dtype})"
        )

    def __matmul__(self, x: ArrayLike) -> Array:
        signal = self._checked(x, "x", self.signal_shape)
        return self.prepared(signal.dtype, None)._patterns(signal)

    def forward(self, X: Array) -> Array:
        """A x for each row x of X, as the columns of a new (m, b) array."""
        columns = [self._patterns(x).reshape(-1, 1) for x in X]
        return np.asarray(columns[0] if len(columns) == 1 else np.hstack(columns), complex)

    def adjoint(self, u: ArrayLike) -> Array:
        """A^H u.

        Parameters
        ----------
        u : array_like
            In the shape of the masks, or flat. As for every `Operator`, it may also be (m, b).

        Returns
        -------
        ndarray
            In the shape of the signal, or (b, n) for b columns.

        Examples
        --------
        >>> import numpy as np, specinit as si
        >>> A = si.CodedDiffraction(np.ones((3, 4)))
        >>> A.adjoint(A @ np.ones(4)).real.tolist()
        [3.0, 3.0, 3.0, 3.0]
        """
        array = as_numeric(u, "u")
        if array.ndim == 2 and len(array) == self.shape[0]:
            return np.array([self._back_projection(column).ravel() for column in array.T], complex)
        values = self._checked(array, "u", self.measurement_shape)
        return self.prepared(values.dtype, None)._back_projection(values)

    def map_rows(self, function: RowFunction, X: Array) -> tuple[RowSums, Array]:
        """The function's sums, and A^H function(A X), while each pattern is in cache."""
        if (compiled := function.compiled) is None or len(X) > 1:
            return super().map_rows(function, X)
        space, signal = self._space(), self._as_signal(X[0])
        sums = np.zeros((len(self.masks), 2))

        def mapped(group: slice, scratch: Array) -> Array:
            patterns = space.fft(np.multiply(self.masks[group], signal, out=scratch))
            runs = patterns.reshape(-1, patterns.shape[-1], 1)
            sums[group.start] = compiled.apply(runs, group.start * self.shape[1])
            return patterns

        total = np.asarray(self._unmasked_sum(space, mapped), complex).reshape(1, -1)
        return RowSums(*sums.sum(axis=0).tolist()), total

    def sized_product(self, weights: Array, X: Array) -> WeightedSum:
        """A^H diag(weights) A x for each row x of X, with its size."""
        sums, rows = zip(*(self.map_rows(weighting(weights), x[None]) for x in X), strict=True)
        values = rows[0] if len(rows) == 1 else np.concatenate(rows)
        return WeightedSum(values, sum(part.value for part in sums))

    def gram(self, weights: Array, scales: Array, factored: bool = True) -> Gram:
        """The Gram matrix, which is diagonal if the weights are equal within each pattern."""
        by_pattern = weights.reshape(len(self.masks), -1)
        if np.any(by_pattern != by_pattern[:, :1]):
            return super().gram(weights, scales, factored)
        return DiagonalGram(np.einsum("l,lj->j", by_pattern[:, 0], self._squares) * scales**2)

    def squared_norms(self, column_weights: Array, offset: float) -> tuple[Array, Array]:
        """Weighted squared norms of the rows and of the columns, exactly."""
        per_mask = np.einsum("lj,j->l", self._squares, column_weights) / self.shape[1]
        columns = np.einsum("l,lj->j", equilibration(per_mask, offset), self._squares)
        return np.repeat(per_mask, self.shape[1]), columns

    def low_precision(self, weights: Array | None = None) -> Operator | None:
        """The masks in single precision, if that has the range. No row can be left out."""
        in_range = 1 / tuning.MASK_RANGE < math.sqrt(self._squares.max()) < tuning.MASK_RANGE
        if weights is not None or is_single(self.dtype) or not in_range:
            return None
        single = self.prepared(in_single(self.dtype), None)
        single.is_copy, single.copy_error = True, tuning.SINGLE_FFT_ERROR
        return single

    def prepared(self, dtype: np.dtype[Any], progress: bool | None) -> Self:
        """The same masks in `dtype`, with threads and scratch of their own."""
        own = copy.copy(self)
        own.dtype, own.masks = dtype, self.masks.astype(dtype, copy=False)
        own._workspace = FourierWorkspace(self.masks.shape, dtype)
        vars(own).pop("_conjugates", None)
        return own

    @cached_property
    def _squares(self) -> Array:
        """|masks|^2, shaped (L, n)."""
        masks = self.masks.reshape(len(self.masks), -1)
        squares = np.square(masks.real, dtype=float)
        squares += np.square(masks.imag, dtype=float)
        return squares

    @cached_property
    def _conjugates(self) -> Array:
        return self.masks.conj()

    def _space(self) -> FourierWorkspace:
        return self._workspace or FourierWorkspace(self.masks.shape, self.dtype)

    def _checked(self, values: ArrayLike, name: str, shape: tuple[int, ...]) -> Array:
        array = as_numeric(values, name)
        if array.shape not in (shape, (math.prod(shape),)):
            raise ValueError(f"{name} has shape {array.shape}, but these masks need {shape}.")
        dtype = np.promote_types(working_dtype(array.dtype, name), self.dtype)
        return array.astype(dtype, copy=False).ravel()

    def _as_signal(self, x: Array) -> Array:
        return x.astype(self.dtype, copy=False).reshape(self.signal_shape)

    def _patterns(self, x: Array) -> Array:
        """A x, in the shape and precision of the masks."""
        space, signal, out = self._space(), self._as_signal(x), np.empty_like(self.masks)

        def work(groups: Groups) -> None:
            for group, scratch in groups:
                # Unless its rows need spacing, a pattern is transformed where it is to stay.
                place = out[group] if scratch.flags.c_contiguous else scratch
                patterns = space.fft(np.multiply(self.masks[group], signal, out=place))
                if not np.may_share_memory(patterns, out):
                    out[group] = patterns

        space.share(work)
        return out

    def _back_projection(self, u: Array) -> Array:
        """A^H u, in the shape of the signal."""
        patterns = u.reshape(self.measurement_shape)

        def loaded(group: slice, scratch: Array) -> Array:
            scratch[...] = patterns[group]
            return scratch

        return self._unmasked_sum(self._space(), loaded)

    def _unmasked_sum(
        self, space: FourierWorkspace, patterns_of: Callable[[slice, Array], Array]
    ) -> Array:
        """The sum over masks of conj(mask) * ifft(pattern)."""
        conjugates = self._conjugates

        def work(groups: Groups) -> Array:
            total = None
            for group, scratch in groups:
                fields = space.ifft(patterns_of(group, scratch))
                fields *= conjugates[group]
                part = fields[0] if len(fields) == 1 else fields.sum(axis=0)
                total = part.copy() if total is None else np.add(total, part, out=total)
            return np.asarray(total)

        return add_up(space.share(work))

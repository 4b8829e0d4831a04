"""Window, FFT, sum: operators whose pattern j is the unitary FFT of window_j * x[region_j]."""

from __future__ import annotations

import copy
import math
from abc import abstractmethod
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


class WindowedFourier(Operator):
    """A subclass says how its windows meet the signal. `group` is a slice of the patterns."""

    # Only `prepared` copies keep one. The user's object may be shared by threads, or pickled.
    _workspace: FourierWorkspace | None = None

    def __init__(
        self, windows: Array, measurement_shape: tuple[int, ...], signal_shape: tuple[int, ...]
    ) -> None:
        super().__init__((math.prod(measurement_shape), math.prod(signal_shape)), windows.dtype)
        self.windows = windows
        self.measurement_shape, self.signal_shape = measurement_shape, signal_shape

    @abstractmethod
    def illuminate(self, group: slice, signal: Array, out: Array) -> Array:
        """window_j * signal[region_j] for each pattern, in `out`."""

    @abstractmethod
    def collect(self, group: slice, fields: Array, total: Array | None) -> Array:
        """The adjoint of that, added to `total` if there is one. It may overwrite the fields."""

    @abstractmethod
    def pattern_energies(self, intensities: Array) -> Array:
        """Sum |window_j|^2 intensities[region_j] for each pattern, from a flat array."""

    @abstractmethod
    def illumination(self, weights: Array) -> Array:
        """The adjoint of that: sum_j weights_j |window_j|^2 at each entry of the flat signal."""

    @cached_property
    def conjugates(self) -> Array:
        """Those of the windows."""
        return self.windows.conj()

    @cached_property
    def squares(self) -> Array:
        """|windows|^2, in double precision."""
        squares = np.square(self.windows.real, dtype=float)
        squares += np.square(self.windows.imag, dtype=float)
        return squares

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
            In the shape of the measurements, or flat. As for every `Operator`, it may be (m, b).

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
        is_block = array.ndim == 2 and len(array) == self.shape[0]
        if not is_block:
            array = self._checked(array, "u", self.measurement_shape)
        dtype = self.dtype if is_block else array.dtype
        if self._workspace is None or dtype != self.dtype:
            return self.prepared(dtype, None).adjoint(array)
        if is_block:
            return np.array([self._back_projection(column).ravel() for column in array.T], complex)
        return self._back_projection(array)

    def map_rows(self, function: RowFunction, X: Array) -> tuple[RowSums, Array]:
        """The function's sums, and A^H function(A X), while each pattern is in cache."""
        if (compiled := function.compiled) is None or len(X) > 1:
            return super().map_rows(function, X)
        space, signal, count = self._space(), self._as_signal(X[0]), self.measurement_shape[0]
        sums = np.zeros((count, 2))

        def mapped(group: slice, scratch: Array) -> Array:
            patterns = space.fft(self.illuminate(group, signal, scratch))
            runs = patterns.reshape(-1, patterns.shape[-1], 1)
            if runs.strides[0] == runs[0].nbytes:
                runs = runs.reshape(1, -1, 1)
            sums[group.start] = compiled.apply(runs, group.start * (self.shape[0] // count))
            return patterns

        total = np.asarray(self._collected(space, mapped), complex).reshape(1, -1)
        return RowSums(*sums.sum(axis=0).tolist()), total

    def sized_product(self, weights: Array, X: Array) -> WeightedSum:
        """A^H diag(weights) A x for each row x of X, with its size."""
        sums, rows = zip(*(self.map_rows(weighting(weights), x[None]) for x in X), strict=True)
        values = rows[0] if len(rows) == 1 else np.concatenate(rows)
        return WeightedSum(values, sum(part.value for part in sums))

    def gram(self, weights: Array, scales: Array, factored: bool = True) -> Gram:
        """The Gram matrix, which is diagonal if the weights are equal within each pattern."""
        by_pattern = weights.reshape(self.measurement_shape[0], -1)
        if np.any(by_pattern != by_pattern[:, :1]):
            return super().gram(weights, scales, factored)
        return DiagonalGram(self.illumination(by_pattern[:, 0]) * scales**2)

    def squared_norms(self, column_weights: Array, offset: float) -> tuple[Array, Array]:
        """Weighted squared norms of the rows and of the columns, exactly."""
        size = self.shape[0] // self.measurement_shape[0]
        by_pattern = self.pattern_energies(column_weights) / size
        return np.repeat(by_pattern, size), self.illumination(equilibration(by_pattern, offset))

    def has_imaginary_part(self) -> bool:
        """Only transforms of one or two points are real."""
        return max(self.measurement_shape[1:]) > 2 or super().has_imaginary_part()

    def low_precision(self, weights: Array | None = None) -> Operator | None:
        """The windows in single precision, if that has the range. No row can be left out."""
        in_range = 1 / tuning.MASK_RANGE < math.sqrt(self.squares.max()) < tuning.MASK_RANGE
        if weights is not None or is_single(self.dtype) or not in_range:
            return None
        single = self.prepared(in_single(self.dtype), None)
        single.is_copy, single.copy_error = True, tuning.SINGLE_FFT_ERROR
        return single

    def prepared(self, dtype: np.dtype[Any], progress: bool | None) -> Self:
        """The same windows in `dtype`, with threads and scratch of their own."""
        own = copy.copy(self)
        own.dtype, own.windows = dtype, self.windows.astype(dtype, copy=False)
        own._workspace = FourierWorkspace(self.measurement_shape, dtype)
        vars(own).pop("conjugates", None)
        return own

    def _space(self) -> FourierWorkspace:
        return self._workspace or FourierWorkspace(self.measurement_shape, self.dtype)

    def _checked(self, values: ArrayLike, name: str, shape: tuple[int, ...]) -> Array:
        array = as_numeric(values, name)
        if array.shape not in (shape, (math.prod(shape),)):
            raise ValueError(f"{name} has shape {array.shape}, but A needs {shape}.")
        dtype = np.promote_types(working_dtype(array.dtype, name), self.dtype)
        return array.astype(dtype, copy=False).ravel()

    def _as_signal(self, x: Array) -> Array:
        return x.astype(self.dtype, copy=False).reshape(self.signal_shape)

    def _patterns(self, x: Array) -> Array:
        """A x, in the shape of the measurements and the precision of the windows."""
        space, signal = self._space(), self._as_signal(x)
        out = np.empty(self.measurement_shape, self.dtype)

        def work(groups: Groups) -> None:
            for group, scratch in groups:
                # Unless its rows need spacing, a pattern is transformed where it is to stay.
                place = out[group] if scratch.flags.c_contiguous else scratch
                patterns = space.fft(self.illuminate(group, signal, place))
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

        return self._collected(self._space(), loaded)

    def _collected(
        self, space: FourierWorkspace, patterns_of: Callable[[slice, Array], Array]
    ) -> Array:
        """The sum over patterns of conj(window) * ifft(pattern), each in its region."""

        def work(groups: Groups) -> Array | None:
            total = None
            for group, scratch in groups:
                total = self.collect(group, space.ifft(patterns_of(group, scratch)), total)
            return total

        return add_up(space.share(work))


def as_windows(values: ArrayLike, name: str) -> Array:
    """A complex, read-only copy. Single precision is kept."""
    array = as_numeric(values, name)
    check_finite(array, name)
    dtype = np.promote_types(working_dtype(array.dtype, name), np.complex64)
    windows = np.array(array, dtype, order="C")
    windows.flags.writeable = False
    return windows

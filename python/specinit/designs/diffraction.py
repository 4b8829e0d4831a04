"""Coded diffraction patterns: the Fourier transforms of masked copies of a signal."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._base.checks import as_numeric, check_finite, in_single, is_single, working_dtype
from .._base.memory import keep_freed_memory
from .._base.typing import Array
from .base import Costs, Design, evening_weights
from .blocks import add_up

if TYPE_CHECKING:
    from .._native._core import RowMap


class CodedDiffraction:
    """A x = the unitary FFT of mask * x for each mask, over all axes of the signal.

    `masks` is shaped (L, *signal_shape). Measurements have the shape of `masks`.

    >>> A = CodedDiffraction(np.ones((3, 8, 6)))
    >>> A.shape, (A @ np.ones((8, 6))).shape
    ((144, 48), (3, 8, 6))
    """

    def __init__(self, masks: ArrayLike) -> None:
        array = as_numeric(masks, "masks")
        if array.ndim < 2 or array.size == 0:
            raise ValueError(
                f"masks has shape {array.shape}. Stack one or more masks along the first axis."
            )
        check_finite(array, "masks")
        self.dtype = np.promote_types(working_dtype(array.dtype, "masks"), np.complex64)
        self.masks = np.array(array, self.dtype, order="C")
        self.masks.flags.writeable = False
        self.signal_shape = self.masks.shape[1:]
        self.shape = self.masks.size, math.prod(self.signal_shape)

    def __repr__(self) -> str:
        return (
            f"CodedDiffraction({len(self.masks)} masks of shape {self.signal_shape}, {self.dtype})"
        )

    def __matmul__(self, x: ArrayLike) -> Array:
        signal = self._checked(x, "x", self.signal_shape)
        design = DiffractionDesign(self.masks, signal.dtype)
        return (
            design.forward(signal[None]).reshape(self.masks.shape).astype(signal.dtype, copy=False)
        )

    def adjoint(self, u: ArrayLike) -> Array:
        """A^H u, in the shape of the signal."""
        values = self._checked(u, "u", self.masks.shape)
        design = DiffractionDesign(self.masks, values.dtype)
        return (
            design.adjoint(values[:, None])
            .reshape(self.signal_shape)
            .astype(values.dtype, copy=False)
        )

    def _checked(self, values: ArrayLike, name: str, shape: tuple[int, ...]) -> Array:
        array = as_numeric(values, name)
        if array.shape not in (shape, (math.prod(shape),)):
            raise ValueError(f"{name} has shape {array.shape}, but these masks need {shape}.")
        dtype = np.promote_types(working_dtype(array.dtype, name), self.dtype)
        return array.astype(dtype, copy=False).ravel()


class DiffractionDesign(Design):
    """Each thread takes whole masks, from masking to unmasking, while they are in its cache."""

    orthogonal_columns = True
    rough_error = 3e-7

    def __init__(self, masks: Array, dtype: np.dtype[Any]) -> None:
        super().__init__((masks.size, masks[0].size), dtype)
        self.masks = masks.astype(dtype, copy=False)
        self.measurement_shape, self.signal_shape = masks.shape, masks.shape[1:]
        self.costs = Costs(15.0, 9.0 * self.shape[1], 1)
        threads = _native.core.max_threads() if masks.size >= 1 << 15 else 1
        self._workers = min(threads, len(masks))
        self._fft_threads = threads // self._workers
        keep_freed_memory()
        self._fields = [self._new_field() for _ in range(self._workers)]

    def forward(self, vectors: Array) -> Array:
        out = np.empty((*self.masks.shape, len(vectors)), complex)
        for c, vector in enumerate(vectors):

            def keep(index: int, pattern: Array, c: int = c) -> None:
                out[index, ..., c] = pattern

            self._through_masks(vector, keep, back=False)
        return out.reshape(self.shape[0], -1)

    def adjoint(self, values: Array) -> Array:
        def from_column(column: Array) -> Array:
            patterns = column.reshape(self.masks.shape)
            return self._through_masks(None, lambda i, to: np.copyto(to, patterns[i], "same_kind"))

        return np.array([from_column(column) for column in values.T])

    def product(self, weights: Array, vectors: Array) -> Array:
        weighting = _native.core.RowMap.weighting(weights)
        return np.concatenate([self.sweep(weighting, vector[None])[1] for vector in vectors])

    def sweep(self, row_map: "RowMap", vectors: Array) -> tuple[Array, Array]:
        if len(vectors) > 1:
            return super().sweep(row_map, vectors)
        tallies = np.empty((len(self.masks), 2))

        def apply(index: int, pattern: Array) -> None:
            lines = pattern.reshape(-1, pattern.shape[-1], 1)
            tallies[index] = row_map.apply(lines, index * self.shape[1])

        out = self._through_masks(vectors[0], apply)
        return tallies.sum(axis=0), out[None]

    def squares(self, column_weights: Array, floor: float) -> tuple[Array, Array]:
        per_mask = np.einsum("lj,j->l", self._squares, column_weights) / self.shape[1]
        columns = np.einsum("l,lj->j", evening_weights(per_mask, floor), self._squares)
        return np.repeat(per_mask, self.shape[1]), columns

    def rough(self, weights: Array | None = None) -> Design | None:
        sizes = np.sqrt(self._squares.max(axis=1))
        in_range = 1e-6 < sizes.max() < 1e6
        if weights is not None or is_single(self.dtype) or not in_range:
            return None
        return DiffractionDesign(self.masks, in_single(self.dtype))

    @cached_property
    def _squares(self) -> Array:
        pairs = self.masks.view(self.masks.real.dtype).reshape(len(self.masks), -1)
        squares = np.square(pairs, dtype=float)
        return squares[:, 0::2] + squares[:, 1::2]

    @cached_property
    def _conjugates(self) -> Array:
        return self.masks.conj()

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self._workers - 1)

    def _new_field(self) -> Array:
        """Rows of a power-of-two length would share cache sets, so they are spaced apart."""
        *leading, last = self.signal_shape
        return np.empty((*leading, last + (8 if leading and last % 32 == 0 else 0)), self.dtype)[
            ..., :last
        ]

    def _through_masks(
        self, vector: Array | None, middle: Callable[[int, Array], None], back: bool = True
    ) -> Array:
        """The sum over masks of conj(mask) * ifft(pattern), after middle(index, pattern)."""
        from scipy.fft import fftn, ifftn

        signal = (
            None
            if vector is None
            else vector.astype(self.dtype, copy=False).reshape(self.signal_shape)
        )
        options: Any = {"norm": "ortho", "overwrite_x": True, "workers": self._fft_threads}
        conjugates = self._conjugates if back else self.masks

        def share(worker: int) -> Any:
            total = None
            for index in range(worker, len(self.masks), self._workers):
                field = self._fields[worker]
                if signal is not None:
                    field = fftn(np.multiply(self.masks[index], signal, out=field), **options)
                middle(index, field)
                if back:
                    field = ifftn(field, **options)
                    if total is None:
                        total = field * conjugates[index]
                    else:
                        total += np.multiply(field, conjugates[index], out=field)
            return 0 if total is None else total

        others = [self._pool.submit(share, worker) for worker in range(1, self._workers)]
        total = add_up([share(0), *(other.result() for other in others)])
        return np.asarray(total, complex).ravel()

"""Coded diffraction patterns: the Fourier transforms of masked copies of a signal."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._base.caching import cached_property
from .._base.checks import as_numeric, check_finite
from .._base.precision import in_single, is_single, working_dtype
from .._base.threads import thread_pool
from .._base.typing import Array
from .base import Costs, Design, WeightedSum, evening_weights
from .blocks import add_up

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from .._native._core import RowMap

# Small masks are transformed together, up to this many entries in one call.
_GROUP_ENTRIES = 1 << 14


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
        return DiffractionDesign(self.masks, signal.dtype).patterns(signal)

    def adjoint(self, u: ArrayLike) -> Array:
        """A^H u, in the shape of the signal."""
        values = self._checked(u, "u", self.masks.shape)
        return DiffractionDesign(self.masks, values.dtype).gathered(values)

    def _checked(self, values: ArrayLike, name: str, shape: tuple[int, ...]) -> Array:
        array = as_numeric(values, name)
        if array.shape not in (shape, (math.prod(shape),)):
            raise ValueError(f"{name} has shape {array.shape}, but these masks need {shape}.")
        dtype = np.promote_types(working_dtype(array.dtype, name), self.dtype)
        return array.astype(dtype, copy=False).ravel()


class DiffractionDesign(Design):
    """Each thread takes groups of masks, from masking to unmasking, while they are in its cache."""

    orthogonal_columns = True
    rough_error = 3e-7

    def __init__(self, masks: Array, dtype: np.dtype[Any]) -> None:
        super().__init__((masks.size, masks[0].size), dtype)
        self.masks = masks.astype(dtype, copy=False)
        self.measurement_shape, self.signal_shape = masks.shape, masks.shape[1:]
        self.costs = Costs(15.0, 9.0 * self.shape[1], 1)
        threads = _native.core.max_threads() if masks.size >= 1 << 15 else 1
        self._workers = min(threads, len(masks))
        self._fft_options: Any = {
            "axes": range(1, masks.ndim),
            "norm": "ortho",
            "overwrite_x": True,
            "workers": threads // self._workers,
        }
        self._group = max(1, min(len(masks) // self._workers, _GROUP_ENTRIES // self.shape[1]))
        self._fields = self._new_fields()

    def patterns(self, vector: Array) -> Array:
        """A x in the shape of the masks, and in their precision."""
        out, signal = np.empty_like(self.masks), self._as_signal(vector)

        def share(worker: int) -> None:
            for group, field in self._groups_of(worker):
                # Unless its rows need spacing, a pattern is transformed where it is to stay.
                field = out[group] if field.flags.c_contiguous else field
                pattern = self._diffract(group, signal, field)
                if not np.may_share_memory(pattern, out):
                    out[group] = pattern

        self._on_each_worker(share)
        return out

    def gathered(self, values: Array) -> Array:
        """A^H u in the shape of the signal."""
        patterns = values.reshape(self.masks.shape)

        def load(group: slice, field: Array) -> Array:
            field[...] = patterns[group]
            return field

        return self._unmasked(load)

    def forward(self, vectors: Array) -> Array:
        columns = [self.patterns(vector).reshape(-1, 1) for vector in vectors]
        return np.asarray(columns[0] if len(columns) == 1 else np.hstack(columns), complex)

    def adjoint(self, values: Array) -> Array:
        return np.array([self.gathered(column).ravel() for column in values.T], complex)

    def sized_product(self, weights: Array, vectors: Array) -> WeightedSum:
        weighting = _native.core.RowMap.weighting(weights)
        tallies, products = zip(*(self.sweep(weighting, v[None]) for v in vectors), strict=True)
        return WeightedSum(np.concatenate(products), add_up(tallies)[0])

    def sweep(self, row_map: "RowMap", vectors: Array) -> tuple[Array, Array]:
        if len(vectors) > 1:
            return super().sweep(row_map, vectors)
        tallies, signal = np.zeros((len(self.masks), 2)), self._as_signal(vectors[0])

        def mapped(group: slice, field: Array) -> Array:
            pattern = self._diffract(group, signal, field)
            lines = pattern.reshape(-1, pattern.shape[-1], 1)
            tallies[group.start] = row_map.apply(lines, group.start * self.shape[1])
            return pattern

        out = np.asarray(self._unmasked(mapped), complex).reshape(1, -1)
        return tallies.sum(axis=0), out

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
    def _pool(self) -> "Executor":
        return thread_pool(self._workers - 1)

    def _new_fields(self) -> Array:
        """Scratch for each worker. Rows of a power-of-two length would share cache sets."""
        *leading, last = self.signal_shape
        spaced = last + (8 if leading and last % 32 == 0 and self.shape[1] > 1024 else 0)
        return np.empty((self._workers, self._group, *leading, spaced), self.dtype)[..., :last]

    def _groups_of(self, worker: int) -> Iterator[tuple[slice, Array]]:
        """A worker's masks, a few at a time, each with a field to work in."""
        first, last = (len(self.masks) * k // self._workers for k in (worker, worker + 1))
        for start in range(first, last, self._group):
            stop = min(last, start + self._group)
            yield slice(start, stop), self._fields[worker, : stop - start]

    def _on_each_worker(self, share: Callable[[int], Any]) -> list[Any]:
        others = [self._pool.submit(share, worker) for worker in range(1, self._workers)]
        return [share(0), *(other.result() for other in others)]

    def _as_signal(self, vector: Array) -> Array:
        return vector.astype(self.dtype, copy=False).reshape(self.signal_shape)

    def _diffract(self, group: slice, signal: Array, field: Array) -> Array:
        from scipy.fft import fftn

        masked = np.multiply(self.masks[group], signal, out=field)
        return np.asarray(fftn(masked, **self._fft_options))

    def _unmasked(self, pattern_of: Callable[[slice, Array], Array]) -> Array:
        """The sum over masks of conj(mask) * ifft(pattern)."""
        from scipy.fft import ifftn

        conjugates = self._conjugates

        def share(worker: int) -> Array:
            total = None
            for group, field in self._groups_of(worker):
                field = ifftn(pattern_of(group, field), **self._fft_options)
                field *= conjugates[group]
                if total is None:
                    total = field.sum(axis=0)
                else:
                    total += field[0] if len(field) == 1 else field.sum(axis=0)
            return np.asarray(total)

        return add_up(self._on_each_worker(share))

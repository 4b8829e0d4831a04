"""Scans: the Fourier transforms of a signal under one probe, at many positions."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import as_count, as_numeric
from .._base.memory import require_memory
from .._base.typing import Array
from .windowed import WindowedFourier, as_windows


class Ptychography(WindowedFourier):
    """A x = the unitary FFT of probe * x[window], for a window at each of J positions.

    In one dimension this is a short-time Fourier transform. The probe must be known. Measurements
    are shaped (J, *probe.shape), with the zero frequency first, as `numpy.fft.fftn` leaves it.

    Parameters
    ----------
    probe : array_like
        The illumination, with as many axes as the signal. It is copied. Single precision is kept.
    positions : array_like of int
        Shaped (J, probe.ndim), or (J,) in one dimension: the first corner of each window. Windows
        must lie inside the signal.
    shape : int or tuple of int
        The shape of the signal.

    Attributes
    ----------
    probe, positions : ndarray
        As given, and read-only. The probe is complex.
    shape : tuple of int
        (m, n), with m = J * probe.size and n the size of the signal.
    signal_shape : tuple of int
        The shape of x.

    Examples
    --------
    >>> import numpy as np, specinit as si
    >>> A = si.Ptychography(np.ones((4, 4)), [(0, 0), (0, 2), (1, 1)], (5, 6))
    >>> A.shape, (A @ np.ones((5, 6))).shape
    ((48, 30), (3, 4, 4))
    """

    def __init__(self, probe: ArrayLike, positions: ArrayLike, shape: int | Iterable[int]) -> None:
        windows, sizes = as_windows(probe, "probe"), shape if np.iterable(shape) else [shape]
        signal_shape = tuple(as_count(size, "a size in shape") for size in sizes)
        if windows.size == 0 or windows.ndim != len(signal_shape):
            raise ValueError(
                f"probe has shape {windows.shape}, but the signal has shape {signal_shape}. "
                "Pass one probe, with as many axes as the signal."
            )
        self.positions = _as_corners(positions, windows.shape, signal_shape)
        super().__init__(windows, (len(self.positions), *windows.shape), signal_shape)
        size = sum(self.shape) * windows.itemsize
        require_memory(size, f"A scan of shape {self.shape}", "Split it into smaller ones.")
        self._regions = [
            tuple(map(slice, corner, end))
            for corner, end in zip(
                self.positions.tolist(), (self.positions + windows.shape).tolist(), strict=True
            )
        ]

    @property
    def probe(self) -> Array:
        """The illumination."""
        return self.windows

    def __repr__(self) -> str:
        return (
            f"Ptychography({len(self.positions)} windows of shape {self.probe.shape} "
            f"in {self.signal_shape}, {self.dtype})"
        )

    def illuminate(self, group: slice, signal: Array, out: Array) -> Array:
        """Probe * signal[window] for each position, in `out`."""
        windows = np.lib.stride_tricks.sliding_window_view(signal, self.probe.shape)
        return np.multiply(windows[tuple(self.positions[group].T)], self.probe, out=out)

    def collect(self, group: slice, fields: Array, total: Array | None) -> Array:
        """The adjoint of that, added to `total` if there is one."""
        fields *= self.conjugates
        total = np.zeros(self.signal_shape, self.dtype) if total is None else total
        for region, field in zip(self._regions[group], fields, strict=True):
            total[region] += field
        return total

    def pattern_energies(self, intensities: Array) -> Array:
        """Sum |probe|^2 intensities[window] for each position."""
        image = intensities.reshape(self.signal_shape)
        return np.array([np.sum(self.squares * image[region]) for region in self._regions])

    def illumination(self, weights: Array) -> Array:
        """sum_j weights_j |probe|^2 at each entry of the flat signal."""
        total = np.zeros(self.signal_shape)
        for region, weight in zip(self._regions, weights.tolist(), strict=True):
            total[region] += weight * self.squares
        return total.ravel()


def _as_corners(positions: ArrayLike, window: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    given = as_numeric(positions, "positions")
    corners = given[:, None] if given.ndim == len(shape) == 1 else given
    if corners.ndim != 2 or corners.shape[1] != len(shape) or len(corners) == 0:
        raise ValueError(
            f"positions has shape {given.shape}. Pass (J, {len(shape)}): one corner in each row."
        )
    if corners.dtype.kind not in "iuf" or np.any(corners != np.round(corners)):
        raise ValueError("positions are not all whole numbers. Round them to pixels.")
    outside = np.any((corners < 0) | (corners > np.subtract(shape, window)), axis=1)
    if outside.any():
        raise ValueError(
            f"positions holds {corners[outside][0].tolist()}, where a window of shape {window} "
            f"leaves the signal of shape {shape}. Pass first corners counted from 0, not centres."
        )
    corners = corners.astype(np.int64)
    corners.flags.writeable = False
    return corners

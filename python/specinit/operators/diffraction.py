"""Coded diffraction patterns: the Fourier transforms of masked copies of a signal."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._base.typing import Array
from .windowed import WindowedFourier, as_windows


class CodedDiffraction(WindowedFourier):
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

    def __init__(self, masks: ArrayLike) -> None:
        windows = as_windows(masks, "masks")
        if windows.ndim < 2 or windows.size == 0:
            raise ValueError(
                f"masks has shape {windows.shape}. Stack one or more masks along the first axis."
            )
        super().__init__(windows, windows.shape, windows.shape[1:])

    @property
    def masks(self) -> Array:
        """The masks."""
        return self.windows

    def __repr__(self) -> str:
        return (
            f"CodedDiffraction({len(self.masks)} masks of shape {self.signal_shape}, {self.dtype})"
        )

    def illuminate(self, group: slice, signal: Array, out: Array) -> Array:
        """Mask * signal for each mask, in `out`."""
        return np.multiply(self.masks[group], signal, out=out)

    def collect(self, group: slice, fields: Array, total: Array | None) -> Array:
        """The adjoint of that, added to `total` if there is one."""
        fields *= self.conjugates[group]
        part = fields[0] if len(fields) == 1 else fields.sum(axis=0)
        return part.copy() if total is None else np.add(total, part, out=total)

    def pattern_energies(self, intensities: Array) -> Array:
        """Sum |mask|^2 intensities for each mask."""
        return np.einsum("lj,j->l", self.squares.reshape(len(self.masks), -1), intensities)

    def illumination(self, weights: Array) -> Array:
        """sum_l weights_l |mask_l|^2 at each entry of the flat signal."""
        return np.einsum("l,lj->j", weights, self.squares.reshape(len(self.masks), -1))

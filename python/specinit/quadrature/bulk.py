"""The limiting density of the eigenvalues of D."""

from typing import Any

import numpy as np

from .._base.typing import Array
from .atoms import Atoms


def mass_at_zero(atoms: Atoms, alpha: float | Array) -> Any:
    return np.maximum(0, 1 - alpha * atoms.p[atoms.z != 0].sum())


def bulk_density(atoms: Atoms, alpha: float, x: Array) -> Array:
    """(alpha / pi) Im(lambda) / |lambda|^2, where zeta(lambda) = x + i0 and Im(lambda) > 0."""
    kept = (atoms.z != 0) & (atoms.p > 1e-18)
    z, p = atoms.z[kept], atoms.p[kept]
    at_zero = mass_at_zero(atoms, alpha)
    width = atoms.scale * (1 + alpha**-0.5) ** 2
    density = np.empty(len(x))
    step = max(1, 2**15 // max(1, len(z)))
    for at in range(0, len(x), step):
        points = x[at : at + step]
        # Newton's method follows the root from far above the real axis, where it is plain.
        offset = 4 * (width + np.abs(points))
        root = alpha * (points + 1j * offset)
        for _ in range(22):
            offset = offset / 4
            root = _newton(z, p, alpha, points + 1j * offset, root)
        found = -(alpha / root - at_zero / (points + 1j * offset)).imag / np.pi
        # So near to the atom, what is left of it after subtraction would pass for density.
        clear = (np.abs(points) > 1e-5 * width) | (at_zero == 0)
        density[at : at + step] = np.where(clear & (found * width > 1e-7), found, 0)
    return density


def _newton(z: Array, p: Array, alpha: float, target: Array, root: Array) -> Array:
    root, moving = root.copy(), np.arange(len(root))
    for _ in range(50):
        now = root[moving]
        c = z / (now[:, None] - z)
        miss = now * (1 / alpha + c @ p) - target[moving]
        step = miss / (1 / alpha - (c * c) @ p)
        # Never more than nine tenths of the way to the real axis.
        root[moving] = now - step * (0.9 * now.imag / np.maximum(step.imag, 0.9 * now.imag))
        moving = moving[np.abs(miss) > 1e-3 * target[moving].imag + 1e-14 * np.abs(now) / alpha]
        if len(moving) == 0:
            break
    return root

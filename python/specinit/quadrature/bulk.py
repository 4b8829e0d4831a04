"""The limiting density of the eigenvalues of D."""

from typing import Any

import numpy as np

from .._base.typing import Array
from .atoms import Atoms
from .designs import Design


def multiplicity(atoms: Atoms, value: float, alpha: float | Array) -> Any:
    """The share of all eigenvalues that equal a weight, if the design lets it repeat."""
    return np.maximum(0, 1 - alpha * atoms.p[atoms.z != value].sum())


def bulk_density(atoms: Atoms, design: Design, alpha: float, x: Array) -> Array:
    """-Im(G) / pi for the Stieltjes transform G, where zeta(lambda) = x + i0 and Im(lambda) > 0."""
    kept = atoms.p > 1e-18
    z, p = atoms.z[kept], atoms.p[kept]
    repeated = z[design.may_repeat(z) & (alpha * (1 - p) < 1)] if alpha > 1 else np.zeros(1)
    shares = np.array([multiplicity(atoms, value, alpha) for value in repeated])
    width = atoms.scale * (1 + alpha**-0.5) ** 2
    density = np.empty(len(x))
    step = max(1, 2**15 // len(z))
    for at in range(0, len(x), step):
        points = x[at : at + step]
        # Newton's method follows the root from far above the real axis, where it is plain.
        offset = 4 * (width + np.abs(points))
        root = alpha * (points + 1j * offset)
        for _ in range(22):
            offset = offset / 4
            root = _newton(z, p, design, alpha, points + 1j * offset, root)
        apart = (points + 1j * offset)[:, None] - repeated
        found = -(design.subordination(z, p, root, alpha)[2] - (1 / apart) @ shares).imag / np.pi
        # So near to an atom, what is left of it after subtraction would pass for density.
        clear = ((np.abs(apart) > 1e-5 * width) | (shares == 0)).all(axis=1)
        density[at : at + step] = np.where(clear & (found * width > 1e-7), found, 0)
    return density


def _newton(z: Array, p: Array, design: Design, alpha: float, target: Array, root: Array) -> Array:
    root, moving = root.copy(), np.arange(len(root))
    for _ in range(50):
        now = root[moving]
        zeta, slope, _ = design.subordination(z, p, now, alpha)
        miss = zeta - target[moving]
        step = miss / slope
        # Never more than nine tenths of the way to the real axis.
        root[moving] = now - step * (0.9 * now.imag / np.maximum(step.imag, 0.9 * now.imag))
        moving = moving[np.abs(miss) > 1e-3 * target[moving].imag + 1e-14 * np.abs(now) / alpha]
        if len(moving) == 0:
            break
    return root

"""The best T of all, 1 - 1 / E[v | y].

The source is Luo, Alghamdi and Lu, "Optimal Spectral Initialization for Signal Recovery with
Applications to Phase Retrieval" (arXiv:1811.04420).
"""

from functools import partial

import numpy as np

from .._base.typing import Array
from .atoms import Atoms, atoms_of
from .designs import Design
from .equations import Equations
from .laws import Law

_FLOORS = (2, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 120, 200, 400, 1000)  # about sqrt(2) apart
_ALLOWED_LOSS = 0.007  # at the ratios that are checked, which leaves room for 1% between them


def best_weights(law: Law, y: Array, floor: float = 1e150) -> Array:
    ratio = law.mean_square(y)
    # Where y says nothing about v, rounding error must not pass for information.
    return np.where(np.abs(ratio - 1) < 1e-10, 0, 1 - 1 / np.maximum(ratio, 1 / (1 + floor)))


def best_atoms(law: Law) -> Atoms:
    return atoms_of(law, partial(best_weights, law), law.kinks(), scatter=law.scatter)


def lowest_threshold(atoms: Atoms) -> float:
    """1 / E (E[v | y] - 1)^2, from the atoms of the best T. Add the design's least ratio."""
    excess = atoms.z / np.maximum(1 - atoms.z, 1e-8)
    # Of all ways to write E excess^2, this one is stationary, so errors in T hardly matter.
    information = np.sum(excess * (2 * (atoms.q - atoms.p) - excess * atoms.p))
    return float(1 / information) if information > 1e-20 else np.inf


def shallowest_floor(atoms: Atoms, design: Design) -> float:
    """The highest floor that costs almost no rho. Deeper ones slow the eigen-solver."""
    threshold = design.least_ratio + lowest_threshold(atoms)
    alpha = threshold * np.array([1.05, 1.1, 1.25, 1.5, 2, 3, 5, 10, 30, 100])
    # Merging atoms whose E[v | y] agree to 1% changes rho by far less than the allowed loss.
    rounded = 1 - np.exp(np.round(np.log(np.maximum(1 - atoms.z, 1e-8)), 2))
    if len(atoms.z) > 5000:
        atoms = Atoms.merged(rounded, atoms.p, atoms.q, atoms.tau)
    wanted = (1 - _ALLOWED_LOSS) * Equations(atoms, design).predict(alpha)[0]
    low, high = 0, len(_FLOORS) - 1
    while low < high:
        middle = (low + high) // 2
        floored = Atoms.merged(np.maximum(atoms.z, -_FLOORS[middle]), atoms.p, atoms.q, atoms.tau)
        enough = np.all(Equations(floored, design).predict(alpha)[0] >= wanted)
        low, high = (low, middle) if enough else (middle + 1, high)
    return float(_FLOORS[low])

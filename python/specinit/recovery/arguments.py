"""Defaults and checks that the solvers for a sensing matrix share."""

import math

from .. import _tuning as tuning
from .._base.arrays import max_abs
from .._base.checks import NonFiniteDesign, check_finite
from .._base.typing import Array


def tolerance(tol: float | None, single: bool) -> float:
    if tol is not None:
        return tol
    return tuning.SINGLE_RECOVERY_TOL if single else tuning.DOUBLE_RECOVERY_TOL


def check_start(x0: Array) -> None:
    check_finite(x0, "x0")
    if not x0.any():
        raise ValueError("x0 is zero, where the gradient vanishes. Pass another start, or none.")


def check_row_squares(squares: Array, may_vanish: bool = False) -> None:
    largest = max_abs(squares)
    if not largest < math.inf:
        raise NonFiniteDesign
    if largest == 0 and not may_vanish:
        raise ValueError("A is zero, so y says nothing about what it measured. Check A.")

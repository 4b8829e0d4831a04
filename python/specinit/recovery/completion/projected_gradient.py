"""Projected gradient descent, from Theorem 8.10 of Ma, "Generic analysis of local convergence".

With p the share of entries observed, the start is the top of the observed matrix over p, and the
loss is |misfit|^2 / 2p. After each step, rows are clipped to the length sqrt(2 mu r sigma_1 / n).
"""

import math
from functools import partial

import numpy as np

from ... import _tuning as tuning
from ..._base.typing import Array
from ...linalg.products import cross_product, row_squares
from ..factors import spectral_factors
from ..gradient import Misfit, descend
from ..monitor import Monitor
from .incoherence import incoherence
from .observed import Observed


def projected_gradient(
    observed: Observed, monitor: Monitor, rank: int, step: float, mu: float | None, seed: int
) -> tuple[Array, Array]:
    """Unless it is given, mu is that of the start, and is doubled while it holds descent back."""
    start = observed.operator(observed.by_row.values * (observed.cells / observed.count))
    left, right = spectral_factors(start, rank, observed.symmetric, tuning.FACTOR_PASSES, seed)
    sigma_1, misfit = np.linalg.eigvalsh(cross_product(right))[-1], partial(_misfit, observed)
    level = mu or max(incoherence(left), incoherence(right))
    while True:
        monitor.begin(f"projected gradient descent at mu = {level:.3g}")
        bound = 2 * level * rank * sigma_1  # on n |row|^2
        other = None if observed.symmetric else right
        left, right = descend(misfit, left, other, step, monitor, partial(_clipped, bound))
        longest = max(len(factor) * row_squares(factor).max() for factor in (left, right))
        held_back = longest > tuning.AT_THE_BOUND * bound
        if mu or not held_back or monitor.must_stop or misfit(left, right).residual <= monitor.tol:
            return left, right
        level *= 2


def _misfit(observed: Observed, left: Array, right: Array) -> Misfit:
    share, to_left, to_right = observed.count / observed.cells, *map(np.empty_like, (left, right))
    square = observed.by_row.native.residuals(left, right, to_left).sum()
    if observed.symmetric:
        to_right = to_left
    else:
        observed.by_column.native.residuals(right, left, to_right)
    residual = math.sqrt(square / observed.count)
    return Misfit(square / (2 * share), to_left / -share, to_right / -share, residual)


def _clipped(bound: float, factor: Array) -> Array:
    radius = math.sqrt(bound / len(factor))
    return factor * (radius / np.maximum(np.sqrt(row_squares(factor)), radius))[:, None]

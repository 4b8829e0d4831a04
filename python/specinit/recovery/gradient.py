"""Gradient descent on the factors of a low-rank matrix, for sensing and for completion.

The source is Ma, "Generic analysis of local convergence", Theorems 8.2 and 8.10. With E the misfit
of U V^T, the loss is |E|^2 / 2 + |U^T U - V^T V|^2 / 8, whose second term keeps the factors
balanced. For a symmetric X X^T it is |E|^2 / 4.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .. import _tuning as tuning
from .._base.typing import Array
from ..linalg.products import cross_product, times
from .monitor import Monitor


class Misfit(NamedTuple):
    """At some U and V, with the measurements scaled to be near an isometry."""

    loss: float  # |E|^2 / 2
    left_gradient: Array
    right_gradient: Array
    residual: float  # relative


def descend(
    misfit: Callable[[Array, Array], Misfit],
    left: Array,
    right: Array | None,
    step: float,
    monitor: Monitor,
    project: Callable[[Array], Array] = lambda factor: factor,
) -> tuple[Array, Array]:
    """Steps of `step` / sigma_1, halved whenever the loss rises. With no `right`, it is X X^T."""

    def evaluate(factors: list[Array]) -> tuple[float, list[Array], float]:
        loss, to_left, to_right, residual = misfit(factors[0], factors[-1])
        if len(factors) == 1:
            return loss / 2, [(to_left + to_right) / 2], residual
        imbalance = (cross_product(factors[0]) - cross_product(factors[1])) / 2
        slopes = [to_left + times(factors[0], imbalance), to_right - times(factors[1], imbalance)]
        return loss + float(np.sum(imbalance**2)) / 2, slopes, residual

    factors = [project(factor) for factor in (left, right) if factor is not None]
    step /= max(np.linalg.eigvalsh(cross_product(factor))[-1] for factor in factors) or math.inf
    loss, slopes, residual = evaluate(factors)
    halvings = 0
    while residual > monitor.tol and not monitor.must_stop and halvings < tuning.MOST_HALVINGS:
        trial = [
            project(factor - step * slope) for factor, slope in zip(factors, slopes, strict=True)
        ]
        found = evaluate(trial)
        if not found[0] <= loss:
            step, halvings = step / 2, halvings + 1
            continue
        stalled = loss - found[0] <= tuning.GRADIENT_STALL * loss
        factors, (loss, slopes, residual) = trial, found
        monitor.record(residual, partial(tuple, (factors[0], factors[-1])))
        if stalled:
            break
    return factors[0], factors[-1]

"""The lecture's gradient descent on factors, for sensing and for completion."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..._base.typing import Array
from ..outcome import Monitor
from .factors import gram, times

# From U and V: |misfit|^2 / 2 and its gradients G V and G^T U, scaled so that the measurements are
# near an isometry, and then the relative residual.
Misfit = Callable[[Array, Array], tuple[float, Array, Array, float]]

_STALL = 1e-9


def descend(
    misfit: Misfit,
    left: Array,
    right: Array | None,
    step: float,
    monitor: Monitor,
    show: Callable[[Array, Array], object],
    project: Callable[[Array], Array] = lambda factor: factor,
) -> tuple[Array, Array]:
    """Steps of `step` / sigma_1, halved whenever the loss rises.

    With `right` None the matrix is X X^T and the loss |misfit|^2 / 4. Otherwise the loss is
    |misfit|^2 / 2 + |U^T U - V^T V|^2 / 8.
    """

    def evaluate(factors: list[Array]) -> tuple[float, list[Array], float]:
        loss, to_left, to_right, residual = misfit(factors[0], factors[-1])
        if len(factors) == 1:
            return loss / 2, [(to_left + to_right) / 2], residual
        imbalance = (gram(factors[0]) - gram(factors[1])) / 2
        slopes = [to_left + times(factors[0], imbalance), to_right - times(factors[1], imbalance)]
        return loss + float(np.sum(imbalance**2)) / 2, slopes, residual

    factors = [project(factor) for factor in (left, right) if factor is not None]
    step /= max(np.linalg.eigvalsh(gram(factor))[-1] for factor in factors) or math.inf
    loss, slopes, residual = evaluate(factors)
    halvings = 0
    while residual > monitor.tol and not monitor.exhausted and halvings < 30:
        trial = [
            project(factor - step * slope) for factor, slope in zip(factors, slopes, strict=True)
        ]
        found = evaluate(trial)
        if not found[0] <= loss:
            step, halvings = step / 2, halvings + 1
            continue
        stalled = loss - found[0] <= _STALL * loss
        factors, (loss, slopes, residual) = trial, found
        monitor.record(residual, partial(show, factors[0], factors[-1]))
        if stalled:
            break
    return factors[0], factors[-1]

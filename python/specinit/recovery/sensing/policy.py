"""The routes of matrix sensing: Gauss-Newton by default, or plain gradient descent."""

import math

import numpy as np

from ... import _tuning as tuning
from ..._base.typing import Array
from ...operators import as_operator
from ..factors import degrees_of_freedom, spectral_factors
from ..gradient import Misfit, descend
from ..monitor import Monitor
from .gauss_newton import GaussNewton
from .measurements import Measurements


def by_gauss_newton(
    data: Measurements, monitor: Monitor, rank: int, x0: Array | None, seed: int
) -> tuple[Array, float]:
    """If the data are not fitted, it starts again with extra components and slower cooling."""
    shape, symmetric = data.factorisation.shape, data.factorisation.symmetric
    fits: list[tuple[Array, float]] = []
    oversampling = len(data.y) / degrees_of_freedom(shape, rank, symmetric)
    for extra, cooling in tuning.SENSING_ATTEMPTS:
        if x0 is not None and not fits:
            start, origin = x0, "x0"
        else:
            start = spectral_start(data, min(rank + extra, *shape), seed)
            origin = f"the spectral start of rank {start.shape[1]}"
        monitor.begin(f"Gauss-Newton from {origin}", data.fast.precision)
        fits.append(GaussNewton(data, monitor, start, rank, cooling).run())
        # With ample measurements, what remains is noise.
        if fits[-1][1] <= monitor.tol or monitor.must_stop or oversampling > tuning.AMPLE_SENSING:
            break
    best = min(fits, key=lambda fit: fit[1])
    if best is not fits[-1]:
        monitor.go_back()
    return best


def by_gradient_descent(
    data: Measurements, monitor: Monitor, rank: int, x0: Array | None, seed: int, step: float
) -> tuple[Array, float]:
    factorisation = data.factorisation

    def misfit(left: Array, right: Array) -> Misfit:
        errors = data.errors(factorisation.stack(left, right))
        slope = -data.back_projection(errors).reshape(factorisation.shape)
        loss = np.sum(data.weights * errors**2) / 2
        return Misfit(loss, slope @ right, slope.T @ left, data.residual(errors))

    origin = "the spectral start" if x0 is None else "x0"
    monitor.begin(f"gradient descent from {origin}", data.operator.precision)
    left, right = factorisation.split(spectral_start(data, rank, seed) if x0 is None else x0)
    factors = descend(misfit, left, None if factorisation.symmetric else right, step, monitor)
    Z = factorisation.stack(*factors)
    return Z, data.residual(data.errors(Z))


def spectral_start(data: Measurements, rank: int, seed: int) -> Array:
    """The top of sum w_i y_i A_i, rescaled by least squares.

    Lemma 8.4 of Ma, "Generic analysis of local convergence", bounds its error.
    """
    factorisation = data.factorisation
    surrogate = data.back_projection(data.y).reshape(factorisation.shape)
    if factorisation.symmetric:
        surrogate = (surrogate + surrogate.T) / 2
    factors = spectral_factors(
        as_operator(surrogate), rank, factorisation.symmetric, tuning.FACTOR_PASSES, seed
    )
    Z = factorisation.stack(*factors)
    fitted = data.fast.forward(factorisation.matrix(Z))[:, 0]
    scale = np.sum(data.weights * fitted * data.y) / (np.sum(data.weights * fitted**2) or 1)
    return Z * math.sqrt(scale if scale > 0 else 1)

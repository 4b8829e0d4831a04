"""Vector approximate message passing, under a Gaussian prior on the signal.

The source is Schniter, Rangan and Fletcher, "Vector Approximate Message Passing for the Generalized
Linear Model" (arXiv:1612.01186). With B = diag(sqrt(w)) A diag(scales) and x = scales * v, two
factors take turns to estimate z = B v. Each passes on only what it added to the other's message.

    output:  from z ~ N(p, tau),   z_hat = E[z | y], with the mean variance tau_hat
    linear:  from z ~ N(r, sigma), v = (B^H B + ridge)^-1 B^H r, with ridge = sigma / var(v),
             and B v has the variance sigma trace(B^H B (B^H B + ridge)^-1) / m

Every message's mean is a combination of B v, z_hat and p. It is held as those three coefficients,
so that one read of A serves a whole iteration.

x has a row for each signal, and every variance is then a column. For one signal under a real A,
two rows are the real and imaginary parts.
"""

from __future__ import annotations

import math
from collections.abc import Generator
from typing import Any, NamedTuple

import numpy as np

from .. import _tuning as tuning
from .._base.arrays import count_nonzero
from .._base.typing import Array
from ..linalg.gram import Gram
from ..operators import Operator
from ..operators.rows import RowFunction, RowSums
from .likelihoods import Likelihood

_BV, _Z_HAT, _P = np.eye(3)[:, :, None, None]


class Gaussian(NamedTuple):
    mean: Array
    variance: Any


def extrinsic(prior: Gaussian, mean: Array, variance: Any) -> Gaussian:
    """What a posterior adds to its prior: precisions subtract, and so do means times precisions."""
    least, most = tuning.VAMP_VARIANCE_RATIOS
    ratio = np.minimum(np.maximum(variance / prior.variance, least), most)
    return Gaussian((mean - ratio * prior.mean) / (1 - ratio), prior.variance * ratio / (1 - ratio))


def vamp(
    operator: Operator,
    scales: Array,
    gram: Gram,
    likelihood: Likelihood,
    x: Array,
    overlap: float,
    energy: Any,
) -> Generator[tuple[Array, Any], Array | None, None]:
    """Each iterate x, with the likelihood's distance there, for as long as the caller goes on.

    `gram` is B^H B, whose trace is n, and `energy` is |z|^2. The start is taken to have the squared
    cosine `overlap` with the signal. Of many signals, a mask that is sent chooses those that go on.
    """
    m, n = count_nonzero(likelihood.weights), count_nonzero(scales)
    # A real signal meets only half of the noise in complex projections.
    share = 1.0 if operator.signal_dtype == operator.projection_dtype else 0.5
    is_split = likelihood.which is None and len(x) == 2
    p, z_hat = np.zeros(
        (2, *likelihood.y.shape), complex if is_split else operator.projection_dtype
    )
    message = Gaussian(math.sqrt(overlap) * _BV, (1 - overlap) * energy / m)
    # B^H applied to B v, z_hat and p.
    adjoints = np.zeros((3, *x.shape), x.dtype)
    adjoints[0], solution = scales * operator.product(likelihood.weights, x), None
    while True:
        sums, back = operator.map_rows(output_step(likelihood, message, p, z_hat), x)
        adjoints[2] = _combined(message.mean, adjoints)
        np.multiply(scales, back, out=adjoints[1])
        prior, posterior_variance = Gaussian(_P, message.variance), sums.value / m
        kept = yield x, sums.misfit
        if kept is not None and likelihood.which is not None:
            likelihood, adjoints = likelihood.among(likelihood.which[kept]), adjoints[:, kept]
            prior = Gaussian(_P, prior.variance[kept])
            energy, posterior_variance = energy[kept], posterior_variance[kept]

        r, sigma = to_linear = extrinsic(prior, _Z_HAT, posterior_variance)
        right_side, ridge = _combined(r, adjoints), share * sigma * n / energy
        solution = gram.solve(right_side, ridge, solution)
        x = scales * solution.x
        np.subtract(right_side, ridge * solution.x, out=adjoints[0])
        new, damping = extrinsic(to_linear, _BV, sigma * share * solution.trace / m), tuning.DAMPING
        variance = damping * new.variance + (1 - damping) * prior.variance
        message = Gaussian(
            damping * new.mean + (1 - damping) * prior.mean,
            np.maximum(variance, tuning.VAMP_LEAST_VARIANCE * energy / m),
        )


def output_step(likelihood: Likelihood, message: Gaussian, p: Array, z_hat: Array) -> RowFunction:
    """From A x, updates p and then z_hat in place, and leaves sqrt(w) z_hat for A^H.

    Its sums are the posterior variance, and the likelihood's distance at x.
    """

    def definition(U: Array) -> tuple[RowSums, Array]:
        z = likelihood.row_scales * np.ascontiguousarray(U).view(p.dtype)[:, 0]
        p[:] = _combined(message.mean, np.array([z, z_hat, p])[:, None])[0]
        z_hat[:], variances = likelihood.posterior(p, message.variance)
        sums = RowSums(variances.sum(), likelihood.distance(z))
        return sums, (likelihood.row_scales * z_hat)[:, None].view(U.dtype)

    return RowFunction(definition, likelihood.compiled_output_step(*message, p, z_hat))


def _combined(coefficients: Array, terms: Array) -> Array:
    """sum_c coefficients[c] terms[c], with coefficients for each row or for all."""
    by_row = coefficients.reshape(3, -1).T[:, None]
    return (by_row @ terms.view(float).swapaxes(0, 1))[:, 0].view(terms.dtype)

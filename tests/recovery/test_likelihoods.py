"""Likelihoods against their definitions, the kernel against NumPy, and message passing alone."""

from itertools import islice

import numpy as np
import pytest

import specinit as si
from specinit.operators import as_operator
from specinit.recovery.likelihoods import AmplitudeLikelihood, IntensityLikelihood, PhaseLikelihood
from specinit.recovery.vamp import Gaussian, output_step, vamp
from support import normal

fields = pytest.mark.parametrize("dtype", [float, complex])
LIKELIHOODS = {
    "intensity": IntensityLikelihood,
    "amplitude": AmplitudeLikelihood,
    "smoothed": lambda y, weights: AmplitudeLikelihood(y, weights).shifted(0.7, 0.2),
    "with gaps": lambda y, weights: AmplitudeLikelihood(y, weights, known=y != y[5], ceiling=2),
}


def measurements(rng, m=301):
    return rng.exponential(size=m) - 0.3, rng.random(m) * (rng.random(m) < 0.9)


@fields
@pytest.mark.parametrize("make", LIKELIHOODS.values(), ids=LIKELIHOODS)
@pytest.mark.parametrize("block", [1, 3])
def test_the_compiled_loss_is_the_one_in_numpy(every_variant, dtype, make, block):
    rng = np.random.default_rng(0)
    likelihood, (U, origin) = make(*measurements(rng)), normal(rng, (2, 301, block), dtype)
    expected_sums, expected = likelihood.loss_and_gradient(origin + U)
    for function in (likelihood.loss_at(origin).definition, likelihood.loss_at(origin)):
        sums, gradient = function(U.copy())
        assert sums == pytest.approx(expected_sums, rel=1e-12)
        np.testing.assert_allclose(gradient, expected, atol=1e-12)


@fields
@pytest.mark.parametrize("variance", [1e-6, 0.3, 50])
def test_the_compiled_output_step_is_the_one_in_numpy(every_variant, dtype, variance):
    rng = np.random.default_rng(0)
    likelihood, U = LIKELIHOODS["with gaps"](*measurements(rng)), normal(rng, (301, 1), dtype)
    state = normal(rng, (2, 301), dtype)
    compiled_state, message = state.copy(), Gaussian(np.array([1.3, -0.4, 0.2]), variance)
    expected_sums, expected = output_step(likelihood, message, *state).definition(U)
    sums, values = output_step(likelihood, message, *compiled_state)(U.copy())
    # The kernel cuts the continued fraction for I1 / I0 at ten terms.
    assert sums == pytest.approx(expected_sums, rel=1e-4, abs=1e-6)
    np.testing.assert_allclose(values, expected, atol=1e-4)
    np.testing.assert_allclose(compiled_state, state, atol=1e-4)


@fields
def test_the_posterior_is_the_average_over_the_phase(dtype):
    rng = np.random.default_rng(0)
    (y, weights), prior = measurements(rng, 9), normal(rng, 9, dtype)
    phases = np.exp(2j * np.pi * np.arange(200) / 200) if dtype is complex else np.array([1, -1])
    z = np.sqrt(weights * np.maximum(y, 0))[:, None] * phases
    chances = np.exp(-(np.abs(z - prior[:, None]) ** 2) / (0.7 if dtype is complex else 1.4))
    mean = np.average(z, axis=1, weights=chances)
    variance = np.average(np.abs(z - mean[:, None]) ** 2, axis=1, weights=chances)
    found = AmplitudeLikelihood(y, weights).posterior(prior, 0.7)
    np.testing.assert_allclose(found, [mean, variance], atol=1e-12)


def iterate(A, likelihood, start, steps):
    scales = 1 / np.linalg.norm(A, axis=0)
    operator, energy = as_operator(A), np.sum(np.abs(likelihood.y))
    gram = operator.gram(likelihood.weights, scales)
    iterates = vamp(operator, scales, gram, likelihood, start[None], 0.1, energy)
    return [x[0] for x, _ in islice(iterates, steps)]


class InNumPy(PhaseLikelihood):
    loss_and_gradient = AmplitudeLikelihood.loss_and_gradient
    smoothing = offset = 0


@pytest.mark.parametrize(("dtype", "m"), [(float, 340), (complex, 560)])
def test_message_passing_alone_recovers_from_a_random_start(dtype, m):
    rng = np.random.default_rng(0)
    A, (x, start) = normal(rng, (m, 200), dtype), normal(rng, (2, 200), dtype)
    y = np.abs(A @ x) ** 2
    compiled = iterate(A, AmplitudeLikelihood(y, np.ones(m)), start, 300)
    assert min(si.distance(estimate, x) for estimate in compiled) < 0.02
    np.testing.assert_allclose(
        iterate(A, InNumPy(y, np.ones(m)), start, 5), compiled[:5], atol=1e-3
    )

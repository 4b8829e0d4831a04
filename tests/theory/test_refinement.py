"""The linear estimate and state evolution, against closed forms and plain quadrature."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq
from scipy.stats import norm as normal

import specinit as si
from specinit import theory
from specinit.models import Binary, Logistic, Model, PhaseRetrieval, Poisson, SingleIndex


class Noisy(Model):
    """A user's own form of PhaseRetrieval(0.5)."""

    def draw(self, u, rng):
        return abs(u) ** 2 + 0.5 * rng.normal(size=u.shape)

    def density(self, y, u):
        return np.exp(-2 * (y - abs(u) ** 2) ** 2) * np.sqrt(2 / np.pi)


@pytest.mark.parametrize(
    ("field", "design", "expected"),
    [
        ("real", "gaussian", 1.128471),
        ("complex", "gaussian", 2.026705),
        ("real", "orthonormal", 1.583924),
        ("complex", "orthonormal", 2.263979),
        ("real", "whitened", 1.128471),
    ],
)
def test_the_thresholds_of_phase_retrieval(field, design, expected):
    """Maillard, Loureiro, Krzakala and Zdeborova give the first three or four digits."""
    model = PhaseRetrieval(field=field, norm=3)
    assert theory.recovery_threshold(model, design=design) == pytest.approx(expected, abs=1e-5)
    below, above = theory.refined_rho(model, expected + np.array([-1e-4, 1e-4]), design=design)
    assert below < 0.95
    assert above == 1


@pytest.mark.parametrize("noise", [0.003, 0.1, 2])
def test_a_linear_model_gives_ridge_regression(noise):
    model, alpha = SingleIndex(lambda u: u, noise), np.array([0.01, 0.5, 1.5, 10, 1e3, 1e6])
    b = 1 + alpha + noise**2  # k = alpha (1 - k) / (1 - k + noise^2)
    expected = 2 * alpha / (b + np.sqrt(b * b - 4 * alpha))
    assert theory.refined_rho(model, alpha) == pytest.approx(expected, abs=1e-4)
    haar = theory.refined_rho(model, alpha[2:], design="orthonormal")
    assert haar == pytest.approx(alpha[2:] / (alpha[2:] + noise**2), abs=1e-4)
    assert theory.linear_rho(model, alpha[2:], design="orthonormal") == pytest.approx(
        haar, abs=1e-4
    )
    assert theory.recovery_threshold(model) == np.inf


def sign_information(k):
    def integrand(t):  # t = sqrt(k / (1 - k)) w
        scale = np.sqrt(k / (1 - k))
        return 2 * np.exp(2 * normal.logpdf(t) - normal.logcdf(t)) * normal.pdf(t, scale=scale)

    return quad(integrand, -12, 12, points=[0])[0]


@pytest.mark.parametrize("model", [SingleIndex(np.sign), Binary(lambda u: u > 0)])
def test_one_bit_gives_the_bayesian_perceptron(model):
    alpha = [0.3, 2, 20, 200]
    expected = [brentq(lambda k, a=a: k - a * sign_information(k), 0.05, 1 - 1e-9) for a in alpha]
    assert theory.refined_rho(model, alpha) == pytest.approx(expected, abs=1e-4)
    assert theory.linear_rho(model, 3) == pytest.approx(6 / (np.pi + 6))
    assert theory.recovery_threshold(model) == np.inf


def test_noiseless_links_need_as_many_exact_measurements_as_unknowns():
    assert theory.recovery_threshold(SingleIndex(np.sinh)) == pytest.approx(1, abs=1e-4)
    assert theory.refined_rho(SingleIndex(np.sinh), [0.3, 0.9]) == pytest.approx(
        [0.3, 0.9], abs=1e-4
    )
    relu = SingleIndex(lambda u: np.maximum(u, 0))
    assert theory.recovery_threshold(relu) == pytest.approx(2)
    # Half of the rows give xi itself, and the others only the sign of s.
    expected = brentq(lambda k: k - 1.5 * (0.5 + sign_information(k) / 2), 0.05, 1 - 1e-9)
    assert theory.refined_rho(relu, 1.5) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("field", ["real", "complex"])
def test_only_the_information_in_y_matters(field):
    alpha = [1.1, 1.5, 2, 4, 30]
    for model, same in [
        (Noisy(field=field), PhaseRetrieval(0.5, field=field)),
        (SingleIndex(lambda u: np.exp(-abs(u)), field=field), PhaseRetrieval(field=field)),
    ]:
        expected = theory.refined_rho(same, alpha)
        assert theory.refined_rho(model, alpha) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("design", ["gaussian", "orthonormal"])
@pytest.mark.parametrize("model", [Poisson(norm=2), Poisson(norm=20, field="complex")])
def test_refinement_starts_at_the_weak_threshold_and_beats_the_start(model, design):
    alpha = theory.weak_threshold(model, design=design) * np.array([0.99, 1.01, 1.5, 4])
    refined = theory.refined_rho(model, alpha, design=design)
    assert refined[0] == 0 < refined[1]
    assert np.all(refined >= theory.optimal_rho(model, alpha, design=design))
    assert np.all(theory.linear_rho(model, alpha, design=design) < 1e-12)


def test_many_measurements_reach_the_cramer_rao_bound():
    """Poisson counts carry a Fisher information of 4 norm^2 about a real s."""
    assert 1 - theory.refined_rho(Poisson(norm=2), 1e5) == pytest.approx(1 / 16e5, rel=0.1)


@pytest.mark.parametrize("design", ["gaussian", "orthonormal", "whitened"])
def test_the_linear_estimate_reaches_its_prediction(design):
    model, alpha = Logistic(0, norm=3), 3
    A, _, x = si.sample(model, n=1000, m=3000, seed=0)
    if design == "orthonormal":
        A = np.linalg.qr(A)[0] * np.sqrt(len(A))
    signs = 2 * model.measure(A @ x, seed=1) - 1
    found = np.linalg.solve(A.T @ A, A.T @ signs) if design == "whitened" else A.T @ signs
    expected = theory.linear_rho(model, alpha, design=design)
    assert si.squared_cosine(found, x) == pytest.approx(expected, abs=0.04)
    assert expected < theory.refined_rho(model, alpha, design=design)


def test_a_model_that_sees_the_phase_has_a_linear_limit_only():
    model = Binary(lambda u: u.real > 0, field="complex")
    assert theory.linear_rho(model, 2) == pytest.approx(2 / (np.pi + 2), abs=1e-4)
    with pytest.raises(ValueError, match="phase of a complex u"):
        theory.refined_rho(model, 2)


def test_a_model_without_information_or_density():
    coin = Binary(lambda u: np.full(u.shape, 0.3))
    assert theory.refined_rho(coin, [[1, 1000]]).tolist() == [[0, 0]]
    assert theory.linear_rho(coin, 1000) == 0

    class Opaque(Model):
        draw = Noisy.draw

    with pytest.raises(NotImplementedError, match="density"):
        theory.refined_rho(Opaque(), 2)


def test_a_link_that_turns_is_the_limit_of_little_noise():
    exact, noisy = (SingleIndex(lambda u: u**3 - 3 * u, noise) for noise in (0, 1e-6))
    expected = theory.refined_rho(noisy, [0.6, 1.1])
    assert theory.refined_rho(exact, [0.6, 1.1]) == pytest.approx(expected, abs=3e-5)

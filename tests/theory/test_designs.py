"""The limit under orthonormal and whitened designs, against closed forms and real matrices."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.linalg import eigh
from scipy.optimize import brentq

import specinit as si
from specinit import theory
from specinit.models import PhaseRetrieval, Poisson
from specinit.preprocess import Clip, Subset, Truncate, optimal

designs = pytest.mark.parametrize("design", ["orthonormal", "whitened"])
REAL, COMPLEX = PhaseRetrieval(), PhaseRetrieval(field="complex")


@pytest.mark.parametrize("alpha", [2.1, 3, 6, 40])
def test_the_best_rho_solves_its_own_equation(alpha):
    """E h / (1 + b h) = 1 / (1 + b alpha / (alpha - 1)), for the odds b."""

    def miss(b):
        mean = quad(lambda h: h * np.exp(-h) / (1 + b * h), 0, 60, points=[1e-3, 0.1, 1])[0]
        return mean - 1 / (1 + b * alpha / (alpha - 1))

    odds = brentq(miss, 1e-3, 1e4, xtol=1e-13)
    haar = theory.optimal_rho(COMPLEX, alpha, design="orthonormal")
    assert haar == pytest.approx(odds / (odds + 1 - 1 / alpha), abs=1e-7)
    whitened = theory.optimal_rho(COMPLEX, alpha, design="whitened")
    assert whitened == pytest.approx(odds / (odds + 1), abs=1e-7)


@designs
def test_weak_thresholds(design):
    assert theory.weak_threshold(REAL, design=design) == pytest.approx(1.5)
    assert theory.weak_threshold(COMPLEX, design=design) == pytest.approx(2)
    assert theory.optimal_rho(COMPLEX, 1.99, design=design) == 0


@pytest.mark.parametrize("alpha", [1.8, 3, 10])
def test_two_weights_give_wachters_law(alpha):
    limit, p = theory.Asymptotics(COMPLEX, Subset(1), design="orthonormal"), np.exp(-1)
    terms = np.sqrt(p * (1 - 1 / alpha)), np.sqrt((1 - p) / alpha)
    low, high = (terms[0] - terms[1]) ** 2, (terms[0] + terms[1]) ** 2
    assert limit.predict(alpha).lambda2 == pytest.approx(high, abs=1e-9)
    x = np.linspace(-0.1, 1.1, 52)
    root = np.sqrt(np.maximum((high - x) * (x - low), 0))
    assert limit.density(alpha, x) == pytest.approx(
        alpha * root / (2 * np.pi * x * (1 - x)), abs=1e-6
    )


@designs
@pytest.mark.parametrize("shift", [-30, -3, -1, 10])
def test_a_constant_added_to_T_only_moves_the_eigenvalues(design, shift):
    alpha = [1.2, 2, 5, 30]
    plain = theory.Asymptotics(REAL, Clip(3), design=design)
    moved = theory.Asymptotics(REAL, lambda y: np.minimum(y, 3) + shift, design=design)
    assert moved.tau == pytest.approx(3 + shift)
    assert moved.critical_ratios == pytest.approx(plain.critical_ratios)
    assert moved.predict(alpha).rho == pytest.approx(plain.predict(alpha).rho, abs=1e-8)
    assert moved.predict(alpha).lambda1 - shift == pytest.approx(plain.predict(alpha).lambda1)
    x = np.linspace(0.2, 2, 7)
    assert moved.density(5, x + shift) == pytest.approx(plain.density(5, x), abs=1e-4)


@designs
def test_curve_ratio_and_equations_agree_with_the_prediction(design):
    limit = theory.Asymptotics(Poisson(norm=2), Clip(8), design=design)
    curve = limit.curve(30)
    assert curve.alpha[0] == pytest.approx(limit.critical_ratios[0])
    assert curve.rho == pytest.approx(limit.predict(curve.alpha).rho, abs=1e-7)
    assert limit.required_ratio(curve.rho[1:]) == pytest.approx(curve.alpha[1:])
    assert limit.phi(curve.parameter) == pytest.approx(curve.lambda1)
    assert limit.psi(curve.parameter, curve.alpha) == pytest.approx(curve.lambda1)


@pytest.mark.parametrize(("masks", "T"), [(4, Clip(2)), (5, Subset(1.5)), (6, Truncate(5))])
def test_coded_diffraction_follows_the_orthonormal_design(masks, T):
    rng, n = np.random.default_rng(0), 16384
    A = si.CodedDiffraction(np.exp(2j * np.pi * rng.random((masks, n))))
    x = si.standard_normal(n, dtype=complex, seed=1)
    y = np.abs(A @ x) ** 2
    found = si.estimate(A, y / y.mean(), T)
    expected = theory.Asymptotics(COMPLEX, T, design="orthonormal").predict(masks)
    assert si.squared_cosine(found.vector, x) == pytest.approx(expected.rho, abs=0.03)


@pytest.mark.parametrize("model", [REAL, COMPLEX])
def test_whitening_follows_the_whitened_design(model):
    A, y, x = si.sample(model, n=1000, m=5000, seed=0)
    found = si.estimate(A, y, Clip(3), whiten=True, k=2)
    expected = theory.Asymptotics(model, Clip(3), design="whitened").predict(5)
    assert si.squared_cosine(found.vector, x) == pytest.approx(expected.rho, abs=0.04)
    assert found.values == pytest.approx([expected.lambda1, expected.lambda2], rel=0.04)


def test_the_density_matches_a_whitened_spectrum_that_has_a_repeated_eigenvalue():
    A, y, _ = si.sample(REAL, n=600, m=900, seed=0)
    values = eigh(si.data_matrix(A, y, Clip(0.4)), A.T @ A / 900, eigvals_only=True)
    limit = theory.Asymptotics(REAL, Clip(0.4), design="whitened")
    x = np.linspace(0, 0.4, 401)
    shares = limit.density(1.5, (x[1:] + x[:-1]) / 2).reshape(4, 100).sum(axis=1) * 0.001
    counts = np.histogram(values, np.linspace(0, 0.4 - 1e-9, 5))[0]
    assert shares == pytest.approx(counts / 600, abs=0.04)


@designs
@pytest.mark.parametrize("model", [REAL, Poisson(norm=2, field="complex")])
def test_simulation_matches_the_theory(design, model):
    found = si.simulate(
        model, Clip(3 * model.norm**2), n=300, alpha=[6, 12], trials=8, design=design
    )
    expected = found.theory.predict(found.alpha)
    assert (found.design, found.theory.design, found.method) == (design, design, "explicit")
    assert found.mean.rho == pytest.approx(expected.rho, abs=0.04)
    assert found.mean.lambda1 == pytest.approx(expected.lambda1, rel=0.03)
    assert found.mean.lambda2 == pytest.approx(expected.lambda2, rel=0.04)


@designs
def test_ties_are_reported(design):
    found = theory.Asymptotics(REAL, Subset(0.1), design=design).predict([2, 8])
    assert found.tied.tolist() == [True, False]
    assert (found.rho[0], found.lambda1[0], found.lambda2[0]) == (0, 1, 1)
    assert "tied" in repr(found)
    with pytest.warns(si.AmbiguityWarning, match="repeats"):
        trials = si.simulate(REAL, Subset(0.1), n=100, alpha=2, trials=2, design=design)
    assert np.isnan(trials.rho).all()
    assert np.all(trials.lambda2 == 1)


def test_only_zero_repeats_under_a_gaussian_design():
    assert not theory.Asymptotics(REAL, Subset(0.1)).predict(2).tied
    assert theory.Asymptotics(REAL, lambda y: -y).predict([0.5, 2]).tied.tolist() == [True, False]


def test_a_slow_limit_is_reported():
    limit = theory.Asymptotics(REAL, lambda y: y / (y + 4), design="orthonormal")
    assert "very slowly" in limit.assumptions.A6.message


@designs
def test_a_constant_T_has_no_transition(design):
    limit = theory.Asymptotics(REAL, np.ones_like, design=design)
    assert len(limit.critical_ratios) == 0
    assert limit.predict(5).tied


@designs
def test_tuning_and_the_default_floor_serve_the_design(design):
    def rho(T, alpha=4):
        return theory.Asymptotics(COMPLEX, T, design=design).predict(alpha).rho

    best = theory.tune(COMPLEX, Subset, alpha=4, design=design)
    assert rho(best) > max(rho(Subset(best.t * factor)) for factor in (0.98, 1.02))
    alpha = [2.1, 2.5, 4, 20]
    reached = rho(optimal(COMPLEX, design=design), alpha)
    assert reached == pytest.approx(theory.optimal_rho(COMPLEX, alpha, design=design), rel=0.01)


@designs
def test_what_the_design_rules_out_is_refused(design):
    with pytest.raises(ValueError, match="more rows than columns"):
        theory.Asymptotics(REAL, Clip(3), design=design).predict([1, 2])
    with pytest.raises(ValueError, match="no more than n"):
        si.simulate(REAL, Clip(3), n=20, alpha=1.01, design=design)
    with pytest.raises(ValueError, match="no reduced method"):
        si.simulate(REAL, Clip(3), n=20, alpha=3, design=design, method="reduced")
    with pytest.raises(ValueError, match="Choose from 'gaussian'"):
        theory.weak_threshold(REAL, design="haar")

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad
from scipy.special import expit

import specinit as si
from specinit import models, preprocess, theory
from specinit.models import PhaseRetrieval
from specinit.preprocess import Clip, Identity, Truncate
from specinit.theory import Asymptotics

# Values from an independent computation at 40 digits.
REFERENCE = json.loads(Path(__file__).with_name("reference.json").read_text())
NAMES = {**vars(models), **vars(preprocess), "np": np}


def steps(breaks, levels):
    return lambda y: np.array(levels, float)[np.searchsorted(breaks, y)]


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: f"{case['model']}-{case['T']}")
def test_reference_values(case):
    model = eval(case["model"], NAMES)
    if case["T"] is None:
        assert theory.weak_threshold(model) == pytest.approx(case["weak_threshold"], rel=1e-7)
        assert theory.optimal_rho(model, case["alpha"]) == pytest.approx(
            case["optimal_rho"], abs=1e-7
        )
        return
    limit = Asymptotics(model, eval(case["T"], NAMES))
    found = limit.predict(case["alpha"])
    assert limit.critical_ratios == pytest.approx(case["critical_ratios"], rel=1e-7)
    assert found.rho == pytest.approx(case["rho"], abs=1e-7)
    assert found.lambda1 == pytest.approx(case["lambda1"], rel=1e-7, abs=0)
    assert found.lambda2 == pytest.approx(case["lambda2"], rel=1e-7, abs=0)


def test_closed_forms_18_and_19():
    d, c = (
        quad(lambda s, k=k: s**k * expit(3 * s - 6) * stats.norm.pdf(s), -12, 12, epsabs=1e-14)[0]
        for k in (0, 2)
    )
    limit, alpha = Asymptotics(models.Logistic(-6, norm=3), Identity()), np.geomspace(0.1, 1e4, 50)
    found, critical, edge = limit.predict(alpha), d / (c - d) ** 2, (np.sqrt(d) + alpha**-0.5) ** 2
    assert limit.critical_ratios == pytest.approx([critical], rel=1e-9)
    assert found.rho == pytest.approx(
        np.maximum(0, (alpha - critical) / (alpha + 1 / (c - d))), abs=1e-9
    )
    assert found.lambda1 == pytest.approx(np.where(alpha > critical, c + c / alpha / (c - d), edge))
    assert found.lambda2 == pytest.approx(edge)
    lam, least = np.array([1.01, 1.2, 5]), 1 + np.sqrt(4 * d)
    assert limit.phi(lam) == pytest.approx(c * lam / (lam - 1))
    assert limit.zeta(lam, 4) == pytest.approx(lam / 4 + d * lam / (lam - 1))
    assert limit.psi(lam, 4) == pytest.approx(limit.zeta(np.maximum(lam, least), 4))


@pytest.mark.parametrize(
    "T",
    [
        Truncate(3),
        lambda y: y / (y + 4),
        steps([0.1, 3, 12], [0, 0.1, 0, 1]),
        steps([0.5], [-1, 0]),
    ],
)
def test_theorem_1_agrees_with_proposition_1(T):
    limit = Asymptotics(PhaseRetrieval(), T)
    curve = limit.curve()
    alpha, lam, rho = curve.alpha[5:-1], curve.parameter[5:-1], curve.rho[5:-1]
    assert np.all(np.diff(curve.alpha) > 0)
    assert limit.predict(alpha).rho == pytest.approx(rho, abs=1e-7)
    assert limit.psi(lam, alpha) == pytest.approx(limit.phi(lam))  # equation (13)
    step = 1e-5 * (lam - limit.tau)
    zeta = limit.zeta(lam + step, alpha) - limit.zeta(lam - step, alpha)
    phi = limit.phi(lam + step) - limit.phi(lam - step)
    assert zeta / (zeta - phi) == pytest.approx(rho, abs=1e-3)  # equation (14)


def test_required_ratio():
    limit = Asymptotics(PhaseRetrieval(), Truncate(3))
    wanted = np.array([[1e-4, 0.5], [0.9, 0.9999]])
    assert limit.predict(limit.required_ratio(wanted)).rho == pytest.approx(wanted, abs=1e-9)
    assert limit.required_ratio(1) == np.inf
    assert Asymptotics(PhaseRetrieval(), lambda y: y / (y + 4)).required_ratio(
        0.1
    ) == pytest.approx(2)
    window = Asymptotics(PhaseRetrieval(), steps([1, 8], [0.1, 0, 1]))
    assert window.required_ratio(window.predict(10).rho) == pytest.approx(10)
    assert window.required_ratio(0.5) == np.inf


def test_assumptions_say_what_to_do():
    def assumptions(T):
        return Asymptotics(PhaseRetrieval(), T).assumptions

    assert all(assumptions(Truncate(3)).values())
    assert not assumptions(steps([1], [-1, 1])).A4
    assert "smallest eigenvector" in assumptions(Truncate(1))["A5"].message
    assert "jumps from 0 to 0.2500" in str(assumptions(lambda y: y / (y + 4)))
    assert "several transitions" in str(assumptions(steps([0.1, 3, 12], [0, 0.1, 0, 1])))


@pytest.mark.parametrize(
    ("model", "T"),
    [
        (PhaseRetrieval(), Identity()),
        (PhaseRetrieval(), np.log1p),
        (PhaseRetrieval(), lambda y: np.log(np.log(3 + y))),
        (PhaseRetrieval(), np.exp),
        (PhaseRetrieval(), lambda y: 1 / y),
        (PhaseRetrieval(field="complex"), lambda y: -np.log(y)),
        (PhaseRetrieval(), lambda y: 1 / (y - 2.1)),
        (PhaseRetrieval(0.5), lambda y: (y - 1) / (y + 1)),
        (PhaseRetrieval(0.5), lambda y: -y),
        (models.Poisson(), np.sqrt),
        (models.SingleIndex(np.tanh, 0.1), Identity()),
        (models.SingleIndex(lambda u: -u), Identity()),
    ],
)
def test_an_unbounded_T_is_explained(model, T):
    with pytest.raises(ValueError, match=r"unbounded above.*Clip"):
        Asymptotics(model, T)


@pytest.mark.parametrize(
    ("model", "T", "tau"),
    [
        (PhaseRetrieval(), Truncate(1e6), 1e6),
        (PhaseRetrieval(), Clip(400), 400),
        (PhaseRetrieval(), lambda y: y * np.exp(-y / 3), 3 / np.e),
        (PhaseRetrieval(), lambda y: 1 - np.sqrt(np.abs(y - 2.1)), 1),
        (PhaseRetrieval(), lambda y: np.arctan(y), np.pi / 2),
        (PhaseRetrieval(), lambda y: -y, 0),
        (models.Poisson(), lambda y: y / (1 + y), 1),
        (models.Poisson(), Truncate(500), 499),
        (models.SingleIndex(np.tanh), Identity(), 1),
    ],
)
def test_tau_is_found_however_rarely_it_is_reached(model, T, tau):
    assert Asymptotics(model, T).tau == pytest.approx(tau, rel=1e-6)


def test_breaks_reveal_a_narrow_feature():
    low, high = 2.0005, 2.001
    limit = Asymptotics(PhaseRetrieval(), lambda y: (y > low) & (y < high), breaks=[low, high])
    d, c = (np.diff(stats.chi2.cdf([low, high], freedom))[0] for freedom in (1, 3))
    assert limit.critical_ratios == pytest.approx([d / (c - d) ** 2], rel=1e-7)


@pytest.mark.parametrize("alpha", [0.3, 1.7, 20])
def test_constant_weights_give_marchenko_pastur(alpha):
    limit = Asymptotics(PhaseRetrieval(), np.ones_like)
    low, high, x = (1 - alpha**-0.5) ** 2, (1 + alpha**-0.5) ** 2, np.linspace(-1, 9, 203)
    expected = alpha * np.sqrt(np.maximum(0, (high - x) * (x - low))) / (2 * np.pi * x)
    assert limit.density(alpha, x) == pytest.approx(expected, abs=1e-6)
    assert limit.mass_at_zero(alpha) == pytest.approx(max(0, 1 - alpha))


@pytest.mark.parametrize("T", [Truncate(3), preprocess.MondelliMontanari(3), steps([1], [-1, 1])])
def test_the_density_matches_a_spectrum(T):
    A, y, _ = si.sample(PhaseRetrieval(), 800, 2400, seed=0)
    values = np.linalg.eigvalsh(si.data_matrix(A, y, T))
    x = np.linspace(values[0] - 0.3, values[-1] + 0.1, 600)
    mass = np.cumsum(Asymptotics(PhaseRetrieval(), T).density(3, x)) * (x[1] - x[0])
    assert mass[-1] == pytest.approx(1, abs=3e-3)
    assert mass == pytest.approx(np.searchsorted(values, x) / 800, abs=0.04)


def test_shapes_follow_alpha():
    limit = Asymptotics(PhaseRetrieval(), Clip(3))
    assert isinstance(limit.predict(3).rho, float)
    assert limit.predict(np.ones((2, 3))).lambda2.shape == (2, 3)
    assert limit.predict([]).rho.shape == (0,)
    assert limit.predict(1e30).rho == pytest.approx(1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Asymptotics(PhaseRetrieval(), Clip(3)).predict([1, 0]), "alpha holds 0"),
        (lambda: Asymptotics(PhaseRetrieval(), Clip(3)).phi(2), "above tau"),
        (lambda: Asymptotics(PhaseRetrieval(), Truncate(-1)), "zero for every y"),
        (lambda: Asymptotics(PhaseRetrieval(1), lambda y: np.tanh(np.sqrt(y))), "NaN at y"),
        (lambda: Asymptotics(PhaseRetrieval(), lambda y: y > y.mean()), "not elementwise"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()

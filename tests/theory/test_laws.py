"""One law, described in different ways, has one limit."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr

import specinit as si
from specinit import models, preprocess, theory
from specinit.models import Binary, PhaseRetrieval, SingleIndex
from specinit.preprocess import Clip, Identity, Subset, Truncate


class Noisy(models.Model):
    def draw(self, u, rng):
        return np.abs(u) ** 2 + 0.5 * rng.standard_normal(u.shape)

    def density(self, y, u):
        return np.exp(-2 * (y - np.abs(u) ** 2) ** 2) * np.sqrt(2 / np.pi)


class Counts(models.Model):
    discrete = True

    def draw(self, u, rng):
        return rng.poisson(np.abs(u) ** 2)

    def density(self, y, u):
        return stats.poisson.pmf(y, np.abs(u) ** 2)


class Speckle(models.Model):
    support = (0, np.inf)

    def draw(self, u, rng):
        return rng.exponential(0.2 + np.abs(u) ** 2)

    def density(self, y, u):
        return np.exp(-y / (0.2 + np.abs(u) ** 2)) / (0.2 + np.abs(u) ** 2)


class Jittered(models.Model):
    def draw(self, u, rng):
        return np.abs(u) + rng.uniform(-0.5, 0.5, u.shape)

    def density(self, y, u):
        return 1.0 * (np.abs(y - np.abs(u)) < 0.5)


def square(u):
    return np.abs(u) ** 2


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((Noisy(), Truncate(3)), (PhaseRetrieval(0.5), Truncate(3))),
        (
            (Noisy(field="complex", norm=2), Clip(9)),
            (PhaseRetrieval(0.5, field="complex", norm=2), Clip(9)),
        ),
        ((Counts(field="complex"), Clip(4)), (models.Poisson(field="complex"), Clip(4))),
        ((SingleIndex(np.abs), Subset(1.5)), (PhaseRetrieval(), Subset(2.25))),
        ((SingleIndex(lambda u: u), lambda y: np.minimum(y * y, 3)), (PhaseRetrieval(), Clip(3))),
        (
            (SingleIndex(square, field="complex"), Clip(3)),
            (PhaseRetrieval(field="complex"), Clip(3)),
        ),
        ((SingleIndex(lambda u: u > 1.3), Identity()), (Binary(lambda u: u > 1.3), Identity())),
        (
            (SingleIndex(lambda u: u > 1.3, 0.01), Subset(0.5)),
            (Binary(lambda u: u > 1.3), Identity()),
        ),
        ((PhaseRetrieval(1e-5, norm=30), Clip(2700)), (PhaseRetrieval(norm=30), Clip(2700))),
    ],
)
def test_equivalent_descriptions_agree(first, second):
    limits = [theory.Asymptotics(*problem) for problem in (first, second)]
    found, expected = (limit.predict([0.5, 4, 30]) for limit in limits)
    assert limits[0].critical_ratios == pytest.approx(limits[1].critical_ratios, rel=1e-7)
    assert found.rho == pytest.approx(expected.rho, abs=1e-7)
    assert found.lambda1 == pytest.approx(expected.lambda1, rel=1e-7)
    weak = [theory.weak_threshold(problem[0]) for problem in (first, second)]
    assert weak[0] == pytest.approx(weak[1], rel=1e-5)


def test_a_complex_model_may_depend_on_the_phase():
    model = Binary(lambda u: u.real > 0.8, field="complex")
    level = 0.8 * np.sqrt(2)
    d, excess = ndtr(-level), level * stats.norm.pdf(level) / 2
    assert theory.Asymptotics(model, Identity()).critical_ratios == pytest.approx(
        [d / excess**2], rel=1e-6
    )


def test_a_linear_model_has_a_closed_form_threshold():
    # E[v | y] - 1 = r (y^2 / var(y) - 1), where r is the share of the variance that is signal.
    assert theory.weak_threshold(SingleIndex(lambda u: u, noise=1)) == pytest.approx(2, rel=1e-7)


MODELS = [
    PhaseRetrieval(norm=3),
    PhaseRetrieval(field="complex"),
    PhaseRetrieval(0.05),
    models.Poisson(norm=6),
    Binary(lambda u: np.abs(u) < 0.1),
    SingleIndex(lambda u: np.clip(np.round(2 * u), -3, 3)),
    SingleIndex(lambda u: np.maximum(u, 0)),
    SingleIndex(lambda u: u * u + u),
    SingleIndex(np.tanh, 0.1),
    Speckle(),
    Jittered(),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_optimal_T_is_near_the_best_and_agrees_with_simulation(model):
    T, alpha = (
        preprocess.optimal(model),
        theory.weak_threshold(model) * np.geomspace(1.05, 1000, 40),
    )
    limit = theory.Asymptotics(model, T)
    share = limit.predict(alpha).rho / theory.optimal_rho(model, alpha)
    assert np.all((share > 0.99) & (share < 1 + 1e-5))
    ratio = 4 * theory.weak_threshold(model)
    trials = si.simulate(model, T, n=20_000, alpha=ratio, trials=3, k=1)
    assert trials.rho.mean() == pytest.approx(limit.predict(ratio).rho, abs=0.02)


def test_no_T_works_where_y_ignores_the_size_of_u():
    model = models.Logistic(norm=3)
    assert (theory.weak_threshold(model), theory.optimal_rho(model, 1e6)) == (np.inf, 0)
    with pytest.raises(ValueError, match="No T works"):
        preprocess.optimal(model)


def test_a_wrong_density_is_caught():
    class Doubled(Noisy):
        def density(self, y, u):
            return 2 * super().density(y, u)

    with pytest.raises(ValueError, match="integrates to 2"):
        theory.Asymptotics(Doubled(), Clip(3))


@pytest.mark.parametrize(
    ("field", "family", "t", "ratio"),
    [
        ("real", Truncate, 7.12003, 1.485994),
        ("real", Subset, 2.68619, 0.868668),
        ("real", Clip, 4.51809, 0.715115),
        ("complex", Truncate, 5.36483, 2.343744),
        ("complex", Subset, 2, np.e**2 / 4),
    ],
)
def test_tune_finds_the_best_thresholds(field, family, t, ratio):
    model = PhaseRetrieval(field=field, norm=0.01)
    best = theory.tune(model, family)
    assert best.t == pytest.approx(1e-4 * t, rel=1e-4)
    assert theory.Asymptotics(model, best).critical_ratios[0] == pytest.approx(ratio, rel=1e-6)


@pytest.mark.parametrize("model", [PhaseRetrieval(0.5), models.Poisson(norm=2)], ids=repr)
@pytest.mark.parametrize("family", [Truncate, Subset, Clip])
def test_tune_at_a_ratio_beats_a_grid(model, family):
    def rho(T):
        return theory.Asymptotics(model, T).predict(5).rho

    best = rho(theory.tune(model, family, alpha=5))
    assert best >= max(rho(family(t * model.norm**2)) for t in np.arange(0.5, 12, 0.75)) - 1e-9


def test_a_subclass_does_not_inherit_the_law_that_it_replaces():
    class Disguised(models.Poisson):
        discrete, support = False, (-np.inf, np.inf)
        draw, density = Noisy.draw, Noisy.density

    class Amplitudes(PhaseRetrieval):
        def link(self, u):
            return np.abs(u)

    assert theory.weak_threshold(Disguised()) == pytest.approx(0.541644, rel=1e-5)
    found, expected = (
        theory.Asymptotics(Amplitudes(), Subset(2)),
        theory.Asymptotics(PhaseRetrieval(), Subset(4)),
    )
    assert found.critical_ratios == pytest.approx(expected.critical_ratios)


def test_tune_keeps_within_its_bounds():
    model = PhaseRetrieval()
    assert theory.tune(model, Truncate, bounds=(4, 20)).t == pytest.approx(7.12003, rel=1e-4)
    assert theory.tune(model, Truncate, bounds=(2, 5)).t == pytest.approx(5)
    with pytest.raises(ValueError, match="bounds"):
        theory.tune(model, Truncate, bounds=(5, 2))


def test_the_floor_of_the_optimal_T():
    y = np.array([0, 0.01, 0.5, 3])
    T = preprocess.optimal(PhaseRetrieval(), floor=4)
    assert T.floor == 4
    assert T(y) == pytest.approx([-4, -4, -1, 2 / 3])

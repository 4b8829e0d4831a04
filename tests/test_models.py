from functools import partial

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, ndtr

import specinit as si
from specinit import models, preprocess


class Speckle(models.Model):
    support = (0, np.inf)

    def draw(self, u, rng):
        return rng.exponential(0.2 + np.abs(u) ** 2)


@pytest.mark.parametrize(
    ("model", "mean", "variance"),
    [
        (models.PhaseRetrieval(), 2.25, 0),
        (models.PhaseRetrieval(0.5), 2.25, 0.25),
        (models.Poisson(), 2.25, 2.25),
        (models.Logistic(1), expit(-0.5), expit(-0.5) * expit(0.5)),
        (models.Binary(ndtr), ndtr(-1.5), ndtr(-1.5) * ndtr(1.5)),
        (models.SingleIndex(np.floor, 2), -2, 4),
        (Speckle(), 2.45, 2.45**2),
    ],
)
def test_measurements_have_their_stated_moments(model, mean, variance):
    y = model.measure(np.full((400, 500), -1.5), seed=0)
    assert y.shape == (400, 500)
    assert np.array_equal(y, model.measure(np.full((400, 500), -1.5), seed=0))
    assert y.mean() == pytest.approx(mean, abs=4 * np.sqrt(variance / y.size))
    assert y.var() == pytest.approx(variance, rel=0.04)


@pytest.mark.parametrize(
    "model",
    [
        models.PhaseRetrieval(0.5, norm=1.7, field="complex"),
        models.Poisson(norm=30),
        models.Logistic(-2, norm=3),
        models.Binary(lambda u: np.abs(u) > 1e-3, norm=2e-3, field="complex"),
        models.SingleIndex(np.round, norm=2.2),
        models.SingleIndex(lambda u: u, noise=1, norm=1.5),
        models.SingleIndex(np.exp, noise=0.1, norm=0.7),
        Speckle(norm=1.3),
    ],
    ids=repr,
)
def test_fit_norm_needs_only_y(model):
    y = si.sample(model, 2, 60_000, seed=0)[1]
    assert model.with_norm(1).fit_norm(y) == pytest.approx(model.norm, rel=0.04)


@pytest.mark.parametrize(
    "model", [models.Logistic(), models.Binary(ndtr), models.SingleIndex(np.sign)]
)
def test_fit_norm_says_when_y_says_nothing(model):
    with pytest.raises(ValueError, match="nothing about the norm"):
        model.fit_norm(si.sample(model, 2, 5000, seed=0)[1])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("field", ["real", "complex"])
def test_sample(dtype, field):
    model = models.PhaseRetrieval(norm=2, field=field)
    A, y, x = si.sample(model, n=13, m=50, seed=1, dtype=dtype)
    lazy = si.sample(model, n=13, m=50, seed=1, dtype=dtype, lazy=True)
    assert (np.iscomplexobj(A), A.real.dtype, x.dtype) == (field == "complex", dtype, A.dtype)
    assert np.linalg.norm(x) == pytest.approx(2)
    np.testing.assert_allclose(y, np.abs(A @ x) ** 2, atol=1e-4)
    assert all(map(np.array_equal, lazy, (A, y, x)))


def test_preprocessors_follow_their_formulas():
    y = np.array([-1, 0, 2, 3, 8])
    v = np.maximum(y, 0) / 4
    assert preprocess.Truncate(3)(y).tolist() == [-1, 0, 2, 0, 0]
    assert preprocess.Subset(2)(y).tolist() == [0, 0, 0, 1, 1]
    assert preprocess.Clip(3)(y).tolist() == [-1, 0, 2, 3, 3]
    assert preprocess.MondelliMontanari(8, norm=2)(y) == pytest.approx((v - 1) / (v + 3))
    assert preprocess.MondelliMontanari(9, "complex", 2)(y) == pytest.approx((v - 1) / (v + 2))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: models.PhaseRetrieval(norm=0), "norm"),
        (lambda: models.PhaseRetrieval(-1), "noise"),
        (lambda: models.Poisson(field="quaternion"), "field"),
        (lambda: models.Binary(lambda u: u).measure([2]), "probability"),
        (lambda: preprocess.MondelliMontanari(0.5), "alpha"),
        (lambda: preprocess.Truncate(np.nan), "t is nan"),
        (lambda: si.sample(models.Poisson(), 2, 2, dtype=complex), "field"),
    ],
)
def test_bad_parameters_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (models.PhaseRetrieval(0.5), lambda y, u: stats.norm.pdf(y, u * u, 0.5)),
        (models.PhaseRetrieval(), lambda y, u: y == u * u),
        (models.SingleIndex(np.floor, 2), lambda y, u: stats.norm.pdf(y, np.floor(u), 2)),
        (models.Poisson(), lambda y, u: stats.poisson.pmf(y, u * u)),
        (models.Binary(ndtr), lambda y, u: stats.bernoulli.pmf(y, ndtr(u))),
        (models.Logistic(1), lambda y, u: stats.bernoulli.pmf(y, expit(u + 1))),
    ],
)
def test_every_built_in_model_has_its_density(model, expected):
    y, u = np.array([-1, 0, 0.25, 1, 4, 300])[:, None], np.array([-2, -0.5, 0, 1, 17])
    np.testing.assert_allclose(model.density(y, u), expected(y, u), rtol=1e-11, atol=1e-15)


@pytest.mark.parametrize("field", ["real", "complex"])
@pytest.mark.parametrize("kind", [models.Poisson, partial(models.PhaseRetrieval, 0.5)])
def test_a_density_gives_the_theory_that_the_closed_form_does(kind, field):
    known = kind(field=field)

    class Disguised(models.Model):
        discrete, support = known.discrete, known.support
        draw, density = staticmethod(known.draw), staticmethod(known.density)

    expected = si.theory.weak_threshold(known)
    assert si.theory.weak_threshold(Disguised(field=field)) == pytest.approx(expected, rel=1e-7)


def test_a_subclass_with_its_own_draw_does_not_inherit_its_parents_theory():
    class Doubled(models.Poisson):
        def draw(self, u, rng):
            return 2 * super().draw(u, rng)

    with pytest.raises(NotImplementedError, match="density of Doubled"):
        si.theory.weak_threshold(Doubled())
    y = si.sample(Doubled(norm=3), 2, 20_000, seed=0)[1]
    assert Doubled().fit_norm(y) == pytest.approx(3, rel=0.05)

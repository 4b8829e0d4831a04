"""Models as users write them: quantised, censored, wrapped, periodic, or with narrow features."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import ndtr

import specinit as si
from specinit import models, preprocess, theory
from specinit.models import Binary, SingleIndex
from specinit.preprocess import Clip, Identity, Subset


class Quantiser(models.Model):
    """The level of the bin that Re(u) falls in, after noise."""

    discrete = True

    def __init__(self, edges, levels, noise=0.0, **options):
        super().__init__(**options)
        self.edges, self.levels = np.r_[-np.inf, edges, np.inf], np.asarray(levels, float)
        self.noise = noise

    def draw(self, u, rng):
        noisy = u.real + self.noise * rng.standard_normal(u.shape)
        return self.levels[np.searchsorted(self.edges, noisy) - 1]

    def density(self, y, u):
        below = ndtr((self.edges[:, None] - u.real) / (self.noise or 1e-300))
        return np.sum(np.diff(below, axis=0) * (y == self.levels[:, None]), axis=0)


class Censored(models.Model):
    """link(u) plus noise, clipped to a range."""

    def __init__(self, link, noise, low, high, **options):
        super().__init__(**options)
        self.link, self.noise, self.support = link, noise, (low, high)
        self.atoms = [end for end in self.support if np.isfinite(end)]

    def draw(self, u, rng):
        return np.clip(self.link(u) + self.noise * rng.standard_normal(u.shape), *self.support)

    def density(self, y, u):
        offset, (low, high) = (y - self.link(u)) / self.noise, self.support
        between = np.exp(-(offset**2) / 2) / np.sqrt(2 * np.pi) / self.noise
        return np.select([y == low, y == high], [ndtr(offset), ndtr(-offset)], between)


class Dropouts(models.Model):
    """Speckle, of which a third is lost and recorded as -1."""

    atoms = (-1,)

    def draw(self, u, rng):
        return np.where(rng.random(u.shape) < 1 / 3, -1, rng.exponential(0.2 + np.abs(u) ** 2))

    def density(self, y, u):
        mean = 0.2 + np.abs(u) ** 2
        return np.where(y == -1, 1 / 3, (y > 0) * 2 / 3 * np.exp(-np.abs(y) / mean) / mean)


def square(u):
    return np.abs(u) ** 2


@pytest.mark.parametrize("level", [1.2, 3.1])
@pytest.mark.parametrize("field", ["real", "complex"])
def test_a_quantiser_that_is_symmetric_only_as_a_whole(level, field):
    ternary = Quantiser([-level, level], [-1, 0, 1], field=field, norm=1.1)
    same = Binary(lambda u: u.real > level, field=field, norm=1.1)
    found, expected = (theory.Asymptotics(model, Subset(0.5)) for model in (ternary, same))
    assert found.critical_ratios == pytest.approx(expected.critical_ratios, rel=1e-6)


def threshold_from_preimages(s):
    """1 / E (E[v | y] - 1)^2. Each row of s has the preimages of one y, which share one slope."""
    mass = np.exp(-s * s / 2)
    h = (mass * s * s).sum(axis=1) / mass.sum(axis=1)
    return mass.sum() / (mass.sum(axis=1) @ (h - 1) ** 2)


GRID, TURNS = (np.arange(4000)[:, None] + 0.5) / 4000, np.arange(-40, 41)
SINE = np.pi * TURNS + (-1.0) ** TURNS * np.pi * (GRID - 0.5)


@pytest.mark.parametrize(
    ("link", "norm", "preimages"),
    [
        (lambda u: u % 4, 1, 4 * (GRID + TURNS)),
        (lambda u: (u + 0.3) % 1.7, 0.9, 1.7 * (GRID + TURNS) - 0.3),
        (lambda u: np.arctan(np.tan(u)), 1, np.pi * (GRID - 0.5 + TURNS)),
        (np.tan, 1, np.pi * (GRID - 0.5 + TURNS)),
        (np.sin, 1.6, SINE),
        (np.sin, 2.2, SINE),
        (lambda u: 1 / np.sin(u), 1, SINE),
        (lambda u: np.cbrt(np.sin(u)), 1, SINE),
        (lambda u: 1e4 + np.sin(u), 1.6, SINE),
        (lambda u: np.arcsin(np.sin(u)), 1.3, SINE),
        (lambda u: np.abs(np.cos(u)), 1.1, np.pi * (GRID + TURNS)),
    ],
)
def test_links_that_jump_or_repeat(link, norm, preimages):
    found = theory.weak_threshold(SingleIndex(link, norm=norm))
    assert found == pytest.approx(threshold_from_preimages(preimages / norm), rel=1e-6)


@pytest.mark.parametrize(
    ("link", "norm"),
    [
        (np.tanh, 2),
        (np.exp, 2),
        (lambda u: u + np.sign(u), 1),
        (np.cbrt, 1),
        (lambda u: np.tanh(2 * u) - 1, 1),
        (lambda u: u / (1.1 + u), 1),
    ],
)
def test_a_link_that_can_be_inverted_loses_nothing(link, norm):
    assert theory.weak_threshold(SingleIndex(link, norm=norm)) == pytest.approx(0.5, rel=1e-6)


@pytest.mark.parametrize(
    "link",
    [
        lambda u: u * u / 2 * np.sqrt(abs(u - 0.423)) - 0.87 * np.round(u),
        lambda u: np.exp(-u * u * np.where(u > 0.3, 1, 4)),
        lambda u: np.sin(u) ** 2 * np.exp(-u * u) + 0.1 * (u > 0.37),
        lambda u: np.tanh(2.4 * u) - 0.33 * (u > -0.41),
        lambda u: np.round(u) + 1e-4 * (u > 0.3),
        lambda u: u**8,
    ],
)
def test_links_with_cusps_jumps_and_flat_stretches_together(link):
    """The best T has E T (v - 1) / (1 - T) = E (T / (1 - T))^2 = 1 / threshold."""
    s = stats.norm.ppf((np.arange(10**6) + 0.5) / 10**6)
    model = SingleIndex(link)
    excess = 1 / (1 - preprocess.optimal(model, floor=1e9)(link(s))) - 1
    information = 1 / theory.weak_threshold(model)
    assert np.mean(excess * (s * s - 1)) == pytest.approx(information, rel=1e-3)
    assert np.mean(excess**2) == pytest.approx(information, rel=1e-3)


def test_a_bounded_link_may_peak_again_far_out():
    far = 13 * 1e70
    model = SingleIndex(lambda u: np.where(abs(u) > far / 2, 0.9, np.exp(-u * u)))
    assert theory.Asymptotics(model, Identity()).tau == pytest.approx(1)


@pytest.mark.parametrize("field", ["real", "complex"])
def test_saturation_is_the_same_as_a_clipped_T(field):
    saturated = Censored(square, 0.5, -np.inf, 3, field=field)
    noisy = models.PhaseRetrieval(0.5, field=field)
    found, expected = theory.Asymptotics(saturated, Identity()), theory.Asymptotics(noisy, Clip(3))
    assert found.tau == 3
    assert found.predict([2, 20]).rho == pytest.approx(expected.predict([2, 20]).rho, abs=1e-7)


def test_the_best_T_at_an_atom():
    def chance(s, power):
        return s**power * stats.norm.pdf(s) * ndtr((s * s - 2.1) / 0.5)

    p, q = (integrate.quad(chance, 0, 12, (power,))[0] for power in (0, 2))
    T = preprocess.optimal(Censored(square, 0.5, -np.inf, 2.1))
    assert T([2.1, np.float32(2.1)]) == pytest.approx(1 - p / q)


def test_lost_measurements_raise_the_threshold_in_proportion():
    class Speckle(models.Model):
        support = (0, np.inf)

        def draw(self, u, rng):
            return rng.exponential(0.2 + u * u)

        def density(self, y, u):
            return stats.expon.pdf(y, scale=0.2 + u * u)

    assert theory.weak_threshold(Dropouts()) == pytest.approx(
        1.5 * theory.weak_threshold(Speckle())
    )


def test_what_a_model_forgot_to_declare_is_named():
    censored, quantiser = Censored(square, 0.5, -np.inf, 3), Quantiser([0, 1], [0, 1, 2], 0.3)
    censored.atoms, quantiser.discrete = (), False
    with pytest.raises(ValueError, match="y = 3: list such values in `atoms`"):
        theory.weak_threshold(censored)
    with pytest.raises(ValueError, match="discrete = True"):
        theory.weak_threshold(quantiser)


@pytest.mark.parametrize("breaks", [[1.5304, 1.5306], 1.5305])
def test_breaks_reveal_a_narrow_feature(breaks):
    def inside(u):
        return abs(u - 1.5305) < 1e-4

    p = ndtr(1.5306 / 0.7) - ndtr(1.5304 / 0.7)
    for model in (
        Binary(inside, norm=0.7, breaks=breaks),
        SingleIndex(inside, breaks=breaks).with_norm(0.7),
        Quantiser([1.5304, 1.5306], [0, 0.5, 0], norm=0.7, breaks=breaks),
    ):
        expected = (1 - p) / p / ((1.5305 / 0.7) ** 2 - 1) ** 2
        assert theory.weak_threshold(model) == pytest.approx(expected, rel=1e-5)


def test_breaks_may_stand_on_the_class():
    class Notch(Binary):
        breaks = (1, 2)

    assert Notch(np.cos).breaks == (1, 2)
    with pytest.raises(ValueError, match="breaks must be finite"):
        Binary(np.cos, breaks=[np.nan])


def random_model(kind, rng):
    a, b, noise = rng.uniform(0.8, 1.6), rng.uniform(-1, 1), rng.choice([0, 0.2])
    options = {"norm": rng.uniform(0.7, 1.2)}
    edges = np.sort(rng.uniform(0.2, 2, 3))
    return {
        "symmetric quantiser": Quantiser(
            np.r_[-edges[::-1], edges], range(-3, 4), noise, **options
        ),
        "uneven quantiser": Quantiser(edges + b - 1, rng.normal(size=4), noise, **options),
        "censored": Censored(lambda u: u + b, 0.3, -a, rng.choice([a, np.inf]), **options),
        "saturated": Censored(square, 0.3, 0, 2 * a, field="complex", **options),
        "dropouts": Dropouts(**options),
        "wrapped": SingleIndex(lambda u: (u + b) % (3 * a), noise, **options),
        "periodic": SingleIndex(lambda u: np.sin(a * u + 1 + b / 2), noise, **options),
        "with jumps": SingleIndex(lambda u: u * u * (u > b) - 2 * (u > a), noise, **options),
        "radial": SingleIndex(lambda u: np.cos(a * abs(u)), noise, field="complex", **options),
    }[kind]


KINDS = "symmetric quantiser, uneven quantiser, censored, saturated, dropouts, wrapped, periodic"
KINDS = [*KINDS.split(", "), "with jumps", "radial"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(2))
def test_predictions_agree_with_simulation(kind, seed):
    model = random_model(kind, np.random.default_rng([seed, KINDS.index(kind)]))
    best, alpha = preprocess.optimal(model), 5 * theory.weak_threshold(model)
    middle = np.median(si.sample(model, 1, 999, seed=0)[1])
    n = int(np.clip(2e5 / alpha, 1000, 20_000))
    for T in best, lambda y: np.tanh(y - middle) + 0.5:
        limit = theory.Asymptotics(model, T).predict(alpha)
        trials = si.simulate(model, T, n=n, alpha=alpha, trials=3, k=1, seed=seed)
        assert trials.rho.mean() == pytest.approx(limit.rho, abs=0.04)
        assert trials.lambda1.mean() == pytest.approx(limit.lambda1, abs=0.02, rel=0.02)
        assert limit.rho <= theory.optimal_rho(model, alpha) + 1e-6
    assert theory.Asymptotics(model, best).predict(alpha).rho > 0.99 * theory.optimal_rho(
        model, alpha
    )


def test_a_rare_outcome_whose_chance_is_a_difference():
    """Its density is mostly rounding error on the far side of zero, and on the near side too."""
    model = Quantiser([-5.5, 5.5], [0, 1, 2], noise=0.2)
    model.density = lambda y, u: Quantiser.density(model, y, u) + 1 - 1
    same = Binary(lambda u: ndtr((abs(u) - 5.5) / 0.2))
    assert theory.weak_threshold(model) == pytest.approx(theory.weak_threshold(same), rel=1e-5)

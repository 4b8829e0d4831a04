"""The route of phase retrieval, and the problem that each of its heuristics is there for."""

import numpy as np
import pytest

import specinit as si
from specinit.operators import as_operator
from specinit.recovery.likelihoods import AmplitudeLikelihood
from specinit.recovery.monitor import Monitor
from specinit.recovery.phase.noise import Noise, fitted_noise
from specinit.recovery.phase.plan import PhasePlan
from specinit.recovery.phase.search import Search
from specinit.recovery.phase.stages import Stages
from specinit.recovery.phase.uniqueness import ambiguity
from support import Counted, normal, opaque


def problem(ratio, seed=0, dtype=complex, n=100):
    rng = np.random.default_rng(seed)
    return rng, normal(rng, (int(ratio * n), n), dtype), normal(rng, n, dtype) / n**0.5


def solve(A, x, noise=lambda y: y, **options):
    """The result, and its error."""
    found = si.phase_retrieval(A, noise(np.abs(A @ x) ** 2), **options)
    return found, si.distance(found.x, x)


def names(found):
    return [stage.name for stage in found.stages]


def masks(rng, count, side=40):
    shape = count, side, side
    return 1j ** rng.integers(4, size=shape) * np.where(rng.random(shape) < 0.8, 0.5, 3) ** 0.5


def test_ample_measurements_need_only_descent():
    found, _ = solve(*problem(6)[1:])
    assert names(found) == ["L-BFGS from the spectral start"]
    assert found.stages[0].precision == "int16"


def test_scarce_measurements_go_to_message_passing_first():
    found, _ = solve(*problem(2.5)[1:])
    assert names(found) == [
        "message passing from the spectral start",
        "L-BFGS from message passing",
    ]


def test_noise_ends_the_search_once_two_starts_agree():
    rng, A, x = problem(6)
    found, _ = solve(A, 30 * x, rng.poisson)
    assert names(found)[:2] == ["L-BFGS from the spectral start", "L-BFGS from a random start"]
    assert all("noise" in name for name in names(found)[2:])
    assert {stage.precision for stage in found.stages} == {"int16"}


def test_noisy_diffraction_gets_its_second_opinion_from_brief_message_passing():
    rng = np.random.default_rng(0)
    found, _ = solve(
        si.CodedDiffraction(masks(rng, 6)), normal(rng, (40, 40), complex), rng.poisson
    )
    assert found.stages[1].name == "message passing from the spectral start"
    assert found.stages[1].iterations < 40


def test_noise_never_sends_descent_to_the_exact_matrix():
    rng, A, x = problem(6)
    counted = Counted(A, offers_copy=True)
    found = si.phase_retrieval(counted, rng.poisson(np.abs(A @ x) ** 2 * 100))
    assert found.iterations > 40
    assert counted.exact_sweeps == 0


def test_a_copy_that_is_worse_than_it_says_is_given_up():
    _, A, x = problem(6)
    counted = Counted(A, offers_copy=True)
    counted.copy = as_operator(0.3 * A)
    counted.copy.copy_error = 3e-5
    found = si.phase_retrieval(counted, np.abs(A @ x) ** 2, x0=x / 0.3, max_iterations=200)
    assert (found.status, names(found)) == ("solved", ["L-BFGS from x0"])


def test_one_long_column_does_not_set_the_norms_of_the_rows():
    for seed in range(4):
        _, A, x = problem(3, seed)
        found, error = solve(A * np.r_[1e4, np.ones(99)], x)
        assert error < 1e-3
        assert found.iterations < 400


def test_correlated_columns_are_whitened():
    _, A, x = problem(5)
    found, error = solve(np.cumsum(A, axis=1), x)
    assert error < 1e-4
    assert found.iterations < 200


@pytest.mark.parametrize("unit", [1e-25, 1e25])
def test_masks_beyond_the_range_of_single_precision(unit):
    rng = np.random.default_rng(0)
    A = si.CodedDiffraction(unit**2 * masks(rng, 6, side=16))
    assert solve(A, normal(rng, (16, 16), complex))[1] < 1e-5


def test_one_long_row_of_an_opaque_operator_is_noticed():
    A = problem(20)[1]
    A[7] *= 30
    rows, _ = as_operator(opaque(A)).squared_norms(np.ones(100), 0)
    assert rows[7] > 300 * np.median(rows)


def test_equal_rows_of_an_opaque_operator_take_few_probes():
    counted = Counted(problem(20)[1])
    counted.squared_norms(np.ones(100), 0)
    assert counted.products <= 8


def test_spare_columns_get_round_false_minima():
    routes = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, A = rng.normal(size=(30, 3)), rng.normal(size=(117, 30))
        found = si.quadratic_sensing(A, np.sum((A @ X) ** 2, axis=1), 3)
        routes += names(found) if found.status == "solved" else []
    assert "L-BFGS at rank 4 from a random start" in routes


def mean_error(ratio, noise, scale=1, rows=lambda rng, m: np.ones(m), seeds=6):
    errors = []
    for seed in range(seeds):
        rng, A, x = problem(ratio, seed)
        A *= rows(rng, len(A))[:, None]
        errors.append(solve(A, scale * x, lambda y, rng=rng: noise(rng, y))[1])
    return np.mean(errors)


def photons(rng, y):
    return rng.poisson(y)


def read_noise(level):
    return lambda rng, y: y + level * rng.normal(size=len(y))


def lognormal(spread, scale=1):
    return lambda rng, m: scale * np.exp(spread * rng.normal(size=m))


def test_a_ridge_helps_with_few_photons():
    assert mean_error(3, photons, scale=2) < 0.7


def test_the_noise_model_is_fitted_more_than_once():
    assert mean_error(8, read_noise(1), rows=lognormal(3, 10), seeds=3) < 5e-4


def test_zero_counts_show_that_short_rows_are_noisy():
    assert mean_error(8, photons, rows=lognormal(3), seeds=8) < 0.3


def test_very_long_rows_are_held_back():
    assert mean_error(8, photons, rows=lognormal(3, 10), seeds=3) < 0.02


def test_a_background_shows_that_dim_rows_are_noisy():
    rng, A, x = problem(8)
    A[:5] *= 1e-12
    found, error = solve(A, x, lambda y: y + 1e-5 * rng.random(800))
    assert error < 1e-4
    assert found.stages[0].residual < 1e-3


def test_negative_values_show_that_short_rows_are_noisy():
    assert mean_error(8, read_noise(10), rows=lognormal(2), seeds=8) < 1.08


@pytest.mark.parametrize("seed", range(4))
def test_photon_counts_get_no_offset(seed):
    rng, A, x = problem(4, seed)
    y = rng.poisson(np.abs(A @ x) ** 2 * 100) / 100
    s = np.abs(A @ si.phase_retrieval(A, y).x) ** 2
    assert fitted_noise(AmplitudeLikelihood(y, np.ones(400)), s, 199, Noise(0, np.inf)).offset == 0


def test_a_plan_serves_many_signals_without_more_set_up():
    rng, A, _ = problem(2.6)
    counted = Counted(A)
    plan = PhasePlan(counted)
    for round in range(3):
        x = normal(rng, 100, complex)
        data = AmplitudeLikelihood(np.abs(A @ x) ** 2, plan.weights)
        monitor = Monitor("", 1e-7, 2000, None, False)
        fit = Search(Stages(plan, data, monitor, rng), 1).run()
        assert si.distance(fit.x[0], x) < 1e-5
        before = counted.products
        assert ambiguity(plan, data, fit, monitor, rng) is None
        assert round == 0 or counted.products <= before + 1
    assert counted.formed == 1


def test_message_passing_that_diverges_is_given_up():
    rng, A, x = problem(5)
    y, u = np.abs(A @ x) ** 2 + 0.2, rng.random(500)
    y = np.select([u < 0.02, u > 0.95], [100 * u, 0], np.minimum(y, 2.5))
    plan, monitor = PhasePlan(as_operator(A)), Monitor("", 1e-7, 2000, None, False)
    stages = Stages(plan, AmplitudeLikelihood(y, plan.weights, ceiling=2.5), monitor, rng)
    stages.pass_messages(stages.random_start(1), "", overlap=0.01, patience=250)
    assert monitor.conclude(1, False, True, None)[2].max() < 1e4


def test_smoothing_lets_descent_succeed_alone():
    for seed in range(5):
        assert names(solve(*problem(2.1, seed, float)[1:])[0]) == ["L-BFGS from the spectral start"]

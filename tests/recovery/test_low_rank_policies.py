"""The routes of completion and sensing, and the problem that each heuristic is there for."""

import numpy as np
import pytest

import specinit as si
from specinit.recovery.completion.entries import read_entries
from specinit.recovery.completion.observed import Observed
from specinit.recovery.completion.variational import VariationalFit

pytestmark = pytest.mark.filterwarnings("ignore::specinit.AmbiguityWarning")


def problem(seed=0, n=150, rank=4, share=0.25, noise=0, spread=0):
    rng = np.random.default_rng(seed)
    U, V = rng.normal(size=(2, n, rank)) * rng.lognormal(sigma=spread, size=(2, n, 1))
    M = U @ V.T
    noisy = M + noise * M.std() * rng.normal(size=M.shape)
    return np.where(rng.random(M.shape) < share, noisy, np.nan), M


def small_problem(seed, symmetric):
    rng = np.random.default_rng(seed)
    shape, rank = rng.integers(5, 40, 2), rng.integers(1, 4)
    shape[1] = shape[0] if symmetric else shape[1]
    U, V = (rng.normal(size=(n, rank)) * rng.lognormal(sigma=seed % 2, size=(n, 1)) for n in shape)
    seen, M = rng.random(shape) < rng.uniform(0.3, 0.9), U @ (U if symmetric else V).T
    M += (0.3 if seed % 3 == 0 and not symmetric else 0) * rng.normal(size=shape)
    rank = [None, rank, rank + 2][seed // 3 % 3]
    return si.matrix_completion(np.where(seen, M, np.nan), rank, symmetric=symmetric)


def names(found):
    return [stage.name for stage in found.stages]


def test_one_iteration_is_the_two_regressions_of_the_model(every_variant):
    data = Observed(read_entries(problem(n=23, rank=2, share=0.6, noise=0.1)[0], None), False)
    fit = VariationalFit(data, 3, with_offsets=False, seed=0)
    Y, V, noise = data.by_row.matrix(data.by_row.values).toarray(), fit.factors()[1], fit.noise
    prior = np.diag(noise * 23 / fit.singular_values)

    def regress(Y, means, covariances):
        moments = means[:, :, None] * means[:, None] + covariances
        inverses = np.linalg.inv(prior + np.tensordot(Y != 0, moments, 1))
        return np.einsum("iab,ib->ia", inverses, Y @ means), inverses

    U, by_row = regress(Y, V, 0)
    V, by_column = regress(Y.T, U, noise * by_row)
    determined = 2 * 23 * 3 - np.trace(prior @ (by_row + by_column).sum(axis=0))
    fit.iterate(weak_prior=False)
    np.testing.assert_allclose(fit.factors()[0] @ fit.factors()[1].T, U @ V.T, atol=1e-9)
    squares = np.sum((Y - U @ V.T)[Y != 0] ** 2)
    assert fit.noise == pytest.approx(squares / (data.count - determined))


def test_plain_exact_data_need_one_stage():
    found = si.matrix_completion(problem(n=300)[0], 4)
    assert names(found) == ["variational ALS from rank 6, exploring"]


def test_offsets_are_not_tried_without_a_sign_of_them():
    found = si.matrix_completion(problem(n=300, noise=0.3)[0], 4)
    assert [name.split(", ")[1] for name in names(found)] == ["exploring", "pruning"]


def test_tiny_problems_are_not_given_offsets():
    found = si.matrix_completion(np.outer(np.arange(1, 9), np.arange(1, 9)) + np.eye(8), 1)
    assert not any("offsets" in name for name in names(found))


def test_momentum_shortens_very_sparse_problems():
    assert si.matrix_completion(problem(n=400, share=0.04)[0], 4).iterations < 110


def test_noisy_fits_are_not_retried_at_lower_ranks():
    found = si.matrix_completion(problem(n=100, rank=3, share=0.5, noise=0.3, spread=1)[0], 6)
    assert sum(name.endswith("exploring") for name in names(found)) <= 2


def test_rounded_data_show_no_extra_components():
    assert si.matrix_completion(problem()[0].astype("float32"), 8, tol=1e-10).rank == 4


@pytest.mark.parametrize("seed", [114, 406, 488, 512, 537])
def test_a_run_that_circles_or_creeps_is_ended(seed):
    assert small_problem(seed, symmetric=False).iterations < 5000


@pytest.mark.parametrize("seed", [333, 501, 727])
def test_making_a_fit_symmetric_keeps_it_within_the_tolerance(seed):
    assert small_problem(seed, symmetric=True).residual <= 1e-8


def test_a_stage_that_is_discarded_is_not_the_last():
    found = si.matrix_completion(problem(n=30, rank=2, share=0.7, noise=0.1)[0], 2)
    assert names(found)[-2].endswith("forcing the noise level down")
    assert found.stages[-1] == si.Stage(
        "back to the best earlier fit", 0, found.residual, "float64"
    )


def test_the_radius_grows_if_it_holds_descent_back():
    """The start underrates a long row of which few entries are seen."""
    observed = np.outer(np.r_[3, np.ones(49)], np.ones(50))
    observed[0, 10:] = np.nan
    found = si.matrix_completion(observed, 1, method="projected_gradient")
    assert (found.status, found.predict(0, 49)) == ("solved", pytest.approx(3, rel=1e-5))


def sense(seed, m=133, values=(1, 0.1, 0.01)):
    rng = np.random.default_rng(seed)
    U, V = (np.linalg.qr(rng.normal(size=(20, len(values))))[0] for _ in range(2))
    A = rng.normal(size=(m, 20, 20))
    return si.matrix_sensing(A, np.tensordot(A, U * values @ V.T), len(values))


@pytest.mark.parametrize("attempts", [2, 3])
def test_sensing_starts_again_with_extra_components(attempts):
    results = [sense(seed) for seed in (0, 1, 2, 3, 4, 5, 48, 54, 55, 56)]
    assert attempts in [len(found.stages) for found in results if found.status == "solved"]


def test_sensing_recovers_most_problems_at_a_fifth_more_than_the_unknowns():
    assert sum(sense(seed).status == "solved" for seed in range(40)) >= 24


def test_the_ridge_lets_weak_components_enter_in_turn():
    results = [sense(seed, m=244, values=np.geomspace(1, 1e-3, 6)) for seed in range(12)]
    assert sum(found.status == "solved" and len(found.stages) == 1 for found in results) >= 10


def test_sensing_with_ample_noisy_measurements_makes_one_attempt():
    rng = np.random.default_rng(0)
    A = rng.normal(size=(300, 10, 10))
    assert len(si.matrix_sensing(A, A[:, 0, 0] + 0.1 * rng.normal(size=300), 1).stages) == 1

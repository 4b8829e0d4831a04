import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import specinit as si

nan = np.nan
X = np.array([[1, 2, 4], [2, 4, 8], [3, 6, nan]])


def problem(shape, rank, share, seed=0, condition=1, symmetric=False, mean=0):
    rng = np.random.default_rng(seed)
    U, V = (mean + rng.normal(size=(n, rank)) for n in shape)
    M = U * np.geomspace(1, 1 / condition, rank) @ (U if symmetric else V).T
    seen = rng.random(shape) < share
    for lines in (seen, seen.T):
        for line in lines:
            while line.sum() <= rank:
                line[rng.integers(len(line))] = True
    return np.where(seen, M, nan), M


def assert_recovers(observed, M, rank, **options):
    found = si.matrix_completion(observed, rank, **options)
    assert found.status == "solved"
    assert np.linalg.norm(found.to_dense() - M) < 2e-6 * np.linalg.norm(M)
    return found


@pytest.mark.parametrize("rank", [1, 2, 3, 50, None])
@pytest.mark.parametrize("scale", [1, 1000, 1e-150])
def test_the_gap_is_twelve(rank, scale):
    found = si.matrix_completion(scale * X, rank)
    assert (found.status, found.rank) == ("solved", 1)
    assert found.predict(2, 2) / scale == pytest.approx(12, rel=1e-6)


def triplet(matrix):
    rows, cols = np.nonzero(~np.isnan(matrix))
    return matrix[rows, cols], (rows, cols)


def test_forms_of_input():
    Y = np.outer([1, 0, 2, 3], [1, 2, 0, 4, 5.0])
    Y[3, 3] = nan
    values, (rows, cols) = triplet(Y)
    order = np.r_[np.random.default_rng(0).permutation(19), 0, 0]
    stored = sparse.coo_array((values, (rows, cols)))
    for observed in (
        Y.tolist(),
        Y.astype("float32"),
        np.ma.masked_array(np.nan_to_num(Y, nan=99).astype(int), np.isnan(Y)),
        pd.DataFrame(Y).astype("Int64"),
        stored,
        stored.tocsc(),
        sparse.coo_array((values[order], (rows[order], cols[order]))),
        (values[order].tolist(), (rows[order].astype("uint8"), cols[order].astype(float))),
        (Y.ravel(), np.indices(Y.shape).reshape(2, -1)),
    ):
        found = si.matrix_completion(observed, 1, shape=(4, 5))
        assert (found.status, found.predict(3, 3)) == ("solved", pytest.approx(12, rel=1e-4))


@pytest.mark.parametrize(
    ("observed", "shape", "message"),
    [
        (([1, 2, 3], ([0, 1, 1], [0, 1, 1])), (2, 2), r"entry \(1, 1\) more than once"),
        (np.nan_to_num(X, nan=np.inf), None, r"inf at \(2, 2\)"),
        (([1], ([2], [0])), (2, 2), "rows holds 2"),
        (([1], ([0], [-1])), (2, 2), "cols holds -1"),
        (([1, 2], ([0], [0])), (2, 2), "one length"),
        (([1], ([0], [0])), None, "shape="),
        (np.full((2, 2), nan), None, "no entries"),
        (np.ones(4), None, "observed has shape"),
    ],
)
def test_bad_input_is_named(observed, shape, message):
    with pytest.raises(ValueError, match=message):
        si.matrix_completion(observed, 1, shape=shape)


@pytest.mark.parametrize(
    ("shape", "rank", "share"), [((61, 43), 3, 0.4), ((30, 400), 2, 0.3), ((150, 150), 13, 0.5)]
)
@pytest.mark.parametrize("mean", [0, 2])
def test_exact_on_noiseless_data(every_variant, shape, rank, share, mean):
    observed, M = problem(shape, rank, share, condition=30, mean=mean)
    for given in (rank, 2 * rank, None):
        assert assert_recovers(observed, M, given).rank == rank


@pytest.mark.parametrize("condition", [1, 1e4])
@pytest.mark.parametrize("seed", range(3))
def test_recovers_from_half_again_the_degrees_of_freedom(condition, seed):
    assert_recovers(*problem((500, 500), 5, 1.5 * 5 * 995 / 500**2, seed, condition), 5)


@pytest.mark.parametrize("rank", [4, 9, None])
def test_does_not_overfit_noise(rank):
    observed, M = problem((300, 250), 4, 0.15)
    found = si.matrix_completion(
        observed + 0.5 * np.random.default_rng(1).normal(size=M.shape), rank
    )
    # Least squares at the true rank has a squared error of noise^2 freedom / (entries - freedom).
    best = 0.5 * np.sqrt(4 * 546 / (np.sum(~np.isnan(observed)) - 4 * 546))
    assert (found.status, found.rank) == ("stationary", 4)
    assert np.sqrt(np.mean((found.to_dense() - M) ** 2)) < 1.05 * best
    assert not found.row_offsets.any()


@pytest.mark.parametrize("noise", [0, 0.3])
def test_offsets_are_learnt_where_they_help(noise):
    rng = np.random.default_rng(1)
    observed, M = problem((200, 300), 2, 0.2)
    offsets = 3.5 + rng.normal(size=(200, 1)) + rng.normal(size=300)
    found = si.matrix_completion(observed + offsets + noise * rng.normal(size=M.shape), 2)
    assert np.sqrt(np.mean((found.to_dense() - M - offsets) ** 2)) < 1e-6 + 0.45 * noise
    assert found.predict(*np.ix_([0, -1], [1, 2])) == pytest.approx(found.to_dense()[[0, -1], 1:3])


@pytest.mark.parametrize("method", ["auto", "projected_gradient"])
def test_symmetric_from_one_triangle(method):
    observed, M = problem((120, 120), 3, 0.4, symmetric=True, condition=3)
    observed[np.tril_indices(120, -1)] = nan
    found = assert_recovers(observed, M, 3, symmetric=True, method=method)
    assert np.array_equal(*found.factors)


def test_an_indefinite_matrix_is_not_solved_as_semidefinite():
    M = np.outer(np.arange(9), np.ones(9))
    assert si.matrix_completion(M + M.T, 2, symmetric=True).status == "stationary"


def test_what_cannot_be_determined_is_named_and_the_rest_is_solved():
    with pytest.warns(si.AmbiguityWarning, match="no entries in column 3"):
        found = si.matrix_completion(np.c_[X, [nan] * 3], 1)
    assert (found.status, found.predict(2, 2)) == ("underdetermined", pytest.approx(12))
    with pytest.warns(si.AmbiguityWarning, match="unlinked"):
        assert si.matrix_completion([[1, nan], [nan, 4]], 1).status == "underdetermined"

    observed, M = problem((200, 200), 3, 0.3)
    observed[:90, 90:] = observed[90:, :90] = observed[[7, 8, 9]] = nan
    observed[[7, 8, 8], [0, 1, 2]] = M[[7, 8, 8], [0, 1, 2]]
    with pytest.warns(
        si.AmbiguityWarning, match=r"in row 9.*rank 3 in rows 7, 8.*2 unlinked blocks"
    ):
        error = si.matrix_completion(observed, 3).to_dense() - M
    assert max(np.abs(error[10:90, :90]).max(), np.abs(error[90:, 90:]).max()) < 1e-5


@pytest.mark.parametrize(("symmetric", "links"), [(False, 1), (False, 8), (True, 2)])
def test_blocks_that_too_few_entries_link_are_named(symmetric, links):
    M, half = problem((60, 60), 3, 1, symmetric=symmetric)[1], np.arange(60) < 20
    seen = np.equal.outer(half, half)
    seen[np.arange(links), 20 + np.arange(links)] = True
    with pytest.warns(si.AmbiguityWarning, match="rank 3 link the block of rows 0, 1, 2"):
        found = si.matrix_completion(
            np.where(seen, M, nan), 3, symmetric=symmetric, max_iterations=300
        )
    assert found.status == "underdetermined"


def test_running_out_of_iterations_never_spoils_an_exact_fit():
    observed, M = problem((30, 30), 3, 0.6)
    history = si.matrix_completion(observed, 3).history
    exact_at = int(np.argmax(history <= 1e-8)) + 1
    for limit in range(exact_at, len(history), 3):
        assert (
            si.distance(si.matrix_completion(observed, 3, max_iterations=limit).to_dense(), M)
            < 1e-6
        )


def test_a_huge_matrix_is_never_formed():
    observed, M = problem((50, 50), 2, 0.6)
    values, (rows, cols) = triplet(observed)
    with pytest.warns(si.AmbiguityWarning):
        found = si.matrix_completion((values, (rows * 9000, cols * 9000)), 2, shape=(10**6, 10**6))
    assert found.predict(9000, 18000) == pytest.approx(M[1, 2])
    with pytest.raises(MemoryError, match="predict"):
        found.to_dense()


def test_projected_gradient_is_rectangular_too():
    assert_recovers(*problem((150, 100), 3, 0.3, condition=2), 3, method="projected_gradient")


def test_theorem_8_10_linear_rate():
    observed, M = problem((200, 200), 2, 0.3, symmetric=True)
    values, vectors = np.linalg.eigh(M)
    truth, errors = vectors[:, -2:] * np.sqrt(values[-2:]), []
    si.matrix_completion(
        observed,
        2,
        symmetric=True,
        method="projected_gradient",
        callback=lambda factors: errors.append(si.factor_distance(factors[0], truth)),
    )
    assert errors[-1] < 1e-7
    assert np.max(np.diff(np.log(errors))) < np.log(0.9)


def test_rows_are_clipped_to_the_given_incoherence():
    observed, _ = problem((100, 100), 2, 0.3, symmetric=True)
    found = si.matrix_completion(observed, 2, symmetric=True, method="projected_gradient", mu=0.3)
    lengths = np.sort(np.linalg.norm(found.left, axis=1))
    assert found.status == "stationary"
    assert lengths[-10] == pytest.approx(lengths[-1])


@pytest.mark.filterwarnings("ignore::specinit.SpecinitWarning")
@pytest.mark.parametrize("seed", range(60))
def test_any_small_problem_gets_a_finite_and_honest_answer(seed):
    rng = np.random.default_rng(seed)
    shape, rank = rng.integers(1, 25, 2), int(rng.integers(1, 4))
    M = rng.integers(-2, 3, (shape[0], rank)) @ rng.normal(size=(rank, shape[1]))
    observed = np.where(
        rng.random(shape) < rng.uniform(0.2, 1), M + (seed % 3 == 0) * rng.normal(size=shape), nan
    )
    observed[0, 0] = M[0, 0]
    found = si.matrix_completion(observed, [None, rank, rank + 2][seed % 4 % 3])
    misfit = np.sqrt(np.nansum((found.to_dense() - observed) ** 2) / (np.nansum(observed**2) or 1))
    assert np.isfinite(found.to_dense()).all()
    assert found.residual == pytest.approx(misfit, abs=1e-9)
    assert (found.status == "solved") <= (misfit <= 1e-8)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_rows_of_very_uneven_size(symmetric, seed):
    rng = np.random.default_rng(seed)
    U, V = rng.normal(size=(2, 100, 3)) * rng.lognormal(size=(2, 100, 1))
    M = U @ (U if symmetric else V).T
    observed = np.where(rng.random(M.shape) < 0.5, M, nan)
    assert assert_recovers(observed, M, [None, 8][seed % 2], symmetric=symmetric).rank == 3


@pytest.mark.parametrize("linked", [np.equal, np.not_equal])
def test_unlinked_symmetric_blocks_are_each_solved(linked):
    M, half = problem((80, 80), 3, 1, symmetric=True)[1], np.arange(80) < 40
    seen = linked.outer(half, half)
    with pytest.warns(si.AmbiguityWarning, match="unlinked"):
        found = si.matrix_completion(np.where(seen, M, nan), 3, symmetric=True)
    assert found.to_dense()[seen] == pytest.approx(M[seen], abs=1e-6)


@pytest.mark.parametrize(("n", "rank", "share"), [(30, 20, 1), (100, 40, 0.8)])
def test_a_high_rank_is_not_taken_for_noise(n, rank, share):
    assert_recovers(*problem((n, n), rank, share), rank)

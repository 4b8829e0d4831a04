"""Badly scaled data: a result is that of exact arithmetic, or it says that it is not."""

import numpy as np
import pytest
from scipy import linalg, sparse

import specinit as si
from specinit import models, preprocess
from specinit.preprocess import Identity
from support import (
    DTYPES,
    assert_matches,
    assert_top_eigenpairs,
    definition,
    is_single,
    normal,
    opaque,
)

MODEL = models.PhaseRetrieval()
OPTIMAL = preprocess.optimal(MODEL)

WEIGHTS = {
    "clipped": lambda y: np.minimum(y, 3),
    "optimal": OPTIMAL,
    "centred": lambda y: y - y.mean(),
    "two values that cancel": lambda y: (y > 1) - np.mean(y > 1),
    "unbounded below": lambda y: 1 - 1 / y,
}
# Gaussian entries G, spoiled by a scale s.
DESIGNS = {
    "clean": lambda G, s, rng: G,
    "one mean": lambda G, s, rng: G + s,
    "means": lambda G, s, rng: G + s * rng.normal(size=G.shape[1]),
    "one column": lambda G, s, rng: G * rng.permutation(np.r_[s, np.ones(G.shape[1] - 1)]),
    "units": lambda G, s, rng: G * s ** rng.random(G.shape[1]),
    "one row": lambda G, s, rng: G * np.r_[s, np.ones(len(G) - 1)][:, None],
    "factors": lambda G, s, rng: G + s * G[:, :3] @ rng.normal(size=(3, G.shape[1])),
    "zeros and ones": lambda G, s, rng: 1.0 * (G.real > 0),
    "tiny": lambda G, s, rng: G * 1e-38 / s,
    "huge": lambda G, s, rng: G * 1e32 * s,
}


def streamed(A, z, batch=100, **options):
    total = si.Accumulator(A.shape[1], Identity(), dtype=A.dtype)
    for first in range(0, len(A), batch):
        total.update(A[first : first + batch], z[first : first + batch])
    return total.estimate(**options)


WAYS = [
    lambda A, z, k: si.estimate(A, z, Identity(), k=k),
    lambda A, z, k: si.estimate(sparse.csr_array(A), z, Identity(), k=k),
    lambda A, z, k: si.estimate(opaque(A), z, Identity(), k=k),
    lambda A, z, k: streamed(A, z, k=k),
]


def assert_as_good_as_eigh(found, A, z):
    values, vectors = np.linalg.eigh(definition(A, z))
    k, tol = len(found.values), 1e-4 if is_single(A.dtype) else 1e-6
    # What rounding does to eigh itself.
    noise = 1e-15 * np.linalg.eigvalsh(definition(A, np.abs(z)))[-1]
    assert found.converged
    assert np.all(np.abs(found.values - values[::-1][:k]) <= tol * np.abs(values[::-1][:k]) + noise)
    angle = (tol * abs(values[-1]) + noise) / (values[-1] - values[-2])
    assert si.distance(found.vector, vectors[:, -1]) < 2 * angle + 1e-6


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("weights", WEIGHTS)
def test_any_scales_means_signs_and_dtypes(design, weights):
    rng = np.random.default_rng([list(DESIGNS).index(design), list(WEIGHTS).index(weights)])
    for dtype in DTYPES:
        n, k = rng.choice([4, 20, 70, 230]), rng.integers(1, 3)
        G = normal(rng, (n * rng.choice([3, 12]), n), np.result_type(dtype, float))
        z = WEIGHTS[weights](np.abs(G.sum(axis=1)) ** 2 / n)
        A = DESIGNS[design](G, 10 ** rng.uniform(1, 4), rng).astype(dtype)
        for way in WAYS[0], WAYS[rng.integers(1, 4)]:
            assert_as_good_as_eigh(way(A, z, k), A, z)


def problem(n, m, dtype="float64"):
    A, y, _ = si.sample(MODEL, n, m, seed=0, dtype=dtype)
    return A, y.astype(float)


@pytest.mark.parametrize("solver", ["auto", "lanczos"])
@pytest.mark.parametrize("n", [20, 200])
@pytest.mark.parametrize("weights", ["centred", "two values that cancel", "optimal"])
def test_single_precision_with_large_means(solver, n, weights):
    A, y = problem(n, 3000, "float32")
    A, z = A + np.float32(1e4), WEIGHTS[weights](y)
    assert_as_good_as_eigh(si.estimate(A, z, Identity(), k=2, solver=solver), A, z)
    assert_as_good_as_eigh(streamed(A, z, k=2, solver=solver), A, z)


@pytest.mark.parametrize("solver", ["auto", "lanczos"])
def test_rows_that_cancel_exactly(solver):
    """D shows no trace of them, so only the size of the sum can tell."""
    A, y = problem(150, 2000, "float32")
    A = np.concatenate([A, A, A[:500]])
    z = np.r_[np.full(2000, 1e5), np.full(2000, -1e5), y[:500]]
    found = si.estimate(A, z, Identity(), solver=solver)
    assert_as_good_as_eigh(found, A[-500:], y[:500] / 9)


def test_heavy_rows_that_cancel_without_any_noise():
    """They wipe out the row before them, and leave products that look exact."""
    A, y = problem(20, 3000, "float32")
    A[[1, 2]], y[:3] = 1, (300, 2.0**40, -(2.0**40))
    kept = np.delete(np.arange(3000), [1, 2])
    found = si.estimate(A, y, Identity(), solver="lanczos")
    assert si.distance(found.vector, np.linalg.eigh(definition(A[kept], y[kept]))[1][:, -1]) < 1e-3


@pytest.mark.parametrize("unit", 10.0 ** np.arange(-45, -37))
def test_entries_at_the_end_of_single_precisions_range(unit):
    A, y = problem(70, 7000)
    A, z = (A * unit).astype("float32"), np.minimum(y, 3)
    assert_top_eigenpairs(si.estimate(A, z, Identity(), solver="lanczos"), definition(A, z), 1e-4)


def test_two_long_rows_that_cancel():
    A, y = problem(20, 3000, "float32")
    A[[1, 2]], y[[1, 2]] = -9999, (1, -1)
    kept = np.delete(np.arange(3000), [1, 2])
    assert_as_good_as_eigh(si.estimate(A, y, Identity()), A[kept], y[kept] * 2998 / 3000)


@pytest.mark.parametrize("solver", ["auto", "lanczos"])
@pytest.mark.parametrize(("shift", "first"), [(1e5, 1), (3e5, 1), (0, 2e6), (0, 1e7)])
def test_double_precision_goes_as_far_as_lapack(solver, shift, first):
    A, y = problem(300, 3000)
    A, z = A * np.r_[first, np.ones(299)] + shift, OPTIMAL(y)
    found = si.estimate(A, z, Identity(), solver=solver)
    assert found.converged
    assert si.squared_cosine(found.vector, np.linalg.eigh(definition(A, z))[1][:, -1]) > 0.9999


@pytest.mark.parametrize("column", [0, 33, 79])
def test_a_column_in_units_beyond_double_precision(column):
    """As its unit grows, the top of D tends to that of the Schur complement."""
    A, y = problem(80, 800)
    D, others = definition(A, OPTIMAL(y)), np.arange(80) != column
    complement = (D - np.outer(D[column], D[column]) / D[column, column])[others][:, others]
    values, vectors = np.linalg.eigh(complement)
    A[:, column] *= 1e10
    for found in si.estimate(A, y, OPTIMAL), si.Accumulator(80, OPTIMAL).update(A, y).estimate():
        assert found.converged
        assert found.values[0] == pytest.approx(values[-1], rel=1e-7)
        assert si.distance(found.vector[others], vectors[:, -1]) < 1e-7
    with pytest.warns(si.AmbiguityWarning, match="rounding error"):
        assert not si.estimate(A, y, OPTIMAL, solver="lanczos").converged


def test_means_beyond_double_precision_are_named():
    A, y = problem(80, 800)
    with pytest.warns(si.AmbiguityWarning, match="Centre and rescale"):
        assert si.estimate(A + 1e9, y, OPTIMAL).tied


@pytest.mark.parametrize("unit", [1e-161, 1e-170])
def test_a_D_that_underflows_double_precision_is_named(unit):
    A, y = problem(30, 300)
    with pytest.warns(si.AmbiguityWarning, match="rescale"):
        assert si.estimate(A * unit, y, preprocess.Clip(3)).tied


def test_power_iteration_admits_a_spectrum_too_wide_for_it():
    A, y = problem(40, 400)
    with pytest.warns(si.ConvergenceWarning, match="far larger than these eigenvalues"):
        assert not si.estimate(A + 1e5, y, OPTIMAL, solver="power").converged


def test_an_operator_with_a_wrong_adjoint_stops_early():
    A, y = problem(80, 800)
    operator = sparse.linalg.LinearOperator(A.shape, A.dot, (A + 0.01 * A[::-1]).T.dot)
    with pytest.warns(si.ConvergenceWarning, match="adjoint"):
        assert si.estimate(operator, y, preprocess.Clip(3), solver="lanczos").products < 100


def test_a_tolerance_beyond_single_precision_is_met_in_double():
    A, y = problem(200, 1600, "float32")
    found = si.estimate(A, y, OPTIMAL, tol=1e-10)
    assert found.values[0] == pytest.approx(
        np.linalg.eigvalsh(definition(A, OPTIMAL(y)))[-1], 1e-10
    )


def test_a_near_miss_in_single_precision_is_not_solved_again():
    A, y = problem(60, 30_000, "float32")
    options = {"solver": "lanczos", "tol": 1e-5}
    found, once = (si.estimate(rows, y, OPTIMAL, **options) for rows in (A, A.astype(float)))
    assert_top_eigenpairs(found, definition(A, OPTIMAL(y)), 1e-5)
    assert found.products == once.products + 1


def test_no_passes_left_for_double_precision():
    A, y = problem(20, 3000, "float32")
    with pytest.warns(si.ConvergenceWarning, match="no pass for double"):
        found = si.estimate(A + np.float32(1e4), y, OPTIMAL, max_passes=1)
    assert (found.converged, found.passes) == (False, 1)


def test_whitening_keeps_the_vector_accurate_in_the_users_coordinates():
    A, y = problem(300, 3000, "float32")
    A[0] *= 1e3
    z = np.r_[1.0, np.sign(y[1:] - 1)]
    expected = linalg.eigh(definition(A, z), definition(A, np.ones(3000)))[1][:, -1]
    found = si.estimate(A, z, Identity(), whiten=True)
    assert si.distance(found.vector, expected / np.linalg.norm(expected)) < 2e-3


@pytest.mark.parametrize("T", [preprocess.Truncate(3), OPTIMAL, lambda y: y - 1])
@pytest.mark.parametrize(("m", "n"), [(30_000, 30), (3000, 500)])
def test_clean_single_precision_data_stay_in_single_precision(T, m, n):
    A, y = problem(n, m, "float32")
    total = si.Accumulator(n, T, dtype="float32").update(A, y)
    assert total.estimate().converged
    assert total._flushed().single_size == total._flushed().size
    found = si.estimate(A, y, T)
    assert found.passes == 1 if n == 30 else found.passes <= found.products


def test_a_long_stream_under_a_T_whose_top_eigenvalue_vanishes():
    model = models.PhaseRetrieval(noise=0.5)
    A, y, _ = si.sample(model, 6, 600_000, seed=0, dtype="float32")
    z = preprocess.optimal(model, floor=1000)(y)
    assert_as_good_as_eigh(streamed(A, z, batch=5000), A, z)


def test_an_accumulator_says_where_its_single_precision_sums_cannot_deliver():
    A, y = problem(50, 5000, "float32")
    total = si.Accumulator(50, Identity(), dtype="float32").update(A, y)
    with pytest.warns(si.ConvergenceWarning, match="dtype=float64"):
        assert not total.estimate(tol=1e-9).converged
    # Each batch is well scaled, but together they all but cancel.
    total.update(A, -y * (1 - 1e-6))
    with pytest.warns(si.ConvergenceWarning, match="single precision"):
        assert not total.estimate().converged


def test_small_batches_of_double_precision_rows_are_not_rounded():
    A, y = problem(20, 500)
    total = si.Accumulator(20, OPTIMAL, dtype="float32").update(A[:5].astype("float32"), y[:5])
    A = np.r_[A[:5].astype("float32"), A[5:] + 1e5]
    for first in range(5, 500, 55):
        total.update(A[first : first + 55], y[first : first + 55])
    expected = np.linalg.eigh(definition(A, OPTIMAL(y)))[1][:, -1]
    assert si.distance(total.estimate().vector, expected) < 2e-4


@pytest.mark.parametrize("n", [20, 700])
@pytest.mark.parametrize("unit", [1e-44, 1e-20, 1e15])
def test_first_rows_in_other_units(every_variant, n, unit):
    A, y = problem(n, 500, "float32")
    A[:2] *= np.float32(unit)
    assert_matches(si.data_matrix(A, y, Identity()), definition(A, y), "float32")
    z = np.r_[y[:2] / unit**2, y[2:]]
    assert_matches(si.data_matrix(A, z, Identity()), definition(A, z), "float32")

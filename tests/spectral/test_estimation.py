import dataclasses

import numpy as np
import pytest
from scipy.linalg import eigh

import specinit as si
from specinit import models, preprocess
from specinit.preprocess import Identity
from support import DTYPES, assert_top_eigenpairs, definition, is_single, normal, opaque

SOLVERS = ["auto", "lanczos", "power"]
solvers = pytest.mark.parametrize("solver", SOLVERS)


@solvers
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("m", "n", "k"), [(40, 3, 3), (301, 47, 2), (1301, 431, 1), (230, 301, 4)])
def test_finds_the_top_of_an_indefinite_matrix(every_variant, solver, dtype, m, n, k):
    rng = np.random.default_rng(n)
    A, z = normal(rng, (m, n), dtype), rng.normal(size=m) - 0.3
    found = si.estimate(A, z, Identity(), k=k, solver=solver)
    assert found.vectors.shape == (n, k)
    assert found.vectors.dtype == dtype
    assert_top_eigenpairs(found, definition(A, z), 1e-4 if is_single(dtype) else 1e-6)


@solvers
@pytest.mark.parametrize("seed", range(25))
def test_awkward_spectra(solver, seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, 260))
    values = rng.uniform(-1, 1, n) * 10.0 ** rng.integers(-1, 2) + rng.choice([-5, 0, 5])
    values[rng.integers(n, size=rng.integers(0, 12))] = -(10.0 ** rng.integers(0, 4))
    values[0] = values.max() + 0.02 * (1 + abs(values.max()))
    A = np.linalg.qr(rng.normal(size=(n, n)))[0]
    z = values * 10.0 ** rng.integers(-100, 100)
    found = si.estimate(A, z, Identity(), solver=solver, seed=seed, max_passes=20_000)
    assert found.converged
    assert si.distance(found.vector, A[0]) < 1e-3


@solvers
def test_small_cases_by_hand(solver):
    found = si.estimate(np.eye(2), [1, -5], Identity(), solver=solver)
    assert found.values == pytest.approx([0.5])
    assert found.vector == pytest.approx([1, 0], abs=1e-12)
    found = si.estimate([[1], [2]], [1, 1], Identity(), solver=solver)
    assert (found.values, found.vector) == (pytest.approx([2.5]), pytest.approx([1]))


@solvers
def test_ties_are_reported(solver):
    rng = np.random.default_rng(0)
    with pytest.warns(si.AmbiguityWarning, match="arbitrary") as caught:
        found = si.estimate(np.eye(3), np.ones(3), Identity(), k=2, solver=solver)
    assert caught[0].filename == __file__
    assert found.tied
    assert found.values == pytest.approx([1 / 3, 1 / 3])
    twins = np.kron(np.eye(2), rng.normal(size=(900, 220)))
    for A, z in [
        (twins, np.ones(1800)),
        (opaque(twins), np.ones(1800)),
        (twins[:50], -np.ones(50)),
    ]:
        with pytest.warns(si.AmbiguityWarning):
            assert si.estimate(A, z, Identity(), solver=solver).tied


@solvers
def test_a_zero_eigenvalue_can_converge(solver):
    A = np.random.default_rng(0).normal(size=(2000, 300))
    A[:, 0] = A[:, 1]
    found = si.estimate(A, -np.ones(2000), Identity(), solver=solver)
    assert found.converged
    assert abs(found.values[0]) < 1e-12
    assert si.distance(found.vector, np.r_[1, -1, np.zeros(298)] / np.sqrt(2)) < 1e-9


@pytest.mark.parametrize("solver", ["lanczos", "power"])
@pytest.mark.parametrize("passes", [1, 3, 14])
def test_stopping_early_is_reported_with_the_true_residual(solver, passes):
    A, y, _ = si.sample(models.PhaseRetrieval(), 400, 1600, seed=0)
    T = preprocess.Truncate(3)
    with pytest.warns(si.ConvergenceWarning):
        found = si.estimate(A, y, T, solver=solver, max_passes=passes)
    residual = definition(A, T(y)) @ found.vector - found.values[0] * found.vector
    assert not found.converged
    assert found.passes <= found.products <= passes
    assert found.residuals[0] == pytest.approx(np.linalg.norm(residual) / found.values[0])


@solvers
@pytest.mark.parametrize("tol", [1e-2, 1e-12])
def test_tol_is_met(solver, tol):
    A, y, _ = si.sample(models.PhaseRetrieval(), 500, 4000, seed=1)
    T = preprocess.MondelliMontanari(8)
    assert_top_eigenpairs(si.estimate(A, y, T, solver=solver, tol=tol), definition(A, T(y)), tol)


def test_auto_copes_with_an_unbounded_T():
    A, y, _ = si.sample(models.PhaseRetrieval(), 500, 1000, seed=0)
    found = si.estimate(A, y, lambda y: 1 - 1 / y)
    assert found.converged
    assert si.distance(found.vector, np.linalg.eigh(definition(A, 1 - 1 / y))[1][:, -1]) < 1e-4


@solvers
@pytest.mark.parametrize("dtype", DTYPES)
def test_whitening_solves_the_generalised_problem(solver, dtype):
    rng = np.random.default_rng(0)
    mixing = normal(rng, (60, 60), dtype) * np.geomspace(1, 1e3, 60)
    A, z = (normal(rng, (700, 60), dtype) @ mixing).astype(dtype), rng.normal(size=700)
    values, vectors = eigh(definition(A, z), definition(A, np.ones(700)))
    found = si.estimate(A, z, Identity(), solver=solver, whiten=True, k=2)
    assert found.values == pytest.approx(values[:-3:-1], rel=1e-4)
    assert si.squared_cosine(found.vector, vectors[:, -1]) > 1 - 1e-5
    with pytest.raises(ValueError, match="linearly dependent"):
        si.estimate(np.c_[A, A[:, 0]], z, Identity(), whiten=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_whitening_of_well_conditioned_columns_is_as_accurate(dtype):
    rng = np.random.default_rng(0)
    A = (normal(rng, (4001, 499), dtype) * rng.uniform(1, 3, 499)).astype(dtype)
    z = np.minimum(np.abs(A[:, 0] / A[:, 0].std()) ** 2, 4).astype(float)
    values, vectors = eigh(definition(A, z), definition(A, np.ones(4001)))
    found = si.estimate(A, z, Identity(), whiten=True)
    assert found.values[0] == pytest.approx(values[-1], rel=1e-5)
    assert si.distance(found.vector, vectors[:, -1] / np.linalg.norm(vectors[:, -1])) < (
        1e-3 if is_single(dtype) else 1e-5
    )


@solvers
def test_a_call_repeats_bit_for_bit(solver):
    A, y, _ = si.sample(models.PhaseRetrieval(field="complex"), 300, 3000, seed=0)
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = (si.estimate(A, y, preprocess.Clip(3), solver=solver) for _ in range(2))
    assert np.array_equal(first.vector, second.vector)
    assert np.array_equal(state, np.random.get_state()[1])  # noqa: NPY002
    assert first.vector[np.abs(first.vector).argmax()] == np.abs(first.vector).max()
    with pytest.raises(dataclasses.FrozenInstanceError):
        first.passes = 0


def test_nan_is_found_in_a_matrix_that_is_copied():
    A, y, _ = si.sample(models.PhaseRetrieval(), 900, 3000, seed=0)
    A[-1, -1] = np.nan
    with pytest.raises(ValueError, match="A has NaN"):
        si.estimate(A, y, preprocess.Clip(3))


def test_a_lazy_design_agrees_with_the_theory():
    model = models.PhaseRetrieval()
    A, y, x = si.sample(model, 1500, 9000, seed=0, dtype="float32", lazy=True)
    T = preprocess.optimal(model)
    expected = si.theory.Asymptotics(model, T).predict(6).rho
    assert si.squared_cosine(si.estimate(A, y, T).vector, x) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"k": 0}, "k is 0"), ({"k": 4}, "k is 4"), ({"solver": "qr"}, "solver"), ({"tol": 0}, "tol")],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        si.estimate(np.eye(3), [1, 2, 3], Identity(), **options)


def test_all_weights_zero_is_an_error():
    with pytest.raises(ValueError, match="zero for all 3 measurements"):
        si.estimate(np.eye(3), [4, 5, 6], preprocess.Truncate(3))


@pytest.mark.parametrize("seed", [1, 3])
def test_single_precision_data_with_hugely_negative_weights(seed):
    A, y, _ = si.sample(models.PhaseRetrieval(), 500, 1500, seed=seed, dtype="float32")
    z = 1 - 1 / y.astype(float)
    expected = np.linalg.eigh(definition(A, z))[1][:, -1]
    total = si.Accumulator(500, Identity(), dtype="float32").update(A[:300], z[:300])
    for found in (si.estimate(A, z, Identity()), total.update(A[300:], z[300:]).estimate()):
        assert found.vector.dtype == "float32"
        assert si.distance(found.vector, expected) < 1e-3


@solvers
def test_single_precision_stops_at_its_rounding_error(solver):
    A, y, _ = si.sample(models.PhaseRetrieval(), 500, 4000, seed=1, dtype="float32")
    found = si.estimate(A, y, preprocess.Clip(3), solver=solver, tol=1e-12)
    assert_top_eigenpairs(found, definition(A, preprocess.Clip(3)(y)), 3e-6)


def test_eigenvalues_that_are_equal_to_rounding():
    """LAPACK's bisection returns too few of them for some of these matrices."""
    for seed in range(200):
        n = (20, 32, 50, 64)[seed % 4]
        Q = np.linalg.qr(np.random.default_rng(seed).normal(size=(n, n)))[0]
        found = si.estimate(Q, np.r_[5.0, np.ones(n - 1)], Identity(), k=1 + seed % 3)
        assert found.values * n == pytest.approx([5, 1, 1][: 1 + seed % 3])


@pytest.mark.parametrize("solver", ["lanczos", "power"])
def test_a_tie_is_seen_when_the_second_vector_lags(solver):
    rng = np.random.default_rng(1)
    for seed in range(12):
        A, y, _ = si.sample(models.PhaseRetrieval(), 150, 600, seed=seed)
        twice = np.kron(np.eye(2), A) @ np.linalg.qr(rng.normal(size=(300, 300)))[0]
        for T in preprocess.Clip(3), preprocess.Truncate(3):
            with pytest.warns(si.AmbiguityWarning):
                assert si.estimate(twice, np.tile(y, 2), T, solver=solver, tol=1e-4).tied

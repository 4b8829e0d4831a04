"""Large k, and weights that are far below zero: the routes that keep them quick."""

import numpy as np
import pytest
from scipy import sparse

import specinit as si
from specinit.preprocess import Identity
from support import Counted, assert_top_eigenpairs, definition, normal


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("k", [12, 40, 400])
def test_many_pairs_of_a_stored_matrix_go_to_lapack(dtype, k):
    rng = np.random.default_rng(0)
    A, z = normal(rng, (2000, 400), dtype), rng.random(2000)
    found = si.estimate(A, z, Identity(), k=k)
    assert found.products == 1
    assert_top_eigenpairs(found, definition(A, z), 1e-10)


def test_small_eigenvalues_of_graded_columns_are_resolved_among_many():
    rng = np.random.default_rng(0)
    A = np.linalg.qr(rng.normal(size=(400, 120)))[0] @ (np.eye(120) + 0.1 * np.tri(120, k=-1))
    A = rng.permutation(A * np.geomspace(1, 1e-7, 120), axis=1)
    found = si.estimate(A, np.full(400, 400.0), Identity(), k=120)
    np.testing.assert_allclose(found.values, np.linalg.svd(A, compute_uv=False) ** 2, rtol=1e-6)


@pytest.mark.parametrize("dtype", [float, complex])
def test_many_pairs_take_few_vectors_without_the_matrix(dtype):
    rng, vectors = np.random.default_rng(0), []
    A, z = normal(rng, (1500, 500), dtype), rng.random(1500)
    operator = Counted(A)
    operator.forward = lambda X: vectors.append(len(X)) or A @ X.T
    found = si.estimate(operator, z, Identity(), k=20, solver="lanczos")
    assert_top_eigenpairs(found, definition(A, z), 1e-6)
    assert sum(vectors) < 350


@pytest.mark.parametrize("copies", [3, 4, 7])
@pytest.mark.parametrize("spread", [0, 1e-9, 1e-6])
def test_repeated_eigenvalues_among_many_are_all_found(copies, spread):
    z = 1 / (1 + np.arange(400.0))
    z[5 : 5 + copies] = z[5] * (1 - spread * np.arange(copies))
    found = si.estimate(sparse.identity(400), 400 * z, Identity(), k=15, solver="lanczos")
    np.testing.assert_allclose(found.values, z[:15], rtol=1e-5)


def test_hugely_negative_weights_go_to_lapack_at_once():
    A, y, _ = si.sample(si.models.PhaseRetrieval(), 300, 1800, seed=0)
    found = si.estimate(A, y, lambda y: 1 - 1 / y)
    assert (found.passes, found.products) == (1, 1)
    assert_top_eigenpairs(found, definition(A, 1 - 1 / y), 1e-6)


def test_a_deep_floor_takes_few_exact_passes():
    model = si.models.PhaseRetrieval()
    A, y, _ = si.sample(model, 450, 20_000, seed=1)
    found = si.estimate(A, y, T := si.preprocess.optimal(model), solver="lanczos")
    assert found.passes <= 4
    assert_top_eigenpairs(found, definition(A, T(y)), 1e-6)

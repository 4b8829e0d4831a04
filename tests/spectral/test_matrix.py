import numpy as np
import pytest
from scipy import sparse

import specinit as si
from specinit.operators import as_operator
from specinit.preprocess import Identity
from support import DTYPES, assert_matches, definition, normal


def signed_weights(rng, m):
    return rng.normal(size=m) * (rng.random(m) < 0.8)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("m", "n"), [(1, 1), (3, 7), (1009, 25), (531, 130), (300, 661)])
def test_matches_the_definition(every_variant, dtype, m, n):
    rng = np.random.default_rng(n)
    A, z = normal(rng, (m, n), dtype), signed_weights(rng, m)
    for given in (A, np.asfortranarray(A), A.repeat(2, axis=1)[:, ::2]):
        D = si.data_matrix(given, z, Identity())
        assert D.dtype == dtype
        assert np.array_equal(D, D.conj().T)
        assert_matches(D, definition(A, z), dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("block", [1, 2, 3, 5, 8])
def test_the_block_product_matches_the_definition(every_variant, dtype, block):
    rng = np.random.default_rng(block)
    m, n = rng.integers(1, 2500), rng.integers(1, 150)
    lazy, z = si.GaussianDesign(m, n, seed=0, dtype=dtype), signed_weights(rng, m)
    A, V = lazy[:], normal(rng, (block, n), np.result_type(dtype, float))
    thin = A * (rng.random((m, n)) < 0.05)
    for given, dense in [
        (A, A),
        (lazy, A),
        (np.asfortranarray(A), A),
        (sparse.csr_array(thin), thin),
    ]:
        design = as_operator(given)
        assert_matches(design.product(z, V), m * V @ definition(dense, z).T, dtype)
        rows, columns = design.squared_norms(np.ones(n), 2.0)
        assert_matches(rows, np.sum(np.abs(dense) ** 2, axis=1), dtype)
        assert_matches(columns, 1 / (rows + 2) @ np.abs(dense) ** 2, dtype)
        assert_matches(si.data_matrix(given, z, Identity()), definition(dense, z), dtype)


def test_two_rows_by_hand():
    assert_matches(si.data_matrix([[1, 2], [3, 4]], [1, -1], Identity()), [[-4, -5], [-5, -6]])


def test_rows_of_zero_weight_are_not_read():
    A = np.array([[1.0, 2], [np.nan, np.inf]])
    assert_matches(si.data_matrix(A, [2, 0], Identity()), [[1, 2], [2, 4]])


@pytest.mark.parametrize(("entry", "weight"), [(1e-25, 1e45), (1e25, 1e-45), (1, 1e-30)])
def test_single_precision_takes_any_units(entry, weight):
    rng = np.random.default_rng(0)
    A, z = entry * normal(rng, (500, 40), "float32"), weight * rng.random(500)
    D = definition(A, z)
    assert_matches(si.data_matrix(A, z, Identity()), D, "float32")
    found = si.estimate(A, z, Identity(), solver="lanczos")
    assert found.values[0] == pytest.approx(np.linalg.eigvalsh(D)[-1], rel=1e-4, abs=0)


def test_more_than_two_to_the_31_entries(tmp_path):
    m, n = 2_200_000, 1000
    A = np.memmap(tmp_path / "holes", "float32", "w+", shape=(m, n))
    A[-1, -1] = 1
    weights = np.r_[np.zeros(m - 1000), np.ones(1000)]
    assert si.data_matrix(A, weights, Identity())[-1, -1] == pytest.approx(1 / m)
    assert si.estimate(A, weights, Identity(), solver="lanczos").vector[-1] == pytest.approx(1)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("ascending", [True, False])
def test_a_long_sparse_matrix_in_any_order(every_variant, dtype, ascending):
    rng, (m, n, per_row) = np.random.default_rng(0), (40_003, 131, 6)
    stored = normal(rng, m * per_row, dtype), rng.integers(n, size=m * per_row)
    A = sparse.csr_array((*stored, per_row * np.arange(m + 1)), (m, n))
    if ascending:
        A.sum_duplicates()
    z = signed_weights(rng, m)
    assert_matches(si.data_matrix(A, z, Identity()), definition(A.toarray(), z), dtype)


def test_a_subclass_of_a_built_in_T_is_called():
    class Negated(si.preprocess.Clip):
        def __call__(self, y):
            return -super().__call__(y)

    A, y, _ = si.sample(si.models.PhaseRetrieval(), 5, 50, seed=0)
    assert_matches(si.data_matrix(A, y, Negated(3)), definition(A, -np.minimum(y, 3)))

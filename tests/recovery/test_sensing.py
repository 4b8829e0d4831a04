import numpy as np
import pytest
from scipy import sparse

import specinit as si
from support import opaque


def problem(shape, rank, surplus, condition=1, symmetric=False, seed=0):
    rng = np.random.default_rng(seed)
    U, V = (np.linalg.qr(rng.normal(size=(n, rank)))[0] for n in shape)
    M = U * np.geomspace(1, 1 / condition, rank) @ (U if symmetric else V).T
    freedom = rank * (shape[0] - (rank - 1) / 2 if symmetric else sum(shape) - rank)
    A = rng.normal(size=(int(surplus * freedom), *shape))
    return A, np.einsum("mij,ij->m", A, M), M


def assert_recovers(A, y, M, rank, error=1e-6, **options):
    found = si.matrix_sensing(A, y, rank, **options)
    assert found.status == "solved"
    assert np.linalg.norm(found.to_dense() - M) < error * np.linalg.norm(M)
    return found


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_ill_conditioned_from_few_measurements(symmetric, seed):
    assert_recovers(*problem((40, 40), 3, 1.5, 100, symmetric, seed), 3, symmetric=symmetric)


def test_kinds_and_units_of_A():
    A, y, M = problem((13, 21), 2, 3)
    flat, rows = A.reshape(len(A), -1), np.geomspace(1e-3, 1e3, len(A))
    for given in (flat, opaque(flat), sparse.csr_array(flat), A.tolist(), np.asfortranarray(A)):
        assert_recovers(given, y, M, 2, shape=(13, 21))
    assert_recovers(A.astype("float32"), y, M, 2, error=1e-4)
    assert_recovers(1e-40 * A, 1e30 * y, 1e70 * M, 2)
    assert_recovers(rows[:, None, None] * A, rows * y, M, 2)


def test_too_high_a_rank_does_no_harm():
    assert assert_recovers(*problem((20, 25), 2, 3, 10), 5).rank == 2


def test_noise_is_stationary():
    A, y, M = problem((20, 25), 2, 5)
    found = si.matrix_sensing(A, y + 0.05 * np.random.default_rng(1).normal(size=len(y)), 2)
    assert found.status == "stationary"
    assert np.linalg.norm(found.to_dense() - M) < 1.3 * 0.05 / np.sqrt(5 - 1)


def test_underdetermined_problems_say_so():
    A, y, M = problem((10, 12), 2, 4)
    blind = A * (np.arange(12) != 3)
    for B in (A[:20], np.tile(A[:20], (8, 1, 1)), blind):
        with pytest.warns(si.AmbiguityWarning):
            assert si.matrix_sensing(B, np.einsum("mij,ij->m", B, M), 2).status == "underdetermined"
    with pytest.raises(ValueError, match="shape="):
        si.matrix_sensing(A.reshape(len(A), -1), y, 2)


@pytest.mark.parametrize("symmetrise", [None, 0.5, 1.0])
def test_gradient_descent_suits_any_symmetrisation(symmetrise):
    A, y, M = problem((15, 15), 2, 10, 2, symmetric=symmetrise is not None)
    if symmetrise:
        A, y = symmetrise * (A + A.transpose(0, 2, 1)), 2 * symmetrise * y
    assert_recovers(A, y, M, 2, method="gradient", symmetric=symmetrise is not None)


def test_theorem_8_2_rate_inside_the_basin():
    A, y, M = problem((10, 10), 1, 2000, symmetric=True)
    x, rng = np.linalg.eigh(M)[1][:, -1], np.random.default_rng(1)
    offset, errors = rng.normal(size=10), [1 / 12]
    si.matrix_sensing(
        (A + A.transpose(0, 2, 1)) / 2,
        y,
        1,
        symmetric=True,
        method="gradient",
        x0=x + offset / (12 * np.linalg.norm(offset)),
        callback=lambda factors: errors.append(si.distance(factors[0][:, 0], x)),
    )
    assert errors[-1] < 1e-6
    assert np.max(np.divide(errors[1:], errors[:-1])) <= 11 / 12


def test_lemmas_8_3_and_8_4():
    A, y, M = problem((10, 10), 1, 300, symmetric=True)
    delta, rng = si.rip_constant(A, 2), np.random.default_rng(1)
    for _ in range(20):
        X, Y = (np.outer(*rng.normal(size=(2, 10))) for _ in range(2))
        measured = np.mean(np.einsum("mij,ij->m", A, X) * np.einsum("mij,ij->m", A, Y))
        assert abs(measured - np.sum(X * Y)) <= delta * np.linalg.norm(X) * np.linalg.norm(Y)
    with pytest.warns(si.ConvergenceWarning):
        start = si.matrix_sensing(A, y, 1, symmetric=True, method="gradient", max_iterations=0)
    assert si.distance(start.left[:, 0], np.linalg.eigh(M)[1][:, -1]) <= delta


def test_rip_constant_is_exact_at_full_rank():
    A = np.random.default_rng(0).normal(size=(200, 3, 4))
    values = np.linalg.svd(A.reshape(200, 12), compute_uv=False) ** 2 / 200
    assert si.rip_constant(A, 3) == pytest.approx(np.abs(values - 1).max(), rel=1e-3)
    assert si.rip_constant(4 * np.eye(16).reshape(16, 4, 4), 2) < 1e-12


def test_gaussian_sensing_has_the_property_and_phase_retrieval_lacks_it():
    rng, constants = np.random.default_rng(0), []
    for n in (10, 40):
        a = rng.normal(size=(60 * n, n))
        gaussian = si.rip_constant(rng.normal(size=(60 * n, n, n)), 1)
        constants.append(si.rip_constant(a[:, :, None] * a[:, None], 1))
        assert gaussian < 0.65
        assert constants[-1] >= np.max(np.sum(a * a, axis=1)) ** 2 / len(a) - 1
    assert 1 < constants[0] < constants[1]


def test_incoherence():
    assert si.incoherence(np.ones(8)) == pytest.approx(1)
    assert si.incoherence(np.eye(8)[:, :2] @ [[1, 2], [0, 5]]) == pytest.approx(4)


def test_rip_constant_over_symmetric_matrices():
    A = np.random.default_rng(0).normal(size=(200, 3, 3))
    upper = np.triu_indices(3)
    # The measurements of an orthonormal basis of the symmetric matrices.
    B = (A + A.transpose(0, 2, 1))[:, *upper] / np.where(np.equal(*upper), 2, 2**0.5)
    values = np.linalg.svd(B, compute_uv=False) ** 2 / 200
    assert si.rip_constant(A, 3, symmetric=True) == pytest.approx(
        np.abs(values - 1).max(), rel=1e-3
    )

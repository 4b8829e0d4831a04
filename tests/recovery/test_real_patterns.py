"""Real and complex signals under a real A."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import specinit as si
from support import normal, opaque


def problem(seed=0, m=600, n=60):
    rng = np.random.default_rng(seed)
    return rng, rng.integers(2, size=(m, n)).astype(bool), normal(rng, n, complex)


def error(found, x):
    return min(si.distance(found.x, x), si.distance(found.x, x.conj()))


FORMS = {
    "bool": lambda A: A,
    "signs": lambda A: 2 * A.astype(np.int8) - 1,
    "stored as complex": lambda A: A.astype(complex),
    "sparse": lambda A: sparse.csr_array(A.astype(float)),
    "opaque": lambda A: opaque(A.astype(float)),
}


@pytest.mark.parametrize("real", [None, False])
@pytest.mark.parametrize("form", FORMS)
def test_a_complex_signal_is_found_up_to_conjugation(form, real):
    _, A, x = problem()
    A = FORMS[form](A)
    found = si.phase_retrieval(A, np.abs(A @ x) ** 2, real=real)
    assert (found.status, error(found, x) < 1e-5) == ("solved", True)
    assert "conjugate" in found.message


def test_a_complex_signal_is_found_under_noise():
    for seed in range(12):
        rng, A, x = problem(seed)
        assert error(si.phase_retrieval(A, rng.poisson(np.abs(A @ x) ** 2 * 9)), 3 * x) < 0.1


def test_a_faint_imaginary_part_is_found():
    _, A, x = problem()
    x.imag *= 0.03
    assert error(si.phase_retrieval(A, np.abs(A @ x) ** 2), x) < 1e-4


@pytest.mark.parametrize("photons", [1, 20, 1e4])
def test_noise_does_not_make_a_real_signal_complex(photons):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        A, x = rng.normal(size=(400, 60)), rng.normal(size=60) * (photons / 60) ** 0.5
        found = si.phase_retrieval(A, rng.poisson((A @ x) ** 2))
        assert found.x.dtype == float
        assert "conjugate" not in found.message


def test_the_probe_for_an_imaginary_part_is_brief():
    rng = np.random.default_rng(0)
    A, x = rng.normal(size=(400, 60)), rng.normal(size=60)
    stages = si.phase_retrieval(A, rng.poisson((A @ x) ** 2 * 10)).stages
    assert (stages[1].name, stages[1].iterations < 30) == (
        "L-BFGS at rank 2 from a random start",
        True,
    )


def test_real_says_which_is_wanted():
    _, A, x = problem()
    assert si.phase_retrieval(A, np.abs(A @ x) ** 2, real=True).x.dtype == float
    found = si.phase_retrieval(A, (A @ x.real) ** 2, real=False)
    assert (found.x.dtype, error(found, x.real) < 1e-5) == (complex, True)


def test_a_complex_x0_chooses_between_the_conjugates():
    rng, A, x = problem()
    for truth in x, x.conj():
        x0 = truth + 0.2 * normal(rng, 60, complex)
        assert si.distance(si.phase_retrieval(A, np.abs(A @ x) ** 2, x0=x0).x, truth) < 1e-5


def test_the_patterns_are_not_made_complex():
    _, A, x = problem(m=8000, n=400)
    y = np.abs(A @ x) ** 2
    tracemalloc.start()
    found = si.phase_retrieval(A, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.status == "solved"
    assert peak < 12 * A.size


def test_chance_does_not_make_a_tiny_signal_complex():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        A = rng.normal(size=(10, 2))
        assert si.phase_retrieval(A, rng.poisson(100 * (A @ [1, 2]) ** 2)).x.dtype == float

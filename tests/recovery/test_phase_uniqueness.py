"""Data that fit more than one signal are never "solved"."""

import numpy as np
import pytest

import specinit as si
from support import normal, opaque


def assert_ambiguous(A, x, reason, **options):
    with pytest.warns(si.AmbiguityWarning, match=reason):
        assert si.phase_retrieval(A, np.abs(A @ x) ** 2, **options).status == "underdetermined"


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
def test_the_same_patterns_at_several_exposures(dtype):
    rng = np.random.default_rng(0)
    B = normal(rng, (40, 40), dtype)
    assert_ambiguous(np.r_[B, -3 * B, 7 * B], normal(rng, 40, dtype), "distinct")


@pytest.mark.parametrize("wrap", [np.asarray, opaque])
@pytest.mark.parametrize("dtype", [float, complex])
def test_an_entry_that_one_row_measures(dtype, wrap):
    rng = np.random.default_rng(0)
    A = normal(rng, (400, 40), dtype)
    A[1:, 7] = 0
    assert_ambiguous(wrap(A), normal(rng, 40, dtype), "too few measurements involve entry 7")


def test_an_entry_whose_rows_are_missing():
    rng = np.random.default_rng(0)
    A, x = rng.normal(size=(400, 40)), rng.normal(size=40)
    A[50:, 3] = 0
    with pytest.warns(si.AmbiguityWarning, match="no measurement involves entry 3"):
        si.phase_retrieval(A, np.where(np.arange(400) < 50, np.nan, (A @ x) ** 2))


@pytest.mark.parametrize("real", [True, False])
def test_plain_fourier_magnitudes(real):
    x = normal(np.random.default_rng(0), 24, float if real else complex)
    assert_ambiguous(np.fft.fft(np.eye(128))[:, :24], x, "mirror image", real=real, x0=x)


@pytest.mark.parametrize("seed", range(3))
def test_bursts_between_pauses_have_signs_of_their_own(seed):
    x = np.random.default_rng(seed).normal(size=80)
    A = si.Ptychography(np.hanning(14)[1:-1], np.arange(0, 69, 2), (80,))
    assert si.phase_retrieval(A, np.abs(A @ x) ** 2, real=True, x0=x).status == "solved"
    x[30:55] = 0
    assert_ambiguous(A, x, "parts that no measurement joins", real=True, x0=x)


def test_a_complex_entry_that_two_rows_measure():
    """Two circles meet in two points."""
    rng = np.random.default_rng(0)
    A, x = normal(rng, (300, 30), complex), normal(rng, 30, complex)
    A[3:, 6] = 0
    assert si.phase_retrieval(A, np.abs(A @ x) ** 2).status == "solved"
    A[2, 6] = 0
    assert_ambiguous(A, x, "too few measurements involve entry 6")


@pytest.mark.parametrize("reach", [200, 1])
def test_a_direction_in_which_the_intensities_do_not_change(reach):
    """Two halves meet in one row, in which the second half of the signal happens to cancel."""
    rng, rows, columns = np.random.default_rng(1), np.arange(2000)[:, None] // 10, np.arange(200)
    near = (rows // 100 == columns // 100) & (np.abs(rows - columns) <= reach)
    A, x = near * normal(rng, near.shape, complex), normal(rng, 200, complex)
    A[0, 100:102] = x[101], -x[100]
    assert_ambiguous(A, x, "fits as well", x0=x)


@pytest.mark.parametrize("repeats", [0, 2])
def test_a_lone_entry_in_a_small_problem(repeats):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        A = rng.normal(size=(30, 10))
        A[1:, 0] = 0
        A = np.r_[A, A[:1] * rng.normal(size=(repeats, 1))]
        assert_ambiguous(A, rng.normal(size=10), "too few measurements involve entry 0")


def test_fourier_magnitudes_behind_a_single_mask():
    rng = np.random.default_rng(0)
    A = np.fft.fft(np.eye(64))[:, :12] * np.exp(6j * rng.random(12))
    assert_ambiguous(A, normal(rng, 12, complex), "fits as well")

"""Matrices that mix little: scans, bands and fibres."""

import warnings

import numpy as np
import pytest
from scipy import linalg, ndimage
from scipy.sparse.linalg import LinearOperator

import specinit as si
from support import normal

pytestmark = pytest.mark.filterwarnings("ignore:.*no measurement involves")


def scan(seed=0, phase=2.0, side=40, width=16):
    """A defocused probe with dim edges, a smooth specimen, and the part that is well lit."""
    rng = np.random.default_rng(seed)
    k = (np.arange(width) - width / 2 + 0.5) / (0.3 * width)
    squares = k[:, None] ** 2 + k**2
    probe = np.exp(4j * squares - squares**2)
    grid = np.arange(0, side - width + 1, 3)
    corners = np.stack(np.meshgrid(grid, grid), axis=-1).reshape(-1, 2)
    corners = np.clip(corners + rng.integers(-1, 2, corners.shape), 0, side - width)
    a, b = (
        field / np.ptp(field)
        for field in ndimage.gaussian_filter(rng.normal(size=(2, side, side)), (0, 2, 2))
    )
    light = np.zeros((side, side))
    for i, j in corners:
        light[i : i + width, j : j + width] += np.abs(probe) ** 2
    x = (1 + a) * np.exp(1j * phase * b)
    return rng, si.Ptychography(probe, corners, x.shape), x, light > 0.1 * light.max()


def counts(rng, A, x, photons):
    scale = (photons / np.mean(np.abs(A @ x) ** 2)) ** 0.5
    return scale * x, rng.poisson(np.abs(A @ x * scale) ** 2)


def test_an_exact_scan_is_recovered_from_a_flat_start():
    _, A, x, lit = scan()
    found = si.phase_retrieval(A, np.abs(A @ x) ** 2)
    assert found.stages[0].name == "L-BFGS from a flat start"
    assert si.distance(found.x[lit], x[lit]) < 1e-4
    assert np.abs(found.x).max() < 5


@pytest.mark.parametrize("own_operator", [False, True])
def test_noise_is_not_amplified_in_dim_pixels(own_operator):
    rng, A, x, lit = scan()
    x, y = counts(rng, A, x, 300)
    if own_operator:
        forward, adjoint = A.__matmul__, A.adjoint
        A = LinearOperator(
            (y.size, x.size),
            lambda v: forward(v.reshape(40, 40)).ravel(),
            lambda u: adjoint(u.reshape(-1, 16, 16)).ravel(),
            dtype=complex,
        )
        y = y.ravel()
    result = si.phase_retrieval(A, y)
    assert result.iterations < 200
    found = result.x.reshape(x.shape)
    assert si.distance(found[lit], x[lit]) < 0.04
    assert np.abs(found).max() < 2 * np.abs(x).max()


@pytest.mark.parametrize("photons", [None, 1000])
def test_a_strong_phase(photons):
    for seed in range(2):
        rng, A, x, lit = scan(seed, phase=20)
        x, y = counts(rng, A, x, photons) if photons else (x, np.abs(A @ x) ** 2)
        assert si.distance(si.phase_retrieval(A, y).x[lit], x[lit]) < (0.03 if photons else 1e-5)


def test_a_scan_on_a_faulty_detector():
    rng, A, x, lit = scan()
    x, y = counts(rng, A, x, 1000)
    faulty, u = y + 100, rng.random((16, 16))
    faulty[:, u < 0.03], faulty[:, u > 0.99], faulty[:, 8] = 0, 50_000, 2**32 - 1
    clean, found = (si.distance(si.phase_retrieval(A, each).x[lit], x[lit]) for each in (y, faulty))
    assert found < 1.5 * clean


def test_a_scan_whose_faults_hide_that_a_flat_start_is_good():
    rng, A, x, lit = scan(phase=6)
    x, y = counts(rng, A, x, 1000)
    u, clipped = rng.random(y.shape), np.minimum(y, np.quantile(y, 0.9).round()) + 200
    found = si.phase_retrieval(A, np.where(u < 0.01, 2e4 + 1e6 * u, clipped * (u < 0.95)))
    assert [stage.name for stage in found.stages[:2]] == [
        "L-BFGS from the spectral start",
        "L-BFGS from a flat start",
    ]
    assert si.distance(found.x[lit], x[lit]) < 0.03


def test_a_good_start_is_trusted_under_noise():
    rng, A, x, _ = scan(phase=12)
    dense, signal = normal(rng, (800, 100), complex), normal(rng, 100, complex)
    for matrix, truth in (A, x), (dense, signal):
        truth, y = counts(rng, matrix, truth, 100)
        first, *rest = si.phase_retrieval(matrix, y, x0=truth).stages
        assert first.name == "L-BFGS from x0"
        assert all("noise" in stage.name for stage in rest)


def test_a_false_minimum_is_not_trusted_as_a_start():
    rng = np.random.default_rng(0)
    A, x = normal(rng, (260, 100), complex), normal(rng, 100, complex)
    y = np.abs(A @ x) ** 2
    wrong = si.phase_retrieval(A, y, x0=normal(rng, 100, complex), method="wirtinger_flow")
    assert wrong.status == "stationary"
    assert si.distance(si.phase_retrieval(A, y, x0=wrong.x).x, x) < 1e-5


@pytest.mark.parametrize("dtype", [float, complex])
def test_banded_matrices(dtype):
    near = np.abs(np.arange(1000)[:, None] // 10 - np.arange(100)) <= 3
    for seed in range(3):
        rng = np.random.default_rng(seed)
        A, x = near * normal(rng, near.shape, dtype), normal(rng, 100, dtype)
        assert si.distance(si.phase_retrieval(A, np.abs(A @ x) ** 2).x, x) < 1e-5


@pytest.mark.parametrize("photons", [None, 1e4])
def test_fibres_whose_modes_couple_weakly(photons):
    """Each bend is a unitary matrix that mixes mainly neighbouring modes."""
    coupling = 0.2 * np.exp(-np.abs(np.arange(80)[:, None] - np.arange(80)))
    for seed in range(4):
        rng = np.random.default_rng(seed)
        bends = coupling * normal(rng, (8, 80, 80), complex)
        A = np.vstack([linalg.expm(bend - bend.conj().T) for bend in bends])
        x = normal(rng, 80, complex)
        x, y = counts(rng, A, x, photons) if photons else (x, np.abs(A @ x) ** 2)
        assert si.distance(si.phase_retrieval(A, y).x, x) < (0.15 if photons else 1e-4)


def test_a_wrong_probe_is_not_fitted_finely():
    rng, A, x, _ = scan()
    blurred = si.Ptychography(A.probe * (1 + 0.1 * normal(rng, (16, 16))), A.positions, x.shape)
    found = si.phase_retrieval(A, counts(rng, blurred, x, 300)[1])
    assert found.iterations < 85


def test_uneven_gain_is_no_outlier_where_most_pixels_are_dark():
    rng, A, x, _ = scan()
    y = counts(rng, A, x, 1000)[1]
    assert not si.phase_retrieval(A, np.round(y * rng.lognormal(0, 0.15, y.shape))).outliers.any()


def test_long_rows_are_held_back_from_a_good_start():
    rng = np.random.default_rng(0)
    A, x = normal(rng, (800, 100), complex), normal(rng, 100, complex)
    A[:50] *= np.logspace(1, 4, 50)[:, None]
    found = si.phase_retrieval(A, np.abs(A @ x) ** 2, x0=x + 0.1 * normal(rng, 100, complex))
    assert (found.status, len(found.stages)) == ("solved", 1)
    assert found.iterations < 100


def test_a_local_false_minimum_is_not_taken_for_outliers():
    rng = np.random.default_rng(1)
    near = np.abs(np.arange(480)[:, None] // 8 - np.arange(60)) <= 2
    A, x = near * rng.normal(size=near.shape), rng.normal(size=60)
    y = (A @ x) ** 2
    y[A[:, 30] != 0] *= 50 * rng.random(40)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert si.phase_retrieval(A, y, x0=x, real=True).status == "stationary"


def test_a_real_signal_under_a_band_stays_real():
    rng, A = np.random.default_rng(1), np.zeros((480, 60))
    for i, first in enumerate(np.clip(np.arange(480) // 8 - 2, 0, 55)):
        A[i, first : first + 5] = rng.normal(size=5)
    found = si.phase_retrieval(A, (A @ rng.normal(size=60)) ** 2)
    assert (found.status, found.x.dtype) == ("solved", float)

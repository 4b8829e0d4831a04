"""Faults of the detector, found with no options given."""

import numpy as np
import pandas as pd
import pytest

import specinit as si
from support import normal


def problem(kind, seed=0, photons=1000):
    """A, a signal that gives this many photons on average, and a generator."""
    rng = np.random.default_rng(seed)
    if kind == "masks":  # of 0 and 1 on a bright image, so each pattern has a huge peak
        A = si.CodedDiffraction(np.r_[np.ones((1, 24, 24)), rng.integers(2, size=(7, 24, 24))])
        x = 1 + rng.random((24, 24)) + 0j
    elif kind == "mirrors":
        A, x = rng.integers(2, size=(1200, 100)).astype(bool), normal(rng, 100, complex)
    else:
        dtype, m = {"complex": (complex, 800), "scarce": (complex, 500), "real": (float, 700)}[kind]
        A, x = normal(rng, (m, 100), dtype), normal(rng, 100, dtype)
    return A, x * (photons / np.mean(np.abs(A @ x) ** 2)) ** 0.5, rng


def error(found, x):
    return min(si.distance(found.x, x), si.distance(found.x, x.conj()))


def everything(y, u):
    clipped = np.minimum(y + 0.2 * y.mean(), np.quantile(y, 0.93))
    return np.select([u < 0.003, u < 0.013, u > 0.96], [2**32 - 1, 2e3 * u * y.mean(), 0], clipped)


# Each takes the counts, and a uniform number for each pixel.
FAULTS = {
    "a hot pixel": lambda y, u: np.where(u == u.min(), 1000 * y.mean(), y),
    "hot pixels": lambda y, u: np.where(u < 0.01, (20 + 1000 * u) * y.mean(), y),
    "stuck pixels": lambda y, u: np.where(u < 0.02, 20 * y.mean(), y),
    "a gap": lambda y, u: np.where(u < 0.08, 2**32 - 1, y),
    "a negative gap": lambda y, u: np.where(u < 0.05, -1, y),
    "dead pixels": lambda y, u: y * (u > 0.12),
    "saturation": lambda y, u: np.minimum(y, np.quantile(y, 0.85).round()),
    "a faint background": lambda y, u: y + 0.02 * y.mean(),
    "a strong background": lambda y, u: y + y.mean(),
    "NaN": lambda y, u: np.where(u < 0.05, np.nan, y),
    "a mask": lambda y, u: np.ma.array(np.where(u < 0.05, 77, y), mask=u < 0.05),
    "everything": everything,
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("kind", ["complex", "scarce", "real", "mirrors", "masks"])
def test_faults_cost_little(kind, fault):
    for seed in range(2):
        A, x, rng = problem(kind, seed)
        y = rng.poisson(np.abs(A @ x) ** 2)
        found = si.phase_retrieval(A, FAULTS[fault](y, rng.random(y.shape)))
        assert error(found, x) < 1.5 * error(si.phase_retrieval(A, y), x)
        assert found.x.dtype == x.dtype


@pytest.mark.parametrize(("share", "least", "most"), [(0.1, 0, 3), (0.06, 5, 23)])
def test_many_mild_outliers(share, least, most):
    A, x, rng = problem("scarce")
    y, u = rng.poisson(np.abs(A @ x) ** 2), rng.random(500) / share
    faulty = np.where(u < 1, (least + (most - least) * u) * y.mean(), y)
    assert error(si.phase_retrieval(A, faulty), x) < 0.03


def test_a_gap_needs_no_second_search():
    A, x, rng = problem("complex")
    y = FAULTS["a gap"](rng.poisson(np.abs(A @ x) ** 2), rng.random(800))
    assert si.phase_retrieval(A, y).stages[0].residual < 0.05


@pytest.mark.parametrize("photons", [0.3, 2, 30, 1e5])
@pytest.mark.parametrize("kind", ["complex", "real", "mirrors", "masks"])
def test_clean_counts_show_no_faults(kind, photons):
    for seed in range(3):
        A, x, rng = problem(kind, seed, photons)
        found = si.phase_retrieval(A, rng.poisson(np.abs(A @ x) ** 2))
        assert (found.outliers.sum(), found.background) == (0, 0)
        assert "saturate" not in found.message


@pytest.mark.parametrize("kind", ["complex", "masks"])
def test_read_noise_and_uneven_gain_show_no_faults(kind):
    A, x, rng = problem(kind)
    s = np.abs(A @ x) ** 2
    for noise in 0.2 * np.median(s), 0.03 * s:
        assert not si.phase_retrieval(A, s + noise * rng.normal(size=s.shape)).outliers.any()


def test_many_faint_counts_show_no_background():
    rng = np.random.default_rng(0)
    A = si.CodedDiffraction(1j ** rng.integers(4, size=(40, 32, 32)))
    y = rng.poisson(10 * np.abs(A @ normal(rng, (32, 32), complex)) ** 2)
    assert si.phase_retrieval(A, y).background == 0


@pytest.mark.parametrize("fault", ["a hot pixel", "hot pixels", "a gap", "saturation", "NaN"])
def test_exact_data_are_solved_in_spite_of_faults(fault):
    A, x, rng = problem("complex")
    y = np.abs(A @ x) ** 2
    faulty = FAULTS[fault](y, rng.random(800))
    found = si.phase_retrieval(A, faulty)
    assert (found.status, error(found, x) < 1e-5) == ("solved", True)
    np.testing.assert_array_equal(found.outliers, faulty > y)


def test_the_result_names_the_faults():
    A, x, rng = problem("masks")
    y = rng.poisson(np.abs(A @ x) ** 2) + 50.0
    y[3, 5, 7], y[1, 2, 2] = 9e4, np.nan
    found = si.phase_retrieval(A, np.minimum(y, 1e7))
    assert np.argwhere(found.outliers).tolist() == [[3, 5, 7]]
    assert found.background == pytest.approx(50, abs=2)
    assert "1 of the 4608 measurements" in found.message
    assert "background of" in found.message


def test_a_lone_fourier_peak_is_taken_back():
    rng = np.random.default_rng(0)
    A = si.CodedDiffraction(np.r_[np.ones((1, 24, 24)), 1j ** rng.integers(4, size=(5, 24, 24))])
    y = np.abs(A @ (30 + 10 * rng.random((24, 24)))) ** 2
    assert y.max() > 30 * np.sort(y, axis=None)[-2]
    for measured in y, rng.poisson(y):
        assert not si.phase_retrieval(A, measured).outliers.any()


def test_saturation_is_reported_only_where_there_is_some():
    A, x, rng = problem("complex")
    y, u = rng.poisson(np.abs(A @ x) ** 2), rng.random(800)
    assert "saturate at 2000." in si.phase_retrieval(A, np.minimum(y, 2000)).message
    assert "saturate" not in si.phase_retrieval(A, FAULTS["stuck pixels"](y, u)).message


def test_known_levels_are_used():
    A, x, rng = problem("complex")
    y = np.abs(A @ x) ** 2 + 300
    rolled_off = np.where(y > 2500, 2500 + 50 * rng.random(800), y)  # no two alike
    found = si.phase_retrieval(A, rolled_off, saturation=2500, background=300)
    assert (found.status, found.background) == ("solved", pytest.approx(300))
    assert error(found, x) < 1e-5
    assert si.phase_retrieval(A, y, background=0).background == 0


def test_saturated_rows_do_not_count_as_equations():
    A, x, _ = problem("real")
    y = np.abs(A @ x) ** 2
    with pytest.warns(si.AmbiguityWarning, match="too few"):
        si.phase_retrieval(A, np.minimum(y, np.quantile(y, 0.1)), x0=x)


def test_outliers_follow_the_labels_of_y():
    A, x, _ = problem("real")
    y = pd.Series((A @ x) ** 2, index=np.arange(700) * 10)
    y[50] = 1e9
    assert y[si.phase_retrieval(A, y).outliers].index.tolist() == [50]


@pytest.mark.parametrize("kind", ["complex", "real", "masks"])
def test_amplitudes_are_recognised(kind):
    A, x, rng = problem(kind)
    y = rng.poisson(np.abs(A @ x) ** 2)
    assert "looks like amplitudes" in si.phase_retrieval(A, 0.3 * np.sqrt(y)).message
    assert "amplitudes" not in si.phase_retrieval(A, y + y.mean()).message


def test_a_reference_beam_is_no_background():
    A, x, rng = problem("complex")
    A[:, 0], x[0] = 1, 150
    found = si.phase_retrieval(A, rng.poisson(np.abs(A @ x) ** 2))
    assert found.background == 0
    assert error(found, x) < 0.005


def test_a_strong_background_does_not_prolong_the_search():
    A, x, rng = problem("masks")
    y = rng.poisson(np.abs(A @ x) ** 2)
    assert si.phase_retrieval(A, y + y.mean()).iterations < 400


def test_a_background_is_fitted_in_few_rounds():
    A, x, _ = problem("scarce")
    found = si.phase_retrieval(A, np.abs(A @ x) ** 2 + 20)
    assert (found.status, found.background) == ("solved", pytest.approx(20, rel=1e-3))
    assert len(found.stages) < 14


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.full(30, np.nan), {}, "all NaN"),
        (np.r_[np.inf, np.ones(29)], {}, "y"),
        (np.ones(30), {"background": np.nan}, "background"),
        (np.ones(30), {"background": 2, "saturation": 1}, "saturation"),
    ],
)
def test_bad_input_is_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        si.phase_retrieval(np.random.default_rng(0).normal(size=(30, 3)), y, **options)


def test_exact_data_with_few_levels_show_no_saturation():
    for seed in range(10):
        A = np.random.default_rng(seed).integers(-2, 3, (256, 32))
        assert si.distance(si.phase_retrieval(A, A[:, 1] ** 2).x, np.eye(32)[1]) < 1e-5


def test_the_dark_fringes_of_two_sources_are_not_dead_pixels():
    x = 1000**0.5 * np.isin(np.arange(64), [3, 40])
    for seed in range(20, 25):
        rng = np.random.default_rng(seed)
        A = 1j ** rng.integers(4, size=(400, 64))
        assert error(si.phase_retrieval(A, rng.poisson(np.abs(A @ x) ** 2)), x) < 0.05


def test_negative_markers_do_not_hide_dead_pixels():
    A, x, rng = problem("mirrors")
    y = np.minimum(rng.poisson(np.abs(A @ x) ** 2 + 500), 3000)
    y[:20], y[20:80], y[80:160] = 3000, 0, -1
    assert error(si.phase_retrieval(A, y), x) < 0.06


def test_the_polish_settles_under_a_bright_background():
    A, x, rng = problem("complex", photons=1e5)
    y = rng.poisson(np.abs(A @ x) ** 2 + 3e5) * (np.arange(800) >= 40)
    assert len(si.phase_retrieval(A, y).stages) < 15


def test_roots_of_counts_are_recognised_where_no_fit_tells():
    A, _, rng = problem("mirrors")
    y = np.sqrt(rng.poisson((A @ rng.random(100)) ** 2), dtype="float32")
    assert "looks like amplitudes" in si.phase_retrieval(A, y).message


@pytest.mark.filterwarnings("ignore::specinit.SpecinitWarning")
@pytest.mark.parametrize("n", [1, 2, 5])
def test_degenerate_data_give_finite_answers(n):
    for seed in range(15):
        rng = np.random.default_rng(seed)
        A = normal(rng, (rng.integers(1, 60), n), [float, complex][seed % 2])
        counts = rng.poisson(1000 * np.abs(A[:, 0]) ** 2)
        for y in np.ones(len(A)), -np.ones(len(A)), np.eye(len(A))[0], counts:
            assert np.isfinite(si.phase_retrieval(A, y).x).all()

"""Many signals under one matrix: the answers, and the route to them."""

import numpy as np
import pytest
from scipy.linalg import hadamard

import specinit as si
from specinit.operators.packed import PackedOperator
from specinit.recovery.phase.many import policy, solver
from specinit.recovery.phase.many.stages import Stages
from support import column_errors, normal, opaque, speckle


def counts(Y, seed=1):
    return np.random.default_rng(seed).poisson(Y)


def errors(A, Y, X, **options):
    return column_errors(si.phase_retrieval(A, Y, **options).x, X, np.isrealobj(A))


def errors_alone(A, Y, X, **options):
    found = np.array([si.phase_retrieval(A, y, **options).x for y in Y.T]).T
    return column_errors(found, X, np.isrealobj(A))


@pytest.fixture
def work(monkeypatch):
    """The number of signals in each packed sweep, and the number that needed a diagnosis."""
    done, sweep, diagnosis = (
        {"sweeps": [], "diagnoses": []},
        PackedOperator.map_rows,
        policy.Diagnosis,
    )

    def counted_sweep(self, function, X):
        done["sweeps"].append(len(X))
        return sweep(self, function, X)

    def counted_diagnosis(*arguments):
        done["diagnoses"].append(1)
        return diagnosis(*arguments)

    monkeypatch.setattr(PackedOperator, "map_rows", counted_sweep)
    monkeypatch.setattr(policy, "Diagnosis", counted_diagnosis)
    return done


@pytest.mark.parametrize(("patterns", "ratio"), [("phase", 4), ("+-1", 4), ("0/1", 6)])
def test_exact_data_are_solved(every_variant, patterns, ratio):
    A, Y, X = speckle(patterns, 45, ratio, 70)
    found = si.phase_retrieval(A, Y, tol=1e-9 if A.dtype != bool else None)
    assert found.x.shape == (45, 70) and found.outliers.shape == Y.shape
    assert found.status.tolist() == ["solved"] * 70 and not found.background.any()
    assert column_errors(found.x, X, patterns != "phase").max() < 1e-3
    misses = np.linalg.norm(np.abs(A @ found.x) ** 2 - Y, axis=0) / np.linalg.norm(Y, axis=0)
    np.testing.assert_allclose(found.residual, misses, rtol=0.1, atol=1e-12)
    assert sum(stage.iterations for stage in found.stages) == found.iterations
    assert found.stages[0].precision == "int16"


@pytest.mark.parametrize(
    ("patterns", "ratio", "most_steps"),
    [("phase", 4, 27), ("+-1", 4, 33), ("0/1", 8, 40), ("0/1", 4, 70)],
)
def test_photon_counts_are_recovered_in_few_steps(work, patterns, ratio, most_steps):
    A, Y, X = speckle(patterns, 200, ratio, 300)
    found = si.phase_retrieval(A, Y := counts(Y))
    assert np.mean(column_errors(found.x, X, patterns != "phase") < 0.3) >= 0.99
    assert sum(work["sweeps"]) < 300 * most_steps and len(work["diagnoses"]) <= 3
    misses = np.linalg.norm(np.abs(A @ found.x) ** 2 - Y, axis=0) / np.linalg.norm(Y, axis=0)
    are_plain = (found.background == 0) & ~found.outliers.any(axis=0)
    np.testing.assert_allclose(found.residual[are_plain], misses[are_plain], rtol=2e-3)
    assert set(found.status) == {"stationary"}


def test_few_photons_fit_better_than_under_plain_least_squares():
    A, Y, X = speckle("phase", 64, 8, 200)
    B, X = np.sqrt(counts(Y / 20)), X / 20**0.5
    plain, inverse = X, np.linalg.pinv(A)
    for _ in range(100):  # Gerchberg and Saxton's method, from the truth
        plain = inverse @ (B * np.exp(1j * np.angle(A @ plain)))
    assert errors(A, B**2, X).mean() < 0.99 * column_errors(plain, X).mean()


def test_a_poor_start_does_not_flatter_a_fit(monkeypatch):
    A, Y, X = speckle("phase", 64, 8, 100)
    expected = errors(A, Y := counts(Y / 5), X := X / 5**0.5)
    monkeypatch.setattr(si._tuning, "BLOCK_HAND_OVER", 2)
    assert np.median(errors(A, Y, X) / expected) < 1.005


def test_the_faint_imaginary_part_under_a_bright_mean_is_found(work):
    A, _, X = speckle("0/1", 400, 4, 12)
    X = X - X.mean(axis=0)
    X += np.linalg.norm(X, axis=0) * 2**0.5 / 400  # the patterns' mean then gives 2/3 of the light
    Y = counts(np.abs(A @ X) ** 2)
    assert errors(A, Y, X).max() < 0.3
    assert sum(work["sweeps"]) < 4500
    assert errors_alone(A, Y[:, :4], X[:, :4], real=False).max() < 0.3


@pytest.mark.filterwarnings("ignore::specinit.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::specinit.AmbiguityWarning")
def test_messages_recover_a_complex_signal_where_descent_fails():
    """About 22 of the 24 are recovered, and half as many by descent alone."""
    A, Y, X = speckle("0/1", 100, 3, 24)
    assert np.sum(errors_alone(A, Y, X, real=False) < 1e-4) > 16


FAULTS = {
    "hot": lambda y, u: np.where(u < 0.01, 3000, y),
    "dead": lambda y, u: y * (u > 0.03),
    "one dead": lambda y, u: np.where(y == y.max(axis=0), 0, y),
    "markers": lambda y, u: np.where(u < 0.03, 2**32 - 1, y),
    "missing": lambda y, u: np.ma.array(y, mask=u < 0.05),
    "saturated": lambda y, u: np.minimum(y, 400),
    "low background": lambda y, u: y + 8,
    "high background": lambda y, u: y + 150,
    "read noise": lambda y, u: y + 40 * (u - 0.5),
    "a camera": lambda y, u: np.minimum(y + 30, 450),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
@pytest.mark.parametrize(("patterns", "ratio"), [("phase", 6), ("0/1", 9)])
def test_faults_are_handled_as_well_as_for_one_signal(patterns, ratio, fault):
    A, Y, X = speckle(patterns, 100, ratio, 60)
    Y = fault(counts(Y), np.random.default_rng(2).random(Y.shape))
    found = errors(A, Y, X)
    assert np.median(found[:8] / errors_alone(A, Y[:, :8], X[:, :8])) < 1.03
    assert np.sum(found > 0.25) <= 1


def test_each_signal_has_its_own_faults():
    A, Y, X = speckle("phase", 64, 8, 30)
    Y, expected = counts(100 * Y).astype(float), np.zeros(Y.shape, bool)
    Y[:, 1] += 3000
    Y[5, 2], Y[6, 3], Y[7, 4], expected[[5, 6], [2, 3]] = 1e6, np.inf, np.nan, True
    Y[:, 5] = np.minimum(Y[:, 5], 30_000)
    Y[:, 6] = np.minimum(Y[:, 6], np.sort(Y[:, 6])[-9])
    found = si.phase_retrieval(A, Y)
    np.testing.assert_array_equal(found.outliers, expected)
    np.testing.assert_allclose(found.background, 3000 * (np.arange(30) == 1), rtol=0.02)
    assert column_errors(found.x, 10 * X).max() < 0.006
    assert "2 measurements as outliers" in found.message and "from 1 signal" in found.message


SLIGHT_FAULTS = {
    "saturation": lambda y, rng: np.minimum(y, np.sort(y, axis=0)[-8]),
    "background": lambda y, rng: y + 2.5,
    "read noise": lambda y, rng: y + rng.normal(0, 3.5, y.shape),
    "flicker": lambda y, rng: y * np.where(rng.random(y.shape) < 0.1, 0.6, 1),
}


@pytest.mark.parametrize("fault", SLIGHT_FAULTS.values(), ids=SLIGHT_FAULTS)
def test_slight_faults_are_noticed(work, fault):
    A, Y, _ = speckle("phase", 100, 8, 40)
    si.phase_retrieval(A, fault(counts(Y), np.random.default_rng(0)))
    assert len(work["diagnoses"]) >= 30


def test_known_levels_need_no_diagnosis(work):
    A, Y, X = speckle("phase", 64, 6, 50)
    found = si.phase_retrieval(A, np.minimum(Y + 30, 400), background=30, saturation=400)
    assert set(found.status) == {"solved"} and not work["diagnoses"]
    np.testing.assert_allclose(found.background, 30)
    assert column_errors(found.x, X).max() < 1e-5


def test_a_focus_is_no_hot_pixel():
    A, _, X = speckle("phase", 64, 6, 20)
    X = X + 2 * A[:20].conj().T
    Y = np.abs(A @ X) ** 2
    Y[100] = 2**32 - 1
    found = si.phase_retrieval(A, Y)
    assert set(found.status) == {"solved"} and set(np.nonzero(found.outliers)[0]) == {100}


@pytest.mark.parametrize(
    "matrix", [np.asarray, lambda A: A * (np.arange(len(A)) % 2 + 1e-3)[:, None]]
)
@pytest.mark.parametrize("patterns", ["phase", "0/1"])
def test_bad_signals_spoil_no_others_and_give_one_warning(patterns, matrix):
    A, _, X = speckle(patterns, 40, 16, 30)
    Y = np.abs((A := matrix(A)) @ X) ** 2
    Y[:, 0], Y[:, 1], Y[:, 2], Y[:, 3], Y[30:, 4] = 0, np.nan, Y[::-1, 2], 65535, np.nan
    Y[:, 5], Y[:, 6] = np.arange(len(Y)) == 3, -1 - Y[:, 6]
    with pytest.warns(si.AmbiguityWarning, match="Of 30 signals.* do not determine") as caught:
        found = si.phase_retrieval(A, Y)
    assert len(caught) == 1 and np.isfinite(found.x).all()
    assert found.status[[0, 1, 2, 4]].tolist() == [
        "solved",
        "underdetermined",
        "stationary",
        "underdetermined",
    ]
    assert not found.x[:, :2].any() and np.isnan(found.residual[1]) and found.residual[2] > 0.3
    assert set(found.status[7:]) == {"solved"}
    assert column_errors(found.x[:, 7:], X[:, 7:], patterns != "phase").max() < 1e-3


@pytest.mark.parametrize("patterns", ["+-1", "0/1"])
def test_a_stuck_pixel_gets_no_signal(patterns):
    A, Y, _ = speckle(patterns, 50, 8, 48)
    Y[:, 13] = 255
    with pytest.warns(si.AmbiguityWarning, match=r"signal \(1, 5\)"):
        found = si.phase_retrieval(A, Y.reshape(-1, 6, 8))
    assert not found.x[:, 1, 5].any() and np.sum(found.status == "solved") == 47


def test_a_few_photons_are_not_solved_as_outliers():
    A, Y, _ = speckle("0/1", 50, 8, 48)
    Y = counts(Y / 5000 + 0.02)
    assert "solved" not in si.phase_retrieval(A, Y).status
    assert "solved" not in [si.phase_retrieval(A, y).status for y in Y.T[:8]]


def test_dropped_frames_are_set_aside_for_all_signals():
    A, Y, X = speckle("phase", 32, 5, 100)
    Y = counts(Y)
    Y[:12] = 0
    found = si.phase_retrieval(A, Y)
    assert found.outliers[:12].all() and column_errors(found.x, X).max() < 0.2


@pytest.mark.parametrize("unit", [1e-100, 1e-25, 1e18, 1e100])
def test_the_matrix_may_have_any_unit(unit):
    A, Y, X = speckle("phase", 32, 8, 20)
    assert column_errors(si.phase_retrieval(A * unit, Y).x * unit, X).max() < 1e-5


@pytest.mark.parametrize("noise", [np.asarray, counts])
def test_amplitudes_are_named(noise):
    A, Y, _ = speckle("phase", 32, 8, 20)
    assert "amplitudes" in si.phase_retrieval(A, np.sqrt(noise(Y))).message
    assert "amplitudes" not in si.phase_retrieval(A, noise(Y) + 50).message


def test_signals_with_few_entries_are_tested_for_rivals():
    A, _, X = speckle("+-1", 32, 8, 20)
    Y = np.abs(A[:, :3] @ X[:3]) ** 2
    with pytest.warns(si.AmbiguityWarning):
        assert "solved" not in si.phase_retrieval(A, Y).status
    with pytest.warns(si.AmbiguityWarning):
        assert "solved" not in [si.phase_retrieval(A, y, real=False).status for y in Y.T[:6]]


def test_hopeless_signals_hold_no_others_back(work):
    A, Y, _ = speckle("phase", 100, 4, 200)
    Y[:, 0], Y[:, 1] = Y[::-1, 0], 99
    si.phase_retrieval(A, counts(Y))
    # Rounding scatters the count from 520 to 660. One restart at a time takes about 1000.
    assert sum(work["sweeps"]) < 200 * 30 and len(work["sweeps"]) < 800


def test_two_starts_that_agree_end_the_search(work):
    A, Y, _ = speckle("phase", 100, 8, 100)
    si.phase_retrieval(A, counts(Y / 30))
    assert sum(work["sweeps"]) < 100 * 70


def test_each_signal_may_have_its_own_units():
    A, Y, X = speckle("+-1", 40, 6, 20)
    units = 10.0 ** np.linspace(-140, 140, 20)
    assert column_errors(si.phase_retrieval(A, Y * units**2).x / units, X, True).max() < 1e-5


@pytest.mark.parametrize("patterns", ["+-1", "0/1"])
def test_real_signals_stay_real(work, patterns):
    A, _, X = speckle(patterns, 64, 8, 40)
    X[:, 1:] = X[:, 1:].real
    Y = counts(np.abs(A @ X) ** 2)
    mixed = si.phase_retrieval(A, Y)
    assert mixed.x.imag.any(axis=0).tolist() == [True] + [False] * 39
    assert len(work["diagnoses"]) <= 3
    assert "conjugate" in mixed.message and column_errors(mixed.x, X, True).max() < 0.2
    assert np.isrealobj(si.phase_retrieval(A, Y[:, 1:]).x)
    assert np.isrealobj(si.phase_retrieval(A, Y, real=True).x)
    assert np.iscomplexobj(si.phase_retrieval(A, Y[:, 1:], real=False).x)


def test_exact_real_signals_take_few_steps(work):
    A, _, X = speckle("+-1", 100, 5, 40)
    found = si.phase_retrieval(A, (A @ X.real) ** 2)
    assert set(found.status) == {"solved"} and sum(work["sweeps"]) < 40 * 60


def test_a_background_is_not_taken_for_imaginary_parts():
    A, _, X = speckle("0/1", 100, 8, 40)
    found = si.phase_retrieval(A, counts((A @ X.real) ** 2 * 2) + 20)
    assert found.x.imag.any(axis=0).mean() < 0.2


@pytest.mark.parametrize(("patterns", "ratio"), [("phase", 2), ("+-1", 2.5)])
def test_real_signals_need_fewer_measurements(patterns, ratio):
    A, _, X = speckle(patterns, 100, ratio, 30)
    found = si.phase_retrieval(A, np.abs(A @ X.real) ** 2, real=patterns == "phase" or None)
    assert np.isrealobj(found.x) and column_errors(found.x, X.real).max() < 1e-5


def test_starts_choose_between_conjugates(work):
    A, Y, X = speckle("+-1", 64, 5, 30)
    x0 = X + 0.1 * X[::-1]
    x0[:, 0] = 0
    found = si.phase_retrieval(A, Y, x0=x0)
    assert set(found.status) == {"solved"}
    assert column_errors(found.x[:, 1:], X[:, 1:]).max() < 1e-5
    assert errors(A, Y, X, x0=X[:, 0]).max() < 1e-5


def test_the_limit_on_iterations_gives_one_warning():
    A, Y, _ = speckle("phase", 64, 4, 100)
    for limit in 0, 5, 20:
        with pytest.warns(si.ConvergenceWarning, match="unfinished.*max_iterations") as caught:
            found = si.phase_retrieval(A, Y, max_iterations=limit)
        assert len(caught) == 1 and found.iterations <= limit and "stationary" not in found.status


def test_too_few_measurements_are_never_solved():
    A, Y, _ = speckle("+-1", 64, 1.5, 10)
    with pytest.warns(si.AmbiguityWarning, match="10 underdetermined"):
        si.phase_retrieval(A, Y, real=False)
    with pytest.warns(si.AmbiguityWarning, match="10 underdetermined"):
        si.phase_retrieval(np.vstack([A[:40]] * 8), np.vstack([Y[:40]] * 8))


def test_fourier_magnitudes_are_never_solved():
    rng = np.random.default_rng(0)
    A = np.exp(2j * np.pi * rng.random((200, 1)) * np.arange(10))
    with pytest.warns(si.AmbiguityWarning, match="12 underdetermined"):
        si.phase_retrieval(A, np.abs(A @ normal(rng, (10, 12), complex)) ** 2)


def test_a_fit_that_is_worse_than_the_others_needs_more_proof(monkeypatch):
    starts, draw = [], Stages.random_start
    monkeypatch.setattr(
        Stages, "random_start", lambda *given: starts.extend(v := draw(*given)) or v
    )
    A, Y, _ = speckle("phase", 50, 8, 40)
    Y[:, 0] = counts(Y[:, 0])
    si.phase_retrieval(A, Y)
    assert len(starts) >= 40 + 4


def test_close_false_minima_of_small_problems_are_left():
    A, Y, _ = speckle("+-1", 16, 4, 1000)
    assert np.sum(si.phase_retrieval(A, Y).status != "solved") <= 3


def test_orthogonal_patterns_are_taken_in_blocks_and_tested_one_by_one(monkeypatch):
    tested, test = [], solver.ambiguity
    monkeypatch.setattr(solver, "ambiguity", lambda *given: tested.append(1) or test(*given))
    rng = np.random.default_rng(0)
    A = np.vstack([hadamard(64) * 1j ** rng.integers(4, size=64) for _ in range(6)])
    X = normal(rng, (64, 20), complex)
    found = si.phase_retrieval(A, np.abs(A @ X) ** 2)
    assert set(found.status) == {"solved"} and found.stages[0].precision == "int16"
    assert column_errors(found.x, X).max() < 1e-5
    assert len(tested) == 20


def test_weak_directions_do_not_take_up_the_noise():
    A, _, X = speckle("phase", 64, 6, 20)
    A = A @ np.linalg.qr(normal(np.random.default_rng(1), (64, 64)))[0] * np.geomspace(1, 3e-3, 64)
    A = A @ hadamard(64) / 4
    found = si.phase_retrieval(A, Y := counts(np.abs(A @ X) ** 2))
    assert found.stages[0].precision == "int16"
    assert np.median(column_errors(found.x, X)[:4] / errors_alone(A, Y[:, :4], X[:, :4])) < 1.1


def test_any_operator():
    rng = np.random.default_rng(0)
    A, Y, X = speckle("phase", 40, 5, 12)
    assert errors(opaque(A), Y, X).max() < 1e-5
    assert errors(A * (rows := 1 + rng.random((200, 1))), Y * rows**2, X).max() < 1e-5
    for shape in (5, 6), (48, 50):
        masks = si.CodedDiffraction(1j ** rng.integers(4, size=(6, *shape)))
        images = normal(rng, (3, *shape), complex)
        found = si.phase_retrieval(masks, np.stack([np.abs(masks @ x) ** 2 for x in images], -1))
        assert found.x.shape == (*shape, 3) and set(found.status) == {"solved"}
        assert max(map(si.distance, np.moveaxis(found.x, -1, 0), images)) < 1e-5


def test_wirtinger_flow_takes_them_in_turn():
    A, Y, X = speckle("phase", 20, 10, 3)
    assert errors(A, Y, X, method="wirtinger_flow").max() < 1e-5

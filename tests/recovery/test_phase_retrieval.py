import numpy as np
import pylops
import pytest
import skimage.data
from scipy import sparse

import specinit as si
from specinit import _tuning
from specinit.models import PhaseRetrieval
from specinit.operators import as_operator
from specinit.preprocess import Identity
from specinit.recovery.likelihoods import AmplitudeLikelihood, IntensityLikelihood
from support import DTYPES, assert_matches, definition, is_single, normal, opaque

fields = pytest.mark.parametrize("field", ["real", "complex"])


def problem(field="complex", ratio=5, n=100, seed=0, dtype=None):
    return si.sample(PhaseRetrieval(field=field), n, int(ratio * n), seed=seed, dtype=dtype)


def assert_recovers(A, x, y=None, error=1e-5, **options):
    found = si.phase_retrieval(A, np.abs(A @ x) ** 2 if y is None else y, **options)
    assert found.status == "solved"
    assert found.x.shape == x.shape
    assert si.distance(found.x, x) < error
    return found


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("n", "ratio"), [(1, 8), (7, 8), (150, 2.6), (331, 5)])
def test_recovers_with_its_defaults(every_variant, dtype, n, ratio):
    A, y, x = problem("complex" if "complex" in dtype else "real", ratio, n, dtype=dtype)
    found = assert_recovers(A, x, y, 2e-4 if is_single(dtype) else 2e-6)
    assert found.x.dtype == dtype
    assert found.history[-1] == found.residual


@pytest.mark.parametrize(("field", "ratio"), [("real", 1.5), ("complex", 2.25)])
@pytest.mark.parametrize("seed", range(8))
def test_recovers_from_very_few_measurements(field, ratio, seed):
    A, _, x = problem(field, ratio, 220, seed)
    assert_recovers(A, x)


def test_message_passing_without_a_factorisation(monkeypatch):
    monkeypatch.setattr(_tuning, "MOST_FACTORED", 0)
    A, _, x = problem("complex", 2.4, 150)
    assert_recovers(A, x)


@fields
def test_kinds_of_A(field):
    A, y, x = problem(field)
    thin = A * (np.random.default_rng(0).random(A.shape) < 0.15)
    lazy = si.GaussianDesign(500, 100, seed=0, dtype=A.dtype)
    composed = pylops.MatrixMult(A, dtype=A.dtype) @ pylops.Flip(100, dtype=A.dtype)
    for given in (np.asfortranarray(A), opaque(A), sparse.csr_array(thin), lazy, composed):
        assert_recovers(given, x)
    assert_recovers(A.tolist(), x, y[:, None])


@pytest.mark.parametrize("ratio", [1.6, 4])
def test_a_real_signal_under_a_complex_A(ratio):
    A, _, x = problem("complex", ratio)
    assert assert_recovers(A, x.real, real=True).x.dtype == float


@fields
@pytest.mark.parametrize("wrap", [np.asarray, opaque])
@pytest.mark.parametrize(
    "fault", ["tiny", "huge", "rows", "columns", "both", "dead rows", "correlated", "offset"]
)
def test_badly_scaled_matrices_need_no_options(field, wrap, fault):
    A, _, x = problem(field, n=300 if wrap is np.asarray else 100)
    rng, (m, n) = np.random.default_rng(0), A.shape
    rows, sizes = 10 ** rng.uniform(-3, 3, (m, 1)), 10 ** rng.uniform(-1.5, 1.5, n)
    B = {
        "tiny": A * 1e-60,
        "huge": A * 1e60,
        "rows": A * rows,
        "columns": A * sizes,
        "both": A * rows * sizes,
        "dead rows": A * (rng.random((m, 1)) < 0.8),
        "correlated": np.cumsum(A, axis=1),
        "offset": A + 1,
    }[fault]
    assert_recovers(wrap(B), x, error=2e-4)


def octanary(rng, shape):
    return rng.choice([1, -1, 1j, -1j], shape) * rng.choice([0.5**0.5, 3**0.5], shape, p=[0.8, 0.2])


@pytest.mark.parametrize("shape", [(6, 8, 6), (6, 200), (5, 6, 7, 8), (3, 40, 50), (6, 96, 64)])
def test_coded_diffraction(shape):
    rng = np.random.default_rng(0)
    assert_recovers(si.CodedDiffraction(octanary(rng, shape)), normal(rng, shape[1:], complex))


@pytest.mark.parametrize("real", [False, True])
@pytest.mark.parametrize("kind", ["octanary", "signs", "zeros and ones"])
def test_a_photograph(kind, real):
    rng, image = np.random.default_rng(0), skimage.data.camera()[::8, ::10]
    masks = {
        "octanary": octanary(rng, (4, *image.shape)),
        "signs": rng.choice([-1, 1], (6, *image.shape)),
        "zeros and ones": np.r_[
            np.ones((1, *image.shape)), rng.integers(2, size=(7, *image.shape))
        ],
    }[kind]
    assert_recovers(si.CodedDiffraction(masks), image, real=real)


def test_pixels_that_no_mask_lets_through_are_named():
    rng = np.random.default_rng(0)
    masks, x = rng.integers(2, size=(10, 20, 20)), normal(rng, (20, 20), complex)
    masks[0], masks[:, 0, 3] = 1, 0
    A = si.CodedDiffraction(masks)
    with pytest.warns(si.AmbiguityWarning, match="entry 3 "):
        found = si.phase_retrieval(A, np.abs(A @ x) ** 2)
    x[0, 3] = 0
    assert found.status == "underdetermined"
    assert si.distance(found.x, x) < 1e-5


def test_one_slightly_negative_intensity_changes_little():
    A, y, x = problem()
    y[y.argmin()] = -1e-4
    assert si.distance(si.phase_retrieval(A, y).x, x) < 1e-2


@pytest.mark.parametrize("seed", range(3))
def test_noise(seed):
    A, y, x = problem("complex", 4, 200, seed)
    rng = np.random.default_rng(seed)
    read_noise = y + 0.1 * np.sqrt(np.mean(y * y)) * rng.normal(size=800)
    for noisy, truth, limit in [(read_noise, x, 0.16), (rng.poisson(100 * y), 10 * x, 0.09)]:
        found = si.phase_retrieval(A, noisy)
        assert found.status == "stationary"
        assert si.distance(found.x, truth) < limit
        fitted = np.abs(A @ found.x) ** 2
        assert found.residual == pytest.approx(
            np.linalg.norm(fitted - noisy) / np.linalg.norm(noisy)
        )


@pytest.mark.parametrize(("method", "ratio"), [("auto", 1.2), ("wirtinger_flow", 3)])
def test_a_wrong_minimum_is_never_solved(method, ratio):
    statuses = []
    for seed in range(6):
        A, y, x = problem("real", ratio, 40, seed)
        found = si.phase_retrieval(A, y, method=method)
        assert found.status == ("solved" if si.distance(found.x, x) < 1e-4 else "stationary")
        statuses.append(found.status)
    assert "stationary" in statuses


def test_underdetermined_problems_say_so():
    A, _, x = problem("complex", 5, 300)
    A[:, 0] = A[:, 1] + A[:, 2]
    for B, signal in [(np.ones((8, 2)), np.array([1, 0])), (A, x), (opaque(A), x), (A[:550], x)]:
        with pytest.warns(si.AmbiguityWarning):
            assert si.phase_retrieval(B, np.abs(B @ signal) ** 2).status == "underdetermined"


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array, opaque])
def test_parts_that_no_measurement_joins_have_signs_of_their_own(wrap):
    rng = np.random.default_rng(0)
    A = sparse.block_diag([rng.normal(size=(400, 70)), rng.normal(size=(400, 70))]).toarray()
    x = rng.normal(size=140)
    with pytest.warns(si.AmbiguityWarning, match="joins"):
        assert si.phase_retrieval(wrap(A), (A @ x) ** 2).status == "underdetermined"
    assert_recovers(wrap(np.r_[A, rng.normal(size=(400, 140))]), x)


def test_masks_that_never_overlap_leave_a_phase_open():
    masks, x = si.standard_normal((8, 16), seed=0, dtype=complex), np.arange(16) + 1j
    masks[:4, 8:] = masks[4:, :8] = 0
    A = si.CodedDiffraction(masks)
    with pytest.warns(si.AmbiguityWarning, match="joins 8 entries"):
        assert si.phase_retrieval(A, np.abs(A @ x) ** 2).status == "underdetermined"


def test_no_iterations_give_the_start():
    A, y, x = problem()
    with pytest.warns(si.ConvergenceWarning):
        found = si.phase_retrieval(A, y, x0=2 * x, max_iterations=0)
    assert (found.iterations, si.distance(found.x, 2 * x)) == (0, pytest.approx(0))


def test_no_light_means_no_signal():
    found = si.phase_retrieval(problem()[0], np.zeros(500))
    assert (found.status, found.x.any()) == ("solved", False)


def test_callback_start_and_limit():
    A, y, x = problem()
    seen = []
    found = si.phase_retrieval(A, y, callback=seen.append)
    assert len(seen) == found.iterations
    assert si.distance(seen[-1], x) < 1e-5 < si.distance(seen[0], x)
    assert si.phase_retrieval(A, y, x0=x).iterations == 1
    for options in ({"max_iterations": 3}, {"callback": lambda x: np.any(x)}):
        with pytest.warns(si.ConvergenceWarning):
            assert si.phase_retrieval(A, y, **options).status == "unfinished"


@fields
@pytest.mark.parametrize(("norm", "scale"), [(1, 1), (1e4, 1e-2)])
def test_wirtinger_flow_converges_linearly(field, norm, scale):
    A, _, x = problem(field, 10)
    found = assert_recovers(scale * A, norm * x, method="wirtinger_flow")
    rates = np.diff(np.log(found.history))[found.iterations // 2 : -1]
    assert rates.max() < -0.01
    assert rates.std() < 0.1 * abs(rates.mean())


def test_wirtinger_flow_starts_at_the_right_length():
    A, y, _ = problem("real", 6)
    with pytest.warns(si.ConvergenceWarning):
        start = si.phase_retrieval(A, y, method="wirtinger_flow", max_iterations=0).x
    assert np.linalg.norm(start) == pytest.approx(np.sqrt(y.mean()), rel=0.02)
    assert si.squared_cosine(start, np.linalg.eigh(definition(A, y))[1][:, -1]) > 0.999


def loss_and_gradient(A, y, x, amplitude=False):
    ones = np.ones(len(y))
    likelihood = (
        AmplitudeLikelihood(y, ones).shifted(0.7, 0.2)
        if amplitude
        else IntensityLikelihood(y, ones)
    )
    sums, gradient = as_operator(A).map_rows(likelihood.loss_at(), x[None])
    return sums.value / len(y), gradient[0] / len(y)


@fields
@pytest.mark.parametrize("amplitude", [False, True])
def test_gradients_match_finite_differences(every_variant, field, amplitude):
    A, y, _ = problem(field, n=9)
    x, direction = normal(np.random.default_rng(1), (2, 9), A.dtype)
    ahead, behind = (
        loss_and_gradient(A, y, x + h * direction, amplitude)[0] for h in (1e-6, -1e-6)
    )
    value, gradient = loss_and_gradient(A, y, x, amplitude)
    assert (ahead - behind) / 2e-6 == pytest.approx(np.vdot(direction, gradient).real, rel=1e-6)
    assert amplitude or value == pytest.approx(np.mean((np.abs(A @ x) ** 2 - y) ** 2) / 4)


def test_the_hessian_matches_finite_differences():
    A, y, _ = problem("real", n=9)
    x = np.random.default_rng(1).normal(size=9)
    steps = 1e-5 * np.eye(9)
    differences = [
        loss_and_gradient(A, y, x + h)[1] - loss_and_gradient(A, y, x - h)[1] for h in steps
    ]
    assert_matches(
        np.divide(differences, 2e-5), si.data_matrix(A, 3 * (A @ x) ** 2 - y, Identity()), "f"
    )


def test_lemmas_8_6_and_8_7():
    A, y, x = problem("real", 4000, 10)
    expected = np.eye(10) + 2 * np.outer(x, x)
    assert np.linalg.norm(si.data_matrix(A, y, Identity()) - expected, 2) < 0.15
    nearby = x + 0.05 * np.eye(10)[0]
    hessian = si.data_matrix(A, 3 * (A @ nearby) ** 2 - y, Identity())
    assert np.linalg.eigvalsh(hessian)[0] > 0.5


@pytest.mark.parametrize("dtype", ["float64", "complex128", "float32"])
@pytest.mark.parametrize(("rank", "ratio", "condition"), [(1, 4, 1), (3, 2.5, 1), (4, 4, 10)])
def test_quadratic_sensing(dtype, rank, ratio, condition):
    rng = np.random.default_rng(rank)
    X = normal(rng, (40, rank), dtype) * np.geomspace(1, 1 / condition, rank)
    A = normal(rng, (int(ratio * X.size * (2 if "complex" in dtype else 1)), 40), dtype)
    found = si.quadratic_sensing(A, np.sum(np.abs(A @ X) ** 2, axis=1), rank)
    assert found.status == "solved"
    assert si.factor_distance(found.x, X) < (2e-3 if is_single(dtype) else 1e-5)


def test_quadratic_sensing_with_too_high_a_rank():
    rng = np.random.default_rng(0)
    A, X = rng.normal(size=(900, 30)), rng.normal(size=(30, 2))
    found = si.quadratic_sensing(A, np.sum((A @ X) ** 2, axis=1), 4)
    assert found.status == "solved"
    assert si.distance(found.x @ found.x.T, X @ X.T) < 1e-5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "x"}, "method"),
        ({"x0": np.ones(3)}, "x0 has shape"),
        ({"x0": np.zeros(100)}, "x0 is zero"),
        ({"tol": -1}, "tol"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        si.phase_retrieval(*problem()[:2], **options)


@fields
def test_noise_in_short_rows_is_not_amplified(field):
    A, _, x = problem(field, 8)
    rng = np.random.default_rng(0)
    nearly_dead = A * np.r_[np.full(5, 1e-12), np.full(795, 10)][:, None]
    uneven = 10 * A * np.exp(3 * rng.normal(size=(800, 1)))
    for B, background in [(nearly_dead, 1), (uneven, 0)]:
        counts = rng.poisson(np.abs(B @ x) ** 2 + background)
        assert si.distance(si.phase_retrieval(B, counts).x, x) < 0.05


def test_repeated_rows_do_not_count_as_more_measurements():
    A, y, _ = problem("real", 1)
    with pytest.warns(si.AmbiguityWarning, match="100 distinct"):
        si.phase_retrieval(np.tile(A, (6, 1)), np.tile(y, 6))

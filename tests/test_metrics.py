import numpy as np
import pytest

import specinit as si


def test_a_global_phase_is_no_distance():
    x = np.array([1, 0, 2j])
    assert si.distance(np.exp(3j) * x, x) < 1e-15
    assert si.squared_cosine(1e-200 * np.exp(3j) * x, 1e200 * x) == pytest.approx(1)


def test_values_by_hand():
    assert si.squared_cosine([[1, 0]], [[1, 1]]) == pytest.approx(0.5)
    assert si.distance([-3, 0], [3, 4]) == pytest.approx(0.8)
    assert si.distance([0, 0], [3, 4]) == pytest.approx(1)
    assert si.distance([1, 1e-12], [1, 0]) == pytest.approx(1e-12)


def test_a_rotation_is_no_factor_distance():
    rng = np.random.default_rng(0)
    X, rotation = rng.normal(size=(9, 3)), np.linalg.qr(rng.normal(size=(3, 3)))[0]
    assert si.factor_distance(1.5 * X @ rotation, X) == pytest.approx(0.5)


@pytest.mark.parametrize("pair", [([1, 2], [1, 2, 3]), ([1, 2], [0, 0]), ([np.nan, 1], [1, 1])])
def test_bad_input_is_refused(pair):
    for metric in (si.squared_cosine, si.distance, si.factor_distance):
        with pytest.raises(ValueError):
            metric(*pair)


@pytest.mark.parametrize("dtype", ["f", "d", "F", "D"])
@pytest.mark.parametrize("size", [1, 7, 131, 400_003])
@pytest.mark.parametrize("apart", [1e-4, 2])
def test_metrics_match_their_definitions(dtype, size, apart):
    truth, error = si.standard_normal((2, size), seed=size, dtype=dtype)
    x = ((truth + apart * error) * (np.exp(2j) if dtype in "FD" else -1)).astype(dtype)
    a, b = x.astype(complex), truth.astype(complex)
    overlap, norm = np.vdot(a, b), np.linalg.norm
    expected = norm(a * overlap / abs(overlap) - b) / norm(b)
    assert si.squared_cosine(x, truth) == pytest.approx(abs(overlap / norm(a) / norm(b)) ** 2)
    assert si.distance(x[::-1], truth[::-1]) == pytest.approx(expected, rel=1e-9)
    assert si.factor_distance(x, truth) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_distances_do_not_depend_on_the_scale(scale):
    for metric in (si.distance, si.factor_distance):
        assert metric(scale * np.array([-3, 0]), scale * np.array([3, 4])) == pytest.approx(0.8)


def test_the_ends_of_the_range():
    assert si.squared_cosine([1e-320j, 0], [1, 1]) == pytest.approx(0.5)
    for metric in (si.distance, si.factor_distance):
        assert metric([1e200, 1], [3, 4]) == pytest.approx(2e199)

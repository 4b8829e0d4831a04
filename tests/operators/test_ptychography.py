import pickle

import numpy as np
import pytest

import specinit as si
from support import normal


@pytest.mark.parametrize(
    ("window", "shape"), [((7,), (40,)), ((32, 64), (50, 71)), ((3, 4, 5), (6, 4, 9))]
)
def test_products_match_the_definition(window, shape):
    rng = np.random.default_rng(0)
    probe, x = normal(rng, window, complex), normal(rng, shape, complex)
    corners = rng.integers(np.subtract(shape, window) + 1, size=(23, len(shape)))
    A = pickle.loads(pickle.dumps(si.Ptychography(probe, corners.squeeze().astype(float), shape)))
    expected = [
        np.fft.fftn(probe * x[tuple(map(slice, corner, corner + window))], norm="ortho")
        for corner in corners
    ]
    np.testing.assert_allclose(A @ x, expected, atol=1e-12)
    u = normal(rng, (23, *window), complex)
    assert np.vdot(A.adjoint(u), x) == pytest.approx(np.vdot(u, expected))


@pytest.mark.parametrize(
    ("probe", "positions", "message"),
    [
        (np.ones(3), [(0, 0)], "probe has shape"),
        (np.full((3, 3), np.nan), [(0, 0)], "probe must be finite"),
        (np.ones((3, 3)), [0, 1], "positions has shape"),
        (np.ones((3, 3)), [(0, 0.5)], "whole numbers"),
        (np.ones((3, 3)), [(0, np.nan)], "whole numbers"),
        (np.ones((3, 3)), [(0, 0), (6, 0)], r"holds \[6, 0\]"),
        (np.ones((3, 3)), [(-1, 0)], "leaves the signal"),
    ],
)
def test_bad_input_is_named(probe, positions, message):
    with pytest.raises(ValueError, match=message):
        si.Ptychography(probe, positions, (8, 8))

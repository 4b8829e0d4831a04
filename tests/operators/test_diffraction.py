import numpy as np
import pytest

import specinit as si
from support import assert_matches, assert_top_eigenpairs, definition, normal


@pytest.mark.parametrize("shape", [(5, 9), (3, 8, 32), (2, 3, 4, 5), (3, 96, 128)])
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_products_follow_the_definition(shape, dtype):
    rng = np.random.default_rng(0)
    masks, x, u = (
        normal(rng, shape, dtype),
        normal(rng, shape[1:], dtype),
        normal(rng, shape, dtype),
    )
    A, axes = si.CodedDiffraction(masks), tuple(range(1, len(shape)))
    assert (A @ x).dtype == dtype
    assert_matches(A @ x, np.fft.fftn(masks * x, axes=axes, norm="ortho"), dtype)
    assert_matches(
        A.adjoint(u), (masks.conj() * np.fft.ifftn(u, axes=axes, norm="ortho")).sum(0), dtype
    )


def test_estimate_agrees_with_the_dense_matrix():
    rng = np.random.default_rng(1)
    A = si.CodedDiffraction(normal(rng, (6, 8, 9), complex))
    dense = np.array([(A @ unit).ravel() for unit in np.eye(72)]).T
    y, T = np.abs(A @ rng.normal(size=(8, 9))) ** 2, si.preprocess.Clip(3)
    D = definition(dense, T(y).ravel())
    assert_matches(si.data_matrix(A, y, T), D)
    assert_top_eigenpairs(si.estimate(A, y, T, k=2, solver="lanczos"), D, 1e-6)
    whitened = [si.estimate(B, y.ravel(), T, whiten=True).vector for B in (A, dense)]
    assert si.distance(*whitened) < 1e-5


def test_wrong_shapes_are_refused():
    A = si.CodedDiffraction(np.ones((6, 8, 9)))
    with pytest.raises(ValueError, match=r"x has shape \(9, 8\)"):
        A @ np.ones((9, 8))
    with pytest.raises(ValueError, match=r"y has shape \(8, 9, 6\)"):
        si.phase_retrieval(A, np.ones((8, 9, 6)))

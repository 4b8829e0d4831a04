"""PyLops operators have shapes of their own, and some are linear only over the reals."""

import numpy as np
import pylops
import pytest

import specinit as si
from specinit.preprocess import Clip
from support import assert_matches, assert_top_eigenpairs, definition


def real_transforms(n):
    """An operator, and the complex matrix by which it multiplies a real signal."""
    rng = np.random.default_rng(0)
    transform = pylops.signalprocessing.FFT(n, real=True, engine="scipy")
    operator = pylops.VStack([transform @ pylops.Diagonal(rng.normal(size=n)) for _ in range(12)])
    return operator, np.transpose([operator @ unit for unit in np.eye(n)]), rng.normal(size=n)


@pytest.mark.parametrize("n", [20, 101])
def test_an_operator_on_real_signals(n):
    operator, matrix, signal = real_transforms(n)
    y = np.abs(matrix @ signal) ** 2
    D = definition(matrix, Clip(3)(y)).real
    assert_matches(si.data_matrix(operator, y, Clip(3)), D)
    for dtype in (float, complex):
        assert_matches(si.Accumulator(n, Clip(3), dtype=dtype).update(operator, y).matrix(), D)
    assert_top_eigenpairs(si.estimate(operator, y, Clip(3), solver="lanczos"), D, 1e-6)

    for found in (si.phase_retrieval(operator, y), si.quadratic_sensing(operator, y, 1)):
        assert (found.status, found.x.dtype) == ("solved", float)
        assert si.distance(found.x, signal) < 1e-5


def test_an_operator_that_conjugates_is_refused():
    matrix = si.standard_normal((40, 5), seed=0, dtype=complex)
    operator = pylops.MatrixMult(matrix, dtype=complex) @ pylops.Conj(5)
    with pytest.raises(ValueError, match="clinear=False"):
        si.estimate(operator, np.ones(40), Clip(3))


def test_an_operators_own_shapes():
    matrix = si.standard_normal((180, 12), seed=0)
    operator = pylops.LinearOperator(pylops.MatrixMult(matrix), dims=(3, 4), dimsd=(20, 9))
    image = si.standard_normal((3, 4), seed=1)
    y = (matrix @ image.ravel()).reshape(20, 9) ** 2
    assert_matches(si.data_matrix(operator, y, Clip(3)), definition(matrix, Clip(3)(y).ravel()))
    assert si.distance(si.phase_retrieval(operator, y, x0=image + 0.1).x, image) < 1e-6
    assert si.phase_retrieval(operator, y.ravel()).x.shape == (12,)

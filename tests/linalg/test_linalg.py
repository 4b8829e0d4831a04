"""Whitening, L-BFGS and iterative refinement, on plain matrices."""

from itertools import islice

import numpy as np
import pytest

from specinit.linalg.eigen import EigenSolver, HermitianMap
from specinit.linalg.lbfgs import LBFGS
from specinit.linalg.mixed_eigen import top_in_mixed_precision
from specinit.linalg.whitening import Whitening
from support import normal

fields = pytest.mark.parametrize("dtype", [float, complex])


@fields
@pytest.mark.parametrize("rank", [1, 9, 17])
def test_whitening_finds_the_rank_and_whitens_that_many_columns(dtype, rank):
    rng = np.random.default_rng(0)
    B = normal(rng, (rank, 18), dtype) * np.r_[0, np.geomspace(1e-8, 1e8, 17)]
    whitening = Whitening.of_matrix(B.conj().T @ B, rounding=1e-12)
    W = whitening.apply(np.eye(18, dtype=dtype)).T
    assert whitening.rank == rank
    np.testing.assert_allclose((B @ W).conj().T @ (B @ W), np.diag(~whitening.unused), atol=1e-8)
    np.testing.assert_allclose(whitening.apply_adjoint(np.eye(18, dtype=dtype)), W.conj())


@fields
@pytest.mark.parametrize(("whiten", "steps"), [(False, 150), (True, 3)])
def test_lbfgs_solves_least_squares(dtype, whiten, steps):
    rng = np.random.default_rng(0)
    A, X = normal(rng, (40, 13), dtype) + 1, normal(rng, (2, 13), dtype)
    C = A.conj().T @ A

    def objective(x):
        gradient = (x - X) @ C.T
        return np.vdot(x - X, gradient).real / 2, gradient, None

    search = LBFGS(0 * X, np.ones(13), 5, Whitening.of_matrix(C, 0) if whiten else None)
    values = [value for value, _ in islice(search.iterates(objective), steps)]
    assert np.all(np.diff(values) <= 0)
    np.testing.assert_allclose(search.point(), X, atol=1e-5)


@fields
@pytest.mark.parametrize(("error", "most_exact"), [(3e-5, 4), (0.5, 200)])
def test_mixed_precision_reaches_the_exact_eigenvector_whatever_the_copy(dtype, error, most_exact):
    rng, exact_calls = np.random.default_rng(0), []
    D, E = ((G + G.conj().T) / 30 for G in normal(rng, (2, 200, 200), dtype))
    D[0, 0] += 2

    def exact(V):
        exact_calls.append(V)
        return V @ D.T

    maps = HermitianMap(exact, 1e5, 2), HermitianMap(lambda V: V @ (D + error * E).T, 1e5, 2)
    found = top_in_mixed_precision(EigenSolver(200, D.dtype, tol=1e-11), *maps, 3e-5, 1000)
    assert found.converged
    assert (
        np.linalg.norm(D @ found.vectors[0] - np.linalg.eigvalsh(D)[-1] * found.vectors[0]) < 3e-11
    )
    assert len(exact_calls) <= most_exact

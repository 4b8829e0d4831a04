"""The spectral method off its main road: integer designs, large k, deep weights, sparse streams."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import eigh
from scipy.sparse.linalg import LinearOperator, eigsh

import specinit as si
from opponents import spectral as numpy_way
from opponents.spectral import Array
from specinit.preprocess import Clip, Identity
from spectral import accumulate
from timing import check, duration, race, row, table, versus


def integers() -> None:
    table("data_matrix on 8-bit designs", "Problem", "specinit", "float64 syrk", "Best opponent")
    rng = np.random.default_rng(5000)
    for m, n in (120_011, 97), (40_009, 503), (12_007, 1901):
        kinds = {
            "bool, any weights": (rng.random((m, n)) < 0.5, rng.normal(size=m)),
            "genotypes, equal weights": (rng.integers(3, size=(m, n), dtype="i1"), np.ones(m)),
            "int8, equal weights": (rng.integers(-128, 128, (m, n), "i1"), np.ones(m)),
        }
        for label, (A, z) in kinds.items():
            calls = {
                "ours": partial(si.data_matrix, A, z, Identity()),
                "double": lambda A=A, z=z: numpy_way.syrk_matrix(A.astype(float), z),
                "direct": partial(numpy_way.integer_matrix, A, z),
            }
            ours, double, direct = race(calls, rounds=2).values()
            for other in double, direct:
                check(np.abs(ours.answer - other.answer).max() < 1e-9, label)
            best = min(double.seconds, direct.seconds)
            ratios = (versus(seconds, ours.seconds) for seconds in (double.seconds, best))
            row(f"{m} x {n} {label}", duration(ours.seconds), *ratios)


def corners() -> None:
    table("Other corners", "Problem", "specinit", "Opponent", "Which is")
    rng, T = np.random.default_rng(5001), Clip(4)
    A, y, _ = si.sample(si.models.PhaseRetrieval(), 1000, 6000, seed=5001)
    _eigenvalues("6000 x 1000, k = 1000", A, y, T, 1000, _by_lapack, "D, eigh")
    _eigenvalues("6000 x 1000, k = 50", A, y, T, 50, _by_lapack, "D, partial eigh")
    operator = LinearOperator(A.shape, A.__matmul__, A.T.__matmul__, dtype=float)
    _eigenvalues("the same as an operator, k = 1", operator, y, T, 1, _by_arpack, "eigsh")
    A, y, _ = si.sample(si.models.PhaseRetrieval(), 2000, 12_000, seed=5002)
    label = "12000 x 2000, T = 1 - 1 / y"
    _eigenvalues(label, A, y, lambda y: 1 - 1 / y, 1, _by_lapack, "D, partial eigh")

    S = sparse.random_array((200_000, 3000), density=0.004, format="csr", random_state=rng)
    S.data, y = rng.normal(size=S.nnz), rng.exponential(size=S.shape[0])
    _eigenvalues("200000 x 3000, 0.4% sparse, k = 50", S, y, T, 50, _by_arpack, "eigsh")
    for size in 1000, 50:
        batches = [(S[i : i + size], y[i : i + size]) for i in range(0, len(y), size)]

        def joined(batches: Any = batches) -> Array:
            return numpy_way.plain_matrix(sparse.vstack([rows for rows, _ in batches]), T(y))

        ours, theirs = race(
            {"ours": partial(accumulate, batches, T, float), "": joined}, 2
        ).values()
        check(np.abs(ours.answer - theirs.answer).max() < 1e-12, "sparse stream")
        cells = duration(ours.seconds), versus(theirs.seconds, ours.seconds)
        row(f"the same in an Accumulator, {size} rows at a time", *cells, "all batches joined")


def _eigenvalues(label: str, A: Any, y: Array, T: Any, k: int, opponent: Any, name: str) -> None:
    calls = {"ours": partial(si.estimate, A, y, T, k=k), "": lambda: opponent(A, T(y), k)}
    ours, theirs = race(calls, rounds=2).values()
    check(np.allclose(ours.answer.values[::-1], theirs.answer, rtol=1e-5, atol=0), label)
    row(label, duration(ours.seconds), versus(theirs.seconds, ours.seconds), name)


def _by_lapack(A: Array, z: Array, k: int) -> Array:
    n = A.shape[1]
    if k == n:
        return np.linalg.eigh(numpy_way.syrk_matrix(A, z))[0]
    return eigh(numpy_way.blas_matrix(A, z), subset_by_index=(n - k, n - 1))[0]


def _by_arpack(A: Any, z: Array, k: int) -> Array:
    D = LinearOperator((A.shape[1],) * 2, numpy_way.product_with_D(A, z), dtype=float)
    return eigsh(D, k, which="LA", tol=1e-6)[0]

"""The definitions in the plainest NumPy, and small helpers."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
from scipy.sparse.linalg import LinearOperator

from specinit import Operator
from specinit.operators import as_operator

ROOT = Path(__file__).parents[1]
DTYPES = ["float32", "float64", "complex64", "complex128"]


def normal(rng, shape, dtype=float):
    values = rng.normal(size=shape)
    if np.dtype(dtype).kind == "c":
        values = (values + 1j * rng.normal(size=shape)) / np.sqrt(2)
    return values.astype(dtype)


def is_single(dtype):
    return np.dtype(dtype).char in "fF"


def definition(A, z):
    A = np.asarray(A).astype(np.result_type(A, float))
    return A.conj().T @ (np.asarray(z, float)[:, None] * A) / len(A)


def assert_matches(found, expected, dtype=float):
    rounding = 5e-6 if is_single(dtype) else 1e-13
    np.testing.assert_allclose(found, expected, rtol=0, atol=rounding * np.abs(expected).max())


def assert_top_eigenpairs(found, D, tol):
    k = len(found.values)
    assert found.converged
    np.testing.assert_allclose(found.values, np.linalg.eigvalsh(D)[::-1][:k], rtol=tol)
    residuals = np.linalg.norm(D @ found.vectors - found.vectors * found.values, axis=0)
    assert np.all(residuals <= 1.05 * tol * np.abs(found.values))
    np.testing.assert_allclose(found.vectors.conj().T @ found.vectors, np.eye(k), atol=1e-5)


def opaque(A):
    """An operator that shows nothing but its products."""
    return LinearOperator(A.shape, lambda v: A @ v, lambda w: A.conj().T @ w, dtype=A.dtype)


def run_python(code, timeout=120, **environment):
    """The output of a script in a new process."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


class Counted(Operator):
    """A matrix behind the two required methods, in the plainest way, with counts of its use."""

    def __init__(self, A, offers_copy=False):
        super().__init__(A.shape, A.dtype)
        self.A, self.products, self.exact_sweeps, self.formed = A, 0, 0, 0
        self.copy = as_operator(A).low_precision() if offers_copy else None

    def forward(self, X):
        self.products += 1
        return self.A @ X.T

    def adjoint(self, U):
        self.products += 1
        return (self.A.conj().T @ U).T

    def map_rows(self, function, X):
        self.exact_sweeps += 1
        return super().map_rows(function, X)

    def weighted_sum(self, weights):
        self.formed += 1
        return super().weighted_sum(weights)

    def low_precision(self, weights=None):
        return self.copy if weights is None else None


def speckle(patterns, n, ratio, count, seed=0):
    """A, the intensities, and complex signals that give 100 photons on average."""
    rng = np.random.default_rng(seed)
    uniform = rng.random((int(ratio * n), n))
    A = {"phase": np.exp(2j * np.pi * uniform), "+-1": np.sign(uniform - 0.5), "0/1": uniform < 0.5}
    A, X = A[patterns], normal(rng, (n, count), complex)
    X *= np.sqrt(100 / np.mean(np.abs(A @ X) ** 2))
    return A, np.abs(A @ X) ** 2, X


def column_errors(found, X, or_conjugate=False):
    """The relative distance of each column, up to a phase."""
    overlaps = np.abs(np.sum(found.conj() * X, axis=0))
    if or_conjugate:
        overlaps = np.maximum(overlaps, np.abs(np.sum(found * X, axis=0)))
    own, energy = (np.sum(np.abs(Z.astype(complex)) ** 2, axis=0) for Z in (found, X))
    return np.sqrt(np.maximum(own + energy - 2 * overlaps, 0) / energy)

"""Each function that takes a sensing matrix, through each kind of matrix that it accepts."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import h5py
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

import specinit as si
from low_rank import with_fewest_steps
from opponents import low_rank as sensing_way
from opponents import phase as phase_way
from opponents import spectral as numpy_way
from opponents.spectral import Array
from specinit import preprocess
from spectral import (
    accumulate,
    check_top,
    eigen_opponents,
    exact_matrix,
    stream_opponents,
    tolerance,
    weighted,
)
from timing import Timing, check, race, row, table

# The rows of A, and the shape of the matrix that matrix_sensing reads its columns as.
SIZES = (811, (8, 13)), (8963, (31, 37))
T = preprocess.Clip(4)
BATCH = 200


@dataclass
class Form:
    given: Any
    load: Callable[[], Any]  # what NumPy works on, in the layout that suits it best
    shape: tuple[int, int]

    @cached_property
    def dense(self) -> Array:
        A = self.load()
        return A @ np.eye(A.shape[1], dtype=A.dtype)

    def measured(self, rank: int = 1) -> tuple[Array, Array]:
        n = self.dense.shape[1]
        X = si.standard_normal((n, rank), seed=3, dtype=self.dense.dtype) / (n * rank) ** 0.5
        return X, np.sum(np.abs(self.dense @ X) ** 2, axis=1)

    @cached_property
    def y(self) -> Array:
        return self.measured()[1]

    @cached_property
    def D(self) -> Array:
        return exact_matrix(self.dense, self.y, T)


def forms(m: int, shape: tuple[int, int], folder: str) -> Iterator[tuple[str, Form]]:
    lazy = si.GaussianDesign(m, shape[0] * shape[1], seed=2)
    A = lazy[:]
    np.save(f"{folder}/A.npy", A)
    kept = np.random.default_rng(0).random(A.shape) < 0.05
    kept[np.arange(m), np.arange(m) % A.shape[1]] = True
    as_they_are = {
        "float64": A,
        "float32": A.astype("float32"),
        "complex128": si.standard_normal(A.shape, seed=2, dtype="D"),
        "complex64": si.standard_normal(A.shape, seed=2, dtype="F"),
        "Fortran order": np.asfortranarray(A),
        "memmap": np.load(f"{folder}/A.npy", mmap_mode="r"),
        "5% sparse": sparse.csr_array(A * kept * 20**0.5),
        "operator": LinearOperator(A.shape, A.dot, A.T.dot, A.dot, float, A.T.dot),
    }
    for name, given in as_they_are.items():
        yield name, Form(given, lambda given=given: given, shape)
    strided, small = A.repeat(2, axis=1)[:, ::2], np.round(A * 1.2).astype("int8")
    yield "every other column", Form(strided, lambda: strided.copy(), shape)
    yield "int8", Form(small, lambda: small.astype(float), shape)
    yield "lazy", Form(lazy, lambda: np.asarray(lazy), shape)
    with h5py.File(f"{folder}/A.h5", "w") as file:
        stored = file.create_dataset("A", data=A)
        yield "HDF5", Form(stored, lambda: stored[:], shape)


def data_matrix(form: Form) -> dict[str, Timing]:
    ways = numpy_way.ways_to_form(form.load())
    calls = {way.__name__: weighted(way, form.load, form.y, T) for way in ways}
    times = race({"ours": partial(si.data_matrix, form.given, form.y, T), **calls}, rounds=1)
    check(np.abs(times["ours"].answer - form.D).max() < tolerance(form.dense) / 10, "D")
    return times


def accumulator(form: Form) -> dict[str, Timing] | None:
    if isinstance(form.given, LinearOperator):
        return None
    rows = [slice(first, first + BATCH) for first in range(0, len(form.y), BATCH)]
    stream = [(form.given[some], form.y[some]) for some in rows], T, form.dense.dtype
    times = race({"ours": partial(accumulate, *stream), **stream_opponents(*stream)}, rounds=1)
    check(np.abs(times["ours"].answer - form.D).max() < tolerance(form.dense) / 10, "streamed D")
    return times


def estimate(form: Form) -> dict[str, Timing]:
    ours = partial(si.estimate, form.given, form.y, T)
    times = race({"ours": ours, **eigen_opponents(form.load, form.y, T)}, rounds=1)
    check_top(form.D, times["ours"].answer.vector, tolerance(form.dense))
    return times


def whitened(form: Form) -> dict[str, Timing]:
    calls = {
        "ours": partial(si.estimate, form.given, form.y, T, whiten=True),
        "numpy": weighted(numpy_way.whitened_lanczos, form.load, form.y, T, tolerance(form.dense)),
        "scipy": weighted(numpy_way.whitened_eigh, form.load, form.y, T),
    }
    times = race(calls, rounds=1)
    check(si.squared_cosine(times["ours"].answer.vector, times["numpy"].answer) > 0.9999, "top")
    return times


def from_intensities(form: Form, rank: int) -> dict[str, Timing]:
    (X, y), tol = form.measured(rank), 1e-5 if form.dense.dtype.char in "fF" else 2e-7
    solve = si.phase_retrieval if rank == 1 else partial(si.quadratic_sensing, rank=rank)
    calls = {
        "ours": partial(solve, form.given, y),
        "numpy": lambda: phase_way.solve_fast(phase_way.Matrix(form.load()), np.sqrt(y), tol, rank),
    }
    times = race(calls, rounds=1)
    check(si.factor_distance(times["ours"].answer.x, X) < 10 * tol, "signal")
    return times


def matrix_sensing(form: Form) -> dict[str, Timing] | None:
    if form.dense.dtype.kind == "c":
        return None
    dtype, tol = form.dense.dtype, tolerance(form.dense)
    U, V = (si.standard_normal((size, 3), seed=size, dtype=dtype) for size in form.shape)
    M = U @ V.T
    y = form.dense @ M.ravel()

    def steps() -> Iterator[tuple[Array, Array]]:
        A = form.load()
        A = A @ np.eye(M.size) if isinstance(A, LinearOperator) else A
        return sensing_way.sensing_gauss_newton(A, form.shape, y, 3)

    calls = {
        "ours": partial(si.matrix_sensing, form.given, y, 3, shape=form.shape),
        "numpy": with_fewest_steps(steps, lambda U, V: si.distance(U @ V.T, M), tol),
    }
    times = race(calls, rounds=1)
    check(si.distance(times["ours"].answer.to_dense(), M) < tol, "sensing")
    return times


CALLS = {
    "data_matrix": data_matrix,
    "Accumulator": accumulator,
    "estimate": estimate,
    "whiten=True": whitened,
    "phase_retrieval": partial(from_intensities, rank=1),
    "quadratic_sensing": partial(from_intensities, rank=2),
    "matrix_sensing": matrix_sensing,
}


def ratio(times: dict[str, Timing] | None) -> str:
    if times is None:
        return "-"
    ours = times.pop("ours").seconds
    return f"{min(timing.seconds for timing in times.values()) / ours:.1f}"


def inputs() -> None:
    sizes = " and at ".join(f"{m} x {n1 * n2}" for m, (n1, n2) in SIZES)
    table(f"Times faster than the best opponent, at {sizes}", "A", *CALLS)
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        for (name, small), (_, large) in zip(
            forms(*SIZES[0], first), forms(*SIZES[1], second), strict=True
        ):
            row(name, *(f"{ratio(call(small))}, {ratio(call(large))}" for call in CALLS.values()))

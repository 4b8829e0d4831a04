"""Every kind of input, and growth with size."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import h5py
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

import specinit as si
from low_rank import completion_problem, sensing_problem
from opponents import phase as phase_way
from opponents import spectral as numpy_way
from phase import photograph_problem
from specinit import models, preprocess
from spectral import check_top, exact_matrix, race_estimate, tolerance, weighted
from timing import check, duration, race, row, table


def forms(m: int, n: int, folder: str) -> Iterator[tuple[str, Any, Any]]:
    """A name, what specinit is given, and a function that gives what NumPy works on."""
    lazy = si.GaussianDesign(m, n, seed=2)
    A = lazy[:]
    in_memory = {
        "float64": A,
        "float32": A.astype("float32"),
        "complex128": si.standard_normal((m, n), seed=2, dtype="D"),
        "complex64": si.standard_normal((m, n), seed=2, dtype="F"),
        "Fortran order": np.asfortranarray(A),
        "every other column": A.repeat(2, axis=1)[:, ::2],
        "5% sparse": sparse.csr_array(
            A * (np.random.default_rng(0).random(A.shape) < 0.05) * 20**0.5
        ),
        "operator": LinearOperator(A.shape, A.dot, A.T.dot, A.dot, float, A.T.dot),
    }
    np.save(f"{folder}/A.npy", A)
    in_memory["memmap"] = np.load(f"{folder}/A.npy", mmap_mode="r")
    for name, given in in_memory.items():
        yield name, given, lambda given=given: given
    small = np.round(A * 1.2).astype("int8")
    yield "int8", small, lambda: small.astype(float)
    yield "lazy", lazy, lambda: np.asarray(lazy)
    with h5py.File(f"{folder}/A.h5", "w") as file:
        stored = file.create_dataset("A", data=A)
        yield "HDF5", stored, lambda: stored[:]


def inputs() -> None:
    columns = "data_matrix", "estimate", "phase_retrieval"
    for m, n in ((731, 97), (9473, 1171)):
        table(
            f"Kinds of A at {m} x {n}: our time (times faster than the best opponent)",
            "A",
            *columns,
        )
        with tempfile.TemporaryDirectory() as folder:
            for name, given, load in forms(m, n, folder):
                row(name, *time_one_form(given, load))


def time_one_form(given: Any, load: Callable[[], Any]) -> Iterator[str]:
    A, T = load(), preprocess.Clip(4)
    n = A.shape[1]
    x = si.standard_normal(n, seed=3, dtype=A.dtype) / n**0.5
    y = np.abs(A @ x) ** 2
    dense = A @ np.eye(n, dtype=A.dtype)

    def cell(times: dict[str, Any]) -> str:
        ours = times.pop("ours").seconds
        return f"{duration(ours)} ({min(timing.seconds for timing in times.values()) / ours:.1f}x)"

    ways = [numpy_way.plain_matrix] + [numpy_way.symmetric_matrix] * isinstance(A, np.ndarray)
    calls = {way.__name__: weighted(way, load, y, T) for way in ways}
    times = race({"ours": partial(si.data_matrix, given, y, T), **calls}, rounds=1)
    D = exact_matrix(dense, y, T)
    check(np.abs(times["ours"].answer - D).max() < tolerance(A) / 10, "D")
    yield cell(times)

    times = race_estimate(load, y, T, given, usual=False, rounds=1)
    check_top(D, times["ours"].answer.vector, tolerance(A))
    yield cell(times)

    tol = 1e-5 if A.dtype.char in "fF" else 2e-7
    calls = {
        "ours": partial(si.phase_retrieval, given, y),
        "numpy": lambda: phase_way.solve_fast(phase_way.Matrix(load()), np.sqrt(y), tol),
    }
    times = race(calls, rounds=1)
    check(si.distance(times["ours"].answer.x, x) < 5 * tol, "signal")
    yield cell(times)


def growth() -> None:
    table(
        "Ten times the work", "Call", "Size", "Time", "Larger", "Time", "Time for each unit of work"
    )
    model, T = models.PhaseRetrieval(), preprocess.Clip(4)

    def spectral(function: Any, m: int, n: int) -> tuple[Any, float]:
        A, y, _ = si.sample(model, n, m, seed=0)
        return partial(function, A, y, T), m * n * (n if function is si.data_matrix else 1)

    def image(side: int, _: int) -> tuple[Any, float]:
        A, y, _ = photograph_problem((side, side))
        return partial(si.phase_retrieval, A, y), side * side

    def completion(n: int, entries: int) -> tuple[Any, float]:
        observed = completion_problem(n, 10, entries / (10 * (2 * n - 10)), 1, seed=0).observed
        return partial(si.matrix_completion, observed, 10), entries

    def sensing(n: int, _: int) -> tuple[Any, float]:
        A, y, _ = sensing_problem(n, 3, 2, seed=0)
        return partial(si.matrix_sensing, A, y, 3), A.size

    def trials(n: int, _: int) -> tuple[Any, float]:
        return partial(si.simulate, model, T, n=n, alpha=4, k=1, trials=2), n

    cases = [
        ("data_matrix", partial(spectral, si.data_matrix), (30_011, 1009), (64_007, 2179)),
        ("estimate", partial(spectral, si.estimate), (16_411, 2051), (51_893, 6491)),
        ("simulate, k=1", trials, (100_000, 400_000), (1_000_000, 4_000_000)),
        ("phase_retrieval, 6 masks", image, (256, 256), (1024, 1024)),
        ("matrix_completion, rank 10", completion, (10_000, 1_000_000), (100_000, 10_000_000)),
        ("matrix_sensing, rank 3", sensing, (100, 100), (215, 215)),
    ]
    for label, build, *sizes in cases:
        cells, rates = [], []
        for size in sizes:
            call, work = build(*size)
            seconds = race({"ours": call}, rounds=3)["ours"].seconds
            cells += [f"{size[0]}, {size[1]}", duration(seconds)]
            rates.append(seconds / work)
        row(label, *cells, f"{rates[1] / rates[0]:.2f}x")

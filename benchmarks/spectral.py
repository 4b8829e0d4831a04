"""Sampling, the data matrix and its top eigenvector."""

import importlib.util
import time
from collections.abc import Iterator
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np

import specinit as si
from opponents import spectral as numpy_way
from opponents.spectral import Array
from specinit import models, preprocess
from timing import check, duration, race, row, table, versus

SHAPES = {
    "float64": [(600_011, 31), (60_013, 301), (16_411, 2051)],
    "float32": [(600_011, 31), (60_013, 301), (16_411, 2051)],
    "complex128": [(300_007, 29), (30_011, 293), (12_113, 2017)],
    "complex64": [(300_007, 29), (30_011, 293), (12_113, 2017)],
}


def problem(m: int, n: int, dtype: str) -> tuple[Array, Array, dict[str, Any]]:
    field = "complex" if "complex" in dtype else "real"
    A, y, _ = si.sample(models.PhaseRetrieval(field=field), n, m, seed=1, dtype=dtype)
    signed = preprocess.MondelliMontanari(m / n, field)
    return A, y, {"Truncate(3)": preprocess.Truncate(3), "signed": signed}


def problems() -> Iterator[tuple[str, Array, Array, Any]]:
    for dtype, shapes in SHAPES.items():
        for m, n in shapes:
            A, y, choices = problem(m, n, dtype)
            for name, T in choices.items():
                yield f"{m} x {n} {dtype}, {name}", A, y, T


def weighted(opponent: Any, A: Any, y: Array, T: Any, *arguments: Any) -> Any:
    """An opponent with its preprocessing, as our own calls include theirs. A may be a loader."""
    load = A if isinstance(A, FunctionType) else lambda: A
    return lambda: opponent(load(), T(y).astype(y.dtype, copy=False), *arguments)


def tolerance(A: Any) -> float:
    return 1e-4 if A.dtype.char in "fF" else 1e-6


def check_top(D: Array, vector: Array, tol: float) -> None:
    value = np.vdot(vector, D @ vector).real
    check(np.linalg.norm(D @ vector - value * vector) <= 1.05 * tol * abs(value), "residual")
    np.linalg.cholesky((value + 10 * tol * abs(value)) * np.eye(len(D)) - D)  # nothing lies above


def exact_matrix(A: Any, y: Array, T: Any) -> Array:
    return numpy_way.plain_matrix(A.astype(np.result_type(A.dtype, float)), T(y))


def sampling() -> None:
    table("standard_normal into a given array", "Samples", "specinit", "NumPy", "mkl_random")
    for dtype in ("float32", "float64"):
        for size in (100_003, 10_000_019):
            out, rng = np.empty(size, dtype), np.random.default_rng(0)
            calls = {
                "numpy": partial(rng.standard_normal, dtype=dtype, out=out),
                "ours": partial(si.standard_normal, size, seed=0, out=out),
            }
            if importlib.util.find_spec("mkl_random"):
                import mkl_random

                generator = mkl_random.MKLRandomState(0, brng="SFMT19937")
                calls = {"mkl": partial(generator.standard_normal, size), **calls}
            times = race(calls)
            check(abs(out.std() - 1) < 0.01, "variance")
            ours = times["ours"].seconds
            mkl = versus(times["mkl"].seconds, ours) if "mkl" in times else "not installed"
            row(f"{size} {dtype}", duration(ours), versus(times["numpy"].seconds, ours), mkl)


def matrix() -> None:
    table("data_matrix", "Problem", "specinit", "Usual NumPy", "Best NumPy")
    for label, A, y, T in problems():
        times = race(
            {
                "ours": partial(si.data_matrix, A, y, T),
                "usual": weighted(numpy_way.plain_matrix, A, y, T),
                "syrk": weighted(numpy_way.symmetric_matrix, A, y, T),
            },
            rounds=3,
        )
        ours, usual, syrk = (timing.seconds for timing in times.values())
        D, expected = times["ours"].answer, times["usual"].answer
        check(np.abs(D - expected).max() < tolerance(A) ** 2 * 1e3 * np.abs(D).max(), label)
        row(label, duration(ours), versus(usual, ours), versus(min(usual, syrk), ours))


def race_estimate(
    A: Any, y: Array, T: Any, ours: Any = None, usual: bool = True, rounds: int = 3
) -> dict[str, Any]:
    """Our estimate, on `ours` if that is another form of A, against each way that could win."""
    loaded = A() if isinstance(A, FunctionType) else A
    tol, n = tolerance(loaded), loaded.shape[1]
    calls = {"ours": lambda: si.estimate(A if ours is None else ours, y, T)}
    calls["arpack"] = weighted(numpy_way.arpack, A, y, T, tol)
    if usual:
        calls["usual"] = weighted(numpy_way.full_eigh, A, y, T)
    if n < 1000:
        calls["gemm"] = weighted(numpy_way.partial_eigh, A, y, T, numpy_way.plain_matrix)
    if n < 1000 and isinstance(loaded, np.ndarray):
        calls["syrk"] = weighted(numpy_way.partial_eigh, A, y, T, numpy_way.symmetric_matrix)
    return race(calls, rounds)


def estimate() -> None:
    table("estimate", "Problem", "specinit", "Passes", "Form D, then eigh", "Best NumPy and SciPy")
    small = [
        (f"{m} x {n} float64, Truncate(3)", *problem(m, n, "float64")[:2], preprocess.Truncate(3))
        for m, n in ((300, 30), (1500, 120))
    ]
    for label, A, y, T in (*small, *problems()):
        times = race_estimate(A, y, T)
        ours = times.pop("ours")
        check_top(exact_matrix(A, y, T), ours.answer.vector, tolerance(A))
        best = min(timing.seconds for timing in times.values())
        ratios = (versus(seconds, ours.seconds) for seconds in (times["usual"].seconds, best))
        row(label, duration(ours.seconds), ours.answer.passes, *ratios)


def power() -> None:
    table('solver="power"', "Problem", "specinit", "Passes", "Shifted block power in NumPy")
    for label, A, y, T in problems():
        if A.dtype.char in "fF":
            continue
        D, tol = exact_matrix(A, y, T), tolerance(A)
        shift = max(0.0, -float(np.linalg.eigvalsh(D)[0]))
        calls = {
            "ours": partial(si.estimate, A, y, T, solver="power"),
            "numpy": weighted(numpy_way.shifted_block_power, A, y, T, tol, shift),
        }
        ours, theirs = race(calls, rounds=3).values()
        check_top(D, ours.answer.vector, tol)
        row(label, duration(ours.seconds), ours.answer.passes, versus(theirs.seconds, ours.seconds))


def streaming() -> None:
    table("Accumulator", "Stream", "specinit", "NumPy loop")
    for n, batch in ((400, 16), (400, 1000), (31, 16), (1500, 200)):
        A, y, choices = problem(8000, n, "float64")
        T, batches = choices["Truncate(3)"], [slice(i, i + batch) for i in range(0, 8000, batch)]

        def ours(A: Array = A, y: Array = y, T: Any = T, batches: Any = batches) -> Array:
            total = si.Accumulator(A.shape[1], T)
            for rows in batches:
                total.update(A[rows], y[rows])
            return total.matrix()

        def loop(A: Array = A, y: Array = y, T: Any = T, batches: Any = batches) -> Array:
            total = np.zeros((A.shape[1],) * 2)
            for rows in batches:
                total += A[rows].T @ (T(y[rows])[:, None] * A[rows])
            return total / len(A)

        mine, theirs = race({"ours": ours, "loop": loop}).values()
        check(np.allclose(mine.answer, theirs.answer, rtol=0, atol=1e-12), "streamed D")
        label = f"8000 x {n}, {batch} rows at a time"
        row(label, duration(mine.seconds), versus(theirs.seconds, mine.seconds))


def alternating() -> None:
    table(
        "A NumPy product and our call in one loop",
        "NumPy alone",
        "Ours alone",
        "Both",
        "Over the sum",
    )
    A, y, choices = problem(8009, 301, "float64")
    B = si.standard_normal((601, 601), seed=0)
    theirs, ours = partial(np.matmul, B, B), partial(si.data_matrix, A, y, choices["signed"])

    def mean_seconds(*calls: Any) -> float:
        time.sleep(0.3)
        start = time.perf_counter()
        for _ in range(200):
            for call in calls:
                call()
        return (time.perf_counter() - start) / 200

    alone, both = (mean_seconds(theirs), mean_seconds(ours)), mean_seconds(theirs, ours)
    row(*map(duration, (*alone, both)), f"{both / sum(alone):.2f}x")

"""Sampling, the data matrix and its top eigenvector."""

import importlib.util
import itertools
import statistics
import time
from collections.abc import Iterator
from functools import partial
from types import FunctionType
from typing import Any

import numpy as np
import tabmat
from scipy import sparse

import specinit as si
from opponents import spectral as numpy_way
from opponents.sampling import MklSampler, NumPySampler
from opponents.spectral import Array
from specinit import models, preprocess
from timing import Timing, check, duration, race, row, table, versus

SHAPES = {
    "float64": [(600_011, 31), (60_013, 301), (16_411, 2051)],
    "float32": [(600_011, 31), (60_013, 301), (16_411, 2051)],
    "complex128": [(300_007, 29), (30_011, 293), (12_113, 2017)],
    "complex64": [(300_007, 29), (30_011, 293), (12_113, 2017)],
}
ESTIMATED_SHAPES = (80_021, 67), (3203, 389), (22_003, 523), (9001, 1709)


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
    table("standard_normal into a given array", "Samples", "specinit", "SFC64", "mkl_random")
    for dtype in ("float32", "float64"):
        for size in (100_003, 10_000_019):
            out = np.empty(size, dtype)
            calls = {
                "numpy": partial(NumPySampler(), out),
                "ours": partial(si.standard_normal, size, seed=0, out=out),
            }
            if importlib.util.find_spec("mkl_random"):
                calls = {"mkl": partial(MklSampler(), out), **calls}
            times = race(calls)
            check(abs(out.std() - 1) < 0.01, "variance")
            ours = times["ours"].seconds
            mkl = versus(times["mkl"].seconds, ours) if "mkl" in times else "not installed"
            row(f"{size} {dtype}", duration(ours), versus(times["numpy"].seconds, ours), mkl)


def sandwich(A: Array, z: Array) -> Array:
    return tabmat.DenseMatrix(A).sandwich(z / len(A))


def fastest(times: dict[str, Timing]) -> str:
    """The name of the best opponent."""
    return min(times.keys() - {"ours", "power"}, key=lambda name: times[name].seconds)


def matrix() -> None:
    table("data_matrix", "Problem", "specinit", "Usual NumPy", "Best opponent", "Which is")
    for label, A, y, T in problems():
        ways = {
            "usual": numpy_way.plain_matrix,
            "NumPy syrk": numpy_way.syrk_matrix,
            "SciPy syrk or herk": numpy_way.blas_matrix,
        }
        if A.dtype.kind == "f":
            ways["tabmat"] = sandwich
        calls = {name: weighted(way, A, y, T) for name, way in ways.items()}
        times = race({"ours": partial(si.data_matrix, A, y, T), **calls}, rounds=3)
        D, ours, best = times["ours"].answer, times["ours"].seconds, fastest(times)
        for name, timing in times.items():
            error = np.abs(D - timing.answer).max() / np.abs(D).max()
            check(error < tolerance(A) ** 2 * 1e4, f"{name} on {label}")
        ratios = (versus(times[name].seconds, ours) for name in ("usual", best))
        row(label, duration(ours), *ratios, best)


def eigen_opponents(A: Any, y: Array, T: Any) -> dict[str, Any]:
    """Each way that could win at this size. A may be a loader."""
    loaded = A() if isinstance(A, FunctionType) else A
    tol, n, forms = tolerance(loaded), loaded.shape[1], numpy_way.ways_to_form(loaded)
    calls = {
        "Lanczos": weighted(numpy_way.lanczos_top, A, y, T, tol),
        "ARPACK": weighted(numpy_way.arpack_top, A, y, T, tol),
    }
    # Each form goes with the solvers on its own BLAS, as two pools of threads would contend.
    on_numpy = forms[min(1, len(forms) - 1)]
    if n < 1500:
        calls["D, Lanczos"] = weighted(numpy_way.lanczos_top, A, y, T, tol, on_numpy)
    if n < 500:
        calls["D, eigh"] = weighted(numpy_way.full_eigh, A, y, T, on_numpy)
        calls["D, partial eigh"] = weighted(numpy_way.partial_eigh, A, y, T, forms[-1])
    if n < 200 and len(y) < 10_000:
        calls["usual D, partial eigh"] = weighted(numpy_way.partial_eigh, A, y, T, forms[0])
    return calls


def estimate() -> None:
    table("estimate", "Problem", "Signed", "Truncate(3)", "optimal")
    ratios = []
    for (m, n), dtype in itertools.product(ESTIMATED_SHAPES, SHAPES):
        A, y, choices = problem(m, n, dtype)
        model = models.PhaseRetrieval(field="complex" if A.dtype.kind == "c" else "real")
        cells = []
        for T in choices["signed"], choices["Truncate(3)"], preprocess.optimal(model):
            calls = {"ours": partial(si.estimate, A, y, T)} | eigen_opponents(A, y, T)
            times = race(without_the_slow(calls), rounds=2)
            ours, best, D = times["ours"], times[fastest(times)], exact_matrix(A, y, T)
            for vector in ours.answer.vector, best.answer:
                check_top(D, vector, tolerance(A))
            ratios.append(best.seconds / ours.seconds)
            cells.append(f"{duration(ours.seconds)} ({ratios[-1]:.1f}x)")
        row(f"{m} x {n} {dtype}", *cells)
    print(f"\nThe geometric mean of the ratios is {statistics.geometric_mean(ratios):.1f}.")


def without_the_slow(calls: dict[str, Any]) -> dict[str, Any]:
    """Ours, and the opponents whose first call took under twice as long as the quickest's."""
    first = race({name: call for name, call in calls.items() if name != "ours"}, rounds=0)
    least = min(timing.seconds for timing in first.values())
    return {
        name: call
        for name, call in calls.items()
        if name not in first or first[name].seconds < 2 * least
    }


def stream_opponents(batches: list[Any], T: Any, dtype: Any) -> dict[str, Any]:
    """Each way to form D, on the batches as they come, or after joining them to 2048 rows."""
    m = sum(len(y) for _, y in batches)

    def loop(form: Any, joined: int) -> Array:
        total = 0
        for first in range(0, len(batches), joined):
            rows, values = zip(*batches[first : first + joined], strict=True)
            stack = sparse.vstack if sparse.issparse(rows[0]) else np.concatenate
            A, y = (rows[0], values[0]) if joined == 1 else (stack(rows), np.concatenate(values))
            z = (T(y) * (len(y) / m)).astype(np.finfo(dtype).dtype)
            total += form(A.astype(dtype, copy=False), z)
        return total

    forms, joined = numpy_way.ways_to_form(batches[0][0]), -(-2048 // len(batches[0][1]))
    calls = {form.__name__: partial(loop, form, joined) for form in forms}
    return calls | {"as they come": partial(loop, forms[0], 1)}


def accumulate(batches: list[Any], T: Any, dtype: Any) -> Array:
    total = si.Accumulator(batches[0][0].shape[1], T, dtype=dtype)
    for batch in batches:
        total.update(*batch)
    return total.matrix()


def streaming() -> None:
    table("Accumulator", "Stream", "specinit", "Usual NumPy loop", "Best opponent")
    for n, size in ((400, 16), (400, 1000), (31, 16), (1500, 200)):
        A, y, choices = problem(8000, n, "float64")
        batches = [(A[i : i + size], y[i : i + size]) for i in range(0, 8000, size)]
        stream = batches, choices["Truncate(3)"], A.dtype
        times = race({"ours": partial(accumulate, *stream), **stream_opponents(*stream)})
        ours, others = times["ours"], (times["as they come"], times[fastest(times)])
        check(np.allclose(ours.answer, others[1].answer, rtol=0, atol=1e-12), "streamed D")
        ratios = (versus(other.seconds, ours.seconds) for other in others)
        row(f"8000 x {n}, {size} rows at a time", duration(ours.seconds), *ratios)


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

"""Phase retrieval, always with its defaults."""

from functools import partial

import numpy as np
import skimage.data
import skimage.transform
import solvephase

import specinit as si
from opponents import phase as numpy_way
from opponents.phase import Array
from specinit import _native
from specinit.models import PhaseRetrieval
from timing import check, duration, measure_in_child, race, row, table, versus


def photograph_problem(shape: tuple[int, int]) -> tuple[si.CodedDiffraction, Array, Array]:
    """Six of the octanary masks of Candès, Li and Soltanolkotabi."""
    rng, size = np.random.default_rng(0), (6, *shape)
    image = skimage.transform.resize(skimage.data.camera(), shape)
    A = si.CodedDiffraction(
        1j ** rng.integers(4, size=size) * np.where(rng.random(size) < 0.8, 0.5, 3) ** 0.5
    )
    return A, np.abs(A @ image) ** 2, image


def phase() -> None:
    table(
        "phase_retrieval to an error of 1e-6",
        "Problem",
        "specinit",
        "NumPy L-BFGS",
        "solvephase, best method",
    )
    A, y, x = si.sample(PhaseRetrieval(field="complex"), 1000, 6000, seed=5)
    problems = [
        (
            "dense complex 6000 x 1000",
            A,
            y,
            x,
            partial(numpy_way.Matrix, A),
            solvephase.MatrixOperator(A),
        )
    ]
    for shape in ((256, 256), (210, 330)):
        A, y, x = photograph_problem(shape)
        patterns = partial(numpy_way.Patterns, A.masks, _native.core.max_threads())
        operator = solvephase.CodedDiffractionOperator(np.array(A.masks))
        problems.append(
            (f"{shape[0]} x {shape[1]} photograph, 6 masks", A, y, x, patterns, operator)
        )

    for label, A, y, x, build, operator in problems:
        calls = {
            "ours": partial(si.phase_retrieval, A, y),
            "numpy": lambda build=build, y=y: numpy_way.solve_fast(build(), np.sqrt(y).ravel()),
            "default": partial(solvephase.wirtinger, operator, y),
            "taf": partial(solvephase.wirtinger, operator, y, method="taf"),
            "lbfgs": partial(solvephase.wirtinger, operator, y, method="lbfgs"),
        }
        times = race(calls)
        for name, timing in times.items():
            found = getattr(timing.answer, "x", timing.answer)
            check(si.distance(np.reshape(found, x.shape), x) < 1e-6, f"{name} on {label}")
        ours, numpy, *peer = (timing.seconds for timing in times.values())
        row(
            label,
            duration(ours),
            *(versus(seconds, ours) for seconds in (numpy, min(peer))),
        )

    table(
        "phase_retrieval on larger images", "Pixels", "Time for each pixel", "Memory for each pixel"
    )
    for side in (256, 1024):
        setup = (
            f"from phase import photograph_problem\nA, y, _ = photograph_problem(({side}, {side}))"
        )
        setup += "\nsi.phase_retrieval(*photograph_problem((16, 16))[:2])"
        seconds, _, rise = measure_in_child(
            setup, "assert si.phase_retrieval(A, y).status == 'solved'"
        )
        row(f"{side} x {side}", duration(seconds / side**2), f"{rise * 2**20 / side**2:.0f} bytes")


def thresholds() -> None:
    table("Noiseless Gaussian instances recovered to 1e-5", "Field", "m / n", "n = 200", "n = 400")
    for field, ratio in (("real", 1.5), ("complex", 2.25)):
        cells = []
        for n in (200, 400):
            problems = (
                si.sample(PhaseRetrieval(field=field), n, int(ratio * n), seed=1000 + i)
                for i in range(100)
            )
            recovered = sum(
                si.distance(si.phase_retrieval(A, y).x, x) < 1e-5 for A, y, x in problems
            )
            cells.append(f"{recovered} of 100")
        row(field, ratio, *cells)


def noise() -> None:
    kinds = "20 dB", "10 photons", "1000 photons"
    table("Mean error under noise at n = 300: ours / NumPy L-BFGS", "Field", "m / n", *kinds)
    for field in ("real", "complex"):
        for ratio in (2.5, 4, 8):
            errors = np.mean([noisy_errors(field, ratio, seed) for seed in range(20)], axis=0)
            row(field, ratio, *(f"{ours:#.3g} / {theirs:#.3g}" for ours, theirs in errors))


def noisy_errors(field: str, ratio: float, seed: int) -> list[tuple[float, float]]:
    A, y, x = si.sample(PhaseRetrieval(field=field), 300, int(300 * ratio), seed=2000 + seed)
    rng = np.random.default_rng(seed)
    versions = [y + 0.1 * np.sqrt(np.mean(y * y)) * rng.standard_normal(len(y))]
    versions += [rng.poisson(photons * y) / photons for photons in (10, 1000)]
    return [
        (
            si.distance(si.phase_retrieval(A, noisy).x, x),
            si.distance(numpy_way.solve_fast(numpy_way.Matrix(A), np.sqrt(noisy.clip(0))), x),
        )
        for noisy in versions
    ]

"""Phase retrieval on simulated instruments, always with its defaults."""

from collections.abc import Callable
from functools import partial

import numpy as np
import skimage.data
import skimage.transform
from scipy.linalg import expm

import specinit as si
from opponents import phase as numpy_way
from opponents.phase import Array
from phase import photograph_problem
from specinit import _native
from timing import check, duration, race, row, table, versus

# Each takes the counts, and a uniform number for each pixel.
FAULTS: dict[str, Callable[[Array, Array], Array]] = {
    "1% hot": lambda y, u: np.where(u < 0.01, (20 + 3000 * u) * y.mean(), y),
    "5% dead": lambda y, u: y * (u < 0.95),
    "5% markers": lambda y, u: np.where(np.abs(u - 0.5) < 0.025, 2**32 - 1, y),
    "10% saturated": lambda y, u: np.minimum(y, np.quantile(y, 0.9).round()),
    "background 0.2": lambda y, u: y + 0.2 * y.mean(),
}


def normal(rng: np.random.Generator, *shape: int) -> Array:
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)) / 2**0.5


def counts(A: Array, x: Array, photons: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """The signal that gives this many photons on average, and its counts."""
    x = x * (photons / np.mean(np.abs(A @ x) ** 2)) ** 0.5
    return x, rng.poisson(np.abs(A @ x) ** 2)


def scan_problem(side: int, width: int) -> tuple[si.Ptychography, Array]:
    photograph = skimage.transform.resize(skimage.data.camera(), (side, side))
    t = np.linspace(-1, 1, width)
    probe = np.exp((0.25j * width - 1.5) * (t[:, None] ** 2 + t**2))
    grid = np.linspace(0, side - width, 5 * (side - width) // width).round()
    A = si.Ptychography(probe, [(i, j) for i in grid for j in grid], (side, side))
    return A, (1 - 0.3 * photograph) * np.exp(2j * photograph)


def detectors() -> None:
    title = "Error, and in brackets time, over those on clean counts of 1000 photons"
    table(title, "Problem", *FAULTS, "All together")
    rng = np.random.default_rng(3000)
    problems = {
        "dense complex 2400 x 300": (normal(rng, 2400, 300), normal(rng, 300)),
        "dense real 1800 x 300": (rng.normal(size=(1800, 300)), rng.normal(size=300)),
        "100 x 120 photograph, 6 masks": photograph_problem((100, 120))[::2],
        "96 x 96 scan": scan_problem(96, 32),
    }
    for label, (A, x) in problems.items():
        x, y = counts(A, x, 1000, rng)
        u, together = rng.random(y.shape), y
        for name in "background 0.2", "10% saturated", "1% hot", "5% dead", "5% markers":
            together = FAULTS[name](together, u)
        versions = [y, *(fault(y, u) for fault in FAULTS.values()), together]
        calls = {str(i): partial(si.phase_retrieval, A, each) for i, each in enumerate(versions)}
        clean, *faulty = race(calls, rounds=1).values()
        base = si.distance(clean.answer.x, x)
        cells = (
            f"{si.distance(each.answer.x, x) / base:.2f} ({each.seconds / clean.seconds:.1f})"
            for each in faulty
        )
        row(label, *cells)


def scans() -> None:
    table("Scans from a flat start", "Problem", "Error: ours / NumPy", "specinit", "NumPy L-BFGS")
    rng = np.random.default_rng(3001)
    for side, width in (96, 32), (300, 64):
        A, specimen = scan_problem(side, width)
        for photons in None, 1000:
            x, y = (
                counts(A, specimen, photons, rng)
                if photons
                else (specimen, np.abs(A @ specimen) ** 2)
            )

            def opponent(A: si.Ptychography = A, y: Array = y) -> Array:
                windows = numpy_way.Windows(A.probe, A.positions, _native.core.max_threads())
                return numpy_way.solve_from_flat(windows, np.sqrt(y).ravel())

            ours, theirs = race({"ours": partial(si.phase_retrieval, A, y), "": opponent}).values()
            errors = si.distance(ours.answer.x, x), si.distance(theirs.answer.reshape(x.shape), x)
            row(
                f"{side} x {side}, {len(y)} frames of {width} x {width}, {photons or 'exact'}",
                "{:.2g} / {:.2g}".format(*errors),
                duration(ours.seconds),
                versus(theirs.seconds, ours.seconds),
            )


def mirrors() -> None:
    table("A complex signal under real patterns, to 1e-6", "Problem", "specinit", "NumPy L-BFGS")
    rng = np.random.default_rng(3002)
    for m, n in (2400, 300), (8000, 1000):
        A, x = 2.0 * rng.integers(2, size=(m, n)) - 1, normal(rng, n)
        y = np.abs(A @ x) ** 2

        def opponent(A: Array = A, y: Array = y) -> Array:
            return numpy_way.solve_fast(numpy_way.Matrix(A), np.sqrt(y), rank=2) @ [1, 1j]

        ours, theirs = race({"ours": partial(si.phase_retrieval, A, y), "": opponent}).values()
        for found in ours.answer.x, theirs.answer:
            check(min(si.distance(found, x), si.distance(found, x.conj())) < 1e-6, "mirrors")
        row(f"+-1, {m} x {n}", duration(ours.seconds), versus(theirs.seconds, ours.seconds))


def fibres() -> None:
    title = "Matrices that mix little, recovered of 20: ours / NumPy L-BFGS"
    table(title, "Matrix", "Exact, to 1e-5", "10000 photons, to 0.1")
    modes = np.arange(110)
    coupling = 0.15 * np.exp(-np.abs(modes[:, None] - modes) / 2)
    band = np.abs(np.arange(1100)[:, None] // 10 - modes) <= 3

    def fibre(rng: np.random.Generator) -> Array:
        return np.vstack([expm(H - H.conj().T) for H in coupling * normal(rng, 8, 110, 110)])

    kinds = {
        "8 bends of a fibre, 110 modes": fibre,
        "complex band, 1100 x 110": lambda rng: band * normal(rng, 1100, 110),
    }
    for label, draw in kinds.items():
        recovered = np.zeros((2, 2), int)
        for seed in range(3100, 3120):
            rng = np.random.default_rng(seed)
            A = draw(rng)
            x, noisy = counts(A, normal(rng, 110), 1e4, rng)
            for i, (y, limit) in enumerate([(np.abs(A @ x) ** 2, 1e-5), (noisy, 0.1)]):
                theirs = numpy_way.solve_fast(numpy_way.Matrix(A), np.sqrt(y))
                recovered[i] += [
                    si.distance(v, x) < limit for v in (si.phase_retrieval(A, y).x, theirs)
                ]
        row(label, *(f"{ours} / {theirs}" for ours, theirs in recovered))

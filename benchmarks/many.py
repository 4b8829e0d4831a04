"""Many signals under one matrix, as in the calibration of a transmission matrix."""

import tempfile
from functools import partial

import numpy as np

import specinit as si
from opponents.calibration import Calibration
from opponents.phase import Array
from timing import duration, measure_in_child, race, row, table, versus

KINDS = ("phase", 4), ("+-1", 4), ("0/1", 8), ("0/1", 4)


def problem(patterns: str, n: int, ratio: int, count: int) -> tuple[Array, Array, Array]:
    """The patterns, counts of 100 photons on average, and the signals."""
    rng = np.random.default_rng(4000 + n)
    uniform = rng.random((ratio * n, n), "f4")
    A = {
        "phase": np.exp(2j * np.pi * uniform),
        "+-1": np.sign(uniform - 0.5).astype("i1"),
        "0/1": uniform < 0.5,
    }[patterns]
    X = rng.standard_normal((n, 2 * count), "f4").view("c8")
    light = np.abs(A @ X) ** 2
    gain = 100 / light.mean()
    return A, rng.poisson(gain * light).astype("u2"), X * np.sqrt(gain)


def errors(found: Array, X: Array, or_conjugate: bool) -> Array:
    twins = (found, found.conj()) if or_conjugate else (found,)
    return np.min([list(map(si.distance, twin.T, X.T)) for twin in twins], axis=0)


def signals() -> None:
    title = "Time for each signal, set-up included"
    table(title, "Patterns, m x n, K", "specinit", "Batched NumPy", "Recovered", "Median error")
    for n, count in (200, 2000), (450, 1500), (1000, 1000):
        for patterns, ratio in KINDS:
            A, Y, X = problem(patterns, n, ratio, count)

            def opponent(A: Array = A, Y: Array = Y) -> Array:
                return Calibration(A, has_mean=A.dtype == bool).solve(Y)

            ours, theirs = race({"ours": partial(si.phase_retrieval, A, Y), "": opponent}).values()
            both = [errors(x, X, patterns != "phase") for x in (ours.answer.x, theirs.answer)]
            row(
                f"{patterns}, {ratio * n} x {n}, {count}",
                duration(ours.seconds / count),
                versus(theirs.seconds / count, ours.seconds / count),
                " / ".join(f"{np.mean(each < 0.3):.1%}" for each in both),
                " / ".join(f"{np.median(each):.4f}" for each in both),
            )


def cameras() -> None:
    title = "Phase patterns of 1200 x 300, at K = 2000 / 20000"
    table(title, "y", "Time for each signal", "Memory beyond the result")
    A, Y, _ = problem("phase", 300, 4, 20_000)
    forms = {
        "in memory": "np.load(path + '.npy')",
        "HDF5": "h5py.File(path + '.h5')['plain']",
        "HDF5, each frame compressed": "h5py.File(path + '.h5')['frames']",
        "Dask, on threads": "dask.array.from_array(h5py.File(path + '.h5')['plain'], (-1, 500))",
        "in memory, with an unknown background": "np.load(path + '.npy') + np.uint16(20)",
    }
    with tempfile.TemporaryDirectory() as folder:
        _save(folder, A, Y)
        for label, form in forms.items():
            times, sizes = [], []
            for count in 2000, 20_000:
                setup = (
                    "import h5py, dask.array\n"
                    f"A, path = np.load('{folder}/A.npy'), '{folder}/{count}'\n"
                    f"si.phase_retrieval(A, np.load(path + '.npy')[:, :8].copy()); Y = {form}"
                )
                seconds, _, rise = measure_in_child(setup, "found = si.phase_retrieval(A, Y)")
                times.append(duration(seconds / count))
                sizes.append(f"{rise - count * (8 * 300 + 1200) / 2**20:.0f} MB")
            row(label, " / ".join(times), " / ".join(sizes))


def _save(folder: str, A: Array, Y: Array) -> None:
    import h5py

    np.save(f"{folder}/A.npy", A)
    for count in 2000, 20_000:
        np.save(f"{folder}/{count}.npy", y := Y[:, :count])
        with h5py.File(f"{folder}/{count}.h5", "w") as file:
            file["plain"] = y
            file.create_dataset("frames", data=y, chunks=(1, count), compression="lzf")

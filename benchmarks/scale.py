"""Memory, and work that is spread over a cluster."""

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait

import specinit as si
from opponents.spectral import syrk_matrix
from specinit import models, preprocess
from timing import check, duration, measure_in_child, race, row, table, versus

LAZY = """
model = models.PhaseRetrieval()
T = preprocess.optimal(model)
A, y, x = si.sample(model, 20_000, 125_000, seed=0, dtype="float32", lazy=True)
rho = si.squared_cosine(si.estimate(A, y, T).vector, x)
assert abs(rho - si.theory.Asymptotics(model, T).predict(6.25).rho) < 0.003
"""


def memory() -> None:
    table("Memory", "Call", "Data", "Added to the process")
    setup = (
        "A, y, _ = si.sample(models.PhaseRetrieval(), {}, {}, seed=0); T = preprocess.Truncate(3)"
    )
    for m, n in ((2_000_003, 31), (200_003, 301), (30_011, 2051)):
        rise = measure_in_child(setup.format(n, m), "si.estimate(A, y, T)")[2]
        row(f"estimate, {m} x {n}", f"{m * n * 8 / 2**20:.0f} MB", f"{rise:.0f} MB")
    for batches in (10, 1000):
        call = f"total = si.Accumulator(301, T)\nfor _ in range({batches}): total.update(A, y)"
        rise = measure_in_child(setup.format(301, 2003), call)[2]
        size = batches * 2003 * 301 * 8 / 2**20
        row(f"Accumulator, {batches} batches of 2003 x 301", f"{size:.0f} MB", f"{rise:.0f} MB")
    seconds, peak, _ = measure_in_child("", LAZY)
    label = f"sample and estimate, lazy 125000 x 20000 float32, in {duration(seconds)}"
    row(label, "9537 MB", f"{peak:.0f} MB in all")


def cluster() -> None:
    table(
        "data_matrix on two Dask workers",
        "Problem",
        "specinit",
        "Over a local call",
        "syrk on each block",
    )
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    # Workers get their data by making it, as they would by reading it.
    with LocalCluster(n_workers=2, **options) as workers, Client(workers):
        for m, n, rows in (
            (1_000_003, 61, 125_001),
            (200_003, 501, 25_001),
            (40_009, 2003, 10_003),
        ):
            lazy, y, _ = si.sample(models.PhaseRetrieval(), n, m, seed=0, lazy=True)
            remote = da.from_array(lazy, (rows, -1), name=False, meta=np.empty((0, 0))).persist()
            wait(remote)
            A, T = lazy[:], preprocess.Truncate(3)

            def by_dask(
                remote: da.Array = remote, y: np.ndarray = y, T: preprocess.Truncate = T
            ) -> np.ndarray:
                sizes, form = remote.chunks[0], dask.delayed(syrk_matrix)
                weights = np.split(T(y) * np.repeat(sizes, sizes) / len(y), np.cumsum(sizes)[:-1])
                parts = map(form, remote.to_delayed().ravel(), weights)
                return dask.delayed(sum)(list(parts)).compute()

            calls = {
                "ours": lambda remote=remote, y=y, T=T: si.data_matrix(remote, y, T),
                "local": lambda A=A, y=y, T=T: si.data_matrix(A, y, T),
                "dask": by_dask,
            }
            ours, local, theirs = race(calls).values()
            check(np.allclose(ours.answer, theirs.answer, rtol=0, atol=1e-12), "D on a cluster")
            overhead = f"{ours.seconds / local.seconds:.2f}x"
            row(
                f"{m} x {n}", duration(ours.seconds), overhead, versus(theirs.seconds, ours.seconds)
            )

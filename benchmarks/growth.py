"""Growth with size."""

from functools import partial
from typing import Any

import specinit as si
from low_rank import completion_problem, sensing_problem
from phase import photograph_problem
from specinit import models, preprocess
from timing import duration, race, row, table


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

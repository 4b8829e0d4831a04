"""Matrix completion and matrix sensing, always with their defaults."""

import bisect
import itertools
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import coo_matrix, csr_array

import specinit as si
from opponents import low_rank as numpy_way
from opponents.low_rank import Array
from specinit import _native
from timing import check, duration, measure_in_child, race, row, table, versus


def truth(n: int, rank: int, condition: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """Random orthogonal factors, geometric singular values, and entries of unit mean square."""
    U, V = (np.linalg.qr(rng.standard_normal((n, rank)))[0] for _ in range(2))
    values = np.geomspace(1, 1 / condition, rank)
    return U * (values * n / np.linalg.norm(values)), V


@dataclass
class CompletionProblem:
    observed: csr_array
    rows: Array
    cols: Array
    held_out: Array

    def error(self, U: Array, V: Array) -> float:
        fitted = numpy_way.entries_at(U, V, self.rows, self.cols)
        return float(np.linalg.norm(fitted - self.held_out) / np.linalg.norm(self.held_out))


def completion_problem(
    n: int, rank: int, oversampling: float, condition: float, seed: int, tail: float = 0.0
) -> CompletionProblem:
    """Line i is sampled with weight i^-tail, and every line gets more entries than the rank."""
    rng = np.random.default_rng(seed)
    U, V = truth(n, rank, condition, rng)
    count, weights = int(oversampling * rank * (2 * n - rank)), np.arange(1.0, n + 1) ** -tail
    drawn = np.dot(
        [n, 1], rng.choice(n, (2, int(count * (3 if tail else 1.2))), p=weights / weights.sum())
    )
    drawn, added = drawn[np.sort(np.unique(drawn, return_index=True)[1])], np.empty(0, int)
    while True:
        keys = np.r_[added, drawn[~np.isin(drawn, added)]][:count]
        rows, cols = (
            np.repeat(np.arange(n), (rank + 1 - np.bincount(lines, minlength=n)).clip(0))
            for lines in np.divmod(keys, n)
        )
        if len(rows) + len(cols) == 0:
            break
        partners = rng.integers(n, size=len(rows)), rng.integers(n, size=len(cols))
        added = np.union1d(added, np.r_[rows * n + partners[0], partners[1] * n + cols])
    rows, cols = np.divmod(keys, n)
    observed = csr_array((numpy_way.entries_at(U, V, rows, cols), (rows, cols)), (n, n))
    rows, cols = np.divmod(np.setdiff1d(rng.integers(n * n, size=30_000), keys), n)
    return CompletionProblem(observed, rows, cols, numpy_way.entries_at(U, V, rows, cols))


def sensing_problem(
    n: int, rank: int, oversampling: float, seed: int
) -> tuple[Array, Array, Array]:
    U, V = truth(n, rank, 100, np.random.default_rng(seed))
    A = si.standard_normal((int(oversampling * rank * (2 * n - rank)), n, n), seed=seed)
    return A, np.tensordot(A, U @ V.T), U @ V.T


def with_fewest_steps(
    start: Callable[[], Iterator[tuple[Array, Array]]],
    error: Callable[[Array, Array], float],
    tol: float = 1e-6,
) -> Callable[[], Any]:
    """An opponent that is told, by the truth, exactly when it has reached `tol`."""
    steps = next(
        step for step, factors in zip(range(300), start(), strict=False) if error(*factors) < tol
    )
    return lambda: next(itertools.islice(start(), steps, None))


def tuned_cmfrec(problem: CompletionProblem, rank: int) -> Callable[[], Any]:
    """Cholesky, no ridge, the true rank and the fewest sweeps that reach 1e-6."""
    import cmfrec

    entries = coo_matrix(problem.observed)
    off = dict.fromkeys(
        ("use_cg", "user_bias", "item_bias", "center", "use_float", "verbose"), False
    )

    def fit(sweeps: int) -> tuple[Array, Array]:
        model = cmfrec.CMF(
            k=rank,
            lambda_=1e-12,
            niter=sweeps,
            nthreads=_native.core.max_threads(),
            precompute_for_predictions=False,
            **off,
        ).fit(entries)
        return model.A_, model.B_

    sweeps = bisect.bisect(range(64), False, lo=1, key=lambda n: problem.error(*fit(n)) < 1e-6)
    return partial(fit, sweeps)


def completion() -> None:
    table(
        "matrix_completion to 1e-6, rank 10, oversampling 5",
        "Problem",
        "specinit",
        "Tuned cmfrec",
        "Annealed ALS in NumPy",
    )
    for condition in (1, 100):
        problem = completion_problem(5000, 10, 5, condition, seed=7)
        calls = {
            "ours": partial(si.matrix_completion, problem.observed, 10),
            "cmfrec": tuned_cmfrec(problem, 10),
            "als": with_fewest_steps(
                partial(numpy_way.annealed_als, problem.observed, 10), problem.error
            ),
        }
        ours, *others = race(calls).values()
        check(problem.error(*ours.answer.factors) < 1e-6, "completion")
        ratios = (versus(other.seconds, ours.seconds) for other in others)
        row(f"5000 x 5000, condition {condition}", duration(ours.seconds), *ratios)

    table(
        "matrix_completion on more entries",
        "Problem",
        "Sweep, for each entry",
        "Memory for each entry",
    )
    for n, entries in ((10**4, 10**6), (10**5, 10**7)):
        setup = f"""
from low_rank import completion_problem
observed = completion_problem({n}, 10, {entries / (10 * (2 * n - 10))}, 1, seed=0).observed
si.matrix_completion(np.ones((3, 3)), 1)
"""
        call = "found = si.matrix_completion(observed, 10); units = found.iterations"
        call += "; assert found.status == 'solved'"
        seconds, _, rise = measure_in_child(setup, call)
        row(
            f"{n} x {n}, {entries} entries",
            f"{seconds / entries * 1e9:.0f} ns",
            f"{rise * 2**20 / entries:.0f} bytes",
        )


def high_rank() -> None:
    table("matrix_completion to 1e-6 at a high rank", "Problem", "specinit", "Hard-impute in NumPy")
    rng = np.random.default_rng(7)
    U, V = truth(600, 100, 1, rng)
    M = U @ V.T
    observed = np.where(rng.random(M.shape) < 0.7, M, np.nan)
    opponent = with_fewest_steps(
        partial(numpy_way.hard_impute, observed, 100), lambda U, V: si.distance(U @ V.T, M)
    )
    ours, theirs = race(
        {"ours": partial(si.matrix_completion, observed, 100), "numpy": opponent}
    ).values()
    check(si.distance(ours.answer.to_dense(), M) < 1e-6, "completion")
    row(
        "600 x 600, rank 100, 70% observed",
        duration(ours.seconds),
        versus(theirs.seconds, ours.seconds),
    )


def sparsest() -> None:
    conditions = 1, 100, 10_000
    table(
        "1000 x 1000 instances of rank 5 completed to 1e-6",
        "Sampling",
        *(f"Condition {c}" for c in conditions),
    )
    for label, oversampling, tail in (
        ("uniform, oversampling 1.5", 1.5, 0),
        ("heavy-tailed, oversampling 3", 3, 0.8),
    ):
        cells = []
        for condition in conditions:
            problems = (
                completion_problem(1000, 5, oversampling, condition, 100 + i, tail)
                for i in range(50)
            )
            solved = sum(
                p.error(*si.matrix_completion(p.observed, 5).factors) < 1e-6 for p in problems
            )
            cells.append(f"{solved} of 50")
        row(label, *cells)


def ratings(path: str | None) -> None:
    table("MovieLens ml-latest-small, every fifth rating held out", "Fit", "RMSE", "Time")
    if path is None:
        return row("skipped: pass --ratings", "", "")
    import cmfrec
    import pandas as pd
    import surprise

    frame = pd.read_csv(path).iloc[:, :3].set_axis(["UserId", "ItemId", "Rating"], axis=1)
    frame[["UserId", "ItemId"]] = frame[["UserId", "ItemId"]].apply(
        lambda ids: pd.factorize(ids)[0]
    )
    train, test = frame[frame.index % 5 != 4], frame[frame.index % 5 == 4]
    shape = frame.UserId.max() + 1, frame.ItemId.max() + 1
    trainset = surprise.Dataset.load_from_df(
        train, surprise.Reader(rating_scale=(0.5, 5))
    ).build_full_trainset()
    warnings.simplefilter(
        "ignore", si.AmbiguityWarning
    )  # most films have fewer ratings than the rank
    times = race(
        {
            "specinit, rank 10": partial(
                si.matrix_completion, (train.Rating, (train.UserId, train.ItemId)), 10, shape=shape
            ),
            "cmfrec, defaults": lambda: cmfrec.CMF(verbose=False).fit(train),
            "cmfrec, rank 10": lambda: cmfrec.CMF(k=10, verbose=False).fit(train),
            "Surprise SVD, defaults": lambda: surprise.SVD(random_state=0).fit(trainset),
            "Surprise SVD, rank 10": lambda: surprise.SVD(n_factors=10, random_state=0).fit(
                trainset
            ),
        }
    )
    for name, timing in times.items():
        if name.startswith("Surprise"):
            pairs = zip(test.UserId, test.ItemId, strict=True)
            predicted = np.array([timing.answer.predict(*pair).est for pair in pairs])
        else:
            predicted = timing.answer.predict(test.UserId.to_numpy(), test.ItemId.to_numpy())
        errors = np.nan_to_num(predicted, nan=train.Rating.mean()).clip(0.5, 5) - test.Rating
        row(name, f"{np.sqrt(np.mean(errors**2)):.4f}", duration(timing.seconds))
    return None


def sensing() -> None:
    table(
        "matrix_sensing to 1e-6, rank 3, condition 100",
        "Problem",
        "specinit",
        "Gauss-Newton in NumPy",
    )
    for oversampling in (1.5, 3):
        A, y, M = sensing_problem(100, 3, oversampling, seed=7)
        opponent = with_fewest_steps(
            partial(numpy_way.sensing_gauss_newton, A.reshape(len(A), -1), M.shape, y, 3),
            lambda U, V, M=M: si.distance(U @ V.T, M),
        )
        ours, theirs = race(
            {"ours": partial(si.matrix_sensing, A, y, 3), "numpy": opponent}
        ).values()
        check(si.distance(ours.answer.to_dense(), M) < 1e-6, "sensing")
        row(
            f"100 x 100, oversampling {oversampling}",
            duration(ours.seconds),
            versus(theirs.seconds, ours.seconds),
        )
    problems = (sensing_problem(40, 3, 1.5, seed=100 + i) for i in range(50))
    solved = sum(
        si.distance(si.matrix_sensing(A, y, 3).to_dense(), M) < 1e-6 for A, y, M in problems
    )
    row("40 x 40, oversampling 1.5", f"{solved} of 50 recovered", "")

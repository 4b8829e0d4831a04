"""The short public functions, against the line of NumPy that each one replaces."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import scipy.fft
from scipy.special import expit

import specinit as si
from opponents.low_rank import entries_at
from opponents.sampling import NumPySampler
from opponents.spectral import Array
from specinit import _native, models, preprocess
from timing import check, race, row, table

# A name, our call, NumPy's, and whether the two must agree or only draw from the same law.
Case = tuple[str, Callable[[], Any], Callable[[], Any], bool]


def cosine(a: Array, b: Array) -> float:
    return abs(np.vdot(a, b)) ** 2 / (np.vdot(a, a) * np.vdot(b, b)).real


def distance(x: Array, truth: Array) -> float:
    overlap = np.vdot(x, truth)
    return np.linalg.norm(overlap / abs(overlap) * x - truth) / np.linalg.norm(truth)


def factor_distance(X: Array, truth: Array) -> float:
    left, _, right = np.linalg.svd(X.T @ truth)
    return np.linalg.norm(X @ (left @ right) - truth) / np.linalg.norm(truth)


def incoherence(U: Array) -> float:
    return np.max(np.sum(np.linalg.qr(U)[0] ** 2, axis=1)) * len(U) / U.shape[1]


def metrics(size: int) -> Iterator[Case]:
    for dtype in ("float64", "float32", "complex128"):
        pair = tuple(si.standard_normal((2, size), seed=0, dtype=dtype))
        for ours, theirs in ((si.squared_cosine, cosine), (si.distance, distance)):
            yield f"{ours.__name__}, {dtype}", partial(ours, *pair), partial(theirs, *pair), True
    X, Y = si.standard_normal((2, size // 5, 5), seed=0)
    yield "factor_distance", partial(si.factor_distance, X, Y), partial(factor_distance, X, Y), True
    yield "incoherence", partial(si.incoherence, X), partial(incoherence, X), True


def elementwise(size: int) -> Iterator[Case]:
    u = si.standard_normal(size, seed=0)
    y, rng = u * u, partial(np.random.default_rng, 0)
    for name, T, theirs in [
        ("Truncate", preprocess.Truncate(3), lambda: y * (y < 3)),
        ("Subset", preprocess.Subset(3), lambda: (y > 3).astype(float)),
        ("Clip", preprocess.Clip(3), lambda: np.minimum(y, 3)),
        (
            "MondelliMontanari",
            preprocess.MondelliMontanari(8),
            lambda: ((v := np.maximum(y, 0)) - 1) / (v + 3),
        ),
    ]:
        yield name, partial(T, y), theirs, True
    for model, theirs in [
        (models.PhaseRetrieval(0.5), lambda: u * u + 0.5 * NumPySampler()(np.empty(size))),
        (models.Logistic(), lambda: (rng().random(size) < expit(u)).astype(float)),
        (models.Poisson(), lambda: rng().poisson(u * u).astype(float)),
    ]:
        yield f"{type(model).__name__}.measure", partial(model.measure, u, seed=0), theirs, False


def designs(size: int) -> Iterator[Case]:
    n = int((size / 6) ** 0.5)
    m, x = 6 * n, si.standard_normal(n, seed=0)

    def sample() -> Array:
        fill = NumPySampler()
        A, x = fill(np.empty((m, n))), fill(np.empty(n))
        return (A @ (x / np.linalg.norm(x))) ** 2

    def lazy_product() -> Array:
        return NumPySampler()(np.empty((m, n))) @ x

    model, lazy = models.PhaseRetrieval(), si.GaussianDesign(m, n, seed=0)
    yield "sample", lambda: si.sample(model, n, m, seed=0)[1], sample, False
    yield "GaussianDesign @ x", lambda: lazy @ x, lazy_product, False

    masks, fields = si.standard_normal((2, 6, n, n), seed=0, dtype=complex)
    A, options = (
        si.CodedDiffraction(masks),
        {"norm": "ortho", "workers": _native.core.max_threads()},
    )
    yield (
        "CodedDiffraction @ x",
        lambda: A @ fields[0],
        lambda: scipy.fft.fft2(masks * fields[0], overwrite_x=True, **options),
        True,
    )
    yield (
        "CodedDiffraction.adjoint",
        partial(A.adjoint, fields),
        lambda: np.sum(masks.conj() * scipy.fft.ifft2(fields, **options), axis=0),
        True,
    )

    U, V = si.standard_normal((2, m, 3), seed=0)
    found, (rows, cols) = (
        si.matrix_completion(U @ V.T, 3),
        np.random.default_rng(0).integers(m, size=(2, size)),
    )
    yield (
        "LowRank.predict",
        partial(found.predict, rows, cols),
        partial(entries_at, *found.factors, rows, cols),
        True,
    )


def helpers() -> None:
    sizes = 1009, 1_000_003
    table("Times faster than NumPy", "Call", *(f"{size} numbers" for size in sizes))
    for cases in (metrics, elementwise, designs):
        for at_each_size in zip(*map(cases, sizes), strict=True):
            cells = []
            for name, ours, theirs, same in at_each_size:
                mine, other = race({"ours": ours, "numpy": theirs}, rounds=1).values()
                if same:
                    check(np.allclose(mine.answer, other.answer, rtol=1e-4, atol=1e-9), name)
                else:
                    check(0.5 < np.std(mine.answer) / np.std(other.answer) < 2, name)
                cells.append(f"{other.seconds / mine.seconds:.1f} ({mine.seconds * 1e6:.0f} µs)")
            row(name, *cells)

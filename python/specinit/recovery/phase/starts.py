"""Starts, each shaped (rank, n) and about as bright as the data."""

from __future__ import annotations

import math

import numpy as np

from ... import _tuning as tuning
from ..._base.arrays import sampling_step
from ..._base.seeds import fixed_normals
from ..._base.typing import Array
from ...linalg.eigen import EigenSolver
from ...linalg.products import dot, row_squares
from ...operators import Operator
from ...operators.costs import hermitian_map
from ...preprocess import MondelliMontanari
from ..likelihoods import PhaseLikelihood
from .plan import PhasePlan


def spectral_start(plan: PhasePlan, data: PhaseLikelihood, rank: int, seed: int) -> Array:
    """The top eigenvectors of D for the whitened B, under Mondelli and Montanari's T.

    T(y) = (y - 1) / (y + sqrt(2 m / unknowns) - 1), for intensities of mean 1.
    """
    # For either field, the root holds twice the measurements for each real unknown.
    T = MondelliMontanari(max(plan.oversampling(rank), tuning.LEAST_START_RATIO), "real")
    weights = T(plan.weights * data.y * (plan.live_rows / data.energy))
    vectors = _top_vectors(plan, weights * data.loss_weights, rank, seed)
    return vectors * math.sqrt(data.energy / rank)


def with_new_minor_column(plan: PhasePlan, data: PhaseLikelihood, x: Array, seed: int) -> Array:
    """The brighter of two principal components, with a spectral start for the light left over."""
    U = plan.operator.forward(x)
    energies, mix = np.linalg.eigh(U.T @ (plan.weights[:, None] * U))
    weights = leftover_weights(data, (U @ mix[:, 1]) ** 2) * plan.weights
    minor = _top_vectors(plan, weights, 1, seed)[0]
    return np.array([mix[:, 1] @ x, tuning.SPARE_SIZE * math.sqrt(abs(energies[0])) * minor])


def leftover_weights(data: PhaseLikelihood, s: Array) -> Array:
    """T(y) for the part of a signal that lights y - s: tanh of that, standardised.

    Where one part is far brighter, as under 0/1 patterns, descent finds the other as a power method
    with T = y - s would. The heavy tail of that makes false minima, and a bounded T does not.
    """
    counts = data.amplitudes >= 0
    rows = np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    left = counts * data.weights * (data.y - s)
    left -= counts * left.sum(axis=-1, keepdims=True) / rows
    return np.tanh(left / np.sqrt(np.sum(left**2, axis=-1, keepdims=True) / rows + 1e-300))


def _top_vectors(plan: PhasePlan, weights: Array, count: int, seed: int) -> Array:
    """Those of the whitened A^H diag(weights) A. Each carries one unit of energy."""
    whitening = plan.whitening or plan.scaling
    D = whitening.around(lambda X: plan.fast.product(weights, X))
    # Directions that nothing measures must not outrank a negative top eigenvalue.
    unused = whitening.unused
    apply = (lambda V: D(V) - unused * V) if unused.any() else D

    solver = EigenSolver(plan.n, plan.dtype, count, seed=seed)
    found = solver.run(
        hermitian_map(plan.fast, apply, block=1),
        tuning.START_PASSES,
        rounding=tuning.START_ACCURACY,
    )
    return whitening.apply(found.vectors[:count])


def random_start(
    plan: PhasePlan, data: PhaseLikelihood, rank: int, rng: np.random.Generator
) -> Array:
    reals = rng.standard_normal((rank, plan.n * (2 if plan.dtype.kind == "c" else 1)))
    reals *= math.sqrt(data.energy / reals.size)
    return (plan.whitening or plan.scaling).apply(reals.view(plan.dtype))


def plain_spectral_start(plan: PhasePlan, data: PhaseLikelihood) -> Array:
    """The top eigenvector for T(y) = y. Under a standard Gaussian A, its length is sqrt(mean y)."""
    D = hermitian_map(plan.fast, lambda X: plan.fast.product(data.y, X))
    x = EigenSolver(plan.n, plan.dtype, tol=tuning.SINGLE_EIGEN_TOL).run(D).vectors[:1]
    energy = np.sum(plan.column_squares * np.abs(x) ** 2)
    return x * math.sqrt(data.energy / energy) if energy else x


def scale_if_informed(operator: Operator, y: Array, x: Array) -> float | None:
    """The factor that fits x to y, if it then explains y clearly better than chance does.

    Chance is the better of a random x and a constant. NaN in y is missing. A sample of the rows
    decides.
    """
    rows = np.arange(0, len(y), sampling_step(len(y), tuning.SAMPLED_ROWS))
    rows = rows[y[rows] == y[rows]]
    measured = np.sqrt(np.maximum(y[rows], 0))
    scale, misfit = _robust_fit(measured, np.sqrt(row_squares(operator.forward(x)[rows])))
    if misfit >= tuning.INFORMED * _robust_fit(measured, np.ones(len(rows)))[1]:
        return None
    control = operator.forward(fixed_normals((1, operator.shape[1]), operator.signal_dtype))
    by_chance = _robust_fit(measured, np.abs(control[rows, 0]))[1]
    return scale if misfit < tuning.INFORMED * by_chance else None


def _robust_fit(measured: Array, model: Array) -> tuple[float, float]:
    """The median ratio, weighted by the model, and a misfit that no hot pixel can raise far."""
    lit = model > 0
    if not lit.any():
        return 0.0, 1.0
    ratios, model = measured[lit] / model[lit], model[lit]
    order = ratios.argsort()
    totals = model[order].cumsum()
    if not (scale := ratios[order[totals.searchsorted(totals[-1] / 2)]]):
        return 0.0, 1.0
    return float(scale), dot(model, np.minimum(np.abs(ratios / scale - 1), 1)) / totals[-1]

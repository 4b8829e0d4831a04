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
    weights *= data.loss_weights
    whitening = plan.whitening or plan.scaling
    D = whitening.around(lambda X: plan.fast.product(weights, X))
    # Directions that nothing measures must not outrank a negative top eigenvalue.
    unused = whitening.unused
    apply = (lambda V: D(V) - unused * V) if unused.any() else D

    solver = EigenSolver(plan.n, plan.dtype, rank, seed=seed)
    found = solver.run(
        hermitian_map(plan.fast, apply, block=1),
        tuning.START_PASSES,
        rounding=tuning.START_ACCURACY,
    )
    # Whitened vectors of unit length each carry one unit of energy.
    return whitening.apply(found.vectors[:rank]) * math.sqrt(data.energy / rank)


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

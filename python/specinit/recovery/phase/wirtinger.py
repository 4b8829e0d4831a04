"""Wirtinger flow: x <- x - (step / |x|^2) grad f(x), for f(x) = (1 / 4m) sum (|a_i^H x|^2 - y_i)^2.

The source is Candès, Li and Soltanolkotabi, "Phase Retrieval via Wirtinger Flow", as in Theorem 8.5
of Ma, "Generic analysis of local convergence". A step that fails to lower f is cut.
"""

import numpy as np

from ... import _tuning as tuning
from ..._base.typing import Array
from ..likelihoods import IntensityLikelihood
from ..monitor import Monitor
from .descent import Descent, Fit, Objective
from .plan import PhasePlan
from .starts import plain_spectral_start


def wirtinger_flow(
    plan: PhasePlan,
    y: Array,
    monitor: Monitor,
    x0: Array | None,
    step: float | None,
) -> Fit:
    """For a plan that leaves the rows as they are. NaN in y is missing."""
    data = IntensityLikelihood(y, plan.weights, known=(y == y) & (plan.weights > 0))
    origin = "the spectral start" if x0 is None else "x0"
    monitor.begin(f"Wirtinger flow from {origin}", plan.fast.precision)
    # For a standard Gaussian A, the scale is m |x|^2.
    scale = plan.column_squares.mean() * data.energy / plan.live_rows
    objective = Objective(
        data,
        curvature=np.full(plan.n, scale / (step or tuning.WIRTINGER_STEP[plan.dtype.kind])),
        memory=0,
        stall=tuning.WIRTINGER_STALL,
    )
    start = plain_spectral_start(plan, data) if x0 is None else x0
    return Descent(plan, data, monitor, objective, start).run()

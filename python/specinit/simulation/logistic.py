"""Drawing only the rows of a logistic model that have one outcome, which may be a rare one."""

from __future__ import annotations

import math
from typing import TypeGuard

import numpy as np

from .. import _native
from .._base.seeds import draw_normals, stream_from
from .._base.typing import Array
from ..models import Logistic, Model
from ..models.base import draws_like


def is_logistic(model: Model) -> TypeGuard[Logistic]:
    return draws_like(model, Logistic) and type(model).probability is Logistic.probability


def projections_with(model: Logistic, outcome: int, m: int, rng: np.random.Generator) -> Array:
    """u / norm for just those of m Gaussian rows that give this y.

    This is rejection from a tilted normal: sigmoid(w) <= exp(tilt w) for any tilt from 0 to 1.
    """
    sign = 1 if outcome else -1
    bias = sign * model.bias
    tilt = min(max(-bias / model.norm**2, 0), 1)
    proposals = rng.binomial(m, math.exp(tilt * bias + (tilt * model.norm) ** 2 / 2))
    s = draw_normals((proposals,), np.dtype(float), stream_from(rng)) + tilt * model.norm
    w = model.norm * s + bias
    with np.errstate(over="ignore"):
        acceptance = 1 / (np.exp(tilt * w) + np.exp((tilt - 1) * w))
    return sign * s.compress(_native.core.bernoulli(acceptance, stream_from(rng)) != 0)

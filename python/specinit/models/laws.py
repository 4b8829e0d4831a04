"""From a model to the joint law of y and |u|^2, in closed form where one is known."""

import math
from dataclasses import replace

import numpy as np

from .._base.checks import as_points, as_real
from .._base.typing import Array
from ..quadrature.laws import FAR, Deterministic, Discrete, Intensity, Law
from ..quadrature.mixtures import from_density, probabilities, with_gaussian_noise
from ..quadrature.projection import Projection
from .base import Model, draws_like, lacks_density
from .builtin import Binary, Poisson, SingleIndex, has_intensity_link, intensity

_MOST_MEAN_COUNT = 1e5  # millions of outcomes, which still take only seconds


def law_of(model: Model) -> Law:
    if draws_like(model, SingleIndex):
        return _single_index_law(model, _projection_of(model))
    if draws_like(model, Binary):
        return binary_law(model)
    if draws_like(model, Poisson):
        return _poisson_law(model)
    # A built-in density describes the built-in draw, not one that has replaced it.
    if type(model).density in (SingleIndex.density, Binary.density, Poisson.density):
        raise lacks_density(model)
    return _law_from_density(model, _projection_of(model))


def binary_law(model: Binary) -> Discrete:
    projection, y = _projection_of(model).seen_by(model.probability), np.array([0.0, 1.0])
    return Discrete(y, *probabilities(model.density, y, projection, projection.panels()))


def _projection_of(model: Model) -> Projection:
    return Projection.in_all_directions(model.norm, model.field, as_points(model.breaks, "breaks"))


def _single_index_law(model: SingleIndex, projection: Projection) -> Law:
    clean: Deterministic
    if has_intensity_link(model):
        clean = Intensity(intensity, replace(projection, directions=np.ones(1)))
    else:
        clean = Deterministic(model.link, projection.seen_by(model.link))
    return with_gaussian_noise(clean, model.noise) if model.noise else clean


def _poisson_law(model: Poisson) -> Discrete:
    """|u|^2 has a Gamma law, and a Gamma mixture of Poisson laws is negative binomial."""
    mean, shape = model.norm**2, 0.5 if model.field == "real" else 1.0
    if mean > _MOST_MEAN_COUNT:
        raise ValueError(
            f"The theory sums over all counts, and takes norm**2 up to {_MOST_MEAN_COUNT:g}, "
            f"not {mean:g}. PhaseRetrieval is the limit of so many photons."
        )
    odds = mean / (mean + shape)
    y = np.arange(math.ceil(-42 / math.log(odds)) + 10.0)  # to a probability of exp(-42) = 6e-19
    p = (1 - odds) ** shape * np.cumprod(np.r_[1, odds * (y[:-1] + shape) / y[1:]])
    # Beyond those, T is only inspected for its supremum: at each of some counts, then ever further.
    rare = np.r_[y[-1] + np.arange(1, 2000), np.round((y[-1] + 2000) * FAR)]
    return Discrete(y, p, p * (y + shape) / (mean + shape), rare)


def _law_from_density(model: Model, projection: Projection) -> Law:
    def draw(u: Array) -> Array:
        return model.measure(u, seed=0)

    def density(y: Array, u: Array) -> Array:
        with np.errstate(all="ignore"):
            values = as_real(model.density(y, u), "density(y, u)")
        return np.nan_to_num(values, nan=0, posinf=0)

    atoms = as_points(model.atoms, "atoms")
    return from_density(density, draw, projection, model.discrete, model.support, atoms)

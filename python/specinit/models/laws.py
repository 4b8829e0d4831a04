"""From a model to the joint law of y and |u|^2, in closed form where one is known."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from .._base.checks import as_points, as_real
from .._base.typing import Array
from ..quadrature.laws import FAR, Deterministic, Discrete, Intensity, Law
from ..quadrature.mixtures import Density, from_density, probabilities, with_gaussian_noise
from ..quadrature.posteriors import Posteriors, of_density, of_link, of_noisy_link
from ..quadrature.projection import Projection
from .base import Model, draws_like, lacks_density
from .builtin import Binary, Poisson, SingleIndex, has_intensity_link, intensity

_MOST_MEAN_COUNT = 1e5  # millions of outcomes, which still take only seconds


class Channel:
    """The law of s given y, under a model."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._clean = _link_law(model) if draws_like(model, SingleIndex) else None
        self._noise: float = getattr(model, "noise", 0.0)
        if self._clean:
            self.projection = self._clean.projection
        else:
            projection = _projection_of(model)
            outcomes = model.measure(projection.probes(), seed=0)
            self.projection = projection.seen_by(partial(_density_of(model), outcomes))

    @property
    def exact_share(self) -> float:
        """The probability that y gives s exactly, up to a few choices."""
        return self._clean.sloping_share if self._clean and not self._noise else 0.0

    def posteriors(self) -> Iterator[Posteriors]:
        if not self._clean:
            yield from of_density(law_of(self._model), _density_of(self._model), self.projection)
        elif self._noise:
            yield from of_noisy_link(self._clean, self._noise)
        else:
            yield from of_link(self._clean)


def law_of(model: Model) -> Law:
    if draws_like(model, SingleIndex):
        clean = _link_law(model)
        return with_gaussian_noise(clean, model.noise) if model.noise else clean
    if draws_like(model, Binary):
        return binary_law(model)
    if draws_like(model, Poisson):
        return _poisson_law(model)
    return _law_from_density(model, _projection_of(model))


def binary_law(model: Binary) -> Discrete:
    projection, y = _projection_of(model).seen_by(model.probability), np.array([0.0, 1.0])
    return Discrete(y, *probabilities(model.density, y, projection, projection.panels()))


def _projection_of(model: Model) -> Projection:
    return Projection.in_all_directions(model.norm, model.field, as_points(model.breaks, "breaks"))


def _link_law(model: SingleIndex) -> Deterministic:
    projection = _projection_of(model)
    if has_intensity_link(model):
        return Intensity(intensity, replace(projection, directions=np.ones(1)))
    return Deterministic(model.link, projection.seen_by(model.link))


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


def _density_of(model: Model) -> Density:
    # A built-in density describes the built-in draw, not one that has replaced it.
    for kind in (SingleIndex, Binary, Poisson):
        if type(model).density is kind.density and not draws_like(model, kind):
            raise lacks_density(model)

    def density(y: Array, u: Array) -> Array:
        with np.errstate(all="ignore"):
            values = as_real(model.density(y, u), "density(y, u)")
        return np.nan_to_num(values, nan=0, posinf=0)

    return density


def _law_from_density(model: Model, projection: Projection) -> Law:
    def draw(u: Array) -> Array:
        return model.measure(u, seed=0)

    atoms = as_points(model.atoms, "atoms")
    return from_density(_density_of(model), draw, projection, model.discrete, model.support, atoms)

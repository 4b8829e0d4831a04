import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._base.checks import as_number, check_callable, evaluate
from .._base.seeds import draw_normals, stream_from
from .._base.typing import Array, Elementwise, Field
from .base import Model

if TYPE_CHECKING:
    from ..quadrature.laws import Deterministic, Discrete, Law

MOST_MEAN_COUNT = 1e5


def intensity(u: Array) -> Array:
    return u.real**2 + u.imag**2 if u.dtype.kind == "c" else u * u


def _root_mean(y: Array) -> float:
    mean = float(y.mean())
    if mean <= 0:
        raise ValueError(
            f"y has mean {mean:g}, which says nothing about the norm: intensities have mean "
            "norm**2. Pass more measurements, or ones with less noise."
        )
    return math.sqrt(mean)


class SingleIndex(Model):
    """y = link(u) + noise * N(0, 1), for a vectorised real `link`."""

    def __init__(
        self,
        link: Elementwise,
        noise: float = 0.0,
        *,
        norm: float = 1.0,
        field: Field = "real",
        breaks: ArrayLike | None = None,
    ) -> None:
        check_callable(link, "link", "np.abs")
        self._link, self.noise = link, as_number(noise, "noise")
        if self.noise < 0:
            raise ValueError(f"noise is {noise}. Pass a standard deviation, of 0 or more.")
        super().__init__(norm=norm, field=field, breaks=breaks)

    def link(self, u: Array) -> Array:
        return evaluate(self._link, u, "link(u)")

    def draw(self, u: Array, rng: "np.random.Generator") -> Array:
        y = self.link(u)
        if not self.noise:
            return y
        noisy = draw_normals(y.shape, np.dtype(float), stream_from(rng))
        noisy *= self.noise
        noisy += y
        return noisy

    def _noiseless_law(self) -> "Deterministic":
        from ..quadrature.laws import Deterministic

        return Deterministic(self.link, self._projection().seen_by(self.link))

    def _law(self) -> "Law":
        from ..quadrature.mixtures import with_gaussian_noise

        clean = self._noiseless_law()
        return with_gaussian_noise(clean, self.noise) if self.noise else clean


class PhaseRetrieval(SingleIndex):
    """y = |u|^2 + noise * N(0, 1)"""

    def __init__(
        self,
        noise: float = 0.0,
        *,
        norm: float = 1.0,
        field: Field = "real",
        breaks: ArrayLike | None = None,
    ) -> None:
        super().__init__(intensity, noise, norm=norm, field=field, breaks=breaks)

    def link(self, u: Array) -> Array:
        return intensity(u)

    def _noiseless_law(self) -> "Deterministic":
        from ..quadrature.laws import Intensity

        if type(self).link is not PhaseRetrieval.link:
            return super()._noiseless_law()
        return Intensity(intensity, replace(self._projection(), directions=np.ones(1)))

    def _fit_norm(self, y: Array) -> float:
        return _root_mean(y) if type(self).link is PhaseRetrieval.link else super()._fit_norm(y)


class Poisson(Model):
    """y ~ Poisson(|u|^2): photon counts, with norm**2 photons in an average measurement."""

    discrete = True
    support = (0, math.inf)

    def draw(self, u: Array, rng: "np.random.Generator") -> Array:
        return np.asarray(rng.poisson(intensity(u)), float)

    def _law(self) -> "Law":
        from ..quadrature.laws import FAR, Discrete

        mean, shape = self.norm**2, 0.5 if self.field == "real" else 1.0
        if mean > MOST_MEAN_COUNT:
            raise ValueError(
                f"The theory sums over all counts, and takes norm**2 up to {MOST_MEAN_COUNT:g}, "
                f"not {mean:g}. PhaseRetrieval is the limit of so many photons."
            )
        # A Gamma mixture of Poisson laws is negative binomial.
        odds = mean / (mean + shape)
        y = np.arange(math.ceil(-42 / math.log(odds)) + 10.0)
        p = (1 - odds) ** shape * np.cumprod(np.r_[1, odds * (y[:-1] + shape) / y[1:]])
        rare = np.r_[y[-1] + np.arange(1, 2000), np.round((y[-1] + 2000) * FAR)]
        return Discrete(y, p, p * (y + shape) / (mean + shape), rare)

    def _fit_norm(self, y: Array) -> float:
        return _root_mean(y)


class Binary(Model):
    """y = 1 with probability `probability(u)`, and otherwise 0."""

    discrete = True

    def __init__(
        self,
        probability: Elementwise,
        *,
        norm: float = 1.0,
        field: Field = "real",
        breaks: ArrayLike | None = None,
    ) -> None:
        check_callable(probability, "probability", "lambda u: abs(u) > 1")
        self._probability = probability
        super().__init__(norm=norm, field=field, breaks=breaks)

    def probability(self, u: Array) -> Array:
        with np.errstate(over="ignore"):
            chance = evaluate(self._probability, u, "probability(u)")
        if chance.size and not (chance.min() >= 0 and chance.max() <= 1):
            raise ValueError(
                f"probability(u) ranges from {chance.min():g} to {chance.max():g}. "
                "Pass a function with values from 0 to 1."
            )
        return chance

    def draw(self, u: Array, rng: "np.random.Generator") -> Array:
        return _native.core.bernoulli(self.probability(u), stream_from(rng)).reshape(u.shape)

    def _law(self) -> "Discrete":
        from ..quadrature.laws import Discrete
        from ..quadrature.mixtures import probabilities

        def density(y: Array, u: Array) -> Array:
            chance = self.probability(u)
            return np.where(y == 1, chance, 1 - chance)

        projection = self._projection().seen_by(self.probability)
        y = np.array([0.0, 1.0])
        return Discrete(y, *probabilities(density, y, projection, projection.panels()))

    def _fit_norm(self, y: Array) -> float:
        if not np.isin(y, (0, 1)).all():
            raise ValueError(f"y holds {y[~np.isin(y, (0, 1))][0]:g}. Pass only zeros and ones.")
        return super()._fit_norm(y)

    def _expectation(self, samples: int) -> Callable[[float, Callable[[Array], Array]], Array]:
        def expectation(norm: float, features: Callable[[Array], Array]) -> Array:
            law = self.with_norm(norm)._law()
            return features(law.y) @ law.p

        return expectation


class Logistic(Binary):
    """y = 1 with probability 1 / (1 + exp(-u - bias)), for a real u."""

    def __init__(
        self,
        bias: float = 0.0,
        *,
        norm: float = 1.0,
        field: Field = "real",
        breaks: ArrayLike | None = None,
    ) -> None:
        if field != "real":
            raise ValueError(f"field is {field!r}, but Logistic is real. Use Binary instead.")
        self.bias = as_number(bias, "bias")
        Model.__init__(self, norm=norm, breaks=breaks)

    def probability(self, u: Array) -> Array:
        if u.dtype.kind == "c":
            raise TypeError("u is complex, but Logistic takes a real u. Use Binary instead.")
        odds_against = -self.bias - u
        np.exp(np.minimum(odds_against, 700, out=odds_against), out=odds_against)
        odds_against += 1
        return np.reciprocal(odds_against, out=odds_against)

    def projections_with(self, outcome: int, m: int, rng: "np.random.Generator") -> Array:
        """u / norm for just those of m Gaussian rows that give this y, without drawing the rest.

        Rejection from a tilted normal: sigmoid(w) <= exp(tilt w) for any tilt from 0 to 1.
        """
        sign = 1 if outcome else -1
        bias = sign * self.bias
        tilt = min(max(-bias / self.norm**2, 0), 1)
        proposals = rng.binomial(m, math.exp(tilt * bias + (tilt * self.norm) ** 2 / 2))
        s = draw_normals((proposals,), np.dtype(float), stream_from(rng)) + tilt * self.norm
        w = self.norm * s + bias
        with np.errstate(over="ignore"):
            acceptance = 1 / (np.exp(tilt * w) + np.exp((tilt - 1) * w))
        return sign * s.compress(_native.core.bernoulli(acceptance, stream_from(rng)) != 0)

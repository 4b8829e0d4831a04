"""The models that come with the package."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._base.checks import as_number, as_numeric, as_real, check_callable, evaluate
from .._base.precision import in_double
from .._base.seeds import draw_normals, stream_from
from .._base.typing import Array, Elementwise, Field
from .base import Model


def intensity(u: Array) -> Array:
    """|u|^2, without a square root."""
    return u.real**2 + u.imag**2 if u.dtype.kind == "c" else u * u


class SingleIndex(Model):
    """y = link(u) + noise * N(0, 1).

    Parameters
    ----------
    link : callable
        A vectorised, real function of u.
    noise : float, default 0
        The standard deviation. Without noise y is certain, and its `density` is 1 or 0.
    norm, field, breaks
        As in `Model`.

    Examples
    --------
    >>> import numpy as np, specinit as si
    >>> si.models.SingleIndex(np.floor).measure([0.5, -0.5]).tolist()
    [0.0, -1.0]
    """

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
        """The mean of y, for a vector u."""
        return evaluate(self._link, u, "link(u)")

    def draw(self, u: Array, rng: np.random.Generator) -> Array:
        """As in `Model.draw`."""
        y = self.link(u)
        if not self.noise:
            return y
        noisy = draw_normals(y.shape, np.dtype(float), stream_from(rng))
        noisy *= self.noise
        noisy += y
        return noisy

    def density(self, y: ArrayLike, u: ArrayLike) -> Array:
        """The normal density of y about link(u), or without noise its probability."""
        y, mean = as_real(y, "y"), _at(self.link, u)
        if not self.noise:
            return np.isclose(y, mean, rtol=1e-12, atol=0).astype(float)
        return np.exp(-0.5 * ((y - mean) / self.noise) ** 2) / (math.sqrt(2 * math.pi) * self.noise)


class PhaseRetrieval(SingleIndex):
    """y = |u|^2 + noise * N(0, 1).

    Parameters
    ----------
    noise : float, default 0
        The standard deviation. Without noise y is certain, and its `density` is 1 or 0.
    norm, field, breaks
        As in `Model`.

    Examples
    --------
    >>> import specinit as si
    >>> round(si.theory.weak_threshold(si.models.PhaseRetrieval(field="complex")), 6)
    1.0
    """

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
        """|u|^2, for a vector u."""
        return intensity(u)


def has_intensity_link(model: SingleIndex) -> bool:
    """Whether the link is known to be |u|^2."""
    return type(model).link is PhaseRetrieval.link


class Poisson(Model):
    """y ~ Poisson(|u|^2): photon counts.

    Parameters
    ----------
    norm : float, default 1
        The length of the signal. An average measurement has norm**2 photons.
    field, breaks
        As in `Model`.

    Examples
    --------
    >>> import specinit as si
    >>> si.models.Poisson().density([0, 1], 1).round(4).tolist()
    [0.3679, 0.3679]
    """

    discrete = True
    support = (0, math.inf)

    def draw(self, u: Array, rng: np.random.Generator) -> Array:
        """As in `Model.draw`."""
        return np.asarray(rng.poisson(intensity(u)), float)

    def density(self, y: ArrayLike, u: ArrayLike) -> Array:
        """The probability of the count y."""
        from scipy.special import gammaln, xlogy

        y, mean = as_real(y, "y"), _at(intensity, u)
        is_count = (y >= 0) & (y == np.floor(y))
        count = np.where(is_count, y, 0)
        return np.where(is_count, np.exp(xlogy(count, mean) - mean - gammaln(count + 1)), 0)


class Binary(Model):
    """y = 1 with probability `probability(u)`, and otherwise 0.

    Parameters
    ----------
    probability : callable
        A vectorised function of u, with values from 0 to 1.
    norm, field, breaks
        As in `Model`.

    References
    ----------
    Y. M. Lu and G. Li, "Spectral Initialization for Nonconvex Estimation: High-Dimensional Limit
    and Phase Transitions", equations (17) to (19).

    Examples
    --------
    >>> import specinit as si
    >>> si.models.Binary(lambda u: abs(u) > 1).measure([0.5, -2]).tolist()
    [0.0, 1.0]
    """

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
        """The probability that y is 1, for a vector u."""
        with np.errstate(over="ignore"):
            chance = evaluate(self._probability, u, "probability(u)")
        if chance.size and not (chance.min() >= 0 and chance.max() <= 1):
            raise ValueError(
                f"probability(u) ranges from {chance.min():g} to {chance.max():g}. "
                "Pass a function with values from 0 to 1."
            )
        return chance

    def draw(self, u: Array, rng: np.random.Generator) -> Array:
        """As in `Model.draw`."""
        return _native.core.bernoulli(self.probability(u), stream_from(rng)).reshape(u.shape)

    def density(self, y: ArrayLike, u: ArrayLike) -> Array:
        """The probability of the outcome y."""
        y, chance = as_real(y, "y"), _at(self.probability, u)
        return np.where(y == 1, chance, np.where(y == 0, 1 - chance, 0))


class Logistic(Binary):
    """y = 1 with probability 1 / (1 + exp(-u - bias)), for a real u.

    Parameters
    ----------
    bias : float, default 0
        Without one, y says nothing about |u|, and so the spectral method finds nothing.
    norm, field, breaks
        As in `Model`. The field must be real.

    References
    ----------
    Y. M. Lu and G. Li, "Spectral Initialization for Nonconvex Estimation: High-Dimensional Limit
    and Phase Transitions", equation (20).

    Examples
    --------
    >>> import specinit as si
    >>> round(si.theory.weak_threshold(si.models.Logistic(-6, norm=3)), 2)
    3.21
    """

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
        super().__init__(self.probability, norm=norm, breaks=breaks)

    def probability(self, u: Array) -> Array:
        """The probability that y is 1, for a vector u."""
        if u.dtype.kind == "c":
            raise TypeError("u is complex, but Logistic takes a real u. Use Binary instead.")
        odds_against = -self.bias - u
        np.exp(np.minimum(odds_against, 700, out=odds_against), out=odds_against)  # inf at 710
        odds_against += 1
        return np.reciprocal(odds_against, out=odds_against)


def _at(function: Elementwise, u: ArrayLike) -> Array:
    """A function of vectors, at projections of any shape."""
    array = as_numeric(u, "u")
    return function(array.astype(in_double(array.dtype)).ravel()).reshape(array.shape)

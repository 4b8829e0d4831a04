"""The base class of all measurement models."""

from __future__ import annotations

import copy
import inspect
import math
from abc import ABC, abstractmethod
from typing import Any, Self, TypeGuard, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import (
    as_number,
    as_numeric,
    as_points,
    as_real,
    as_returned,
    check_choice,
    check_finite,
)
from .._base.precision import in_double
from .._base.seeds import Purpose, generator_for
from .._base.typing import Array, Field, Seed

Kind = TypeVar("Kind", bound="Model")


class Model(ABC):
    """The law of a real measurement y given the projection u = a^H x of a signal x.

    A subclass defines `draw`, and `density` if it is to be used with the theory. It may set any of
    the attributes on the class.

    Parameters
    ----------
    norm : float, default 1
        The length of x, and so the standard deviation of u under a Gaussian design.
    field : {"real", "complex"}
        That of a and x.
    breaks : array_like, optional
        Values of u at any feature so narrow that the theory might miss it: under 0.02 * norm.

    Attributes
    ----------
    norm, field, breaks
        As given.
    discrete : bool
        Whether y takes whole numbers or a few fixed values. `density` is then a probability.
    support : tuple of float
        `density` is called only with y in this range.
    atoms : array_like
        Values of a continuous y at which `density` is a probability, as where y is censored.

    Examples
    --------
    >>> import numpy as np, specinit as si
    >>> class Speckle(si.models.Model):
    ...     support = (0, np.inf)
    ...     def draw(self, u, rng):
    ...         return rng.exponential(0.2 + abs(u) ** 2)
    ...     def density(self, y, u):
    ...         return np.exp(-y / (0.2 + abs(u) ** 2)) / (0.2 + abs(u) ** 2)
    >>> si.theory.weak_threshold(Speckle()) < 2
    True
    """

    norm: float = 1.0
    field: Field = "real"
    discrete: bool = False
    support: tuple[float, float] = (-math.inf, math.inf)
    atoms: ArrayLike = ()
    breaks: ArrayLike = ()

    def __init__(
        self, *, norm: float = 1.0, field: Field = "real", breaks: ArrayLike | None = None
    ) -> None:
        check_choice(field, "field", ("real", "complex"))
        self.norm, self.field = as_number(norm, "norm", above=0), field
        if breaks is not None:
            self.breaks = tuple(as_points(breaks, "breaks").tolist())

    @abstractmethod
    def draw(self, u: Array, rng: np.random.Generator) -> Array:
        """One random y for each projection. Users call `measure`, which checks both.

        Parameters
        ----------
        u : ndarray
            A vector of projections, which may be overwritten.
        rng : numpy.random.Generator
            The only source of randomness to use.

        Returns
        -------
        ndarray
            Real, in the shape of u.

        Examples
        --------
        >>> import numpy as np, specinit as si
        >>> si.models.PhaseRetrieval().draw(np.array([-2.0]), np.random.default_rng(0)).tolist()
        [4.0]
        """

    def density(self, y: Array, u: Array) -> Array:
        """The density f(y | u), or the probability of y where it has one of its own.

        Parameters
        ----------
        y, u : ndarray
            Vectors of one length. The built-in models take anything that broadcasts.

        Returns
        -------
        ndarray
            One value for each pair.

        Examples
        --------
        >>> import specinit as si
        >>> si.models.Logistic().density([0, 1, 2], 0).tolist()
        [0.5, 0.5, 0.0]
        """
        raise lacks_density(self)

    def measure(self, u: ArrayLike, *, seed: Seed = None) -> Array:
        """Random measurements of some projections.

        Parameters
        ----------
        u : array_like
            The projections A @ x, of any shape.
        seed : int, SeedSequence, Generator or None
            For the noise.

        Returns
        -------
        ndarray
            y, in the shape of u.

        Examples
        --------
        >>> import specinit as si
        >>> si.models.PhaseRetrieval().measure([1, -2, 3j]).tolist()
        [1.0, 4.0, 9.0]
        """
        array = as_numeric(u, "u")
        check_finite(array, "u")
        flat = array.astype(in_double(array.dtype)).ravel()
        return checked_draw(self, flat, generator_for(seed, Purpose.NOISE)).reshape(array.shape)

    def fit_norm(self, y: ArrayLike) -> float:
        """The signal's length, estimated from y alone under a standard Gaussian design.

        Parameters
        ----------
        y : array_like
            The measurements. If they do not determine the length, a ValueError is raised.

        Returns
        -------
        float
            The norm, for `with_norm`.

        Examples
        --------
        >>> import specinit as si
        >>> si.models.Poisson().fit_norm([3, 4, 5])
        2.0
        """
        from .norms import fit_norm

        values = as_real(y, "y").ravel()
        check_finite(values, "y")
        if len(values) == 0:
            raise ValueError("y is empty. Pass the measurements.")
        return fit_norm(self, values)

    def with_norm(self, norm: float) -> Self:
        """The same model for a signal of another length.

        Parameters
        ----------
        norm : float
            The new length.

        Returns
        -------
        Model
            A copy.

        Examples
        --------
        >>> import specinit as si
        >>> si.models.Poisson().with_norm(5)
        Poisson(norm=5.0, field='real')
        """
        model = copy.copy(self)
        object.__setattr__(model, "norm", as_number(norm, "norm", above=0))
        return model

    def __repr__(self) -> str:
        state = {name.lstrip("_"): value for name, value in vars(self).items()}
        arguments = (
            f"{name}={getattr(state[name], '__name__', None) or repr(state[name])}"
            for name in inspect.signature(type(self)).parameters
            if name in state
        )
        return f"{type(self).__name__}({', '.join(arguments)})"


def check_model(model: Any) -> None:
    """Refuse anything but an instance of Model."""
    if not isinstance(model, Model):
        raise TypeError(
            f"model is {model!r}. Pass an instance of a Model, such as models.PhaseRetrieval()."
        )


def checked_draw(model: Model, u: Array, rng: np.random.Generator) -> Array:
    """`model.draw`, with its result checked. It may overwrite u."""
    y = as_returned(model.draw(u, rng), u, "The model's y")
    check_finite(y, "The model's y", "Check its link or its draw.")
    return y


def projection_dtype(model: Model) -> np.dtype[Any]:
    """float64 or complex128."""
    return np.dtype(complex if model.field == "complex" else float)


def draws_like(model: Model, kind: type[Kind]) -> TypeGuard[Kind]:
    """Whether the model has the law of this class. A subclass may have replaced it."""
    own = type(model)
    return isinstance(model, kind) and own.draw is kind.draw and own.density is kind.density


def lacks_density(model: Model) -> NotImplementedError:
    """The error for a model that the theory cannot use."""
    return NotImplementedError(
        f"The theory needs the density of {type(model).__name__}. Define density(self, y, u)."
    )

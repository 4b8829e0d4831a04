import copy
import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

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

if TYPE_CHECKING:
    from ..quadrature.laws import Law
    from ..quadrature.projection import Projection


class Model(ABC):
    """The law of a real measurement y given u = a^H x, for a signal x of length `norm`.

    A subclass defines `draw`, and `density` if it is to be used with the theory.
    """

    norm: float = 1.0
    field: Field = "real"
    discrete: bool = False
    """Whether y takes whole numbers or a few fixed values. `density` is then a probability."""
    support: tuple[float, float] = (-math.inf, math.inf)
    """`density` is called only with y in this range."""
    atoms: ArrayLike = ()
    """Values of a continuous y at which `density` is a probability, as where y is censored."""
    breaks: ArrayLike = ()
    """Values of u at any feature so narrow that the theory might miss it: under 0.02 * norm."""

    def __init_subclass__(cls) -> None:
        # A parent's shortcuts describe the parent's law, not one that replaces it.
        if {"draw", "density"} & vars(cls).keys():
            for shortcut in {"_law", "_fit_norm", "_expectation"} - vars(cls).keys():
                setattr(cls, shortcut, getattr(Model, shortcut))

    def __init__(
        self, *, norm: float = 1.0, field: Field = "real", breaks: ArrayLike | None = None
    ) -> None:
        check_choice(field, "field", ("real", "complex"))
        self.norm, self.field = as_number(norm, "norm", above=0), field
        if breaks is not None:
            self.breaks = tuple(as_points(breaks, "breaks").tolist())

    @abstractmethod
    def draw(self, u: Array, rng: "np.random.Generator") -> Array:
        """One random y for each entry of the vector u."""

    def density(self, y: Array, u: Array) -> Array:
        """f(y | u), for vectors y and u of one length."""
        raise NotImplementedError(
            f"The theory needs the density of {type(self).__name__}. Define density(self, y, u)."
        )

    def measure(self, u: ArrayLike, *, seed: Seed = None) -> Array:
        """Measurements of the projections u = A @ x, in their shape."""
        array = as_numeric(u, "u")
        check_finite(array, "u")
        flat = array.astype(in_double(array.dtype)).ravel()
        return self._measure(flat, generator_for(seed, Purpose.NOISE)).reshape(array.shape)

    def fit_norm(self, y: ArrayLike) -> float:
        """The signal's length, estimated from y alone under a standard Gaussian design.

        Raises ValueError if these measurements do not determine it.
        """
        values = as_real(y, "y").ravel()
        check_finite(values, "y")
        if len(values) == 0:
            raise ValueError("y is empty. Pass the measurements.")
        return self._fit_norm(values)

    def with_norm(self, norm: float) -> Self:
        """The same model for a signal of another length."""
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

    def _measure(self, u: Array, rng: "np.random.Generator") -> Array:
        """`draw` with its result checked. It may overwrite u."""
        y = as_returned(self.draw(u, rng), u, "The model's y")
        check_finite(y, "The model's y", "Check its link or its draw.")
        return y

    def _law(self) -> "Law":
        from ..quadrature.mixtures import from_density

        def draw(u: Array) -> Array:
            return self.measure(u, seed=0)

        def density(y: Array, u: Array) -> Array:
            with np.errstate(all="ignore"):
                values = as_real(self.density(y, u), "density(y, u)")
            return np.nan_to_num(values, nan=0, posinf=0)

        atoms = as_points(self.atoms, "atoms")
        return from_density(density, draw, self._projection(), self.discrete, self.support, atoms)

    def _projection(self) -> "Projection":
        from ..quadrature.projection import Projection

        breaks = as_points(self.breaks, "breaks")
        return Projection.in_all_directions(self.norm, self.field, breaks)

    def _fit_norm(self, y: Array) -> float:
        from .norms import match_moments

        return match_moments(y, self._expectation(len(y)))

    def _expectation(self, samples: int) -> Callable[[float, Callable[[Array], Array]], Array]:
        """A function from a norm and features f to E f(y). Here by simulation, on fixed draws."""
        from .norms import evenly_spread_normals

        s = evenly_spread_normals(min(max(4 * samples, 20_000), 200_000), self.field)

        def expectation(norm: float, features: Callable[[Array], Array]) -> Array:
            y = self.with_norm(norm).measure(norm * s, seed=0)
            return features(y).mean(axis=-1)

        return expectation

    @property
    def _dtype(self) -> np.dtype[Any]:
        return np.dtype(complex if self.field == "complex" else float)


def check_model(model: Any) -> None:
    if not isinstance(model, Model):
        raise TypeError(
            f"model is {model!r}. Pass an instance of a Model, such as models.PhaseRetrieval()."
        )

"""Preprocessing functions T, which turn measurements into weights.

Any vectorised, elementwise function of y will do as T. These are the usual ones.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._base.checks import as_number, as_real, check_choice
from ._base.typing import Array, Field
from .models.base import Model, check_model

if TYPE_CHECKING:
    from .quadrature.laws import Law

__all__ = ["Clip", "Identity", "MondelliMontanari", "Optimal", "Subset", "Truncate", "optimal"]


class Preprocessor(ABC):
    """A T that is known to be elementwise, and finite wherever y is."""

    def __call__(self, y: ArrayLike) -> Array:
        array = as_real(y, "y")
        if array.ndim == 1:
            return self._weights(array)
        return self._weights(array.ravel()).reshape(array.shape)[()]

    @abstractmethod
    def _weights(self, y: Array) -> Array:
        """T(y) for a contiguous float64 vector, which is left unchanged."""


def is_built_in(T: Any) -> TypeGuard[Preprocessor]:
    """Whether T is one of the functions here. A subclass is a user's function like any other."""
    return isinstance(T, Preprocessor) and type(T).__module__ == __name__


@dataclass(frozen=True)
class Identity(Preprocessor):
    """T(y) = y"""

    def _weights(self, y: Array) -> Array:
        return y


@dataclass(frozen=True)
class _Thresholded(Preprocessor):
    t: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "t", as_number(self.t, "t"))


class Truncate(_Thresholded):
    """T(y) = y where y < t, and 0 elsewhere."""

    def _weights(self, y: Array) -> Array:
        return _native.core.truncate(y, self.t)


class Subset(_Thresholded):
    """T(y) = 1 where y > t, and 0 elsewhere."""

    def _weights(self, y: Array) -> Array:
        return (y > self.t).astype(float)


class Clip(_Thresholded):
    """T(y) = min(y, t)"""

    def _weights(self, y: Array) -> Array:
        return np.minimum(y, self.t)


@dataclass(frozen=True)
class MondelliMontanari(Preprocessor):
    """T(y) = (v - 1) / (v + sqrt(f alpha) - 1), with v = max(y, 0) / norm**2.

    f is 2 for a real signal and 1 for a complex one, and f alpha must exceed 1.
    """

    alpha: float
    field: Field = "real"
    norm: float = 1.0

    def __post_init__(self) -> None:
        check_choice(self.field, "field", ("real", "complex"))
        object.__setattr__(self, "alpha", as_number(self.alpha, "alpha", above=1 / self._factor))
        object.__setattr__(self, "norm", as_number(self.norm, "norm", above=0))

    @property
    def _factor(self) -> int:
        return 2 if self.field == "real" else 1

    def _weights(self, y: Array) -> Array:
        root, unit = math.sqrt(self._factor * self.alpha), self.norm**2
        return _native.core.linear_fraction(y, zero=unit, pole=(1 - root) * unit)


@dataclass(frozen=True, eq=False)
class Optimal(Preprocessor):
    """T(y) = max(1 - 1 / E[v | y], -floor), with v = |u / norm|^2. Made by `optimal`."""

    model: Model
    floor: float
    law: "Law" = field(repr=False)

    def _weights(self, y: Array) -> Array:
        from .quadrature.optimum import best_weights

        return best_weights(self.law, y, self.floor)


def optimal(model: Model, *, floor: float | None = None) -> Optimal:
    """The T with the highest rho at every sampling ratio, bounded below by -floor.

    The default floor is the shallowest that keeps rho within 1% of the best possible, from 1.05
    times the weak threshold upward.
    """
    from .models.laws import law_of
    from .quadrature.optimum import best_atoms, lowest_threshold, shallowest_floor

    check_model(model)
    law = law_of(model)
    atoms = best_atoms(law)
    if lowest_threshold(atoms) == math.inf:
        raise ValueError(
            f"No T works for {model!r}: y says nothing about |u|, which is all that D can see. "
            "If y rises with u, the linear estimate A.T @ y finds the signal."
        )
    depth = shallowest_floor(atoms) if floor is None else as_number(floor, "floor", above=0)
    return Optimal(model, depth, law)

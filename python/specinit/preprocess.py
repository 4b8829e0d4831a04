"""Preprocessing functions T, which turn measurements into weights.

Any vectorised, elementwise function of y will do as T. These are the usual ones.
"""

from __future__ import annotations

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
        """The weights T(y), in the shape of y."""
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
    """T(y) = y. For intensities it is unbounded, and so does poorly at large n.

    Examples
    --------
    >>> import specinit as si
    >>> si.preprocess.Identity()([1, 5]).tolist()
    [1.0, 5.0]
    """

    def _weights(self, y: Array) -> Array:
        return y


@dataclass(frozen=True)
class _Thresholded(Preprocessor):
    t: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "t", as_number(self.t, "t"))


class Truncate(_Thresholded):
    """T(y) = y where y < t, and 0 elsewhere.

    Parameters
    ----------
    t : float
        The threshold, in the units of y. For intensities it should scale as norm**2.

    References
    ----------
    Y. M. Lu and G. Li, "Spectral Initialization for Nonconvex Estimation: High-Dimensional Limit
    and Phase Transitions", equation (21).

    Examples
    --------
    >>> import specinit as si
    >>> si.preprocess.Truncate(3)([1, 5]).tolist()
    [1.0, 0.0]
    """

    def _weights(self, y: Array) -> Array:
        return _native.core.truncate(y, self.t)


class Subset(_Thresholded):
    """T(y) = 1 where y > t, and 0 elsewhere.

    Parameters
    ----------
    t : float
        The threshold, in the units of y. For intensities it should scale as norm**2.

    References
    ----------
    Y. M. Lu and G. Li, "Spectral Initialization for Nonconvex Estimation: High-Dimensional Limit
    and Phase Transitions", equation (22).

    Examples
    --------
    >>> import specinit as si
    >>> si.preprocess.Subset(3)([1, 5]).tolist()
    [0.0, 1.0]
    """

    def _weights(self, y: Array) -> Array:
        return (y > self.t).astype(float)


class Clip(_Thresholded):
    """T(y) = min(y, t).

    Parameters
    ----------
    t : float
        The threshold, in the units of y. For intensities it should scale as norm**2.

    Examples
    --------
    >>> import specinit as si
    >>> si.preprocess.Clip(3)([1, 5]).tolist()
    [1.0, 3.0]
    """

    def _weights(self, y: Array) -> Array:
        return np.minimum(y, self.t)


@dataclass(frozen=True)
class MondelliMontanari(Preprocessor):
    """T(y) = (v - 1) / (v + sqrt(f alpha) - 1), with v = max(y, 0) / norm**2.

    For noiseless intensities it works at every ratio at which any T does. f is 2 for a real signal
    and 1 for a complex one.

    Parameters
    ----------
    alpha : float
        The sampling ratio m / n. f alpha must exceed 1.
    field : {"real", "complex"}
        That of the signal.
    norm : float, default 1
        The length of the signal.

    References
    ----------
    M. Mondelli and A. Montanari, "Fundamental Limits of Weak Recovery with Applications to Phase
    Retrieval", arXiv:1708.05932.

    Examples
    --------
    >>> import specinit as si
    >>> si.preprocess.MondelliMontanari(alpha=8)([1, 5]).tolist()
    [0.0, 0.5]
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
    """T(y) = max(1 - 1 / E[v | y], -floor), with v = |u / norm|^2. Made by `optimal`.

    Attributes
    ----------
    model : Model
        The model for which it is the best T.
    floor : float
        How far below zero it may go.
    law : object
        The joint law of y and v, which only the theory reads.

    Examples
    --------
    >>> import specinit as si
    >>> T = si.preprocess.optimal(si.models.PhaseRetrieval(), floor=4)
    >>> T([0, 2]).round(9).tolist()
    [-4.0, 0.5]
    """

    model: Model
    floor: float
    law: Law = field(repr=False)

    def _weights(self, y: Array) -> Array:
        from .quadrature.optimum import best_weights

        return best_weights(self.law, y, self.floor)


def optimal(model: Model, *, floor: float | None = None, design: str = "gaussian") -> Optimal:
    """The T whose estimate is best aligned with the signal, at every sampling ratio.

    Parameters
    ----------
    model : Model
        The law of y, with the right norm.
    floor : float, optional
        T is bounded below by -floor, since very negative weights slow the eigen-solver. The default
        is the shallowest that keeps the squared cosine within 1% of the best possible, from 1.05
        times the weak threshold upward.
    design : {"gaussian", "orthonormal", "whitened"}
        The law of A, as in `theory.Asymptotics`. Only the default floor depends on it.

    Returns
    -------
    Optimal
        The function T.

    References
    ----------
    W. Luo, W. Alghamdi and Y. M. Lu, "Optimal Spectral Initialization for Signal Recovery with
    Applications to Phase Retrieval", arXiv:1811.04420.

    Examples
    --------
    >>> import specinit as si
    >>> model = si.models.Poisson(norm=5)
    >>> A, y, x = si.sample(model, n=100, m=2000, seed=0)
    >>> si.squared_cosine(si.estimate(A, y, si.preprocess.optimal(model)).vector, x) > 0.9
    True
    """
    from .models.laws import law_of
    from .quadrature.designs import design_named
    from .quadrature.optimum import best_atoms, lowest_threshold, shallowest_floor

    check_model(model)
    matrix, law = design_named(design), law_of(model)
    atoms = best_atoms(law)
    if lowest_threshold(atoms) == math.inf:
        raise ValueError(
            f"No T works for {model!r}: y says nothing about |u|, which is all that D can see. "
            "If y rises with u, the linear estimate A.T @ y finds the signal."
        )
    depth = shallowest_floor(atoms, matrix) if floor is None else as_number(floor, "floor", above=0)
    return Optimal(model, depth, law)

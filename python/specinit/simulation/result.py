"""What `simulate` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .._base.caching import cached_property
from .._base.typing import Array, Elementwise
from ..models import Model

if TYPE_CHECKING:
    from ..theory import Asymptotics

_QUANTITIES = "rho", "lambda1", "lambda2"


@dataclass(frozen=True, eq=False)
class Summary:
    """A statistic over the trials of a `Simulation`.

    Attributes
    ----------
    rho, lambda1, lambda2 : ndarray
        One value for each sampling ratio.

    Examples
    --------
    >>> import specinit as si
    >>> found = si.simulate(si.models.PhaseRetrieval(), si.preprocess.Clip(3), n=200, alpha=[2, 8])
    >>> found.mean.rho.shape
    (2,)
    """

    rho: Array
    lambda1: Array
    lambda2: Array


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """The trials of `simulate`. Printing it gives a table beside the theory.

    Attributes
    ----------
    model, T, n, design
        As they were given.
    method : str
        "reduced" or "explicit".
    alpha : ndarray
        The sampling ratios m / n.
    rho : ndarray
        The squared cosine between the estimate and the signal, shaped (ratios, trials).
    lambda1, lambda2 : ndarray
        The top two eigenvalues of D, in that shape. The second is NaN if k was 1.

    Examples
    --------
    >>> import specinit as si
    >>> found = si.simulate(si.models.PhaseRetrieval(), si.preprocess.Clip(3), n=200, alpha=[2, 8])
    >>> found.rho.shape
    (2, 16)
    """

    model: Model
    T: Elementwise
    n: int
    method: str
    alpha: Array
    rho: Array
    lambda1: Array
    lambda2: Array
    design: str = "gaussian"

    @cached_property
    def mean(self) -> Summary:
        """Means over the trials in which each quantity is defined."""
        return Summary(*(mean_of(getattr(self, name)) for name in _QUANTITIES))

    @cached_property
    def std(self) -> Summary:
        """Sample standard deviations between trials."""
        return Summary(*(spread_of(getattr(self, name)) for name in _QUANTITIES))

    @cached_property
    def theory(self) -> Asymptotics | None:
        """The limit for this model and T, or None where there is none, as for an unbounded T."""
        from ..theory import Asymptotics

        try:
            return Asymptotics(self.model, self.T, design=self.design)
        except (ValueError, NotImplementedError):
            return None

    def columns(self) -> dict[str, Array]:
        """One row for each trial, ready for `pandas.DataFrame`.

        Returns
        -------
        dict of ndarray
            The columns alpha, trial, rho, lambda1 and lambda2.

        Examples
        --------
        >>> import specinit as si
        >>> found = si.simulate(si.models.Poisson(), si.preprocess.Clip(3), n=50, alpha=2)
        >>> list(found.columns())
        ['alpha', 'trial', 'rho', 'lambda1', 'lambda2']
        """
        ratios, trials = self.rho.shape
        labels = {"alpha": self.alpha.repeat(trials), "trial": np.tile(np.arange(trials), ratios)}
        return labels | {name: getattr(self, name).flatten() for name in _QUANTITIES}

    def __repr__(self) -> str:
        ratios, trials = self.rho.shape
        return f"Simulation(n={self.n}, {ratios} ratios x {trials} trials, method={self.method!r})"

    def __str__(self) -> str:
        limit = self.theory and self.theory.predict(self.alpha)
        columns = [["alpha", *(f"{ratio:g}" for ratio in self.alpha)]]
        for name in _QUANTITIES[: 2 if np.isnan(self.lambda2).all() else 3]:
            pairs = zip(getattr(self.mean, name), getattr(self.std, name), strict=True)
            columns.append([name, *(f"{mean:#.4g} +- {std:#.2g}" for mean, std in pairs)])
            if limit:
                columns.append(["theory", *(f"{value:#.4g}" for value in getattr(limit, name))])
        aligned = [[cell.rjust(max(map(len, column))) for cell in column] for column in columns]
        return "\n".join([repr(self), *map("  ".join, zip(*aligned, strict=True))])


def mean_of(trials: Array) -> Array:
    """That of each row, without its NaN."""
    return np.ma.masked_invalid(trials).mean(axis=1).filled(np.nan)


def spread_of(trials: Array) -> Array:
    """The sample standard deviation of each row, without its NaN."""
    return np.ma.masked_invalid(trials).std(axis=1, ddof=1).filled(np.nan)

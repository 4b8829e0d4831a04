"""The best that any T can do, and the best member of a family."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import as_number, as_real
from .._base.typing import Array, Elementwise
from ..models.base import Model, check_model
from ..models.laws import law_of
from ..quadrature.atoms import atoms_of
from ..quadrature.designs import design_named
from ..quadrature.equations import Equations
from ..quadrature.laws import Discrete, Law
from ..quadrature.optimum import best_atoms, lowest_threshold

Member = TypeVar("Member", bound=Elementwise)

_HOPELESS = 1e3  # the loss of a member that has no transition


def weak_threshold(model: Model, *, design: str = "gaussian") -> float:
    """The least m / n at which any T gives an estimate that is aligned with the signal.

    Parameters
    ----------
    model : Model
        The law of y.
    design : {"gaussian", "orthonormal", "whitened"}
        The law of A, as in `Asymptotics`.

    Returns
    -------
    float
        1 / E (E[v | y] - 1)^2 for v = |u / norm|^2, and 1 more if the design is not Gaussian.
        It is infinite if no T works.

    References
    ----------
    W. Luo, W. Alghamdi and Y. M. Lu, "Optimal Spectral Initialization for Signal Recovery with
    Applications to Phase Retrieval", arXiv:1811.04420.

    Examples
    --------
    >>> import specinit as si
    >>> round(si.theory.weak_threshold(si.models.PhaseRetrieval()), 6)
    0.5
    """
    check_model(model)
    return design_named(design).least_ratio + lowest_threshold(best_atoms(law_of(model)))


def optimal_rho(model: Model, alpha: ArrayLike, *, design: str = "gaussian") -> Any:
    """The highest limiting squared cosine that any T reaches.

    Parameters
    ----------
    model : Model
        The law of y.
    alpha : array_like
        Sampling ratios m / n.
    design : {"gaussian", "orthonormal", "whitened"}
        The law of A, as in `Asymptotics`.

    Returns
    -------
    float or ndarray
        Shaped like alpha. It is 0 up to the weak threshold.

    References
    ----------
    W. Luo, W. Alghamdi and Y. M. Lu, "Optimal Spectral Initialization for Signal Recovery with
    Applications to Phase Retrieval", arXiv:1811.04420.

    Examples
    --------
    >>> import specinit as si
    >>> (si.theory.optimal_rho(si.models.PhaseRetrieval(), [0.4, 4]) > 0.8).tolist()
    [False, True]
    """
    check_model(model)
    matrix = design_named(design)
    ratios, atoms = matrix.ratios(alpha), best_atoms(law_of(model))
    rho = Equations(atoms, matrix).predict(ratios.ravel())[0].reshape(ratios.shape)
    return np.where(ratios > matrix.least_ratio + lowest_threshold(atoms), rho, 0)[()]


def tune(
    model: Model,
    family: Callable[[float], Member],
    *,
    alpha: float | None = None,
    bounds: tuple[float, float] | None = None,
    design: str = "gaussian",
) -> Member:
    """The best member of a family of functions T.

    Parameters
    ----------
    model : Model
        The law of y.
    family : callable
        From a number t to a T, as `preprocess.Truncate` is.
    alpha : float, optional
        The ratio m / n at which to seek the highest squared cosine. By default, the lowest
        critical ratio is sought.
    bounds : tuple of float, optional
        The least and greatest t. By default, the range of y.
    design : {"gaussian", "orthonormal", "whitened"}
        The law of A, as in `Asymptotics`.

    Returns
    -------
    callable
        family(t), for the best t.

    Examples
    --------
    >>> import specinit as si
    >>> round(si.theory.tune(si.models.PhaseRetrieval(), si.preprocess.Truncate).t, 2)
    7.12
    """
    from scipy.optimize import minimize_scalar

    check_model(model)
    matrix = design_named(design)
    ratio = None if alpha is None else as_number(alpha, "alpha", above=matrix.least_ratio)
    law = law_of(model)

    def loss_of(T: Elementwise) -> float:
        equations = Equations(atoms_of(law, T, least_tau=matrix.least_tau), matrix)
        if len(equations.critical_ratios) == 0:
            return _HOPELESS
        # Below the threshold rho is flat, and the distance to the threshold leads the search.
        shortfall = float(np.log(equations.critical_ratios[0] / (ratio or 1)))
        if ratio is None:
            return shortfall
        return -float(equations.predict(np.array([ratio]))[0][0]) or abs(shortfall)

    def loss(t: float) -> float:
        try:
            return loss_of(family(float(t)))
        except ValueError:
            return _HOPELESS

    grid = _candidates(law, bounds)
    losses = over_members(family, grid, loss_of, refused=_HOPELESS)
    at = int(losses.argmin())
    lower, upper = grid[max(at - 1, 0)], grid[min(at + 1, len(grid) - 1)]
    fit = minimize_scalar(loss, bounds=(lower, upper), options={"xatol": 1e-7 * (upper - lower)})
    finalists = [grid[at], fit.x]
    if isinstance(law, Discrete):
        # Between outcomes the loss may be flat, which stalls the search.
        near = np.searchsorted(law.y, fit.x) + np.arange(-8, 8)
        outcomes = np.unique(np.take(law.y, near, mode="clip"))
        finalists += [
            t
            for t in np.r_[outcomes, outcomes[:-1] + np.diff(outcomes) / 2]
            if grid[0] <= t <= grid[-1]
        ]
    best = min(finalists, key=loss)
    if loss(best) >= (_HOPELESS if ratio is None else 0):
        raise ValueError(
            f"No member of this family has rho above 0 for {model!r}"
            + ("." if ratio is None else f" at alpha = {ratio:g}.")
            + " Try other bounds, more measurements, or preprocess.optimal(model)."
        )
    return family(float(best))


def over_members(
    family: Callable[[float], Elementwise],
    thresholds: Array,
    score: Callable[[Elementwise], float],
    refused: float,
) -> Array:
    """score(family(t)) for each t. Some may be refused, as for leaving no weight, but not all."""
    scores, refusals = np.full(len(thresholds), refused), []
    for at, t in enumerate(thresholds.tolist()):
        try:
            if not (callable(family) and callable(member := family(t))):
                raise TypeError(
                    f"family is {family!r}. Pass a function of t, such as preprocess.Truncate."
                )
            scores[at] = score(member)
        except ValueError as refusal:
            refusals.append(refusal)
    if len(refusals) == len(thresholds) > 0:
        raise refusals[-1]
    return scores


def _candidates(law: Law, bounds: tuple[float, float] | None) -> Array:
    if bounds is not None:
        ends = as_real(bounds, "bounds")
        if ends.shape != (2,) or not -np.inf < ends[0] < ends[1] < np.inf:
            raise ValueError(f"bounds is {bounds!r}. Pass finite (lowest, highest) values of t.")
        return (np.geomspace if ends[0] > 0 else np.linspace)(ends[0], ends[1], 25)
    # Quantiles evenly spread in log-odds, most densely where thresholds usually lie.
    levels = law.quantiles(1 / (1 + np.exp(-np.r_[-9:-3:2, -3:7:0.5, 7:20:2])))
    levels = np.unique(levels)
    if isinstance(law, Discrete):
        levels = np.union1d(levels, np.r_[levels[:-1] + np.diff(levels) / 2, levels[-1] + 1])
    return levels

"""Figures, on Matplotlib. Each function draws on `ax`, or on a new figure, and returns the axes.

Lines are the theory. Markers are the means of simulated trials, with one standard deviation.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._base.checks import as_numeric, as_ratios, as_real
from ._base.typing import Array, Elementwise
from .models import Model
from .quadrature.designs import design_named
from .recovery import Outcome
from .simulation import Simulation
from .simulation.result import mean_of, spread_of
from .theory import Asymptotics, Prediction, linear_rho, optimal_rho, refined_rho, weak_threshold
from .theory.best import over_members

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
    from matplotlib.ticker import LogLocator
except ModuleNotFoundError as error:
    raise ImportError("specinit.plot needs Matplotlib: pip install matplotlib") from error

__all__ = [
    "convergence",
    "critical_ratio",
    "eigenvalues",
    "gap",
    "rho",
    "sample_complexity",
    "spectrum",
]

_RATIO = r"sampling ratio $\alpha = m/n$"


def rho(
    source: Simulation | Asymptotics,
    *,
    alpha: ArrayLike | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The squared cosine against the sampling ratio, with a dotted line at each critical ratio.

    Parameters
    ----------
    source : Simulation or Asymptotics
        Trials, which are drawn with their theory, or the theory alone.
    alpha : array_like, optional
        The sampling ratios m / n that the theory's line should span.
    label : str, optional
        For the legend.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> import specinit as si
    >>> limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), si.preprocess.Truncate(3))
    >>> ax = si.plot.rho(limit, alpha=[1, 30])
    """
    ax = _axes(ax, _RATIO, r"squared cosine $\rho$")
    _draw(ax, source, alpha, lambda values: values.rho, label)
    ax.set_ylim(-0.02, 1.02)
    return _with_legend(ax)


def eigenvalues(
    source: Simulation | Asymptotics,
    *,
    alpha: ArrayLike | None = None,
    inset: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """The top two eigenvalues of D against the sampling ratio.

    Parameters
    ----------
    source : Simulation or Asymptotics
        Trials, which are drawn with their theory, or the theory alone.
    alpha : array_like, optional
        The sampling ratios m / n that the theory's line should span.
    inset : bool, default True
        Whether to show their gap in an inset.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> import specinit as si
    >>> limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), si.preprocess.Truncate(3))
    >>> ax = si.plot.eigenvalues(limit)
    """
    ax = _axes(ax, _RATIO, "eigenvalue")
    _draw(ax, source, alpha, lambda values: values.lambda1, r"$\lambda_1$")
    _draw(ax, source, alpha, lambda values: values.lambda2, r"$\lambda_2$", marker="s", mark=False)
    if inset:
        low, high = ax.get_ylim()
        ax.set_ylim(low, high + (high - low) * _room_for_inset(ax))
        small = gap(source, alpha=alpha, ax=ax.inset_axes((0.55, 0.56, 0.42, 0.4)))
        small.set_xlabel(r"$\alpha$", labelpad=0, fontsize="small")
        small.set_ylabel(r"$\lambda_1 - \lambda_2$", labelpad=1, fontsize="small")
        small.tick_params(labelsize="small")
    return _with_legend(ax, "lower left")


def gap(
    source: Simulation | Asymptotics,
    *,
    alpha: ArrayLike | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """lambda1 - lambda2 against the sampling ratio. It opens at the critical ratio.

    Parameters
    ----------
    source : Simulation or Asymptotics
        Trials, which are drawn with their theory, or the theory alone.
    alpha : array_like, optional
        The sampling ratios m / n that the theory's line should span.
    label : str, optional
        For the legend.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> import specinit as si
    >>> limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), si.preprocess.Truncate(3))
    >>> ax = si.plot.gap(limit)
    """
    ax = _axes(ax, _RATIO, r"gap $\lambda_1 - \lambda_2$")
    _draw(ax, source, alpha, lambda values: values.lambda1 - values.lambda2, label)
    return _with_legend(ax)


def critical_ratio(
    model: Model,
    family: Callable[[float], Elementwise],
    t: ArrayLike,
    *,
    design: str = "gaussian",
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The first critical ratio of family(t) against t, with a dot at the lowest.

    Parameters
    ----------
    model : Model
        The law of y.
    family : callable
        From a number t to a T, as `preprocess.Truncate` is.
    t : array_like
        The values to draw.
    design : {"gaussian", "orthonormal", "whitened"}
        The law of A, as in `theory.Asymptotics`.
    label : str, optional
        For the legend.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> import specinit as si
    >>> ax = si.plot.critical_ratio(si.models.PhaseRetrieval(), si.preprocess.Subset, [1, 2, 4])
    """
    thresholds = as_real(t, "t").ravel()

    def first_ratio(T: Elementwise) -> float:
        return float(np.append(Asymptotics(model, T, design=design).critical_ratios, np.nan)[0])

    ratios = over_members(family, thresholds, first_ratio, refused=np.nan)
    ax = _axes(ax, "threshold $t$", r"critical ratio $\alpha_c$")
    (line,) = ax.plot(thresholds, ratios, label=label or getattr(family, "__name__", None))
    if np.isfinite(ratios).any():
        best = np.nanargmin(ratios)
        ax.plot(thresholds[best], ratios[best], "o", color=line.get_color(), markersize=4)
    ax.set_yscale("log")
    ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter("")
    return _with_legend(ax)


def sample_complexity(
    model: Model,
    *,
    alpha: ArrayLike | None = None,
    design: str = "gaussian",
    ax: Axes | None = None,
) -> Axes:
    """How many measurements it takes: the best linear, spectral and refined rho against m / n.

    Parameters
    ----------
    model : Model
        The law of y.
    alpha : array_like, optional
        The sampling ratios m / n that the lines should span. By default they go to ten, or to
        five times the weak threshold if that is more.
    design : {"gaussian", "orthonormal", "whitened"}
        The law of A, as in `theory.Asymptotics`.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> import specinit as si
    >>> ax = si.plot.sample_complexity(si.models.Logistic(-2, norm=3))
    """
    if alpha is None:
        threshold = weak_threshold(model, design=design)
        alpha = [0.05, max(10, 5 * threshold) if threshold < np.inf else 10]
    ratios = _grid_over(alpha, design)
    curves = {"linear": linear_rho, "spectral": optimal_rho, "refined": refined_rho}
    values = {label: curve(model, ratios, design=design) for label, curve in curves.items()}
    ax = _axes(ax, _RATIO, r"squared cosine $\rho$")
    for label, style in zip(values, (":", "--", "-"), strict=True):
        ax.plot(ratios, values[label], style, linewidth=1.4, label=label)
    ax.set_ylim(-0.02, 1.02)
    return _with_legend(ax)


def spectrum(
    values: ArrayLike, limit: Asymptotics, alpha: float, *, bins: int = 50, ax: Axes | None = None
) -> Axes:
    """A histogram of the eigenvalues of D, against their limiting density.

    Parameters
    ----------
    values : array_like
        The eigenvalues, or the matrix D itself.
    limit : Asymptotics
        The theory for the model and T behind D.
    alpha : float
        The sampling ratio m / n.
    bins : int, default 50
        For the histogram.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> import specinit as si
    >>> limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), si.preprocess.Truncate(3))
    >>> A, y, _ = si.sample(limit.model, n=100, m=1000, seed=0)
    >>> ax = si.plot.spectrum(si.data_matrix(A, y, limit.T), limit, alpha=10)
    """
    _check_type(
        limit, "limit", Asymptotics, "an Asymptotics, which only a T that is bounded above has"
    )
    array = as_numeric(values, "values")
    found = np.linalg.eigvalsh(array) if array.ndim == 2 else as_real(array, "values").ravel()
    count, largest = len(found), found.max()
    predicted, rounding = limit.predict(alpha), 1e-6 * np.abs(found).max()
    # Eigenvalues that repeat are no part of the density.
    if limit.mass_at_zero(alpha) > 0:
        found = found[np.abs(found) > rounding]
    if predicted.tied:
        found = found[np.abs(found - limit.tau) > rounding]
    edges = np.linspace(found.min(), max(found.max(), predicted.lambda1), bins + 1)
    heights = np.histogram(found, edges)[0] / (count * (edges[1] - edges[0]))
    x = np.linspace(2 * edges[0] - edges[1], 2 * edges[-1] - edges[-2], 400)

    ax = _axes(ax, "eigenvalue", "density")
    ax.stairs(heights, edges, fill=True, alpha=0.4, label=f"$n = {count}$")
    ax.plot(x, limit.density(alpha, x), color="black", linewidth=1.2, label="limit")
    if predicted.rho > 0:
        ax.axvline(predicted.lambda1, color="C3", linestyle=":", label=r"predicted $\lambda_1$")
        ax.plot(largest, 0, "^", color="C3", clip_on=False, label="top eigenvalue")
    ax.set_ylim(0, 1.25 * heights.max())
    return _with_legend(ax)


def convergence(result: Outcome, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """A recovery's residual against the iteration.

    Parameters
    ----------
    result : Outcome
        What any recovery solver returned.
    label : str, optional
        For the legend.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    Axes
        Those that were drawn on.

    Examples
    --------
    >>> import specinit as si
    >>> A, y, _ = si.sample(si.models.PhaseRetrieval(), n=20, m=200, seed=0)
    >>> ax = si.plot.convergence(si.phase_retrieval(A, y))
    """
    _check_type(result, "result", Outcome, "the result of a recovery solver")
    ax = _axes(ax, "iteration", "relative residual")
    ax.semilogy(
        np.arange(1, len(result.history) + 1), np.maximum(result.history, 1e-17), label=label
    )
    return _with_legend(ax)


def _check_type(value: object, name: str, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{name} is a {type(value).__name__}. Pass {wanted}.")


def _room_for_inset(ax: Axes) -> float:
    """By what share the y axis must grow for the right half of every line to clear the inset."""
    (left, right), (low, high) = ax.get_xlim(), ax.get_ylim()
    points = np.concatenate([line.get_xydata() for line in ax.lines if line.get_linestyle() != ":"])
    covered = points[points[:, 0] > left + 0.4 * (right - left), 1]
    return max(0.0, float(np.nanmax(covered, initial=low) - low) / (high - low) / 0.42 - 1)


def _axes(ax: Axes | None, xlabel: str, ylabel: str) -> Axes:
    if ax is None:
        ax = plt.subplots(figsize=(4.8, 3.6), layout="constrained")[1]
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _with_legend(ax: Axes, where: Any = "best") -> Axes:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, loc=where)
    return ax


def _draw(
    ax: Axes,
    source: Simulation | Asymptotics,
    alpha: ArrayLike | None,
    quantity: Callable[[Simulation | Prediction], Array],
    label: str | None,
    marker: str = "o",
    mark: bool = True,
) -> None:
    _check_type(source, "source", Simulation | Asymptotics, "a Simulation or an Asymptotics")
    limit = source.theory if isinstance(source, Simulation) else source
    color = None
    if limit is not None:
        ratios = _ratios_to_draw(source, limit, alpha)
        (line,) = ax.plot(ratios, quantity(limit.predict(ratios)), linewidth=1.4, label=label)
        color, label = line.get_color(), None
        for ratio in limit.critical_ratios if mark else ():
            if ratios[0] <= ratio <= ratios[-1]:
                ax.axvline(ratio, color=color, linestyle=":", linewidth=0.9)
    if isinstance(source, Simulation):
        trials = quantity(source)
        means, spreads = mean_of(trials), np.nan_to_num(spread_of(trials))
        style: Any = {"markersize": 3.5, "markerfacecolor": "white", "linewidth": 0.9, "capsize": 2}
        ax.errorbar(source.alpha, means, spreads, fmt=marker, color=color, label=label, **style)


def _ratios_to_draw(source: object, limit: Asymptotics, alpha: ArrayLike | None) -> Array:
    """A fine grid with both sides of each transition, so that corners and jumps are sharp."""
    critical = limit.critical_ratios
    if alpha is not None:
        span = alpha
    elif isinstance(source, Simulation):
        span = source.alpha if np.ptp(source.alpha) else np.r_[0.5, 1.5] * source.alpha[0]
    else:
        span = np.r_[0.2, 5] * (critical[0] if len(critical) else 2)
    grid = _grid_over(span, limit.design)
    inside = critical[(critical > grid[0]) & (critical < grid[-1])]
    return np.sort(np.r_[grid, inside * (1 - 1e-9), inside * (1 + 1e-9)])


def _grid_over(alpha: ArrayLike, design: str) -> Array:
    """It starts no lower than the design allows."""
    if not (span := as_ratios(alpha)).size:
        raise ValueError("alpha is empty. Pass the ratios to span, or leave it out.")
    matrix = design_named(design)
    return np.geomspace(max(span.min(), matrix.least_ratio * 1.001), matrix.ratios(span.max()), 400)

"""What other methods reach: the best linear estimate, and message passing after the start."""

from __future__ import annotations

from typing import Any

from numpy.typing import ArrayLike

from ..models.base import Model, check_model
from ..models.laws import Channel
from ..quadrature.designs import Design, design_named
from ..quadrature.evolution import Evolution, Information, linear_information


def linear_rho(model: Model, alpha: ArrayLike, *, design: str = "gaussian") -> Any:
    """The limiting squared cosine of the best linear estimate, `A^H E[u | y]`.

    It has no threshold, and often beats the spectral method where the link is not even.

    Parameters
    ----------
    model : Model
        The law of y.
    alpha : array_like
        Sampling ratios m / n.
    design : {"gaussian", "orthonormal", "whitened"}
        As in `Asymptotics`. The whitened estimate is the least-squares fit to `E[u | y]`.

    Returns
    -------
    float or ndarray
        Shaped like alpha. It is 0 if y depends only on |u|.

    References
    ----------
    M. Mondelli, C. Thrampoulidis and R. Venkataramanan, "Optimal Combination of Linear and Spectral
    Estimators for Generalized Linear Models".

    Examples
    --------
    >>> import specinit as si
    >>> round(float(si.theory.linear_rho(si.models.SingleIndex(lambda u: u, noise=1), 2)), 6)
    0.5
    """
    check_model(model)
    matrix = design_named(design)
    ratios, channel = matrix.ratios(alpha), Channel(model)
    odds = matrix.linear_odds(linear_information(channel.posteriors(), channel.projection), ratios)
    return (odds / (odds + matrix.error_scale(ratios)))[()]


def refined_rho(model: Model, alpha: ArrayLike, *, design: str = "gaussian") -> Any:
    """The limiting squared cosine that Bayes-optimal message passing reaches from a spectral start.

    The signal's norm is known, and nothing about its direction. For least squares or maximum
    likelihood, expect no more than this.

    Parameters
    ----------
    model : Model
        The law of y. A complex one must depend only on |u|.
    alpha : array_like
        Sampling ratios m / n.
    design : {"gaussian", "orthonormal", "whitened"}
        As in `Asymptotics`. Whitening changes only the start, and so gives the Gaussian result.

    Returns
    -------
    float or ndarray
        Shaped like alpha, and accurate to about 1e-4. It can jump.

    References
    ----------
    A. Maillard, B. Loureiro, F. Krzakala and L. Zdeborova, "Phase Retrieval in High Dimensions:
    Statistical and Computational Phase Transitions".

    Examples
    --------
    >>> import specinit as si
    >>> si.theory.refined_rho(si.models.PhaseRetrieval(), [0.4, 1, 1.2]).round(3).tolist()
    [0.0, 0.476, 1.0]
    """
    check_model(model)
    matrix = design_named(design)
    ratios = matrix.ratios(alpha)
    k = _evolution(model, matrix).overlap(ratios.ravel()).reshape(ratios.shape)
    return (k / (k + (1 - k) * matrix.error_scale(ratios)))[()]


def recovery_threshold(model: Model, *, design: str = "gaussian") -> float:
    """The m / n above which Bayes-optimal message passing recovers the signal exactly.

    Parameters
    ----------
    model : Model
        The law of y. A complex one must depend only on |u|.
    design : {"gaussian", "orthonormal", "whitened"}
        As in `refined_rho`.

    Returns
    -------
    float
        It is infinite if y is noisy or discrete, since recovery is then never exact.

    References
    ----------
    A. Maillard, B. Loureiro, F. Krzakala and L. Zdeborova, "Phase Retrieval in High Dimensions:
    Statistical and Computational Phase Transitions".

    Examples
    --------
    >>> import specinit as si
    >>> round(si.theory.recovery_threshold(si.models.PhaseRetrieval()), 3)
    1.128
    """
    check_model(model)
    return _evolution(model, design_named(design)).threshold


def _evolution(model: Model, design: Design) -> Evolution:
    channel = Channel(model)
    if channel.projection.sees_phase:
        raise ValueError(
            f"{model!r} depends on the phase of a complex u, and state evolution is only available "
            "for complex models that depend on abs(u). linear_rho and optimal_rho are lower bounds."
        )
    information = Information(channel.posteriors(), channel.projection)
    return Evolution(information, channel.exact_share, design)

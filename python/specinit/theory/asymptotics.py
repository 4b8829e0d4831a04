"""Theorem 1 and Proposition 1 of Lu and Li."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.caching import cached_property
from .._base.checks import (
    as_count,
    as_number,
    as_points,
    as_real,
    check_callable,
    check_elementwise,
    check_finite,
)
from .._base.typing import Array, Elementwise
from ..models.base import Model, check_model
from ..models.laws import law_of
from ..preprocess import Optimal
from ..quadrature.atoms import Atoms, atoms_of
from ..quadrature.bulk import bulk_density, multiplicity
from ..quadrature.designs import A, B, design_named
from ..quadrature.equations import Equations
from .assumptions import Assumptions, assumptions_of


def _brief(values: Any) -> str:
    return np.array2string(np.asarray(values), precision=6, threshold=6, separator=", ")


@dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """Limits in probability as n and m grow together, each shaped like `alpha`.

    Attributes
    ----------
    alpha : float or ndarray
        The sampling ratio m / n.
    rho : float or ndarray
        The squared cosine between the top eigenvector of D and the signal.
    lambda1, lambda2 : float or ndarray
        The top two eigenvalues. The second is the edge of the bulk.
    tied : bool or ndarray
        Whether the top eigenvalue repeats, so that there is no estimate. rho is then 0.

    Examples
    --------
    >>> import specinit as si
    >>> limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), si.preprocess.Truncate(3))
    >>> found = limit.predict(10)
    >>> bool(found.lambda1 > found.lambda2)
    True
    """

    alpha: Any
    rho: Any
    lambda1: Any
    lambda2: Any
    tied: Any = field(default=False, kw_only=True)

    def __repr__(self) -> str:
        shown = {
            name: value for name, value in vars(self).items() if name != "tied" or np.any(value)
        }
        fields = ", ".join(f"{name}={_brief(value)}" for name, value in shown.items())
        return f"{type(self).__name__}({fields})"


@dataclass(frozen=True, eq=False, repr=False)
class Curve(Prediction):
    """Points of Proposition 1's curve, in ascending `alpha`.

    Attributes
    ----------
    alpha, rho, lambda1, lambda2, tied : ndarray
        As in `Prediction`.
    parameter : ndarray
        The lambda at which each point lies.

    Examples
    --------
    >>> import specinit as si
    >>> limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), si.preprocess.Truncate(3))
    >>> round(float(limit.curve().alpha[0]), 4)
    6.9579
    """

    parameter: Array


class Asymptotics:
    """The limit of the spectral method, for one model, one T and one design.

    Here n and m grow at the ratio alpha = m / n, and rho is the squared cosine between the estimate
    and the signal. In the formulas, z = T(y) and v = |u / norm|^2.

    Parameters
    ----------
    model : Model
        The law of y.
    T : callable
        A vectorised, elementwise function of y, bounded above.
    breaks : array_like, optional
        Values of y at the edges of any feature of T so narrow that it might be missed. Jumps
        are found without help.
    design : {"gaussian", "orthonormal", "whitened"}
        The law of A. "orthonormal" is a Haar matrix with A^H A = m I, which coded diffraction
        follows. "whitened" is a Gaussian one under `estimate(whiten=True)`. Both need alpha > 1,
        and go beyond Lu and Li's proofs. The equations that methods name are then their analogues.

    Attributes
    ----------
    model, T, design
        As given.

    References
    ----------
    Y. M. Lu and G. Li, "Spectral Initialization for Nonconvex Estimation: High-Dimensional Limit
    and Phase Transitions", Theorem 1 and Proposition 1.

    Examples
    --------
    >>> import specinit as si
    >>> limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), si.preprocess.Truncate(3))
    >>> print(f"{limit.critical_ratios[0]:.4f} {limit.predict(10).rho:.4f}")
    6.9579 0.1358
    """

    def __init__(
        self, model: Model, T: Elementwise, *, breaks: ArrayLike = (), design: str = "gaussian"
    ) -> None:
        check_model(model)
        check_callable(T, "T", "preprocess.Truncate(3)")
        self.model, self.T, self.design = model, T, design
        self._design = design_named(design)
        self._breaks = as_points(breaks, "breaks")
        self._law = law_of(model)
        check_elementwise(T, self._law.quantiles(np.linspace(0.02, 0.98, 16)))
        self._scatter = 0.0
        if isinstance(T, Optimal):
            self._breaks, self._scatter = np.append(self._breaks, T.law.kinks()), T.law.scatter
        self._atoms = self._atoms_at(fineness=1)
        if not self._atoms.z.any():
            raise ValueError(
                f"T(y) is zero for every y that {model!r} produces, so D is zero. "
                "Scale the threshold of T to the size of y."
            )
        self._equations = Equations(self._atoms, self._design)

    def __repr__(self) -> str:
        design = "" if self.design == "gaussian" else f", design={self.design!r}"
        return f"Asymptotics({self.model!r}, {self.T!r}{design})"

    @property
    def tau(self) -> float:
        """The least upper bound of T(y). Under a Gaussian design it is 0 if that is negative."""
        return self._atoms.tau

    @property
    def critical_ratios(self) -> Array:
        """Every alpha at which rho leaves 0 or returns to it, ascending. It may be empty."""
        return self._equations.critical_ratios.copy()

    @cached_property
    def assumptions(self) -> Assumptions:
        """Which of the paper's assumptions A4 to A6 hold, and what to do if one does not."""
        return assumptions_of(self._equations)

    def predict(self, alpha: ArrayLike) -> Prediction:
        """Theorem 1: rho and the top two eigenvalues.

        Parameters
        ----------
        alpha : array_like
            Sampling ratios m / n.

        Returns
        -------
        Prediction
            Each field is shaped like alpha.

        Examples
        --------
        >>> import specinit as si
        >>> limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), si.preprocess.Truncate(3))
        >>> limit.predict([5, 10]).rho.round(4).tolist()
        [0.0, 0.1358]
        """
        ratios = self._design.ratios(alpha)
        limits = ratios.copy(), *self._equations.predict(ratios.ravel())
        tied = self._equations.is_tied(ratios)[()]
        return Prediction(*(values.reshape(ratios.shape)[()] for values in limits), tied=tied)

    def curve(self, points: int = 200) -> Curve:
        """Proposition 1: the stretches of rho(alpha) above 0, traced by their parameter lambda.

        Parameters
        ----------
        points : int, default 200
            About how many, evenly spread in log(alpha).

        Returns
        -------
        Curve
            It is empty if rho is 0 at every alpha.

        Examples
        --------
        >>> import specinit as si
        >>> limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), si.preprocess.Truncate(3))
        >>> limit.curve(50).rho.shape
        (50,)
        """
        equations, points = self._equations, as_count(points, "points")
        ratios = self.critical_ratios
        t = np.empty(0)
        if len(ratios):
            # The last stretch ends where alpha is a hundred times its start.
            ends = np.r_[equations.critical_points, equations.solve(A, 100 * ratios[-1:])]
            ends = ends[: (len(ratios) + 1) // 2 * 2]
            # Interpolating in log(alpha) spreads the points evenly on a plot.
            for start, end in ends.reshape(-1, 2):
                dense = np.linspace(start, end, 1000)
                levels = np.log(equations.ratio_at(equations.table(dense)))
                wanted = np.linspace(levels[0], levels[-1], max(2, 2 * points // len(ends)))
                t = np.r_[t, np.interp(wanted, levels, dense)]
        rows, parameter = equations.table(t), equations.eigenvalue_at(t)
        alpha = equations.ratio_at(rows)
        bulk = equations.predict(alpha)[2]
        rho, top = equations.alignment(rows), self._design.phi(parameter, rows)
        return Curve(alpha, rho, top, bulk, parameter, tied=equations.is_tied(alpha))

    def required_ratio(self, rho: ArrayLike) -> Any:
        """How many measurements for each entry of the signal it takes to reach some rho.

        Parameters
        ----------
        rho : array_like
            Squared cosines, from 0 to 1.

        Returns
        -------
        float or ndarray
            The least alpha that reaches each, or infinity if none does.

        Examples
        --------
        >>> import specinit as si
        >>> limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), si.preprocess.Truncate(3))
        >>> round(float(limit.required_ratio(0.1358)), 1)
        10.0
        """
        from scipy.optimize import brentq

        wanted, equations = as_real(rho, "rho"), self._equations
        if not np.all((wanted >= 0) & (wanted <= 1)):
            raise ValueError(f"rho is {_brief(wanted)}. Pass squared cosines, from 0 to 1.")
        reached = equations.alignment(equations.samples)

        def ratio_for(level: float) -> float:
            if level == 1 or not len(self.critical_ratios) or not np.any(reached > level):
                return np.inf
            first = int(np.argmax(reached > level))
            if first == 0 or level < 1e-9:
                return float(self.critical_ratios[0])
            t = brentq(
                lambda t: equations.alignment(equations.table(np.array(t))) - level,
                equations.grid[first - 1] - 1e-9,
                equations.grid[first] + 1e-9,
            )
            return float(equations.ratio_at(equations.table(np.array(t))))

        return np.vectorize(ratio_for, otypes=[float])(wanted)[()]

    def phi(self, lam: ArrayLike) -> Any:
        """Equation (9): lambda E[z v / (lambda - z)].

        Parameters
        ----------
        lam : array_like
            Values of lambda above `tau`.

        Returns
        -------
        float or ndarray
            Shaped like lam.

        Examples
        --------
        >>> import specinit as si
        >>> limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), si.preprocess.Truncate(3))
        >>> bool(limit.phi(4) > limit.phi(5))
        True
        """
        return self._design.phi(*self._rows_at(lam))[()]

    def zeta(self, lam: ArrayLike, alpha: ArrayLike) -> Any:
        """Equation (10): lambda / alpha + lambda E[z / (lambda - z)].

        Parameters
        ----------
        lam : array_like
            Values of lambda above `tau`.
        alpha : array_like
            Sampling ratios m / n.

        Returns
        -------
        float or ndarray
            In the broadcast shape.

        Examples
        --------
        >>> import specinit as si
        >>> limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), si.preprocess.Truncate(3))
        >>> round(float(limit.zeta(4, 1) - limit.zeta(4, 2)), 9)
        2.0
        """
        return self._design.zeta(*self._rows_at(lam), self._design.ratios(alpha))[()]

    def psi(self, lam: ArrayLike, alpha: ArrayLike) -> Any:
        """Equation (12): zeta, held at its minimum to the left of the minimiser.

        Parameters
        ----------
        lam : array_like
            Values of lambda above `tau`.
        alpha : array_like
            Sampling ratios m / n.

        Returns
        -------
        float or ndarray
            In the broadcast shape.

        Examples
        --------
        >>> import specinit as si
        >>> limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), si.preprocess.Truncate(3))
        >>> bool(abs(limit.psi(3.001, 10) - limit.predict(10).lambda2) < 1e-9)
        True
        """
        ratios = self._design.ratios(alpha)
        edge = self._equations.eigenvalue_at(self._equations.solve(B, ratios.ravel()))
        return self.zeta(np.maximum(self._rows_at(lam)[0], edge.reshape(ratios.shape)), ratios)

    def density(self, alpha: float, x: ArrayLike) -> Any:
        """The limiting density of the eigenvalues of D, without any that repeat.

        Parameters
        ----------
        alpha : float
            The sampling ratio m / n.
        x : array_like
            Where to evaluate it.

        Returns
        -------
        float or ndarray
            Shaped like x.

        Examples
        --------
        >>> import specinit as si
        >>> limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), si.preprocess.Truncate(3))
        >>> (limit.density(10, [0.6, 5]) > 0).tolist()
        [True, False]
        """
        points = as_real(x, "x")
        check_finite(points, "x")
        ratio = as_number(alpha, "alpha", above=self._design.least_ratio)
        found = bulk_density(self._fine_atoms, self._design, ratio, points.ravel())
        return found.reshape(points.shape)[()]

    def mass_at_zero(self, alpha: ArrayLike) -> Any:
        """The share of the eigenvalues of D that are zero.

        Parameters
        ----------
        alpha : array_like
            Sampling ratios m / n.

        Returns
        -------
        float or ndarray
            max(0, 1 - alpha P(z != 0)).

        Examples
        --------
        >>> import specinit as si
        >>> limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), si.preprocess.Truncate(3))
        >>> limit.mass_at_zero([0.5, 2]).round(2).tolist()
        [0.54, 0.0]
        """
        return multiplicity(self._atoms, 0, self._design.ratios(alpha))[()]

    @cached_property
    def _fine_atoms(self) -> Atoms:
        # The density needs lambda near the real axis, where the atoms' spacing would show.
        return self._atoms_at(fineness=3)

    def _atoms_at(self, fineness: int) -> Atoms:
        least_tau = self._design.least_tau
        return atoms_of(self._law, self.T, self._breaks, fineness, self._scatter, least_tau)

    def _rows_at(self, lam: ArrayLike) -> tuple[Array, Array]:
        points = as_real(lam, "lam")
        if not np.all((points > self.tau) & (points < np.inf)):
            raise ValueError(
                f"lam is {_brief(points)}. Pass finite values above tau = {self.tau:g}."
            )
        rows = self._design.expectations(self._atoms, points.ravel() - self.tau)
        return points, rows.reshape(len(rows), *points.shape)

"""Lu and Li's assumptions A4 to A6, and what to do when one fails."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ..quadrature.equations import Equations


@dataclass(frozen=True)
class Assumption:
    """One assumption, which is true or false in a condition.

    Attributes
    ----------
    holds : bool
        Whether it holds.
    message : str
        Why, and what follows.

    Examples
    --------
    >>> import specinit as si
    >>> limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), si.preprocess.Truncate(3))
    >>> limit.assumptions.A4.message
    'T(y) lies between 0 and tau = 3.'
    """

    holds: bool
    message: str

    def __bool__(self) -> bool:
        return self.holds


@dataclass(frozen=True, repr=False)
class Assumptions(Mapping[str, Assumption]):
    """The assumptions of Lu and Li's proof. Read them as attributes or by key, or print them.

    Attributes
    ----------
    A4 : Assumption
        T(y) is bounded, and never negative.
    A5 : Assumption
        T(y) is positively correlated with |u|^2.
    A6 : Assumption
        There is exactly one transition.

    Examples
    --------
    >>> import specinit as si
    >>> limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), si.preprocess.Truncate(3))
    >>> all(limit.assumptions.values())
    True
    """

    A4: Assumption
    A5: Assumption
    A6: Assumption

    def __getitem__(self, name: str) -> Assumption:
        found: Assumption = vars(self)[name]
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def __repr__(self) -> str:
        return "\n".join(
            f"{name} {'holds' if item else 'fails'}: {item.message}" for name, item in self.items()
        )


def assumptions_of(equations: Equations) -> Assumptions:
    """Each of the three, judged on the law of T(y)."""
    return Assumptions(_bounded(equations), _correlated(equations), _one_transition(equations))


def _bounded(equations: Equations) -> Assumption:
    atoms = equations.atoms
    if atoms.z[0] >= 0:
        return Assumption(True, f"T(y) lies between 0 and tau = {atoms.tau:.6g}.")
    return Assumption(
        False,
        "T(y) can be negative. The predictions agree with simulation but go beyond the paper's "
        "proof. Take the algebraically largest eigenvalue, as estimate does.",
    )


def _correlated(equations: Equations) -> Assumption:
    atoms = equations.atoms
    covariance = float(atoms.z @ (atoms.q - atoms.p))
    if abs(covariance) <= 1e-11 * float(np.abs(atoms.z) @ (atoms.q + atoms.p)):
        return Assumption(
            False,
            "T(y) is uncorrelated with |u|^2, so more measurements do not bring rho to 1. "
            "Try preprocess.optimal(model); if weak_threshold(model) is infinite, no T works.",
        )
    if covariance > 0:
        return Assumption(True, "T(y) is positively correlated with |u|^2, so rho tends to 1.")
    return Assumption(
        False,
        f"T(y) has covariance {covariance:.4g} with |u / norm|^2, so with many measurements the "
        "signal is in the smallest eigenvector. Scale any threshold by norm**2, or use -T or "
        "preprocess.optimal(model).",
    )


def _one_transition(equations: Equations) -> Assumption:
    roots, at_boundary = equations.transitions
    ratios = ", ".join(f"{ratio:.6g}" for ratio in equations.critical_ratios)
    if len(roots) == 1 and not at_boundary:
        return Assumption(True, f"There is one transition, at alpha = {ratios}.")
    if not ratios:
        return Assumption(False, "There is no transition: rho is 0 at every alpha. Change T.")
    if len(roots) == 0:
        jump = float(equations.alignment(equations.samples[:, 0]))
        return Assumption(
            False,
            f"Equation (16) has no solution above tau: rho jumps from 0 to {jump:.4f} at alpha = "
            f"{ratios}. Near that ratio a finite n approaches the limit very slowly.",
        )
    return Assumption(
        False,
        f"There are several transitions, at alpha = {ratios}, and rho returns to 0 at every second "
        "one. More measurements can hurt; preprocess.optimal(model) has a single transition.",
    )

"""Iterative refinement: a full-precision answer from products that are nearly all in low precision.

For a cheap copy B of A with |B - A| <= e |A|, and a centre c at which A c is known exactly,

    A x = A c + B (x - c) + O(e |x - c|).

A solver on this model gains a factor of about e before the model's error shows. One exact product
then moves the centre to its answer (Higham, "Accuracy and Stability of Numerical Algorithms",
chapter 12). Eigenvectors, phase retrieval and matrix sensing all go through `refine`.
"""

import math
from typing import Protocol

from .. import _tuning as tuning


class Refinable(Protocol):
    """A solver that holds its own iterate and centre. Its errors are relative residuals."""

    @property
    def is_done(self) -> bool:
        """Whether the last exact product met the tolerance, or the iterations have run out."""

    def improve(self, goal: float) -> bool:
        """Iterate on the model until the error is `goal`. True if that stalls first."""

    def recentre(self) -> float:
        """Move the centre to the iterate, and return the exact error there."""

    def finish_in_full_precision(self) -> None:
        """Iterate to the end without the copy."""


def refine(solver: Refinable, tol: float, gain: float) -> None:
    """Run a solver to `tol`, on a copy that can lower its error by the factor `gain` at a time."""
    error = math.inf
    while True:
        reachable = gain * min(error, 1)
        stalled = solver.improve(max(tuning.REFINEMENT_AIM * tol, reachable))
        previous, error = error, solver.recentre()
        # A stall far above the model's error is the problem's own, as from noise.
        if solver.is_done or (stalled and error > tuning.OWN_STALL * reachable):
            return
        if not error < tuning.LEAST_REFINEMENT * previous:
            solver.finish_in_full_precision()
            return

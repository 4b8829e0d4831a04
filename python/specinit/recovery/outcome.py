"""What every recovery solver reports, and how it follows its own progress."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from .._base.alerts import AmbiguityWarning, ConvergenceWarning, warn
from .._base.checks import as_count, as_number
from .._base.progress import Progress
from .._base.typing import Array

Status = Literal["solved", "stationary", "underdetermined", "unfinished"]


@dataclass(frozen=True, eq=False)
class Outcome:
    status: Status
    """"solved": the data are fitted to `tol` and pass the necessary tests for uniqueness.
    "stationary": stopped at a larger residual, from noise or a wrong minimum.
    "underdetermined": a test for uniqueness failed. "unfinished": out of iterations, or stopped."""
    residual: float
    """|model - data| / |data|"""
    history: Array = field(repr=False)
    """The residual after each iteration, through all stages and restarts."""
    message: str = field(repr=False)
    """The status in words."""

    @property
    def iterations(self) -> int:
        return len(self.history)


@dataclass(frozen=True, eq=False)
class Recovery(Outcome):
    x: Array = field(repr=False)
    """The signal, up to a sign, a global phase or a rotation."""


class Monitor:
    """Counts iterations, keeps the history, and calls the user back."""

    def __init__(
        self,
        label: str,
        tol: float,
        max_iterations: int,
        callback: Callable[[Any], Any] | None,
        progress: bool | None,
    ) -> None:
        if callback is not None and not callable(callback):
            raise TypeError(f"callback is {callback!r}. Pass a function of the current estimate.")
        self.label, self.tol = label, as_number(tol, "tol", above=0)
        self._limit, self._callback = as_count(max_iterations, "max_iterations", least=0), callback
        self._progress = Progress(progress, label, "it")
        self.history: list[float] = []
        self.exhausted = self._limit == 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._progress.__exit__(*details)

    def record(self, residual: float, estimate: Callable[[], Any]) -> None:
        """`estimate` is called only if the user is to see it."""
        if self.exhausted:
            return
        self.history.append(residual)
        self._progress.advance()
        try:
            answer = self._callback and self._callback(estimate())
            self.exhausted = answer is True or answer is np.True_
        except StopIteration:
            self.exhausted = True
        self.exhausted |= len(self.history) >= self._limit

    def conclude(
        self, residual: float, fitted: bool, finished: bool, ambiguity: str | None
    ) -> tuple[Status, float, Array, str]:
        """The fields of an Outcome. Warns where the result is not to be trusted."""
        status: Status
        if ambiguity:
            status = "underdetermined"
            message = f"The data do not determine the answer: {ambiguity}"
            warn(message, AmbiguityWarning)
        elif fitted:
            status, message = "solved", f"The data are fitted to a residual of {residual:.1e}."
        elif finished:
            status = "stationary"
            message = (
                f"The best fit found has a residual of {residual:.2g}. That is the noise in the "
                "data, or else a wrong minimum, which more measurements would remove."
            )
        else:
            status = "unfinished"
            message = (
                f"{self.label} stopped unfinished after {len(self.history)} iterations, at a "
                f"residual of {residual:.1e}. Raise max_iterations to go on."
            )
            warn(message, ConvergenceWarning)
        return status, residual, np.array([*self.history[:-1], residual][: self._limit]), message

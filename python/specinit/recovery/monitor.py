"""Following a solver's progress, and saying how it ended."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from .._base.alerts import AmbiguityWarning, ConvergenceWarning, warn
from .._base.checks import as_count, as_number
from .._base.progress import Progress
from .._base.typing import Array
from .results import Stage, Status

WARNINGS = {"unfinished": ConvergenceWarning, "underdetermined": AmbiguityWarning}


class Monitor:
    """Counts iterations, keeps the history and the stages, and calls the user back."""

    def __init__(
        self,
        label: str,
        tol: float,
        max_iterations: int,
        callback: Callable[[Any], Any] | None,
        progress: bool | None,
        warns: bool = True,
    ) -> None:
        if callback is not None and not callable(callback):
            raise TypeError(f"callback is {callback!r}. Pass a function of the current estimate.")
        self.tol = as_number(tol, "tol", above=0)
        self._limit = as_count(max_iterations, "max_iterations", least=0)
        self._label, self._callback, self._warns = label, callback, warns
        self._progress = Progress(progress, label, "it")
        self._present: Callable[[Any], Any] = lambda iterate: iterate
        self._history: list[float] = []
        self._starts: list[tuple[int, str, str]] = []  # first iteration, name and precision
        self._stopped_by_user = False

    def aside(self, iterations: int, callback: Callable[[Any], bool] | None = None) -> "Monitor":
        """One for a check of the answer, which neither the user nor the history sees."""
        return Monitor(self._label, self.tol, iterations, callback, progress=False)

    @property
    def iterations(self) -> int:
        return len(self._history)

    def presenting(self, present: Callable[[Any], Any]) -> Self:
        """`present` turns the solver's iterate into what the callback gets, in the user's units."""
        self._present = present
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._progress.__exit__(*details)

    @property
    def must_stop(self) -> bool:
        return self._stopped_by_user or len(self._history) >= self._limit

    def begin(self, name: str, precision: str = "float64") -> None:
        """Later iterations belong to this stage."""
        self._starts.append((len(self._history), name, precision))

    def go_back(self) -> None:
        """The answer is from before the last stage, which did not improve on it."""
        self.begin("back to the best earlier fit", self._starts[-1][2])

    def record(self, residual: float, iterate: Callable[[], Any]) -> None:
        """One iteration. `iterate` is called only if the user is to see it."""
        if self.must_stop:
            return
        self._history.append(residual)
        self._progress.advance()
        if self._callback:
            try:
                answer = self._callback(self._present(iterate()))
            except StopIteration:
                answer = True
            self._stopped_by_user = answer is True or answer is np.True_

    def conclude(
        self,
        residual: float,
        fitted: bool,
        finished: bool,
        ambiguity: str | None,
        cause: str | None = None,
        remarks: Sequence[str] = (),
    ) -> tuple[Status, float, Array, str, tuple[Stage, ...]]:
        """The fields of an Outcome. Warns where the result is not to be trusted.

        `cause` explains a misfit better than noise does, and `remarks` end the message.
        """
        status: Status
        if ambiguity:
            status = "underdetermined"
            message = f"The data do not determine the answer: {ambiguity}"
            message += f" Besides, {cause}" if cause else ""
        elif fitted:
            status, message = "solved", f"The data are fitted to a residual of {residual:.1e}."
        elif finished:
            status = "stationary"
            message = f"The best fit found has a residual of {residual:.2g}. " + (
                cause
                or "That is the noise in the data, or else a wrong minimum, which more "
                "measurements would remove."
            )
        else:
            status = "unfinished"
            when = f"after {len(self._history)} iterations, at a residual of {residual:.1e}."
            if self._stopped_by_user:
                message = f"The callback stopped {self._label} unfinished {when}"
            else:
                message = f"{self._label} stopped unfinished {when} Raise max_iterations to go on."
        if self._warns and status in WARNINGS:
            warn(message, WARNINGS[status])
        if not self._history and self._limit:
            self._history.append(residual)  # checking a start that needs no step counts as one
        history = np.array(self._history)
        history[-1:] = residual
        return status, residual, history, " ".join([message, *remarks]), self._stages(residual)

    def route(self) -> tuple[Array, tuple[Stage, ...]]:
        """The history and the stages so far."""
        return np.array(self._history), self._stages(self._history[-1]) if self._history else ()

    def _stages(self, residual: float) -> tuple[Stage, ...]:
        """Those that took any iterations, and the last one, which ends at the result."""
        *earlier, (last_start, last_name, last_precision) = self._starts
        ends = [first for first, _, _ in self._starts[1:]]
        stages = [
            Stage(name, end - first, float(self._history[end - 1]), precision)
            for (first, name, precision), end in zip(earlier, ends, strict=True)
            if end > first
        ]
        last = Stage(last_name, len(self._history) - last_start, float(residual), last_precision)
        return (*stages, last)

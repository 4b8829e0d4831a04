"""Warnings about results that are not to be trusted."""

import os
import sys
import warnings
from collections.abc import Sequence
from types import FrameType
from typing import Any

from .typing import Array

_PACKAGE = os.path.dirname(os.path.dirname(__file__))


class SpecinitWarning(UserWarning):
    """The base class of every warning from this package.

    Examples
    --------
    >>> import warnings, specinit as si
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", si.SpecinitWarning)  # raise, in place of a warning
    """


class ConvergenceWarning(SpecinitWarning):
    """A solver stopped before it reached its tolerance.

    Examples
    --------
    >>> import warnings, specinit as si
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", si.ConvergenceWarning)
    ...     si.phase_retrieval([[1, 0], [0, 1], [1, 1]], [1, 4, 9], max_iterations=0).status
    'unfinished'
    """


class AmbiguityWarning(SpecinitWarning):
    """The data admit more than one answer, and the one returned is arbitrary.

    Examples
    --------
    >>> import warnings, specinit as si
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", si.AmbiguityWarning)
    ...     si.phase_retrieval([[1, 0], [0, 1]], [1, 4]).status
    'underdetermined'
    """


def name_some(kind: str, indices: Sequence[Any] | Array) -> str:
    """Such as "row 3", "columns 1, 4" or "rows 0, 1, ... (25 in all)"."""
    most = 10
    plural = kind[:-1] + "ies" if kind.endswith("y") else kind + "s"
    more = f", ... ({len(indices)} in all)" if len(indices) > most else ""
    return f"{kind if len(indices) == 1 else plural} {', '.join(map(str, indices[:most]))}{more}"


def warn(message: str, category: type[SpecinitWarning]) -> None:
    """Warn at the line of the user's code that called into the package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)

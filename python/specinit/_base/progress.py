"""A progress bar that appears only on long runs, and only where someone is watching."""

import sys
import time
from typing import Any, Self

_DELAY_SECONDS = 1.0


class Progress:
    """`shown` forces the bar on or off. None shows it on a terminal or in a notebook."""

    def __init__(self, shown: bool | None, label: str, unit: str, total: int | None = None) -> None:
        self._options: dict[str, Any] = {"desc": label, "unit": unit, "total": total}
        self._wanted = _watched() if shown is None else shown
        self._start = time.monotonic() + (0 if shown else _DELAY_SECONDS)
        self._count = 0
        self._bar: Any = None

    def advance(self, steps: int = 1) -> None:
        self._count += steps
        if self._bar is not None:
            self._bar.update(steps)
        elif self._wanted and time.monotonic() >= self._start:
            from tqdm.auto import tqdm

            self._bar = tqdm(initial=self._count, leave=False, **self._options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()


def _watched() -> bool:
    if "ipykernel" in sys.modules:
        return True
    try:
        return sys.stderr.isatty()
    except (AttributeError, ValueError):  # a log or None stands in for it, or it is closed
        return False

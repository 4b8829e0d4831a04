"""The compiled kernel, in the fastest variant that this CPU can run."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import _core as core
else:
    from .baseline import _core as core

SUPPORTED: list[str] = core.supported_instruction_sets()
instruction_set: str


def select(name: str) -> None:
    """Switch to one variant. Callers look up `core` on each use, so tests can run them all."""
    global core, instruction_set
    if name not in SUPPORTED:
        raise ImportError(
            f"SPECINIT_ISA is {name!r}, but this CPU runs only {', '.join(SUPPORTED)}. "
            "Choose one of those, or unset the variable."
        )
    core = import_module(f"{__name__}.{name}._core")
    instruction_set = name


select(os.environ.get("SPECINIT_ISA") or SUPPORTED[-1])

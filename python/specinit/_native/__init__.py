"""The compiled kernel, in the fastest variant that this CPU can run."""

import os
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING


def _load(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}._core")


def _load_with_short_spins() -> ModuleType:
    """Idle OpenMP threads spin for milliseconds by default, on cores that NumPy's threads need.

    libgomp reads this setting once, as it loads, so the environment is put back afterwards.
    """
    if {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & os.environ.keys():
        return _load("baseline")
    os.environ["GOMP_SPINCOUNT"] = "2000"
    try:
        return _load("baseline")
    finally:
        del os.environ["GOMP_SPINCOUNT"]


if TYPE_CHECKING:
    from . import _core as core
else:
    core = _load_with_short_spins()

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
    core, instruction_set = _load(name), name


select(os.environ.get("SPECINIT_ISA") or SUPPORTED[-1])

"""The compiled kernel, in the fastest variant that this CPU can run."""

import os
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

# Idle OpenMP threads spin for up to 200 ms by default, on cores that NumPy's threads need. These
# shorten that in GCC's runtime (in turns of its loop) and in LLVM's (in milliseconds).
_SHORT_SPINS = {"GOMP_SPINCOUNT": "2000", "KMP_BLOCKTIME": "1"}


def _load(name: str) -> ModuleType:
    return import_module(f"{__name__}.{name}._core")


def _is_built(name: str) -> bool:
    return bool(find_spec(f"{__name__}.{name}") and find_spec(f"{__name__}.{name}._core"))


def _load_with_short_spins() -> ModuleType:
    """The runtime reads its settings once, so the environment is put back afterwards."""
    unset = set() if "OMP_WAIT_POLICY" in os.environ else _SHORT_SPINS.keys() - os.environ.keys()
    os.environ.update({name: _SHORT_SPINS[name] for name in unset})
    try:
        baseline = _load("baseline")
        baseline.max_threads()  # LLVM's runtime starts at its first call
        return baseline
    finally:
        for name in unset:
            del os.environ[name]


def unpin_thread() -> None:
    """Let this thread run on all of OpenMP's places.

    Under OMP_PROC_BIND the runtime pins its caller to one core, which new threads would inherit.
    """
    if processors := core.processors_in_places():
        os.sched_setaffinity(0, processors)


if TYPE_CHECKING:
    from . import _core as core
else:
    core = _load_with_short_spins()

SUPPORTED: list[str] = [name for name in core.supported_instruction_sets() if _is_built(name)]
instruction_set: str


def select(name: str) -> None:
    """Switch to one variant. Callers look up `core` on each use, so tests can run them all."""
    global core, instruction_set
    if name not in SUPPORTED:
        raise ImportError(
            f"SPECINIT_ISA is {name!r}, but this build and CPU run only {', '.join(SUPPORTED)}. "
            "Choose one of those, or unset the variable."
        )
    core, instruction_set = _load(name), name


select(os.environ.get("SPECINIT_ISA") or SUPPORTED[-1])
unpin_thread()

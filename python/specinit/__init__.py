"""Spectral initialization and nonconvex recovery.

>>> import specinit as si
>>> model = si.models.PhaseRetrieval()
>>> A, y, x = si.sample(model, n=200, m=2000, seed=0)
>>> found = si.estimate(A, y, si.preprocess.optimal(model))
>>> si.squared_cosine(found.vector, x) > 0.95
True
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from . import models, preprocess
from ._base.alerts import AmbiguityWarning, ConvergenceWarning, SpecinitWarning
from .metrics import distance, factor_distance, squared_cosine
from .operators import CodedDiffraction, GaussianDesign, Operator, Ptychography, standard_normal
from .sampling import sample
from .spectral import Accumulator, Estimate, data_matrix, estimate

if TYPE_CHECKING:
    from . import plot as plot
    from . import theory
    from .config import show_config
    from .recovery import (
        LowRank,
        Outcome,
        Recovery,
        Stage,
        incoherence,
        matrix_completion,
        matrix_sensing,
        phase_retrieval,
        quadratic_sensing,
        rip_constant,
    )
    from .simulation import Simulation, simulate

__version__ = "0.1.0"

__all__ = [
    "Accumulator",
    "AmbiguityWarning",
    "CodedDiffraction",
    "ConvergenceWarning",
    "Estimate",
    "GaussianDesign",
    "LowRank",
    "Operator",
    "Outcome",
    "Ptychography",
    "Recovery",
    "Simulation",
    "SpecinitWarning",
    "Stage",
    "data_matrix",
    "distance",
    "estimate",
    "factor_distance",
    "incoherence",
    "matrix_completion",
    "matrix_sensing",
    "models",
    "phase_retrieval",
    "preprocess",
    "quadratic_sensing",
    "rip_constant",
    "sample",
    "show_config",
    "simulate",
    "squared_cosine",
    "standard_normal",
    "theory",
]


def __getattr__(name: str) -> Any:
    """Whatever the spectral method does not need is imported when it is first asked for."""
    if name in ("plot", "theory"):
        return import_module(f".{name}", __name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    homes = {"show_config": ".config", "simulate": ".simulation", "Simulation": ".simulation"}
    return getattr(import_module(homes.get(name, ".recovery"), __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__, "plot"})

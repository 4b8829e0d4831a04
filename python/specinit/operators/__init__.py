"""Each kind of sensing matrix, adapted once into the `Design` that all solvers see."""

from .adapt import as_design
from .base import Design, WeightedSum
from .diffraction import CodedDiffraction
from .gaussian import GaussianDesign, standard_normal

__all__ = [
    "CodedDiffraction",
    "Design",
    "GaussianDesign",
    "WeightedSum",
    "as_design",
    "standard_normal",
]

"""Each kind of sensing matrix A, as the `Operator` that all solvers see."""

from .adapt import as_operator
from .base import Operator
from .diffraction import CodedDiffraction
from .gaussian import GaussianDesign, standard_normal

__all__ = ["CodedDiffraction", "GaussianDesign", "Operator", "as_operator", "standard_normal"]

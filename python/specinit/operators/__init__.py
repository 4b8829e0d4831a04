"""Each kind of sensing matrix A, as the `Operator` that all solvers see."""

from .adapt import as_operator
from .base import Operator
from .diffraction import CodedDiffraction
from .gaussian import GaussianDesign, standard_normal
from .ptychography import Ptychography

__all__ = [
    "CodedDiffraction",
    "GaussianDesign",
    "Operator",
    "Ptychography",
    "as_operator",
    "standard_normal",
]

"""The spectral method: the data matrix D and its top eigenvectors."""

from .accumulator import Accumulator
from .estimation import estimate
from .matrix import data_matrix
from .result import Estimate

__all__ = ["Accumulator", "Estimate", "data_matrix", "estimate"]

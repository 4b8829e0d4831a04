"""The spectral method: the data matrix D and its top eigenvectors."""

from .accumulator import Accumulator
from .eigen import Estimate
from .estimation import estimate
from .matrix import data_matrix

__all__ = ["Accumulator", "Estimate", "data_matrix", "estimate"]

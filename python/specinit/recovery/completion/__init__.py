"""A low-rank matrix from some of its entries."""

from .api import matrix_completion
from .incoherence import incoherence

__all__ = ["incoherence", "matrix_completion"]

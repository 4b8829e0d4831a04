"""Low-rank matrices from linear measurements, or from some of their entries."""

from .completion import matrix_completion
from .diagnostics import incoherence, rip_constant
from .result import LowRank
from .sensing import matrix_sensing

__all__ = ["LowRank", "incoherence", "matrix_completion", "matrix_sensing", "rip_constant"]

"""Solvers that refine a spectral start into a solution."""

from .lowrank import LowRank, incoherence, matrix_completion, matrix_sensing, rip_constant
from .outcome import Outcome, Recovery
from .phase import phase_retrieval, quadratic_sensing

__all__ = [
    "LowRank",
    "Outcome",
    "Recovery",
    "incoherence",
    "matrix_completion",
    "matrix_sensing",
    "phase_retrieval",
    "quadratic_sensing",
    "rip_constant",
]

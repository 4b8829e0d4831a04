"""Solvers that refine a spectral start into a solution."""

from .completion import incoherence, matrix_completion
from .phase import phase_retrieval, quadratic_sensing
from .results import LowRank, Outcome, Recovery, Stage
from .sensing import matrix_sensing, rip_constant

__all__ = [
    "LowRank",
    "Outcome",
    "Recovery",
    "Stage",
    "incoherence",
    "matrix_completion",
    "matrix_sensing",
    "phase_retrieval",
    "quadratic_sensing",
    "rip_constant",
]

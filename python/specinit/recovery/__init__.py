"""Solvers that refine a spectral start into a solution."""

from .outcome import Recovery
from .quadratic import phase_retrieval, quadratic_sensing

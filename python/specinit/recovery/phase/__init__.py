"""Signals from intensities y_i = |X^H a_i|^2: phase retrieval, and quadratic networks."""

from .api import phase_retrieval, quadratic_sensing

__all__ = ["phase_retrieval", "quadratic_sensing"]

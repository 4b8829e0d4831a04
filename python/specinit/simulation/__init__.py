"""Monte Carlo trials of the spectral method."""

from .result import Simulation, Summary
from .run import simulate

__all__ = ["Simulation", "Summary", "simulate"]

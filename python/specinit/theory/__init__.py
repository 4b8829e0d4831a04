"""Exact predictions for the spectral method and its refinement, as n and m grow together."""

from .assumptions import Assumption, Assumptions
from .asymptotics import Asymptotics, Curve, Prediction
from .best import optimal_rho, tune, weak_threshold
from .refinement import linear_rho, recovery_threshold, refined_rho

__all__ = [
    "Assumption",
    "Assumptions",
    "Asymptotics",
    "Curve",
    "Prediction",
    "linear_rho",
    "optimal_rho",
    "recovery_threshold",
    "refined_rho",
    "tune",
    "weak_threshold",
]

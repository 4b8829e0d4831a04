"""Exact predictions for the spectral method under a Gaussian design, as n and m grow together."""

from .assumptions import Assumption, Assumptions
from .asymptotics import Asymptotics, Curve, Prediction
from .best import optimal_rho, tune, weak_threshold

__all__ = [
    "Assumption",
    "Assumptions",
    "Asymptotics",
    "Curve",
    "Prediction",
    "optimal_rho",
    "tune",
    "weak_threshold",
]

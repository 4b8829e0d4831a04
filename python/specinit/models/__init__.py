"""Measurement models: the law of y given the projection u = a^H x."""

from .base import Model
from .builtin import Binary, Logistic, PhaseRetrieval, Poisson, SingleIndex

__all__ = ["Binary", "Logistic", "Model", "PhaseRetrieval", "Poisson", "SingleIndex"]

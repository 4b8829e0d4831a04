"""Phase retrieval of many signals under one matrix."""

from .driver import solve_many
from .signals import as_many_signals

__all__ = ["as_many_signals", "solve_many"]

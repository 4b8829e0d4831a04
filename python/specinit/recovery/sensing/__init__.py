"""A low-rank matrix M from linear measurements y_i = <A_i, M>."""

from .api import matrix_sensing
from .isometry import rip_constant

__all__ = ["matrix_sensing", "rip_constant"]

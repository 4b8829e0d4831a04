"""The standard Gaussian projection s, as rays from the origin."""

import math
from dataclasses import dataclass

import numpy as np

from .._base.typing import Array, Elementwise, Field
from .panels import Panels

REACH = 13.0  # beyond this |s| lies a probability under 1e-37
PHASES = 128


@dataclass(frozen=True)
class Projection:
    """u = norm * direction * r, for equally likely directions and r = |s|."""

    norm: float
    field: Field
    directions: Array

    @classmethod
    def seen_by(cls, function: Elementwise, norm: float, field: Field) -> "Projection":
        """With a single direction if function(u) turns out to depend on |u| alone."""
        directions: Array = np.array([1.0, -1.0])
        if field == "complex":
            directions = np.exp(2j * np.pi * (np.arange(PHASES) + 0.5) / PHASES)
        radii = norm * np.arange(0.013, 7, 0.0731)
        with np.errstate(all="ignore"):
            values = function(np.outer(directions, radii).ravel()).reshape(len(directions), -1)
        if np.allclose(values, values[0], rtol=1e-11, atol=0):
            directions = np.ones(1, directions.dtype)
        return cls(norm, field, directions)

    def panels(self, breaks: Array | None = None) -> Panels:
        """Where refinement starts, one owner for each direction. `breaks` are values of u."""
        edges = np.r_[0:4:0.125, 4:8:0.25, 8:REACH:1, REACH]
        if len(self.directions) > 2:
            edges = np.r_[0:6:0.5, 6, 8, REACH]
        if breaks is not None:
            edges = np.union1d(edges, np.minimum(np.abs(breaks) / self.norm, REACH))
        rays = len(self.directions)
        owner = np.repeat(np.arange(rays), len(edges) - 1)
        return Panels(owner, np.tile(edges[:-1], rays), np.tile(edges[1:], rays), np.empty(0))

    def points(self, ray: Array, radius: Array) -> Array:
        return self.norm * self.directions[ray][:, None] * radius

    def densities(self, radius: Array) -> tuple[Array, Array]:
        """The density p of one ray, and q = |s|^2 p."""
        square = radius * radius
        if self.field == "real":
            density = math.sqrt(2 / math.pi) / len(self.directions) * np.exp(-square / 2)
        else:
            density = 2 / len(self.directions) * radius * np.exp(-square)
        return density, square * density

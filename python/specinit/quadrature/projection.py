"""The standard Gaussian projection s, as rays from the origin."""

import math
from dataclasses import dataclass, replace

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
    breaks: tuple[float, ...] = ()  # values of |u| at narrow features of the model

    @classmethod
    def in_all_directions(cls, norm: float, field: Field, breaks: Array) -> "Projection":
        directions: Array = np.array([1.0, -1.0])
        if field == "complex":
            directions = np.exp(2j * np.pi * (np.arange(PHASES) + 0.5) / PHASES)
        return cls(norm, field, directions, tuple(np.unique(np.abs(breaks)).tolist()))

    @property
    def sees_phase(self) -> bool:
        return len(self.directions) > 2

    def probes(self) -> Array:
        """Values of u in every direction: far into the tails, and on both sides of each break."""
        radii = self.norm * np.r_[np.geomspace(1e-4, 0.1, 20), np.arange(0.1137, 9, 0.0493)]
        beside = np.outer(self.breaks, [1 - 1e-7, 1 + 1e-7])
        between = np.convolve(np.r_[0, self.breaks], [0.5, 0.5], "valid")
        return np.outer(self.directions, np.r_[radii, beside.ravel(), between]).ravel()

    def seen_by(self, function: Elementwise) -> "Projection":
        """With one phase in place of them all, if function(probes) depends on |u| alone."""
        if self.field == "real":
            return self
        u = self.probes()
        with np.errstate(all="ignore"):
            radial = np.allclose(function(u), function(np.abs(u) + 0j), rtol=1e-9, atol=0)
        return replace(self, directions=np.ones(1, complex)) if radial else self

    def panels(self, breaks: Array | None = None) -> Panels:
        """Where refinement starts, one owner for each direction. `breaks` are more values of u."""
        edges = np.r_[0:4:0.125, 4:8:0.25, 8:REACH:1, REACH]
        if self.sees_phase:
            edges = np.r_[0:6:0.5, 6, 8, REACH]
        radii = np.abs(self.breaks if breaks is None else np.append(breaks, self.breaks))
        edges = np.union1d(edges, np.minimum(radii / self.norm, REACH))
        rays = len(self.directions)
        owner = np.repeat(np.arange(rays), len(edges) - 1)
        return Panels(owner, np.tile(edges[:-1], rays), np.tile(edges[1:], rays), np.empty(0))

    def graded_panels(self) -> Panels:
        """With edges that crowd towards u = 0, where a density's width may vanish."""
        return self.panels(self.norm * np.geomspace(1e-9, 0.03, 9))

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

"""The measurements, with what is known or believed of the detector that recorded them.

    y_i = min(s_i + background + noise, saturation),   unless pixel i is missing or an outlier

Hot pixels, dead pixels and the markers of gaps are all outliers.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from ..._base.caching import cached_property
from ..._base.typing import Array
from ..likelihoods import AmplitudeLikelihood
from .histogram import Histogram, markers


@dataclass(frozen=True)
class Detector:
    y: Array  # NaN where it is missing
    histogram: Histogram
    outliers: Array
    saturation: float = math.inf
    background: float = 0.0

    @cached_property
    def kept(self) -> Array:
        return (self.y == self.y) & ~self.outliers

    @cached_property
    def light(self) -> Array:
        """What is due to the signal, with NaN for all that is not kept."""
        if self.background == 0 and self.saturation == math.inf and self.kept.all():
            return self.y
        return np.where(self.kept, np.minimum(self.y, self.saturation) - self.background, np.nan)

    @property
    def saturated(self) -> Array:
        return self.kept & (self.y >= self.saturation)

    @property
    def has_faults(self) -> bool:
        return bool(self.saturation < math.inf or self.outliers.any())

    def likelihood(self, weights: Array) -> AmplitudeLikelihood:
        # Nothing can explain what a row of zeros recorded.
        known = self.kept & (weights > 0)
        ceiling = self.saturation - self.background
        return AmplitudeLikelihood(self.light, weights, None if known.all() else known, ceiling)

    @property
    def has_high_floor(self) -> bool:
        return self.histogram.has_floor_above(self.background)

    @classmethod
    def at_first_sight(cls, y: Array, saturation: float, background: float) -> Detector:
        """With the faults that y alone suggests. A fit that predicts a suspect takes it back."""
        suspects = markers(y)
        if saturation < math.inf:
            y = np.where(suspects, y, np.minimum(y, saturation))
        histogram = Histogram(y, (y == y) & ~suspects)
        if saturation == math.inf and histogram.top_pile < math.inf:
            saturation = histogram.top_pile
            suspects |= y > saturation
        return cls(y, histogram, suspects, saturation, background)

    def without_floor(self) -> Detector:
        """If the floor of y is a background, then no light explains a pile below it."""
        dead = self.y <= self.histogram.bottom_pile
        return replace(self, outliers=self.outliers | dead, background=self.histogram.floor)

    def without_outliers(self) -> Detector:
        return replace(self, outliers=np.zeros(len(self.y), bool))

    def without_false_alarms(self, s: Array, tol: float) -> Detector:
        """An exact fit, of intensities s, takes back the rows that it predicts."""
        s = s + self.background
        missed = np.abs(s - self.y) > math.sqrt(tol) * np.maximum(s, s.mean())
        saturation = self.saturation if np.any(self.saturated & missed) else math.inf
        return replace(self, outliers=self.outliers & missed, saturation=saturation)

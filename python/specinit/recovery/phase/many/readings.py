"""The measurements of a block of signals, with a `Detector` for those few that need one."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from .... import _tuning as tuning
from ...._base.arrays import quantile
from ...._base.typing import Array
from ..detector import Detector


class Readings:
    """y has a row for each signal, with NaN where it is missing, and is rescaled in place.

    Each signal is then in `units` in which its brightest intensity is 1.
    """

    def __init__(self, y: Array, saturation: float, background: float, weights: Array) -> None:
        greatest, least = np.fmax.reduce(y, axis=1), np.fmin.reduce(y, axis=1)
        y[(greatest == least) & (least != background) & (least != 0)] = np.nan  # a stuck pixel
        sizes = np.fmax(greatest, -least)
        self.units = np.where(sizes > 0, sizes, 1)
        y /= self.units[:, None]
        self._y, self._weights, self._live_rows = y, weights, weights > 0
        self._levels = np.array([saturation, background]) / self.units[:, None]
        self.detectors: dict[int, Detector] = {}
        self.are_suspect = np.zeros(len(y), bool)

        saturations, backgrounds = self._levels.T[:, :, None]
        # `adopt` may write into y, so each detector gets a copy of its row.
        self.light = (
            y
            if saturation == math.inf and not background
            else np.minimum(y, saturations) - backgrounds
        )
        self.known, self.ceilings = (y == y) & self._live_rows, saturations - backgrounds

    @property
    def are_lit(self) -> Array:
        return np.any(self.known & (self.light > 0), axis=1)

    @property
    def backgrounds(self) -> Array:
        """In the user's units."""
        levels = self._levels[:, 1].copy()
        levels[[*self.detectors]] = [detector.background for detector in self.detectors.values()]
        return levels * self.units

    @property
    def outliers(self) -> Array:
        found = np.zeros(self._y.shape, bool)
        for k, detector in self.detectors.items():
            found[k] = detector.outliers
        return found

    def of(self, which: Array) -> tuple[Array, Array | None, Array]:
        """The light of these signals, where it is known if not everywhere, and its ceilings."""
        known = self.known[which]
        return self.light[which], None if known.all() else known, self.ceilings[which]

    def inspect(self, k: int) -> bool:
        """Gives a signal its detector. True if y alone shows faults."""
        saturation, background = self._levels[k]
        detector = Detector.at_first_sight(self._y[k].copy(), saturation, background)
        # Message passing would follow hot pixels. A fit that predicts such a row takes it back.
        light = np.where(detector.kept, self._weights * detector.light, 0)
        if len(lit := light[light > 0]):
            mean = quantile(lit, tuning.HOT_QUANTILE) / -math.log(1 - tuning.HOT_QUANTILE)
            is_hot = light > (math.log(len(lit)) + tuning.HOT) * mean
            detector = replace(detector, outliers=detector.outliers | is_hot)
        self.detectors[k] = detector
        if shows_faults := detector.saturation < saturation or bool(detector.outliers.any()):
            self.adopt(k, detector)
        return shows_faults

    def adopt(self, k: int, detector: Detector) -> None:
        self.detectors[k], self.are_suspect[k] = detector, True
        self.light[k], self.known[k] = detector.light, detector.kept & self._live_rows
        self.ceilings[k] = detector.saturation - detector.background

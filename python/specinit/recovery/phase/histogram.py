"""What the values of y show by themselves: markers, piles, a floor, and the size of a photon."""

import math

import numpy as np

from ... import _tuning as tuning
from ..._base.arrays import count_nonzero, sampling_step
from ..._base.typing import Array


def markers(y: Array) -> Array:
    """Equal values far beyond all others, as 2^32 - 1 is, or a lone negative value, as -1 is."""
    sizes = np.abs(y)
    greatest = np.fmax.reduce(sizes)
    found = sizes == greatest
    found &= 0 < tuning.MARKER_GAP * np.fmax.reduce(sizes, where=~found, initial=0) < greatest
    negative = y[y < 0]
    if len(negative) and negative.min() == negative.max():
        found |= y < 0
    return found if 2 * count_nonzero(found) < len(y) else np.zeros(len(y), bool)


def are_roots_of_counts(y: Array) -> bool:
    """Whether the squares of y are whole numbers, to single precision, while y are not."""
    y = y[:: sampling_step(len(y), tuning.SAMPLED_ROWS)]
    y = y[y * y < 1e5]  # beyond this, single precision would make them all look whole
    are_whole = [np.all(np.abs(v - np.round(v)) <= 5e-7 * v) for v in (y, y * y)]
    return len(y) >= tuning.LEAST_LEVELS and are_whole == [False, True]


class Histogram:
    """Of a sample of the wanted values."""

    top_pile, bottom_pile = math.inf, -math.inf
    photon = 0.0  # the least step between values, if they are counts

    def __init__(self, y: Array, wanted: Array) -> None:
        step = sampling_step(len(y), tuning.ROWS_FOR_PILES)
        sample = y[::step][wanted[::step]]
        sample = np.sort(sample if len(sample) else y[wanted])
        self.median = float(sample[len(sample) // 2])
        lasts = np.flatnonzero(sample[1:] != sample[:-1])
        if len(lasts) + 1 < len(sample):
            ends = np.concatenate([[-1], lasts, [len(sample) - 1]])
            values, counts = sample[ends[1:]], ends[1:] - ends[:-1]
            if len(values) >= tuning.LEAST_LEVELS:
                self.top_pile = _pile_at_top(values, counts)
                self.bottom_pile = -_pile_at_top(-values[::-1], counts[::-1])
            # Many counts recur. Dead and saturated pixels account for only two values.
            if count_nonzero(counts > 1) > 2:
                self.photon = float((values[1:] - values[:-1]).min())
            sample = sample[sample > self.bottom_pile]
        # No background can be much higher than this.
        self.floor = float(sample[int(tuning.FLOOR_QUANTILE * len(sample))])

    def has_floor_above(self, background: float) -> bool:
        """Whether y stays further from the background than speckle or few photons would."""
        height, median = self.floor - background, self.median - background
        return median > height > max(tuning.HIGH_FLOOR * median, tuning.DARK_PHOTONS * self.photon)


def _pile_at_top(values: Array, counts: Array) -> float:
    """The least value that is far commoner than the one below, and than all above together."""
    below, here, above = counts[:-1], counts[1:], counts.sum() - np.cumsum(counts)[1:]
    piles = (here > tuning.PILE_UP * below + tuning.SIGNIFICANT * np.sqrt(below)) & (here > above)
    return float(values[1:][piles].min(initial=math.inf))

"""What the residuals of a fit, with intensities s, reveal of the detector.

What makes an outlier is its residual and never its size, so a bright Fourier peak that the fit
explains is not one.
"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from ... import _tuning as tuning
from ..._base.arrays import count_nonzero, quantile, sampling_step
from ..._base.typing import Array
from ...linalg.products import dot
from .detector import Detector


def dead_pixels(detector: Detector, s: Array) -> Array:
    """Values that pile up at the least one, if the fit expects more light than that on most.

    Enough of them would pass for noise, so they are set aside together. They too are only suspects.
    """
    histogram = detector.histogram
    least = detector.kept & (detector.y <= histogram.bottom_pile)
    if not least.any():
        return least
    explained = max(tuning.DARK_PHOTONS * histogram.photon, tuning.DARK_SHARE * quantile(s))
    return least & (quantile(s[least]) > explained)


def standard_residuals(
    detector: Detector, s: Array, weights: Array, unknowns: int, least_scale: float
) -> Array:
    """The size of each residual of the roots, in robust standard deviations.

    A row is compared with all rows, with those of like brightness, and with what the fit's own
    error would be for its length, 1 / sqrt(weights). The greatest of these deviations counts. Rows
    that say nothing get 0.
    """
    light = detector.y - detector.background
    is_met = (detector.y == detector.saturation) & (s >= light)
    judged = (light == light) & (weights > 0) & ~is_met
    deviations = np.zeros(len(s))
    if not judged.any():
        return deviations
    s, light, shortness = s[judged], light[judged], np.sqrt(weights[judged])
    offset = _robust_offset(s, light)
    misses = np.abs(np.sign(light + offset) * np.sqrt(np.abs(light + offset)) - np.sqrt(s + offset))
    freedom = max(1 - unknowns / len(s), tuning.LEAST_FREEDOM)
    step = sampling_step(len(s), tuning.SAMPLED_ROWS)
    sample = step * np.flatnonzero(detector.kept[judged][::step])
    if len(sample) == 0:
        return deviations
    # The root of a count has a deviation of 1/2.
    photon = math.sqrt(detector.histogram.photon) / 2
    overall = max(_robust_scale(misses[sample], freedom), photon, least_scale)
    by_length = _robust_scale(misses[sample] * shortness[sample], freedom) / shortness

    count = min(tuning.BRIGHTNESS_CLASSES, len(sample))
    classes = sample[s[sample].argsort()][len(sample) % count :].reshape(count, -1)
    by_class = _robust_scale(misses[classes], freedom)[s[classes[1:, 0]].searchsorted(s)]
    # Outliers that the fit has followed gather in a few classes, and must not excuse each other.
    scales = np.maximum(overall, np.minimum(by_class, tuning.MODEL_ERROR * np.sqrt(s)))
    # Peaks are too few for a class. The fit's error in them grows with their amplitude.
    scales *= np.sqrt(np.maximum(1, s / (tuning.BRIGHT_ROW * s.mean() or 1)))
    deviations[judged] = misses / np.maximum(scales, by_length)
    return deviations


def typical_miss(detector: Detector, s: Array, weights: Array) -> float:
    """The median residual of the amplitudes that are recorded, outliers among them."""
    rows = slice(None, None, sampling_step(len(s), tuning.ROWS_FOR_PILES))
    y, s = detector.y[rows], s[rows] + detector.background
    misses = np.abs(np.sqrt(np.maximum(s, 0)) - np.sqrt(np.maximum(y, 0)))
    misses = misses[(weights[rows] > 0) & (y == y) & (y != detector.saturation)]
    return quantile(misses) if len(misses) else 0.0


def have_heavy_tails(deviations: Array) -> bool:
    """Whether they hold more large ones than Gaussian noise would."""
    expected = len(deviations) * math.erfc(tuning.SUSPECT / math.sqrt(2))
    excess = count_nonzero(deviations > tuning.SUSPECT) - expected
    return bool(
        deviations.max() > tuning.OUTLIER or excess > tuning.SIGNIFICANT * expected**0.5 + 1
    )


def background_step(
    detector: Detector, s: Array, weights: Array, offset: float, unknowns: int
) -> tuple[float, float]:
    """The intercept of the regression of the light on s, with its standard error."""
    # Rows near saturation are chosen by s, since a choice by y would bias the regression.
    usable = detector.kept & (weights > 0) & (s < tuning.UNSATURATED * detector.saturation)
    s, y, weights = s[usable], detector.light[usable], weights[usable]
    if len(s) <= unknowns + 2 or not s.any():
        return 0.0, math.inf
    precisions = weights / (
        s + offset + detector.background + tuning.LEAST_VARIANCE * quantile(s) + 1e-300
    )
    total, mean_s = precisions.sum(), dot(precisions, s) / precisions.sum()
    centred, mean_y = s - mean_s, dot(precisions, y) / total
    if not (spread := dot(precisions * centred, centred)):
        return 0.0, math.inf
    slope = dot(precisions * centred, y) / spread
    misses = y - mean_y - slope * centred
    variance = dot(precisions * misses, misses) / (len(s) - unknowns)
    # A fit to the roots of counts falls short by a quarter of a photon, which is no background.
    bias = max(variance / weights.mean(), detector.histogram.photon) / 4
    return mean_y - slope * mean_s - bias, math.sqrt(variance * (1 / total + mean_s**2 / spread))


def floor_may_be_background(detector: Detector, s: Array, weights: Array, unknowns: int) -> bool:
    """Whether the regression shows one, or dead pixels may have spoilt it."""
    step, error = background_step(detector, s, weights, 0.0, unknowns)
    return step >= tuning.SIGNIFICANT * error or detector.histogram.bottom_pile > -math.inf


def _robust_scale(misses: Array, freedom: float) -> Any:
    """The standard deviation of the noise, from the sizes of residuals along the last axis."""
    # A fit can pass through all but this share of the rows, so the median is that of the others.
    level = 1 - freedom / 2
    place = int(level * misses.shape[-1])
    size = np.partition(misses, place)[..., place]
    return size / NormalDist().inv_cdf((1 + level) / 2) / math.sqrt(freedom)


def _robust_offset(s: Array, y: Array) -> float:
    """As in noise.py, but from the median squared residuals of a dim and a bright quarter."""
    step = sampling_step(len(s), tuning.SAMPLED_ROWS)
    order = np.argsort(s[::step])
    s, squares = s[::step][order], ((y - s)[::step] ** 2)[order]
    quarter = max(1, len(s) // 4)
    dim, bright = s[quarter // 2], s[-1 - quarter // 2]
    low, high = quantile(squares[:quarter]), quantile(squares[-quarter:])
    most = tuning.MOST_OFFSET * max(s[len(s) // 2], math.sqrt(low))
    return min(max((low * bright - high * dim) / (high - low), 0), most) if high > low else most

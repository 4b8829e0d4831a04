"""The state evolution of Bayes-optimal message passing.

An iterate knows a share k of s = sqrt(k) w + sqrt(1 - k) xi. One function decides its next step:

    I(k) = E |E[xi | y, w]|^2

It gives the ratio alpha(k) at which k is a fixed point, and the iteration ends at the least k with
alpha(k) >= alpha. The sources are Barbier, Krzakala, Macris, Miolane and Zdeborova, "Optimal Errors
and Phase Transitions in High-Dimensional Generalized Linear Models", and Maillard, Loureiro,
Krzakala and Zdeborova, "Phase Retrieval in High Dimensions".
"""

import math
from collections.abc import Iterable

import numpy as np
from scipy.sparse import coo_array
from scipy.special import expit, i0e, i1e

from .._base.typing import Array
from .designs import Design
from .panels import Interpolant, gauss_rule, nodes_in
from .posteriors import Posteriors
from .projection import Projection

_EDGES = np.array([-13, -4, 2, 8.5])  # in log(k / (1 - k)): k runs from 2e-6 to 1 - 2e-4
_SAMPLES = 2000  # in each panel, between which alpha(k) is straight to about 1e-7
_REACH = 7.0  # in standard deviations, beyond which lies a probability of 3e-12
_STEP = 0.007  # of the grid of s, in standard deviations: half of sqrt(1 - k) at the last k
_STENCIL = np.arange(-2, 4)
_PANELS_AT_ONCE = 10  # of w, which then meet only a narrow band of s


class Evolution:
    """`exact_share` is the probability that y gives s exactly, up to a few choices: I(1)."""

    def __init__(self, information: "Information", exact_share: float, design: Design) -> None:
        k = expit(nodes_in(_EDGES[:-1], _EDGES[1:]))
        values = np.vectorize(information, otypes=[float])(k)
        table = Interpolant(_EDGES, np.log(np.maximum(values, 1e-200))[None])
        log_odds, (logs,) = table.sample(_SAMPLES)
        self._k = expit(log_odds)
        self._ratios = design.fixed_point_ratio(self._k, np.exp(logs))
        self._last_ratio = 1 / exact_share if exact_share else math.inf  # alpha(1)

    @property
    def threshold(self) -> float:
        """Above it no fixed point is left but k = 1."""
        return max(float(self._ratios.max()), self._last_ratio)

    def overlap(self, alpha: Array) -> Array:
        """The k at which the iteration ends."""
        k, ratios = self._k, self._ratios
        first = np.searchsorted(np.maximum.accumulate(ratios), alpha)
        found = np.zeros(len(alpha))
        inside = (first > 0) & (first < len(k))
        at = first[inside]
        fraction = (alpha[inside] - ratios[at - 1]) / (ratios[at] - ratios[at - 1])
        found[inside] = k[at - 1] + fraction * (k[at] - k[at - 1])
        # Beyond the table 1 - k is linear in 1 / (alpha - k), as it is under Gaussian noise.
        beyond = first == len(k)
        ends = -1 / np.maximum(np.array([ratios[-1], self._last_ratio]) - k[-1], 1e-12)
        found[beyond] = np.interp(-1 / (alpha[beyond] - k[-1]).clip(1e-12), ends, [k[-1], 1])
        return np.where(alpha > self.threshold, 1, found)


class Information:
    """I(k). A complex s and w stand for their lengths, so the model must not see the phase."""

    def __init__(self, posteriors: Iterable[Posteriors], projection: Projection) -> None:
        self._is_real = projection.field == "real"
        self._deviation = 1 if self._is_real else math.sqrt(0.5)  # of each part of s
        self._step, half = _STEP * self._deviation, math.ceil(_REACH / _STEP) + len(_STENCIL)
        self._s = self._step * np.arange(-half if self._is_real else _STENCIL[0], half + 1)
        self._masses = np.concatenate([self._on_grid(batch) for batch in posteriors])
        if self._is_real and len(projection.directions) == 1:  # one ray stands for both signs
            self._masses = (self._masses + self._masses[:, ::-1]) / 2

    def _on_grid(self, batch: Posteriors) -> Array:
        """Masses on the grid, a row for each outcome, that integrate smooth functions alike."""
        near = np.abs(batch.s) < _REACH * self._deviation
        fraction, cell = np.modf((batch.s.real[near] - self._s[0]) / self._step)
        outcome, cell = batch.outcome[near], cell.astype(int)
        masses = np.zeros((batch.outcome.max(initial=0) + 1, len(self._s)))
        for offset in _STENCIL:
            weight = batch.mass[near]  # times Lagrange's polynomial for this point of the stencil
            for other in _STENCIL[offset != _STENCIL]:
                weight *= (fraction - other) / (offset - other)
            masses += coo_array((weight, (outcome, cell + offset)), masses.shape).toarray()
        return masses

    def __call__(self, k: float) -> float:
        """The sum over y and w of N^2 / P, where P is their density and N = P E[xi | y, w]."""
        spread, reach = self._deviation * math.sqrt(1 - k), _REACH * self._deviation
        width = min(2 * spread, self._deviation)
        edges = np.arange(-reach if self._is_real else 0, reach, width)
        total = 0.0
        for at in range(0, len(edges), _PANELS_AT_ONCE):
            lower = edges[at : at + _PANELS_AT_ONCE]
            w, weights = map(np.ravel, gauss_rule(lower, lower + width))
            ends = np.array([w[0] - _REACH * spread, w[-1] + _REACH * spread]) / math.sqrt(k)
            band = slice(*np.searchsorted(self._s, ends))
            masses = self._masses[:, band]
            P, N = masses[masses.any(axis=1)] @ self._kernels(k, self._s[band, None], w)
            # Far in a tail, the grid's negative masses can leave P near zero.
            xi = np.clip(N / np.maximum(P, 1e-300), -_REACH, _REACH)
            total += np.einsum("yw,yw,yw->w", P, xi, xi) @ weights
        return total

    def _kernels(self, k: float, s: Array, w: Array) -> Array:
        """The density of w given s, and that times the part of xi along w."""
        root, variance = math.sqrt(k), 1 - k
        if self._is_real:
            density = np.exp(-((w - root * s) ** 2) / (2 * variance))
            density /= math.sqrt(2 * math.pi * variance)
            along = s * density
        else:  # Rice's density
            s = np.abs(s)
            bell = 2 * w / variance * np.exp(-((w - root * s) ** 2) / variance)
            argument = 2 * root * s * w / variance
            density, along = bell * i0e(argument), s * bell * i1e(argument)
        return np.array([density, (along - root * w * density) / math.sqrt(variance)])


def linear_information(posteriors: Iterable[Posteriors], projection: Projection) -> float:
    """I(0) = E |E[s | y]|^2, for any model."""
    if len(projection.directions) == 1:  # y depends on |s| alone
        return 0.0
    total = 0.0
    for batch in posteriors:
        p, real, imaginary = (
            np.bincount(batch.outcome, batch.mass * f) for f in (1, batch.s.real, batch.s.imag)
        )
        total += float(np.sum((real**2 + imaginary**2) / np.maximum(p, 1e-300)))
    return min(total, 1.0) if total > 1e-16 else 0.0

"""Alternating least squares that learns its own ridge and noise level (variational Bayes).

Each row and column keeps a Gaussian belief about its factor. On noiseless data the noise level, and
with it the ridge, falls to zero as the fit improves; on noisy data it settles at the noise.
"""

import copy
import math
from dataclasses import replace

import numpy as np

from ... import _native
from ..._base.memory import require_memory
from ..._base.typing import Array
from .factors import balancing, spectral_factors, times
from .observed import Observed, Side

# A fading component is held at this share of the noise edge, ready to grow once the noise falls.
_EMBER = 0.05
# The precision that pins a column of ones, which turns its partner into offsets.
_PINNED = 1e30
_START_PASSES = 4


class Beliefs:
    """Factors [U, b, 1] and [V, 1, c] if there are offsets, and otherwise U and V."""

    # The turns take each side's last solve to the present, balanced coordinates. `right` has been
    # turned already, and `left` is turned only when it is asked for.
    _turn: Array | None
    _left_turn: Array
    _momentum: float
    _earlier: Array | int
    _resized = False  # since the last sweep, whose `misfit` then no longer holds

    def __init__(self, observed: Observed, rank: int, with_offsets: bool, seed: int) -> None:
        self.observed, self.rank, self.extra = observed, rank, 2 * with_offsets
        by_row, by_column = observed.by_row, observed.by_column
        self.mean = float(by_row.values.mean()) if with_offsets else 0.0
        self._sides: list[Side] = [by_row, by_column]
        if with_offsets:
            self._sides = [replace(side, values=side.values - self.mean) for side in self._sides]
        values = self._sides[0].values
        self.noise = self.misfit = max(float(np.mean(values * values)), 1e-30)
        self._offset_variances = [self.noise / 4] * 2
        self._rng = np.random.default_rng(seed)

        # Scaling by the counts keeps the busiest lines from owning the start.
        scales = [(side.counts + side.counts.mean()) ** -0.5 for side in self._sides]
        scaled = values * np.repeat(scales[0], by_row.counts) * scales[1].take(by_row.partners)
        self._reserve(rank)
        _, right = spectral_factors(observed.design(scaled), rank, False, _START_PASSES, seed)
        right = right * scales[1][:, None]
        shares = np.einsum("jk,jk->k", right, right)
        self.strengths = (
            shares / np.linalg.norm(shares) * math.sqrt(self.noise * math.prod(observed.shape)) / 2
        )
        right *= np.sqrt(self.strengths / shares)
        self.right = (
            np.c_[right, np.ones(len(right)), np.zeros(len(right))] if with_offsets else right
        )
        self.left = np.zeros((observed.shape[0], rank + self.extra))
        self._variances = self.strengths / np.c_[list(observed.shape)]
        self.used = 0.0
        self._restart()

    @property
    def edge(self) -> float:
        """The singular value below which a component is lost in the noise."""
        return math.sqrt(self.noise * math.prod(self.observed.shape) ** 1.5 / self.observed.count)

    @property
    def residual(self) -> float:
        misfit = self._misfit_of(self.left, self.right) if self._resized else self.misfit
        return math.sqrt(misfit)

    @property
    def expected_error(self) -> float:
        """The mean squared error on new entries, by generalised cross-validation."""
        return self.residual**2 / max(1 - self.used / self.observed.count, 0.05) ** 2

    def count_above(self, share: float) -> int:
        """How many components exceed this share of the noise edge."""
        return int(np.count_nonzero(self.strengths > share * self.edge))

    def sweep(self, generous: bool, most_noise: float = math.inf) -> None:
        """Update all rows, then all columns.

        A generous prior leaves room for a component at the noise edge, so that weak ones can grow.
        A strict one has the variance that the data support, so that idle ones fade.
        """
        rank, width, count = self.rank, self.rank + self.extra, self.observed.count
        rows, columns = self._posteriors
        # Where the noise level is forced down, beliefs count as points.
        spread = math.sqrt(self.noise) if most_noise == math.inf else 0.0
        lead = self.right + self._momentum * (self.right - self._earlier)
        variances = self._variances
        if generous:
            lead[:, :rank] *= np.sqrt(np.maximum(1, _EMBER * self.edge / self.strengths))
            variances = np.tile(
                (self.strengths + self.edge) / math.sqrt(math.prod(self.observed.shape)), (2, 1)
            )
        columns.set_moments(
            lead, self._turn * spread if spread and self._turn is not None else None
        )
        left, determined_left = self._solve(0, variances[0])
        rows.set_moments(left, np.eye(width) * spread if spread else None)
        right, determined_right = self._solve(1, variances[1])

        misfit, self._resized = self._misfit_of(left, right), False
        # The best momentum for the rate of convergence just seen.
        rate = math.sqrt(misfit / self.misfit)
        self._momentum = (
            min(rate / (2 - rate), 0.8) if rate < 1.002 and self._turn is not None else 0.0
        )
        self.misfit, self.used = max(misfit, 1e-34), np.trace(determined_left + determined_right)
        self.noise = max(min(misfit / max(1 - self.used / count, 0.05), most_noise), 1e-30)

        to_left, to_right, self.strengths = balancing(left[:, :rank], right[:, :rank])
        self._left_turn, self._turn = np.eye(width), np.eye(width)
        self._left_turn[:rank, :rank], self._turn[:rank, :rank] = to_left, to_right
        self._earlier = times(self.right, self._turn) if self._momentum else 0
        self.left, self.right = left, times(right, self._turn)
        # MacKay's update: a component's sum of squares over the number of lines that determine it.
        determined = [
            np.einsum("ak,ab,bk->k", to_right, determined_left[:rank, :rank], to_left),
            np.einsum("ak,ab,bk->k", to_left, determined_right[:rank, :rank], to_right),
        ]
        self._variances = self.strengths / np.clip(
            determined, 1e-3, np.c_[list(self.observed.shape)]
        )

    def _misfit_of(self, left: Array, right: Array) -> float:
        return float(self._sides[1].csr.residuals(right, left, None).sum()) / self.observed.count

    def _solve(self, side: int, variances: Array) -> tuple[Array, Array]:
        """One side's means, and the matrix whose trace is the number of parameters they use."""
        rank, own = self.rank, self.rank + side
        precisions = np.full(rank + self.extra, _PINNED)
        precisions[:rank] = np.minimum(self.noise / variances, _PINNED)
        pull = np.zeros(len(precisions))
        if self.extra:
            precisions[own] = self.noise / self._offset_variances[side]
            pull[rank + 1 - side] = _PINNED
        solver, other = self._posteriors[side], self._posteriors[1 - side]
        means, inverses = solver.solve(self._sides[side].csr, other, np.diag(precisions), pull)
        determined = len(means) * np.eye(len(precisions)) - precisions[:, None] * inverses
        if self.extra:
            spread = np.einsum("i,i->", means[:, own], means[:, own]) / max(
                determined[own, own], 1e-3
            )
            self._offset_variances[side] = max(spread, 1e-6 * self.noise)
        return means, determined

    def spikes(self) -> Array:
        """Which components live on a handful of lines, as those do that absorb their errors."""
        spiky = np.zeros(self.rank, bool)
        for factor in self.factors()[:2]:
            squares = factor**2 / self.strengths
            spiky |= np.sum(squares**2, axis=0) * min(len(factor) / 10, 20) > 1
        return spiky

    def resize(self, kept: Array | int, fresh: int = 0) -> None:
        """Keep these components, or this many of the strongest, and add faint random ones."""
        chosen = np.arange(self.rank)[slice(kept) if isinstance(kept, int) else kept]
        offsets = np.arange(self.rank, self.rank + self.extra)
        self.rank, left, edge = len(chosen) + fresh, times(self.left, self._left_turn), self.edge
        if fresh:
            self._reserve(self.rank)
        faint = self._rng.standard_normal((len(self.right), fresh)) * math.sqrt(
            edge / len(self.right)
        )
        self.left = np.c_[left[:, chosen], np.zeros((len(left), fresh)), left[:, offsets]].copy("C")
        self.right = np.c_[self.right[:, chosen], faint, self.right[:, offsets]].copy("C")
        self.strengths = np.r_[self.strengths[chosen], np.full(fresh, edge)]
        self._variances = np.c_[self._variances[:, chosen], np.full((2, fresh), edge / len(faint))]
        self._resized, columns = True, np.r_[chosen, offsets]
        self._restart(None if fresh or self._turn is None else self._turn[:, columns])

    def fork(self) -> "Beliefs":
        """A copy that can be swept apart from this one."""
        other = copy.copy(self)
        other._reserve(self.rank)
        other._offset_variances = list(self._offset_variances)
        other._turn = None
        return other

    def factors(self) -> tuple[Array, Array, Array, Array]:
        """U, V, and the offsets of the rows and columns from the mean."""
        left, right, rank = times(self.left, self._left_turn), self.right, self.rank
        offsets = (
            (left[:, rank], right[:, rank + 1])
            if self.extra
            else (np.zeros(len(left)), np.zeros(len(right)))
        )
        return left[:, :rank], right[:, :rank], offsets[0], offsets[1]

    def _restart(self, turn: Array | None = None) -> None:
        self._turn = None if turn is None else np.ascontiguousarray(turn)
        self._left_turn = np.eye(self.rank + self.extra)
        self._momentum = 0.0
        self._earlier = 0

    def _reserve(self, rank: int) -> None:
        width, shape = rank + self.extra, self.observed.shape
        require_memory(
            8 * sum(shape) * width * (width + 10), f"Completion at rank {rank}", "Lower the rank."
        )
        self._posteriors = [_native.core.Posterior(count, width) for count in shape]

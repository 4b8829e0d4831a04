"""The default recipe for completion: when to stop, and which components and offsets to keep.

A fit first explores, with spare components and a generous prior. Unless it has become exact, it
then commits: the spares go, and a strict prior lets idle components fade.
"""

import math
from collections.abc import Callable

import numpy as np

from ..._base.arrays import count_nonzero
from ..._base.typing import Array
from ..outcome import Monitor
from .factors import degrees_of_freedom
from .observed import Observed
from .variational import Beliefs

# Spare components soak up false directions, which is what makes very sparse problems solvable.
_SPARES = 2
_FIRST_GUESS = 4
# Shares of the noise edge. Below the first a component has faded; above the second it is real.
_FADED, _CLEAR = 0.02, 3.0
# A fit has stalled when its misfit moves by less than this share over four sweeps.
_EXPLORING_STALL, _FINAL_STALL = 0.03, 0.002
_COOLING = 0.8
# With fewer entries than this, a second attempt costs next to nothing.
_TINY = 5000


class Completion:
    def __init__(
        self,
        observed: Observed,
        rank: int | None,
        monitor: Monitor,
        show: Callable[[Beliefs], object],
        seed: int,
    ) -> None:
        self.observed, self.monitor, self.show, self.seed = observed, monitor, show, seed
        # More components than this could not be told from noise.
        ceiling = min(*observed.shape, 2 * observed.count // sum(observed.shape) + _SPARES)
        self.most = ceiling if rank is None else min(rank, ceiling)
        self.widest = min(self.most + _SPARES, ceiling)
        freedom = math.inf if rank is None else degrees_of_freedom(observed.shape, rank, False)
        self.plausible = observed.count >= freedom
        self.first_width = (
            self.widest if self.plausible else min(_FIRST_GUESS + _SPARES, self.widest)
        )

    def run(self) -> Beliefs:
        beliefs = self._explore(with_offsets=False)
        if not self._done(beliefs) and not self.observed.symmetric and self._offsets_show():
            shifted = self._explore(with_offsets=True)
            if shifted.expected_error < 0.995 * beliefs.expected_error:
                beliefs = shifted
        hopeful = not self._done(beliefs) and self._may_be_exact(beliefs)
        explored = beliefs.fork() if hopeful else None
        beliefs = self._at_a_lower_rank(self._commit(beliefs))
        if self._exact(beliefs):
            return self._simplest(beliefs)
        if explored is not None and (forced := self._force_exact(explored)):
            forced = self._simplest(forced)
            # An exact fit with fewer unknowns than entries is no accident.
            surplus = self.observed.surplus(forced.rank + forced.extra // 2)
            if surplus > 1 or not beliefs.count_above(_FADED):
                return forced
        return beliefs

    def _exact(self, beliefs: Beliefs) -> bool:
        return beliefs.residual <= self.monitor.tol

    def _done(self, beliefs: Beliefs) -> bool:
        return self._exact(beliefs) or self.monitor.exhausted

    def _explore(self, with_offsets: bool) -> Beliefs:
        beliefs = Beliefs(self.observed, self.first_width, with_offsets, self.seed)
        while True:
            beliefs = self._settle(beliefs, generous=True)
            crowded = beliefs.count_above(1.5) >= beliefs.rank - 1
            if self._done(beliefs) or not crowded or beliefs.rank >= self.most:
                break
            wider = min(self.widest, beliefs.rank + max(_SPARES, beliefs.rank // 2))
            beliefs.resize(beliefs.rank, fresh=wider - beliefs.rank)
        if beliefs.count_above(_CLEAR) > self.most:
            beliefs.resize(self.most)
            beliefs = self._settle(beliefs, generous=True)
        return beliefs

    def _commit(self, beliefs: Beliefs) -> Beliefs:
        if not self._done(beliefs):
            beliefs.resize(self.most)
            beliefs = self._settle(beliefs, generous=False)
        while (kept := self._worth_keeping(beliefs)) < beliefs.rank:
            beliefs.resize(kept)
            beliefs = self._settle(beliefs, generous=False)
        return beliefs

    def _worth_keeping(self, beliefs: Beliefs) -> int:
        negligible = (
            30 * self.monitor.tol * math.sqrt(math.prod(self.observed.shape)) / beliefs.edge
        )
        share = max(_CLEAR, negligible) if self._exact(beliefs) else _FADED
        # Rounding the data, as to single precision, leaves structure that is no component.
        floor = 0 if self._exact(beliefs) else 1e-6 * beliefs.strengths[0] / beliefs.edge
        return max(1, min(beliefs.count_above(max(share, floor)), self.most))

    def _settle(self, beliefs: Beliefs, generous: bool, check_spikes: bool = True) -> Beliefs:
        """Sweep until the data are fitted or the fit stops changing."""
        misfits: list[float] = []
        while not self.monitor.exhausted:
            self._sweep(beliefs, generous)
            misfits.append(beliefs.misfit)
            recent = misfits[-4:]
            stall = _EXPLORING_STALL if generous else _FINAL_STALL
            stalled = len(recent) == 4 and max(recent) < (1 + stall) * min(recent)
            # A long run may also be circling, or creeping at a rate that would never finish.
            stalled |= len(misfits) > 100 and min(misfits[-50:]) > 0.98 * min(misfits[:-50])
            if check_spikes and (self._exact(beliefs) or len(misfits) % 30 == 0):
                simpler, check_spikes = self._without_spikes(beliefs, generous)
                if simpler is not beliefs:
                    beliefs, misfits = simpler, []
                    stalled = True
            if stalled or self._exact(beliefs):
                break
        return beliefs

    def _without_spikes(self, beliefs: Beliefs, generous: bool) -> tuple[Beliefs, bool]:
        """A spare can latch on to a few lines and fit them wrongly. Then the rest fit alone."""
        real = beliefs.strengths > _CLEAR * beliefs.edge
        spikes = beliefs.spikes() & real
        if not spikes.any() or not (real & ~spikes).any():
            return beliefs, True
        trial = beliefs.fork()
        trial.resize(real & ~spikes)
        trial = self._settle(trial, generous, check_spikes=False)
        better = self._exact(trial) or trial.expected_error < beliefs.expected_error
        return (trial if better else beliefs), better

    def _sweep(self, beliefs: Beliefs, generous: bool, most_noise: float = math.inf) -> None:
        most, strengths, edge = self.most, beliefs.strengths, beliefs.edge
        if beliefs.rank > most and strengths[most - 1] > _CLEAR * max(strengths[most], edge):
            beliefs.resize(most)
        elif not generous and (kept := max(1, beliefs.count_above(_FADED))) < beliefs.rank:
            beliefs.resize(kept)
        beliefs.sweep(generous, most_noise)
        self.monitor.record(beliefs.residual, lambda: self.show(beliefs))

    def _may_be_exact(self, beliefs: Beliefs) -> bool:
        """Tiny problems, sparse ones and thin lines can make noiseless data look noisy."""
        observed, rank = self.observed, min(self.most, beliefs.rank)
        doubtful = observed.surplus(rank) < 3 or observed.lacking(rank) > 0
        unexplained = beliefs.noise / max(float(observed.by_row.values.var()), 1e-30)
        return observed.count < _TINY or (doubtful and (unexplained < 0.25 or self.plausible))

    def _force_exact(self, beliefs: Beliefs) -> Beliefs | None:
        """Force the noise level down, and see whether the misfit follows it."""
        misfits: list[float] = []
        while not self.monitor.exhausted:
            level = max(min(_COOLING * beliefs.noise, beliefs.misfit), 1e-3 * beliefs.misfit)
            self._sweep(beliefs, True, level)
            misfits.append(beliefs.misfit)
            if len(misfits) > 30 and misfits[-1] > 0.8 * misfits[-21]:
                break
            if self._exact(beliefs):
                if (kept := self._worth_keeping(beliefs)) == beliefs.rank:
                    return beliefs
                beliefs.resize(kept)
                misfits = []
        return None

    def _at_a_lower_rank(self, beliefs: Beliefs) -> Beliefs:
        """Where lines differ widely in size, true and false components are all spikes.

        Spares that are dropped in time cannot latch on, so each lower rank is tried afresh.
        """
        if beliefs.noise > 0.01 or self.monitor.exhausted:
            return beliefs
        for rank in range(max(1, count_nonzero(~beliefs.spikes())), beliefs.rank):
            fewer = Completion(self.observed, rank, self.monitor, self.show, self.seed)
            found = fewer._commit(fewer._explore(beliefs.extra > 0))
            if self._exact(found) or found.expected_error < beliefs.expected_error:
                return found
        return beliefs

    def _simplest(self, beliefs: Beliefs) -> Beliefs:
        """With few entries to spare, a false component can be part of an exact fit."""
        tiny = self.observed.count < _TINY
        while beliefs.rank > 1 and (tiny or self.observed.surplus(beliefs.rank) < 3):
            trial = beliefs.fork()
            trial.resize(beliefs.rank - 1)
            trial.noise = beliefs.strengths[-1] ** 2 / math.prod(self.observed.shape)
            trial = self._settle(trial, generous=True)
            exact = trial if self._exact(trial) else self._force_exact(trial) if tiny else None
            if exact is None:
                break
            beliefs = exact
        return beliefs

    def _offsets_show(self) -> bool:
        """Whether the means of the rows or of the columns are too large for chance."""

        def excess(sums: Array, counts: Array) -> float:
            return float((np.mean(sums * sums / counts) - 1) * math.sqrt(len(counts) / 2))

        sides = self.observed.by_row, self.observed.by_column
        enough = self.observed.count > max(200, 2 * sum(self.observed.shape))
        return enough and any(
            excess(np.add.reduceat(side.values, side.starts[:-1]), side.counts) > 3
            for side in sides
        )

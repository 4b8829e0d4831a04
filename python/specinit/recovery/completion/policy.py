"""The default route of completion. Every step is variational ALS, at some rank and prior.

1. Explore: over-parametrised, under a weak prior, adding components while all are in use. Extra
   components absorb false directions, which is what makes very sparse problems solvable.
2. If that is not exact and the means of rows or columns stand out, explore again with offsets, and
   keep whichever predicts better.
3. Prune: drop the extra components, and let idle ones fade under the learnt prior.
4. If the fit is nearly exact and some components are localised, start again at each lower rank, and
   take the first that is exact or predicts better.
5. If the fit is not exact but could be, force the noise level down from the explored fit. Accept an
   exact fit that has fewer unknowns than entries, or any if the pruned one had faded to nothing.
6. Where entries are scarce or the problem is tiny, drop components from an exact fit for as long as
   it can be made exact again.
"""

import math

import numpy as np

from ... import _tuning as tuning
from ..factors import degrees_of_freedom
from ..monitor import Monitor
from .observed import Observed
from .variational import VariationalFit


class Policy:
    """A fit is exact at a residual of `tol`. Throughout, `most` is the most components to keep."""

    def __init__(self, observed: Observed, tol: float, monitor: Monitor, seed: int) -> None:
        self.observed, self.tol, self.monitor, self.seed = observed, tol, monitor, seed
        # More components than this could not be told from noise.
        mean_count = 2 * observed.count // sum(observed.shape)
        self.ceiling = min(*observed.shape, mean_count + tuning.EXTRA_COMPONENTS)
        self._last_iterated: VariationalFit | None = None

    def solve(self, rank: int | None) -> VariationalFit:
        self.monitor.begin("the spectral start")
        fit = self._best_fit(rank)
        if self._last_iterated not in (fit, None):
            self.monitor.go_back()
        return fit

    def _best_fit(self, rank: int | None) -> VariationalFit:
        most = min(rank or self.ceiling, self.ceiling)
        fit = self._explore(rank, with_offsets=False)
        if not self._is_done(fit) and not self.observed.symmetric and self._offsets_show():
            shifted = self._explore(rank, with_offsets=True)
            if shifted.expected_error < fit.expected_error:
                fit = shifted
        explored = fit.copy() if not self._is_done(fit) and self._may_be_exact(fit, rank) else None
        fit = self._at_a_lower_rank(self._prune(fit, most))
        if self._is_exact(fit):
            return self._simplest(fit, most)
        if explored and (forced := self._force_exact(explored, most)):
            forced = self._simplest(forced, most)
            # An offset is one more unknown for each row and column.
            unknowns = forced.rank + 1 if forced.with_offsets else forced.rank
            if self.observed.oversampling(unknowns) > 1 or not fit.count_above(tuning.FADED):
                return forced
        return fit

    def _explore(self, rank: int | None, with_offsets: bool) -> VariationalFit:
        extra, most = tuning.EXTRA_COMPONENTS, min(rank or self.ceiling, self.ceiling)
        widest = min(most + extra, self.ceiling)
        width = widest if self._is_determined(rank) else min(tuning.FIRST_RANK + extra, widest)
        fit = VariationalFit(self.observed, width, with_offsets, self.seed)
        name = "exploring with offsets" if with_offsets else "exploring"
        while True:
            self._converge(fit, most, name, weak_prior=True)
            crowded = fit.count_above(tuning.IN_USE) >= fit.rank - 1
            if self._is_done(fit) or not crowded or fit.rank >= most:
                break
            wider = min(widest, fit.rank + max(extra, fit.rank // 2, 1))
            fit.resize(fit.rank, new=wider - fit.rank)
        if fit.count_above(tuning.CLEAR_GAP) > most:
            fit.resize(most)
            self._converge(fit, most, name, weak_prior=True)
        return fit

    def _prune(self, fit: VariationalFit, most: int) -> VariationalFit:
        if not self._is_done(fit):
            fit.resize(most)
            self._converge(fit, most, "pruning", weak_prior=False)
        while (kept := self._worth_keeping(fit, most)) < fit.rank:
            fit.resize(kept)
            self._converge(fit, most, "pruning", weak_prior=False)
        return fit

    def _at_a_lower_rank(self, fit: VariationalFit) -> VariationalFit:
        """Where rows differ widely in size, an extra component can fit a few of them wrongly.

        True components are then localised too, so there is no telling which it is. Extra ones that
        are dropped in time do no harm, so each lower rank is tried afresh.
        """
        if fit.noise > tuning.NEARLY_EXACT or self.monitor.must_stop:
            return fit
        for rank in range(max(1, fit.rank - fit.count_localised()), fit.rank):
            found = self._prune(self._explore(rank, fit.with_offsets), rank)
            if self._is_exact(found) or found.expected_error < fit.expected_error:
                return found
        return fit

    def _force_exact(self, fit: VariationalFit, most: int) -> VariationalFit | None:
        """Forces the noise level down, and returns the fit if its misfit follows."""
        self._begin("forcing the noise level down", fit)
        misfits: list[float] = []
        while not self.monitor.must_stop:
            noise = min(tuning.COOLING * fit.noise, fit.misfit)
            noise = max(noise, tuning.DEEPEST_COOLING * fit.misfit)
            self._iterate(fit, most, weak_prior=True, most_noise=noise)
            misfits.append(fit.misfit)
            if _falls_too_slowly(misfits, *tuning.FORCED_PROGRESS):
                break
            if self._is_exact(fit):
                if (kept := self._worth_keeping(fit, most)) == fit.rank:
                    return fit
                fit.resize(kept)
                misfits = []
        return None

    def _simplest(self, fit: VariationalFit, most: int) -> VariationalFit:
        """With few entries to spare, a false component can be part of an exact fit."""
        tiny = self.observed.count < tuning.TINY_COMPLETION
        while fit.rank > 1 and (tiny or self._is_scarce(fit.rank)):
            trial = fit.copy()
            trial.resize(fit.rank - 1)
            trial.noise = fit.singular_values[-1] ** 2 / self.observed.cells
            self._converge(trial, most, "dropping a component", weak_prior=True)
            if not (self._is_exact(trial) or (tiny and self._force_exact(trial, most))):
                break
            fit = trial
        return fit

    def _converge(self, fit: VariationalFit, most: int, name: str, weak_prior: bool) -> None:
        """Iterates until the fit is exact, or stops changing."""
        self._begin(name, fit)
        stall = tuning.EXPLORING_STALL if weak_prior else tuning.PRUNING_STALL
        misfits: list[float] = []
        while not self.monitor.must_stop:
            self._iterate(fit, most, weak_prior)
            misfits.append(fit.misfit)
            recent = misfits[-tuning.STALL_WINDOW :]
            stalled = len(recent) == tuning.STALL_WINDOW and max(recent) < (1 + stall) * min(recent)
            # A long run may also be circling, or creeping at a rate that would never finish.
            if self._is_exact(fit) or stalled or _falls_too_slowly(misfits, *tuning.LONG_PROGRESS):
                break

    def _iterate(
        self, fit: VariationalFit, most: int, weak_prior: bool, most_noise: float | None = None
    ) -> None:
        """One iteration, after dropping components that are plainly not needed."""
        values, edge = fit.singular_values, fit.noise_edge
        if fit.rank > most and values[most - 1] > tuning.CLEAR_GAP * max(values[most], edge):
            fit.resize(most)
        elif not weak_prior and (alive := max(1, fit.count_above(tuning.FADED))) < fit.rank:
            fit.resize(alive)
        fit.iterate(weak_prior, most_noise)
        self._last_iterated = fit
        self.monitor.record(fit.residual, fit.factors)

    def _begin(self, name: str, fit: VariationalFit) -> None:
        if not self.monitor.must_stop:
            self.monitor.begin(f"variational ALS from rank {fit.rank}, {name}")

    def _worth_keeping(self, fit: VariationalFit, most: int) -> int:
        edge, values = fit.noise_edge, fit.singular_values
        if self._is_exact(fit):
            negligible = tuning.NEGLIGIBLE * self.tol * math.sqrt(self.observed.cells)
            least = max(tuning.CLEAR_GAP * edge, negligible)
        else:
            least = max(tuning.FADED * edge, tuning.ROUNDED_DATA * values[0])
        return max(1, min(fit.count_above(least / edge), most))

    def _may_be_exact(self, fit: VariationalFit, rank: int | None) -> bool:
        """Tiny problems, sparse ones and thin rows can make noiseless data look noisy."""
        observed, width = self.observed, min(rank or fit.rank, fit.rank)
        if observed.count < tuning.TINY_COMPLETION:
            return True
        doubtful = self._is_scarce(width) or observed.lacking(width) > 0
        return doubtful and self._is_determined(rank)

    def _offsets_show(self) -> bool:
        """Whether the means of the rows or of the columns are too large for chance."""
        observed = self.observed
        if observed.count <= max(tuning.LEAST_FOR_OFFSETS, 2 * sum(observed.shape)):
            return False
        for csr in (observed.by_row, observed.by_column):
            # By chance, each of these would be chi-squared with mean 1 and variance 2.
            squares = np.add.reduceat(csr.values, csr.indptr[:-1]) ** 2 / csr.counts
            if squares.mean() - 1 > tuning.OFFSET_SIGMAS * math.sqrt(2 / len(squares)):
                return True
        return False

    def _is_exact(self, fit: VariationalFit) -> bool:
        return fit.residual <= self.tol

    def _is_done(self, fit: VariationalFit) -> bool:
        return self._is_exact(fit) or self.monitor.must_stop

    def _is_scarce(self, rank: int) -> bool:
        return self.observed.oversampling(rank) < tuning.SCARCE_ENTRIES

    def _is_determined(self, rank: int | None) -> bool:
        """Whether a rank was given, and the entries are enough for it."""
        shape, count = self.observed.shape, self.observed.count
        return rank is not None and count >= degrees_of_freedom(shape, rank, symmetric=False)


def _falls_too_slowly(misfits: list[float], after: int, window: int, factor: float) -> bool:
    """Whether, `after` some iterations, the last `window` have not lowered the best by `factor`."""
    return len(misfits) > after and min(misfits[-window:]) > factor * min(misfits[:-window])

"""The route for a block of signals. It is that of `phase/policy.py`, with every descent shared.

1. Make one attempt on y as it is. Where the fit is settled and leaves plain noise, that is all.
2. For each other signal, set aside what y alone shows to be faulty, and try without a high floor.
3. Search for the best fit (`search.py`).
4. Unless it leaves plain noise, polish it under a `Diagnosis` of its own.
5. If the faults that the polish found were gross, go back to step 3 without them.
6. Where most signals seem real under a real A, polish the others as real too, and compare.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from .... import _tuning as tuning
from ...._base.typing import Array
from ...monitor import Monitor
from ..diagnosis import Diagnosis
from ..noise import prior_weight
from ..residuals import floor_may_be_background
from .basis import Basis
from .readings import Readings
from .search import Search, seem_real


class Policy:
    def __init__(
        self,
        basis: Basis,
        readings: Readings,
        monitor: Monitor,
        rng: np.random.Generator,
        find_background: bool,
    ) -> None:
        self.basis, self.readings, self.monitor = basis, readings, monitor
        self.find_background = find_background
        self.search = Search(basis, readings, monitor, rng)

    def solve(self, x0: Array | None) -> tuple[Array, Array]:
        """The coordinates and the `FIT` of each signal. A row of zeros in x0 is no start."""
        search, lit = self.search, np.flatnonzero(self.readings.are_lit)
        given = lit[:0] if x0 is None else lit[x0[lit].any(axis=1)]
        if x0 is not None and len(given):
            search.begin(given, self.basis.coordinates(x0[given]), "x0")
        search.begin(np.setdiff1d(lit, given))
        is_poor = ~search.are_settled(lit) | (search.fits["unexplained"][lit] > tuning.CREDIBLE)
        doubtful = np.union1d(self._not_plain(lit), lit[is_poor])
        doubtful = self._at_first_sight(doubtful)
        if self.find_background:
            self._without_floors(doubtful)
        for _ in range(tuning.MOST_SEARCHES):
            search.run(doubtful)
            doubtful = self._polish(self._not_plain(doubtful))
            search.begin(doubtful, search.v[doubtful], "the best fit")
        if self.basis.may_be_real and seem_real(search.v):
            self._as_real(lit[~search.fits["is_real"][lit]])
        self._take_back_false_alarms()
        self._judge_dark_signals()
        return search.v, search.fits

    def _not_plain(self, which: Array) -> Array:
        """Those whose fit is not exact, and that may have more to it than photon noise."""
        which = self._inexact(which)
        if len(which) == 0 or not self.basis.plan.is_well_conditioned:  # which needs the ridge
            return which
        v, variances = self.search.v[which], self.search.fits["variance"][which]
        is_plain = self.search.stages_of(which).leave_plain_noise(v, variances)
        return which[~is_plain | self.readings.are_suspect[which]]

    def _at_first_sight(self, which: Array) -> Array:
        """Begins again where y shows faults. Returns those that have any light left."""
        readings = self.readings
        changed = np.array(
            [k for k in which if k not in readings.detectors and readings.inspect(k)], int
        )
        is_lit = readings.are_lit
        self.search.forget(changed[~is_lit[changed]])
        self.search.begin(changed[is_lit[changed]])
        return which[is_lit[which]]

    def _without_floors(self, which: Array) -> None:
        """A large background makes false minima. An attempt or two tell if the floor is one."""
        search, detectors, weights = self.search, self.readings.detectors, self.basis.plan.weights
        which = self._inexact(np.array([k for k in which if detectors[k].has_high_floor], int))
        is_worth_trying = search.fits["unexplained"][which] > tuning.CREDIBLE
        for at, s in enumerate(self.basis.intensities(search.v[which])):
            detector, unknowns = detectors[which[at]], self.basis.unknowns
            is_worth_trying[at] |= floor_may_be_background(detector, s, weights, unknowns)
        which = which[is_worth_trying]
        with self._trial(which, lambda old, new: new["misfit"] < old["misfit"]):
            for k in which:
                self.readings.adopt(k, detectors[k].without_floor())
            search.begin(which)
            search.try_again(which[search.fits["unexplained"][which] > tuning.CREDIBLE])

    def _as_real(self, which: Array) -> None:
        """An imaginary part and a fault can stand in for each other, so both fits are polished."""
        search = self.search
        which = self._at_first_sight(self._inexact(which))
        if len(which) and not self.monitor.must_stop:
            search.fits[which] = search.stages_of(which).judge(search.v[which])
            with self._trial(which, lambda wide, narrow: ~search.are_complex(wide, narrow, True)):
                search.narrow(which)
                self._polish(self._polish(which))

    @contextmanager
    def _trial(self, which: Array, is_better: Callable[[Array, Array], Array]) -> Iterator[None]:
        """What is done to these signals is undone, unless the old and the new fit speak for it."""
        search, detectors = self.search, [self.readings.detectors[k] for k in which]
        v, fits = search.v[which], search.fits[which]
        yield
        for at in np.flatnonzero(~is_better(fits, search.fits[which])):
            search.v[which[at]], search.fits[which[at]] = v[at], fits[at]
            self.readings.adopt(which[at], detectors[at])

    def _polish(self, which: Array) -> Array:
        """Fits the signals and their diagnoses in turn. Returns those that need a new search."""
        search, readings, plan, tol = self.search, self.readings, self.basis.plan, self.monitor.tol
        if self.monitor.must_stop:
            search.fits["finished"][which] = False
        if len(which) == 0 or self.monitor.must_stop:
            return which[:0]
        before, live = search.fits["miss"][which], which
        diagnoses = {
            k: Diagnosis(plan, readings.detectors[k], self._rank(k), tol, self.find_background)
            for k in which
        }
        for _ in range(tuning.MOST_ROUNDS):
            goes_on = np.zeros(len(live), bool)
            for at, s in enumerate(self.basis.intensities(search.v[live])):
                goes_on[at] = diagnoses[live[at]].update(s)
                readings.adopt(live[at], diagnoses[live[at]].detector)
            if len(live := live[goes_on]) == 0 or self.monitor.must_stop:
                break
            stages = search.stages_of(live)
            offsets, variances = np.array([diagnoses[k].noise for k in live]).T
            energies = stages.equilibrated.energy
            ridges = prior_weight(
                variances,
                np.where(energies > 0, energies, 1),
                stages.data.rows,
                self.basis.unknowns,
            )
            search.v[live], search.fits[live] = stages.descend(
                search.v[live], "L-BFGS under a model of the noise", offsets[:, None], ridges
            )
            live = self._inexact(live)

        search.fits[which] = search.stages_of(which).judge(search.v[which])
        after = search.fits[which]
        were_misled = [
            diagnoses[k].was_misleading(*misses)
            for k, *misses in zip(which, before, after["miss"], strict=True)
        ]
        return self._inexact(which[were_misled])

    def _inexact(self, which: Array) -> Array:
        return which[self.search.fits["error"][which] > self.monitor.tol]

    def _rank(self, k: int) -> int:
        return 2 if self.basis.splits and not self.search.fits["is_real"][k] else 1

    def _take_back_false_alarms(self) -> None:
        tol, detectors = self.monitor.tol, self.readings.detectors
        errors = self.search.fits["error"]
        which = np.array(
            [k for k in detectors if errors[k] <= tol and detectors[k].has_faults], int
        )
        for k, s in zip(which, self.basis.intensities(self.search.v[which]), strict=True):
            self.readings.adopt(k, detectors[k].without_false_alarms(s, tol))

    def _judge_dark_signals(self) -> None:
        """They stay zero, which fits all of their y or none. A few photons are no outliers."""
        readings, fits = self.readings, self.search.fits
        dark = np.flatnonzero(~readings.are_lit)
        self.search.forget(dark)
        for k in np.intersect1d(dark, [*readings.detectors]).astype(int):
            readings.adopt(k, readings.detectors[k].without_outliers())
        known = readings.known[dark]
        fits["finished"][dark], fits["is_real"][dark] = True, self.basis.may_be_real
        fits["error"][dark] = np.any(known & (readings.light[dark] != 0), axis=1)
        fits["residual"][dark] = np.where(known.any(axis=1), fits["error"][dark], np.nan)

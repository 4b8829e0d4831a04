"""The search for the best fit to each signal of a block.

An attempt is message passing from a random start, and then L-BFGS. A signal starts again until its
best fit is exact, is reached from a second start, or is too close for a false minimum.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .... import _tuning as tuning
from ...._base.arrays import quantile
from ...._base.typing import Array
from ....linalg.products import row_squares
from ...monitor import Monitor
from ..stages import is_significant
from .basis import Basis
from .readings import Readings
from .stages import FIT, Stages, anscombe_offsets, minor_shares, with_major_part_real


class Search:
    def __init__(
        self, basis: Basis, readings: Readings, monitor: Monitor, rng: np.random.Generator
    ) -> None:
        self.basis, self._readings, self._monitor, self._rng = basis, readings, monitor, rng
        count = len(readings.units)
        self.v = np.zeros((count, basis.plan.n), basis.operator.signal_dtype)
        self.fits = np.zeros(count, FIT)
        self._confirmations = np.zeros(count, int)  # further starts that reached the best fit

    def stages_of(self, which: Array) -> Stages:
        return Stages(self.basis, self._monitor, *self._readings.of(which))

    def begin(self, which: Array, start: Array | None = None, origin: str = "") -> None:
        """A first attempt. Earlier fits to these signals are forgotten."""
        if len(which) == 0:
            return
        self.fits["variance"][which], self._confirmations[which] = math.inf, 0
        if start is not None:
            self._keep_better(which, *self._descend(self.stages_of(which), start, origin))
        elif self.basis.plan.has_correlated_columns and not self._confirmations.any():
            # A few signals get a second start at once. Those that it confirms show the noise.
            self._attempt([which, which[:: math.ceil(len(which) / tuning.WITNESSES)]])
        else:
            self._attempt([which])

    def forget(self, which: Array) -> None:
        self.v[which], self.fits[which] = 0, np.zeros(1, FIT)

    def try_again(self, which: Array) -> None:
        if len(which) and not self._monitor.must_stop:
            self._attempt([which])

    def run(self, which: Array) -> None:
        """Further attempts. A few signals make several at once, for little more than one costs."""
        basis, left = self.basis, tuning.BLOCK_RESTARTS
        has_minor_part = basis.splits and basis.plan.has_correlated_columns
        while left > 0 and len(which := self._unsettled(which)):
            if has_minor_part:
                stages = self.stages_of(which)
                start = stages.with_new_imaginary_part(
                    self.v[which], self.fits["residual"][which], self._rng
                )
                self._keep_better(
                    which, *self._descend(stages, start, "that start"), is_fresh=False
                )
                if len(which := self._unsettled(which)) == 0:
                    break
            starts = min(math.ceil(tuning.FEW_SIGNALS / len(which)), tuning.MOST_AT_ONCE, left)
            self._attempt([which] * starts)
            left -= starts

    def _unsettled(self, which: Array) -> Array:
        """Those that need another attempt, unless there is no time for one."""
        which = which[~self.are_settled(which)]
        if self._monitor.must_stop:
            self.fits["finished"][which] = False
            return which[:0]
        return which

    def are_settled(self, which: Array) -> Array:
        """The pixels of one camera have like noise, so a fit that leaves more needs more proof."""
        fits, tol = self.fits, self._monitor.tol
        noise, is_fitted = fits["variance"] * self._readings.units, fits["freedom"] > 0
        is_credible, is_exact = fits["unexplained"] < tuning.CREDIBLE, fits["error"] <= tol
        stands_out = noise > tuning.UNLIKE_NOISE * _median(noise[is_fitted])
        if self.basis.plan.has_correlated_columns:  # a bright mean makes any fit look close
            level = _median(noise[is_fitted & (is_exact | (self._confirmations > 0))])
            is_credible &= np.abs(noise - level) < tuning.LIKE_NOISE * level
        else:  # some noise grows with the light
            stands_out &= (
                fits["miss"] ** 2 > tuning.UNLIKE_NOISE * _median(fits["miss"][is_fitted]) ** 2
            )
        needed = np.where(stands_out, tuning.SURE_RETURNS, np.where(is_credible, 0, 1))
        return (is_exact | (self._confirmations >= needed))[which]

    def narrow(self, which: Array) -> None:
        """These signals lose their imaginary parts."""
        self.v[which], self.fits[which] = _as_real(self.stages_of(which), self.v[which])

    def are_complex(self, wide: Array, narrow: Array, among_real: bool) -> Array:
        """From the fits of complex and of real signals. Among real ones, it takes more to tell."""
        pairs = ((fit["variance"], fit["freedom"]) for fit in (wide, narrow))
        is_better = wide["variance"] < (tuning.BETTER if among_real else 1) * narrow["variance"]
        return is_significant(*pairs) & is_better & (narrow["error"] > self._monitor.tol)

    def _attempt(self, sets: list[Array]) -> None:
        """One start for each signal in each set, all in one block."""
        stages = self.stages_of(np.concatenate(sets))
        start, variances = stages.pass_messages(stages.random_start(self._rng))
        v, fits = self._descend(stages, start, "message passing", variances)
        ends = np.cumsum([len(which) for which in sets])
        for which, end in zip(sets, ends, strict=True):
            self._keep_better(which, v[end - len(which) : end], fits[end - len(which) : end])

    def _descend(
        self, stages: Stages, v: Array, origin: str, variances: Array | None = None
    ) -> tuple[Array, Array]:
        """Under photon noise as great as the start's misfit, and then as the fit's if that is less.

        Far from a solution, so great an offset also smooths the loss.
        """
        offsets = anscombe_offsets(stages.judge(v)["variance"] if variances is None else variances)
        if self.basis.may_be_real and seem_real(v):  # an imaginary part fades only slowly
            real, narrow = _as_real(stages, v, offsets)
            v = np.where(narrow["error"][:, None] <= self._monitor.tol, real, v)
        v, fits = stages.descend(v, f"L-BFGS from {origin}", offsets)
        for _ in range(tuning.MOST_OFFSETS):
            now = anscombe_offsets(fits["variance"])
            is_stale = offsets[:, 0] > tuning.STALE_OFFSET * now[:, 0]
            if len(which := np.flatnonzero(is_stale & (fits["error"] > self._monitor.tol))) == 0:
                break
            offsets[which] = now[which]
            name = "L-BFGS under less noise"
            v[which], fits[which] = stages.among(which).descend(v[which], name, now[which])
        if self.basis.may_be_real:
            self._real_if_as_good(stages, v, fits, offsets)
        return v, fits

    def _real_if_as_good(self, stages: Stages, v: Array, fits: Array, offsets: Array) -> None:
        """Changes v and the fits in place."""
        shares = minor_shares(v)
        is_faint = shares < tuning.FAINT_IMAGINARY * np.maximum(fits["miss"], tuning.PACKED_ERROR)
        if len(which := np.flatnonzero(is_faint & ~fits["is_real"])):
            real, narrow = _as_real(stages.among(which), v[which], offsets[which])
            as_good = ~self.are_complex(
                fits[which], narrow, seem_real(self.v if self.v.any() else v)
            )
            v[which[as_good]], fits[which[as_good]] = real[as_good], narrow[as_good]

    def _keep_better(self, which: Array, v: Array, fits: Array, is_fresh: bool = True) -> None:
        """Only a fresh start can confirm a fit."""
        best = self.fits[which]
        better = ~(best["variance"] <= fits["variance"])
        if np.any(was_fitted := best["variance"] < math.inf):
            near = tuning.BLOCK_AGREEMENT * np.minimum(best["miss"], fits["miss"])
            agrees = was_fitted & (self._distances(v, self.v[which]) < near)
            self._confirmations[which] = np.where(better & ~agrees, 0, self._confirmations[which])
            self._confirmations[which] += agrees & is_fresh
        self.v[which[better]], self.fits[which[better]] = v[better], fits[better]

    def _distances(self, v: Array, other: Array) -> Array:
        """Relative, up to a phase, and under a real A up to conjugation."""
        overlap = np.abs(np.einsum("ij,ij->i", v.conj(), other))
        if self.basis.splits:
            overlap = np.maximum(overlap, np.abs(np.einsum("ij,ij->i", v, other)))
        mean = (row_squares(v) + row_squares(other)) / 2
        return np.sqrt(2 * np.maximum(mean - overlap, 0) / (mean + 1e-300))


def seem_real(v: Array) -> bool:
    """Whether most of these signals are nearly real. Rows of zeros are no signals."""
    return bool(v.any()) and quantile(minor_shares(v[v.any(axis=1)])) < tuning.SMALL_IMAGINARY


def _as_real(stages: Stages, v: Array, offsets: Any = 0.0) -> tuple[Array, Array]:
    """Under a real A, descent keeps an imaginary part of zero."""
    return stages.descend(with_major_part_real(v).real + 0j, "L-BFGS from its real part", offsets)


def _median(values: Array) -> float:
    return quantile(values) if len(values) else 0.0

"""The search for the best fit to given data.

1. Try starts in turn, each followed by L-BFGS on the smoothed amplitude loss. `Search.attempts`
   lists them, the cheapest first.
2. Stop at a fit that meets the tolerance, or once the two best fits agree, or when the starts run
   out.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from ... import _tuning as tuning
from ..._base.caching import cached_property
from ..._base.typing import Array
from ...linalg.gram import DiagonalGram
from .descent import Fit
from .stages import Stages, distance


@dataclass(frozen=True)
class Start:
    x: Array
    name: str
    informed: bool = False  # whether it explains the data far better than chance


class Search:
    """With `may_widen`, it also keeps a fit of rank 2, and stops if that is far better."""

    def __init__(
        self, stages: Stages, rank: int, start: Start | None = None, may_widen: bool = False
    ) -> None:
        self.stages, self.plan, self.rank, self.may_widen = stages, stages.plan, rank, may_widen
        self.wider: Fit | None = None
        self.widening_ratio = math.inf  # the variance that it leaves, over that of the result
        self._is_ample = (
            self.plan.oversampling(rank) >= tuning.AMPLE_OVERSAMPLING[self.plan.dtype.kind]
        )
        self._attempts = self.attempts(start)

    @cached_property
    def first_fit(self) -> Fit:
        """`run` goes on from it."""
        return next(self._attempts)

    def run(self) -> Fit:
        stages, monitor = self.stages, self.stages.monitor
        fits: list[Fit] = []
        # With no more measurements than unknowns, other starts have nothing to tell.
        determined = self.plan.oversampling(self.rank) > 1
        for fit in chain([self.first_fit], self._attempts):
            if fit.error <= monitor.tol:
                return fit
            fits = sorted([*fits, fit], key=lambda fit: fit.loss)
            if monitor.must_stop or not determined:
                break
            if self.wider:
                self.widening_ratio = stages.variance(self.wider) / stages.variance(fits[0])
            if self.widening_ratio < tuning.FAR_BETTER:
                if (
                    self.plan.mixes_well
                ):  # else the wider fit may only have got round a false minimum
                    break
            elif (
                len(fits) > 1
                and (self.wider or not self.may_widen)
                and self._agree(fits[0], fits[1].x)
            ):
                break
        if monitor.must_stop and fits[0] is not fit:
            monitor.go_back()
        return replace(fits[0], finished=not monitor.must_stop)

    def attempts(self, start: Start | None) -> Iterator[Fit]:
        plan, stages = self.plan, self.stages
        if start:
            yield from self._from_given(start)
        stages.holds_dim_entries = bool(plan.dim_square) and plan.is_local
        spectral = stages.spectral_start(self.rank)
        if self.rank > 1:
            yield self._without_faint_columns(stages.descend(spectral, "the spectral start"))
            if self.rank == 2 and plan.dtype.kind != "c" and plan.mixes_well:
                yield from (self._as_complex_signal() for _ in range(tuning.COMPLEX_RESTARTS))
            yield from map(self._with_spare_columns, tuning.SPARE_COLUMNS)
            return

        if self._is_ample or self.may_widen:
            yield (fit := stages.descend(spectral, "the spectral start"))
            # A second opinion, unless message passing gives one without a factorisation.
            if not plan.mixes_well:
                if stages.guess is None and plan.is_local:  # faults can hide that it is informed
                    yield stages.descend(stages.flat_start(), "a flat start")
                yield self._with_spare_columns(1)
            elif self.may_widen:
                yield self._probe_for_imaginary_part(fit)
            elif not isinstance(plan.gram, DiagonalGram):
                yield stages.descend(stages.random_start(1), "a random start")
        patience = tuning.SHORT_PATIENCE if self._is_ample else tuning.PATIENCE
        yield stages.pass_messages(
            spectral, "the spectral start", tuning.SPECTRAL_OVERLAP, patience
        )
        # Message passing counts on a matrix that mixes well. Spare columns do not.
        if not plan.mixes_well:
            yield from map(self._with_spare_columns, tuning.SPARE_COLUMNS)
        for _ in range(tuning.RESTARTS if plan.mixes_well or not plan.is_local else 1):
            x = stages.random_start(1)
            yield stages.pass_messages(x, "a random start", tuning.RANDOM_OVERLAP, tuning.PATIENCE)

    def _from_given(self, start: Start) -> Iterator[Fit]:
        """An informed start is its own second opinion, if descent ends near it or returns there."""
        plan, stages = self.plan, self.stages
        stages.holds_dim_entries = start.informed and bool(plan.dim_square)
        stages.guess = start.x * plan.seen if start.informed else None
        yield (fit := stages.descend(start.x * plan.seen, start.name))
        if not start.informed:
            return
        # False minima fit closely only where measurements are few. In a scan, no start is better.
        is_credible = self._is_ample and stages.residual(fit) < tuning.MISLEADING_RESIDUAL
        if self._agree(fit, start.x) and (is_credible or plan.is_local):
            yield fit
        if self.may_widen or plan.is_local:
            for spare in tuning.SPARE_COLUMNS:
                other = self._with_spare_columns(spare, fit.x)
                fit = min(fit, other, key=lambda fit: fit.loss)
                yield other

    def _probe_for_imaginary_part(self, real: Fit) -> Fit:
        """A descent at rank 2. Its leading component is a second opinion if the signal is real."""
        stages = self.stages
        # The mean of 0/1 patterns makes any fit look close.
        if stages.residual(real) < tuning.MISLEADING_RESIDUAL and not self.plan.whitening:
            leading = self._narrowed(stages.random_start(2), "a random start", tuning.PROBE_STALL)
        else:
            leading = self._narrowed(stages.spectral_start(2), "the spectral start")
        if self._agree(real, leading):
            return real
        return stages.descend(leading, "its leading components")

    def _as_complex_signal(self) -> Fit:
        """Message passing takes two real columns for one complex one."""
        stages, x = self.stages, self.stages.random_start(2)
        fit = stages.pass_messages(
            x, "a random start", tuning.RANDOM_OVERLAP, tuning.SHORT_PATIENCE
        )
        if self.plan.has_correlated_columns and not fit.is_final(stages.monitor.tol):
            other = stages.descend(stages.with_new_minor_column(fit.x), "a new minor column")
            fit = min(fit, other, key=lambda fit: fit.loss)
        return fit

    def _with_spare_columns(self, spare: int, x: Array | None = None) -> Fit:
        """They join x, if it is given, and otherwise all columns are random."""
        start = self.stages.random_start(self.rank + spare)
        if x is not None:
            start = np.concatenate([x, tuning.SPARE_SIZE * start[self.rank :]])
        leading = self._narrowed(start, "a random start" if x is None else "the best fit")
        return self.stages.descend(leading, "its leading components")

    def _narrowed(self, start: Array, origin: str, stall: float | None = None) -> Array:
        """The leading components of a descent with spare columns."""
        wide = self.stages.descend_roughly(start, origin, stall or tuning.OVERPARAMETRISED_TOL)
        if self.may_widen and len(start) == 2:
            self.wider = min(self.wider or wide, wide, key=lambda fit: fit.loss)
        return self.stages.principal_components(wide.x)[: self.rank]

    def _without_faint_columns(self, fit: Fit) -> Fit:
        """Columns that the signal does not need fade only as the root of the residual."""
        if fit.is_final(self.stages.monitor.tol):
            return fit
        x = self.stages.principal_components(fit.x)
        energies = np.abs(x) ** 2 @ self.plan.column_squares
        if not (faint := energies < tuning.FAINT_COLUMN * energies[0]).any():
            return fit
        other = self.stages.descend(np.where(faint[:, None], 0, x), "its leading components")
        return min(fit, other, key=lambda fit: fit.loss)

    def _agree(self, best: Fit, other: Array) -> bool:
        """Noise makes many shallow minima round the signal, while false minima lie far apart."""
        return distance(self.plan, other, best.x) < tuning.AGREEMENT * self.stages.residual(best)

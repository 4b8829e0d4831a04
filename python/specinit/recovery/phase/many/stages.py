"""Message passing and L-BFGS on a block of signals, each of which leaves when it is done."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from .... import _native
from .... import _tuning as tuning
from ...._base.arrays import quantile
from ...._base.caching import cached_property
from ...._base.seeds import draw_normals, stream_from
from ...._base.typing import Array
from ....linalg.mixed_precision import refine
from ....linalg.products import row_squares
from ....operators.rows import RowSums
from ...likelihoods import AmplitudeLikelihood
from ...monitor import Monitor
from ...vamp import vamp
from ..starts import leftover_weights
from .basis import Basis

_REACHABLE = tuning.RESIDUAL_OVER_COPY_ERROR * tuning.PACKED_ERROR

FIT = np.dtype(
    [
        ("residual", float),  # of the intensities
        ("misfit", float),  # their sum of squares
        ("miss", float),  # the residual of the amplitudes
        ("error", float),  # what is compared with the tolerance
        ("freedom", int),  # the rows that count, less the unknowns
        ("variance", float),  # the loss for each of those, by which fits are ranked
        ("unexplained", float),  # the squared miss, over `Stages.scatter`
        ("is_real", bool),
        ("finished", bool),
    ]
)


@dataclass
class Stages:
    """For the light y of some signals. Rows that are not `known` count for nothing."""

    basis: Basis
    monitor: Monitor
    y: Array
    known: Array | None
    ceiling: Array

    def among(self, which: Array) -> Stages:
        known = None if self.known is None else self.known[which]
        return Stages(self.basis, self.monitor, self.y[which], known, self.ceiling[which])

    @cached_property
    def equilibrated(self) -> AmplitudeLikelihood:
        return AmplitudeLikelihood(self.y, self.basis.plan.weights, self.known, self.ceiling)

    @cached_property
    def data(self) -> AmplitudeLikelihood:
        return AmplitudeLikelihood(self.y, self.basis.noise_weights, self.known, self.ceiling)

    @cached_property
    def scatter(self) -> Array:
        """The share of the energy that lies in the amplitudes' variance, which a fit must explain.

        It is scaled by the share of the rows that the unknowns leave free.
        """
        sizes, rows = self.equilibrated.amplitudes, self.equilibrated.rows
        if sizes.min() < 0:
            sizes, rows = np.maximum(sizes, 0), np.count_nonzero(sizes >= 0, axis=1)
        rows = np.maximum(rows, 1)
        share = 1 - sizes.sum(axis=1) ** 2 / rows / np.maximum(row_squares(sizes), 1e-300)
        return np.maximum(share * (1 - self.basis.unknowns / rows), 1e-300)

    def random_start(self, rng: np.random.Generator) -> Array:
        variances, dtype = self.basis.variances, self.basis.operator.signal_dtype
        v = draw_normals((len(self.y), len(variances)), dtype, stream_from(rng))
        v *= np.sqrt(self.equilibrated.energy[:, None] / len(variances) * variances)
        return v

    def with_new_imaginary_part(
        self, v: Array, residuals: Array, rng: np.random.Generator
    ) -> Array:
        """As `starts.with_new_minor_column`, by a power method with momentum.

        That damps the bulk of the spectrum, from -1 to about sqrt(n / m), as Chebyshev's
        polynomials do.
        """
        operator, plan, v = self.basis.operator, self.basis.plan, with_major_part_real(v)
        self.monitor.begin("a spectral start for the imaginary part", operator.precision)
        major, edge = v.real, math.sqrt(plan.n / plan.live_rows)
        s = np.abs(operator.forward(major).T) ** 2
        weights = (leftover_weights(self.equilibrated, s) + (1 - edge) / 2) * plan.weights
        unit = major / (np.linalg.norm(major, axis=1, keepdims=True) + 1e-300)
        minor, last = rng.standard_normal(major.shape), np.zeros(major.shape)
        for _ in range(tuning.MINOR_STEPS):
            minor, last = operator.product(weights, minor) - ((1 + edge) / 4) ** 2 * last, minor
            minor -= unit * np.einsum("ij,ij->i", unit, minor)[:, None]
        # Light of the mean b^2 has the deviation sqrt(2) b^2, and a real fit leaves most of that.
        energy = np.maximum(row_squares(v.imag), residuals * row_squares(major))
        sizes = np.sqrt(energy / (row_squares(minor) + 1e-300))
        return major + 1j * sizes[:, None] * minor

    def pass_messages(self, start: Array) -> tuple[Array, Array]:
        """Until descent can take over, or steps bring no gain. With the variance that is left."""
        basis, data, monitor = self.basis, self.equilibrated, self.monitor
        monitor.begin("message passing from a random start", basis.operator.precision)
        scales, energy = np.sqrt(basis.variances), data.energy[:, None]
        iterates = vamp(
            basis.operator, scales, basis.gram, data, start, tuning.BLOCK_OVERLAP, energy
        )
        ends, live, kept = start.copy(), np.arange(len(start)), None
        least, idle = np.full(len(start), math.inf), np.zeros(len(start), int)
        for step in range(1, tuning.MOST_VAMP_STEPS + 1):
            v, misfits = iterates.send(kept)
            squares = misfits[:, 0] / data.energy[live]
            monitor.record(math.sqrt(quantile(squares)), v.copy)
            idle = np.where(squares < tuning.VAMP_GAIN**2 * least[live], 0, idle + 1)
            least[live] = np.minimum(least[live], squares)
            going = squares > tuning.BLOCK_HAND_OVER * self.scatter[live]
            going &= (idle < tuning.BLOCK_PATIENCE) & (squares < tuning.DIVERGED)
            if monitor.must_stop or step == tuning.MOST_VAMP_STEPS or not going.any():
                break
            if (kept := None if going.all() else going) is not None:
                ends[live[~going]], live, idle = v[~going], live[going], idle[going]
        ends[live] = v
        return ends, least * self.data.energy / 2 / np.maximum(self.data.rows, 1)

    def descend(
        self, v: Array, name: str, offset: Any = 0.0, ridge: Array | None = None
    ) -> tuple[Array, Array]:
        """The coordinates and the `FIT` of each signal. A ridge is on the equilibrated x."""
        self.monitor.begin(name, self.basis.operator.precision)
        descent = _Descent(self, self.data.shifted(offset=offset), v, ridge)
        refine(descent, self.monitor.tol, _REACHABLE)
        v = descent.search.points(np.arange(len(v)))
        return v, self._fits(v, descent.sums, descent.finished)

    def judge(self, v: Array) -> Array:
        """The `FIT` of each signal, from a product in full precision."""
        loss = self.data.loss_at(np.ascontiguousarray(self.basis.projections(v)))
        sums = self.basis.operator.map_rows(loss, np.zeros_like(v))[0]
        finished = not self.monitor.must_stop
        return self._fits(v, RowSums(sums.value[:, 0], sums.misfit[:, 0]), finished)

    def leave_plain_noise(self, v: Array, variances: Array) -> Array:
        """Whether the residuals of fits with these variances are like those of photon noise.

        A background would show in their mean on the dim rows, and read noise in their variance.
        """
        offset, counts = (
            anscombe_offsets(variances),
            self.equilibrated.amplitudes >= 0,
        )
        sizes = np.sqrt(np.abs(self.basis.operator.forward(v).T) ** 2 + offset)
        misses = np.sqrt(np.maximum(self.equilibrated.y + offset, 0)) - sizes
        misses *= counts
        dim = counts & (sizes < tuning.DIM_AMPLITUDE * sizes.mean(axis=1, keepdims=True))
        rows, dim_rows = np.maximum(counts.sum(axis=1), 1), dim.sum(axis=1)
        rms, absolute = np.sqrt(row_squares(misses) / rows), np.abs(misses)
        gaussian_rms = math.sqrt(math.pi / 2) * absolute.sum(axis=1) / rows
        misses *= dim
        return (
            (absolute.max(axis=1) <= tuning.OUTLIER * np.sqrt(2 * variances))
            & (rms <= (tuning.PLAIN_TAILS + 1 / np.sqrt(rows)) * gaussian_rms)
            & (misses.sum(axis=1) <= tuning.PLAIN_BACKGROUND * np.sqrt(dim_rows) * rms)
            & (row_squares(misses) <= tuning.PLAIN_DIM_VARIANCE * dim_rows * rms**2)
        )

    def _fits(self, v: Array, sums: RowSums, finished: Any) -> Array:
        fits, data, basis = np.empty(len(v), FIT), self.data, self.basis
        fits["residual"], fits["misfit"] = data.residual(sums), sums.misfit
        fits["miss"], fits["error"] = (
            np.sqrt(2 * sums.value / (data.energy + 1e-300)),
            data.error(sums),
        )
        fits["is_real"], fits["finished"] = basis.splits and ~v.imag.any(axis=1), finished
        unknowns = np.where(fits["is_real"], basis.plan.unknowns(1), basis.unknowns)
        fits["freedom"] = np.maximum(data.rows - unknowns, 1)
        fits["variance"] = sums.value / fits["freedom"]
        fits["unexplained"] = fits["miss"] ** 2 / self.scatter
        return fits


def minor_shares(v: Array) -> Array:
    """Of the energy, in the imaginary part once the major part is real."""
    return (1 - np.abs(np.einsum("ij,ij->i", v, v)) / (row_squares(v) + 1e-300)) / 2


def with_major_part_real(v: Array) -> Array:
    """Turned so that v . v > 0. The real part is then the leading principal component."""
    return v * np.exp(-0.5j * np.angle(np.einsum("ij,ij->i", v, v)))[:, None]


def anscombe_offsets(variances: Array) -> Array:
    """As a column. The root of a count has the variance 1/4, and the loss is half a square."""
    return tuning.ANSCOMBE * 8 * variances[:, None]


class _Descent:
    """As `phase.descent.Descent`. Only signals that the packed matrix holds back are recentred."""

    def __init__(
        self,
        stages: Stages,
        data: AmplitudeLikelihood,
        v: Array,
        ridge: Array | None,
    ) -> None:
        self.stages, self.data, self.monitor, basis = stages, data, stages.monitor, stages.basis
        self.stall, self.finished = tuning.BLOCK_STALL, np.ones(len(v), bool)
        self.ridge = None if ridge is None else ridge[:, None] / basis.variances
        # Half of a complex projection is its phase, on which the loss does not depend.
        weights = basis.plan.weights
        stiffness = data.weights.sum() / weights.sum() * basis.unknowns / v[0].view(float).size
        stiffness /= 2 if basis.operator.projection_dtype.kind == "c" else 1
        curvature = np.full(v[0].view(float).size, stiffness)
        self.search = _native.core.LBFGSBlock(tuning.BLOCK_MEMORY, v, curvature)
        self.sums, self.pending = RowSums(*np.zeros((2, len(v)))), np.arange(len(v))
        self._centres: Array | None = None
        self._origins: Array | None = None

    @property
    def is_done(self) -> bool:
        return len(self.pending) == 0 or self.monitor.must_stop

    def improve(self, goal: float) -> bool:
        search, live = self.search, self.pending
        previous, rejections = np.full(len(live), math.inf), np.zeros(len(live), int)
        search.rebase()
        while len(live):
            values, gradients, sums = self._evaluate(search.trials(live), live)
            accepted = search.tell(live, values, gradients)
            moved = live[accepted]
            self.sums.value[moved] = sums.value[accepted, 0]
            self.sums.misfit[moved] = sums.misfit[accepted, 0]
            errors = self.data.error(self.sums)[live]
            self.monitor.record(quantile(errors), lambda: None)
            stalled = accepted & (previous - values <= self.stall * values)
            previous = np.where(accepted, values, previous)
            rejections = np.where(accepted, 0, rejections + 1)
            going = ~stalled & (rejections < tuning.BLOCK_BACKTRACKS) & (errors > goal)
            live, previous, rejections = live[going], previous[going], rejections[going]
            if self.monitor.must_stop:
                self.finished[live] = False
                break
        # A stall far above the packed matrix's error is the signal's own, as from noise.
        self.pending = self.pending[
            self.data.error(self.sums)[self.pending] < tuning.OWN_STALL * goal
        ]
        return False  # so `refine` goes on for those that are still pending

    def recentre(self) -> float:
        which, stages = self.pending, self.stages
        if len(which) == 0:
            return 0.0
        v, self.stall = self.search.points(which), tuning.DESCENT_STALL  # there is little noise
        if self._centres is None or self._origins is None:
            self._centres = np.zeros((len(stages.y), v.shape[1]), v.dtype)
            self._origins = np.zeros(stages.y.shape, stages.basis.operator.projection_dtype)
        self._centres[which], self._origins[which] = v, stages.basis.projections(v)
        loss = stages.data.among(which).loss_at(self._origins)
        sums = stages.basis.operator.map_rows(loss, np.zeros_like(v))[0]
        self.sums.value[which], self.sums.misfit[which] = sums.value[:, 0], sums.misfit[:, 0]
        errors = stages.data.error(self.sums)[which]
        self.pending = which[errors > self.monitor.tol]
        self.finished[self.pending] = not self.monitor.must_stop
        return float(errors.max())

    def finish_in_full_precision(self) -> None:
        """There is nothing to do: what recentring no longer lowers is noise."""

    def _evaluate(self, v: Array, which: Array) -> tuple[Array, Array, RowSums]:
        step = v if self._centres is None else v - self._centres[which]
        loss = self.data.among(which).loss_at(self._origins)
        sums, gradients = self.stages.basis.operator.map_rows(loss, step)
        if self.ridge is None:
            return sums.value[:, 0], gradients, sums
        shrinkage = self.ridge[which] * v
        penalties = np.einsum("ij,ij->i", shrinkage.view(float), v.view(float)) / 2
        return sums.value[:, 0] + penalties, gradients + shrinkage, sums

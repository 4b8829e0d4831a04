"""Alternating least squares that learns its own ridge and noise level.

The model is that of Lim and Teh, "Variational Bayesian Approach to Movie Rating Prediction":

    y_ij = u_i . v_j + N(0, noise),   u_i ~ N(0, diag(rho)),   v_j ~ N(0, diag(tau)).

The posterior is approximated by independent Gaussians, chosen to maximise the evidence lower bound.
With sums over the observed j, the best one for row i has

    P_i = noise diag(1 / rho) + sum E[v_j v_j^T],   mean P_i^-1 sum y_ij E[v_j],   cov noise P_i^-1,

and likewise for each column. The variances follow MacKay's rule ("Bayesian Interpolation"). If the
data determine g_k = sum_i (1 - noise (P_i^-1)_kk / rho_k) parameters of component k, then

    rho_k = sum_i u_ik^2 / g_k,   noise = |misfit|^2 / (entries - all the g).

On noiseless data the noise level, and with it the ridge, falls to zero as the fit improves.
"""

from __future__ import annotations

import copy
import math
from dataclasses import replace

import numpy as np

from ... import _native
from ... import _tuning as tuning
from ..._base.arrays import count_nonzero
from ..._base.memory import require_memory
from ..._base.typing import Array
from ...linalg.products import times
from ..factors import balancing, spectral_factors
from .observed import Observed

_PINNED = 1e30  # the prior precision that holds a column at one, so that its partner is offsets
_LEAST_NOISE = 1e-30  # about the square of rounding error, for entries of mean square 1
_ROWS, _COLUMNS = 0, 1


class VariationalFit:
    """The factors are U and V, or with offsets [U, b, 1] and [V, 1, c].

    After each iteration the basis is changed so that U and V are balanced and orthogonal. `_right`
    is kept in that basis. `_left` is changed only when it is asked for.
    """

    _right_basis: Array | None

    def __init__(self, observed: Observed, rank: int, with_offsets: bool, seed: int) -> None:
        self.observed, self.rank, self.with_offsets = observed, rank, with_offsets
        self._entries = [observed.by_row, observed.by_column]
        self.mean = float(observed.by_row.values.mean()) if with_offsets else 0.0
        if with_offsets:
            self._entries = [replace(csr, values=csr.values - self.mean) for csr in self._entries]
        self.noise = self.misfit = max(float(np.mean(self._entries[0].values ** 2)), _LEAST_NOISE)
        self.parameters = 0.0  # all the g
        self._offset_variances = [tuning.FIRST_OFFSET_SHARE * self.noise] * 2
        self._rng = np.random.default_rng(seed)
        self._reserve()

        right, self.singular_values = self._spectral_start(seed)
        ones, zeros = np.ones(len(right)), np.zeros(len(right))
        self._right = np.c_[right, ones, zeros] if with_offsets else right
        self._left = np.zeros((observed.shape[0], self._width))
        self._variances = self.singular_values / np.c_[list(observed.shape)]  # rho and tau
        self._misfit_is_stale = False
        self._forget_momentum(None)

    @property
    def noise_edge(self) -> float:
        """The singular value below which a component is lost in the noise."""
        return math.sqrt(self.noise * self.observed.cells**1.5 / self.observed.count)

    @property
    def residual(self) -> float:
        stale = self._misfit_is_stale
        return math.sqrt(self._misfit_of(self._left, self._right) if stale else self.misfit)

    @property
    def expected_error(self) -> float:
        """The mean squared error on new entries, by generalised cross-validation."""
        return (self.residual / self._free_share) ** 2

    def count_above(self, multiple: float) -> int:
        """How many singular values exceed this multiple of the noise edge."""
        return count_nonzero(self.singular_values > multiple * self.noise_edge)

    def factors(self) -> tuple[Array, Array]:
        """U and V, without offsets."""
        return times(self._left, self._left_basis)[:, : self.rank], self._right[:, : self.rank]

    def offsets(self) -> tuple[Array, Array]:
        """Those of the rows and of the columns, from the mean."""
        if not self.with_offsets:
            return np.zeros(len(self._left)), np.zeros(len(self._right))
        return self._left[:, self.rank], self._right[:, self.rank + 1]

    def iterate(self, weak_prior: bool, most_noise: float | None = None) -> None:
        """Update all rows, then all columns, then the variances.

        A weak prior leaves room for a component at the noise edge, so that faint ones can grow. The
        learnt one lets idle components fade. Where `most_noise` forces the noise level down, the
        posteriors count as points.
        """
        rows, columns = self._posteriors
        spread = math.sqrt(self.noise) if most_noise is None else None
        right = self._right + self._momentum * (self._right - self._previous_right)
        variances = self._variances
        if weak_prior:
            # A component that has faded keeps a least variance, so it can grow if the noise falls.
            floor = tuning.REVIVAL_FLOOR * self.noise_edge
            right[:, : self.rank] *= np.sqrt(np.maximum(1, floor / self.singular_values))
            weak = (self.singular_values + self.noise_edge) / math.sqrt(self.observed.cells)
            variances = np.array([weak, weak])

        basis = self._right_basis
        columns.set_moments(right, basis * spread if spread and basis is not None else None)
        left, by_rows = self._regress(_ROWS, variances[_ROWS])
        rows.set_moments(left, np.eye(self._width) * spread if spread else None)
        right, by_columns = self._regress(_COLUMNS, variances[_COLUMNS])

        misfit = self._misfit_of(left, right)
        self._set_momentum(math.sqrt(misfit / self.misfit))
        self.misfit, self._misfit_is_stale = max(misfit, 1e-4 * _LEAST_NOISE), False
        self.parameters = float(np.trace(by_rows + by_columns))
        self.noise = max(min(misfit / self._free_share, most_noise or math.inf), _LEAST_NOISE)
        self._rebalance(left, right, by_rows, by_columns)

    def resize(self, kept: int, new: int = 0) -> None:
        """Keep at most this many of the strongest components, and add faint random ones."""
        kept, edge, (n1, n2) = min(kept, self.rank), self.noise_edge, self.observed.shape
        offsets, left = slice(self.rank, None), times(self._left, self._left_basis)
        faint = self._rng.standard_normal((n2, new)) * math.sqrt(edge / n2)
        self._left = np.c_[left[:, :kept], np.zeros((n1, new)), left[:, offsets]].copy("C")
        self._right = np.c_[self._right[:, :kept], faint, self._right[:, offsets]].copy("C")
        self.singular_values = np.r_[self.singular_values[:kept], np.full(new, edge)]
        self._variances = np.c_[self._variances[:, :kept], np.full((2, new), edge / n2)]
        self.rank, self._misfit_is_stale, basis = kept + new, True, self._right_basis
        if new:
            self._reserve()
        if new or basis is None:
            self._forget_momentum(None)
        else:
            self._forget_momentum(np.c_[basis[:, :kept], basis[:, offsets]].copy("C"))

    def copy(self) -> VariationalFit:
        """One that can go on apart from this one. It starts without the covariances."""
        other = copy.copy(self)
        other._offset_variances, other._right_basis = list(self._offset_variances), None
        other._reserve()
        return other

    def count_localised(self) -> int:
        """How many components live on a handful of rows or columns."""
        localised = np.zeros(self.rank, bool)
        for factor in self.factors():
            participation = 1 / np.sum((factor**2 / self.singular_values) ** 2, axis=0)
            localised |= participation < min(tuning.LOCALISED_SHARE * len(factor), tuning.LOCALISED)
        return count_nonzero(localised)

    @property
    def _width(self) -> int:
        return self.rank + 2 if self.with_offsets else self.rank

    @property
    def _free_share(self) -> float:
        """The share of the entries that the parameters have not used up."""
        return max(1 - self.parameters / self.observed.count, tuning.LEAST_FREE_SHARE)

    def _spectral_start(self, seed: int) -> tuple[Array, Array]:
        """V and the singular values, as if the components held a quarter of the variance."""
        observed, by_row = self.observed, self._entries[_ROWS]
        # Scaling by the counts keeps the busiest rows and columns from owning the start.
        rows, columns = ((csr.counts + csr.counts.mean()) ** -0.5 for csr in self._entries)
        scaled = by_row.values * np.repeat(rows, by_row.counts) * columns.take(by_row.indices)
        matrix, passes = observed.operator(scaled), tuning.COMPLETION_START_PASSES
        right = spectral_factors(matrix, self.rank, False, passes, seed)[1] * columns[:, None]
        squares = np.einsum("jk,jk->k", right, right)
        values = squares / np.linalg.norm(squares) * math.sqrt(self.noise * observed.cells) / 2
        return right * np.sqrt(values / squares), values

    def _regress(self, side: int, variances: Array) -> tuple[Array, Array]:
        """One side's means, and the matrix sum_i (I - prior P_i^-1), whose diagonal is the g."""
        rank, offset, one = self.rank, self.rank + side, self.rank + 1 - side
        prior, shift = np.full(self._width, _PINNED), np.zeros(self._width)
        prior[:rank] = np.minimum(self.noise / variances, _PINNED)
        if self.with_offsets:
            prior[offset], shift[one] = self.noise / self._offset_variances[side], _PINNED
        own, other = self._posteriors[side], self._posteriors[1 - side]
        means, inverses = own.solve(self._entries[side].native, other, np.diag(prior), shift)
        determined = len(means) * np.eye(self._width) - prior[:, None] * inverses
        if self.with_offsets:
            square = np.einsum("i,i->", means[:, offset], means[:, offset])
            variance = square / max(determined[offset, offset], tuning.LEAST_DETERMINED)
            self._offset_variances[side] = max(variance, tuning.LEAST_OFFSET_SHARE * self.noise)
        return means, determined

    def _rebalance(self, left: Array, right: Array, by_rows: Array, by_columns: Array) -> None:
        """Changes the basis, and learns rho and tau in the new one."""
        rank = self.rank
        to_left, to_right, self.singular_values = balancing(left[:, :rank], right[:, :rank])
        self._left_basis, self._right_basis = np.eye(self._width), np.eye(self._width)
        self._left_basis[:rank, :rank], self._right_basis[:rank, :rank] = to_left, to_right
        if self._momentum:
            self._previous_right = times(self._right, self._right_basis)
        self._left, self._right = left, times(right, self._right_basis)
        determined = [
            np.einsum("ak,ab,bk->k", to_right, by_rows[:rank, :rank], to_left),
            np.einsum("ak,ab,bk->k", to_left, by_columns[:rank, :rank], to_right),
        ]
        sizes = np.c_[list(self.observed.shape)]
        self._variances = self.singular_values / np.clip(determined, tuning.LEAST_DETERMINED, sizes)

    def _set_momentum(self, rate: float) -> None:
        """The best one for a linear iteration that converges at this rate."""
        converging = rate < 1 and self._right_basis is not None
        self._momentum = min(rate / (2 - rate), tuning.MOST_MOMENTUM) if converging else 0.0

    def _forget_momentum(self, right_basis: Array | None) -> None:
        """`right_basis` takes the last covariances of the columns to the present basis."""
        self._right_basis, self._left_basis = right_basis, np.eye(self._width)
        self._momentum, self._previous_right = 0.0, self._right

    def _misfit_of(self, left: Array, right: Array) -> float:
        squares = self._entries[_COLUMNS].native.residuals(right, left, None)
        return float(squares.sum()) / self.observed.count

    def _reserve(self) -> None:
        shape, width = self.observed.shape, self._width
        # Two triangles of doubles, and about ten copies of the factor, for each row and column.
        size = 8 * sum(shape) * width * (width + 10)
        require_memory(size, f"Completion at rank {self.rank}", "Lower the rank.")
        self._posteriors = [_native.core.Posterior(count, width) for count in shape]

"""Gauss-Newton on the factors, along a ridge that vanishes with the residual.

With J the Jacobian of the measurements in Z, and e the errors, each step solves

    (J^T W J + ridge) dZ = J^T W e - ridge Z

by conjugate gradients. (Zilber and Nadler, "GNMR: A Provable One-Line Algorithm for Low Rank Matrix
Recovery", analyse it without the ridge.) A component of singular value s has the ridge
t^2 / (s + t), for a threshold t that follows the residual down. Strong components are then not
biased, and weak ones enter only once they stand above the residual.
"""

import math
from functools import partial

import numpy as np

from ... import _tuning as tuning
from ..._base.arrays import count_nonzero
from ..._base.typing import Array
from ...linalg.mixed_precision import refine
from ...linalg.products import cross_product, dot, times
from ..factors import balanced
from ..monitor import Monitor
from .measurements import Measurements

_LEAST_THRESHOLD = 1e-15  # rounding error, for data of unit norm


class GaussNewton:
    """One run from Z. Columns beyond `rank` are dropped once the others stand clear of them.

    The threshold falls by the factor `cooling`, or more, at each step.
    """

    def __init__(
        self, data: Measurements, monitor: Monitor, Z: Array, rank: int, cooling: float
    ) -> None:
        self.data, self.monitor, self.rank, self.cooling = data, monitor, rank, cooling
        self.Z, self._threshold = Z, math.inf
        # The errors are those at the centre, less the operator applied to the step from it.
        self._operator, self._centre, self._centre_errors = data.fast, np.zeros(1), data.y
        self._errors = self._errors_at(Z)

    def run(self) -> tuple[Array, float]:
        """The factors, and their exact residual."""
        if error := self.data.fast.copy_error:
            refine(self, self.monitor.tol, gain=tuning.RESIDUAL_OVER_COPY_ERROR * error)
        else:
            self.finish_in_full_precision()
        if self.Z.shape[1] > self.rank:
            self.Z = self.Z[:, : self.rank]
            self.recentre()
        return self.Z, self.data.residual(self._errors)

    @property
    def is_done(self) -> bool:
        values, fitted = self._balance(), self.data.residual(self._errors) <= self.monitor.tol
        return self.monitor.must_stop or (fitted and self._kept(values, True, True) == len(values))

    def improve(self, goal: float) -> bool:
        data, monitor, previous = self.data, self.monitor, math.inf
        while not monitor.must_stop:
            values, residual = self._balance(), data.residual(self._errors)
            back_projection = data.back_projection(self._errors)
            is_unbiased = self._lower_threshold(back_projection)
            if (kept := self._kept(values, residual <= monitor.tol, is_unbiased)) < len(values):
                self.Z, previous = self.Z[:, :kept], math.inf
                self._errors = self._errors_at(self.Z)
            elif residual <= goal:
                break
            elif is_unbiased and residual > (1 - tuning.GAUSS_NEWTON_STALL) * previous:
                return True
            else:
                self._step(values, back_projection)
                factors = partial(data.factorisation.split, self.Z)
                monitor.record(data.residual(self._errors), factors)
                previous = residual
        return False

    def recentre(self) -> float:
        self._centre = self.data.factorisation.matrix(self.Z)
        self._errors = self._centre_errors = self.data.errors(self.Z)
        return self.data.residual(self._errors)

    def finish_in_full_precision(self) -> None:
        self._operator = self.data.operator
        self.improve(self.monitor.tol)

    def _errors_at(self, Z: Array) -> Array:
        way = self.data.factorisation.matrix(Z) - self._centre
        return self._centre_errors - self._operator.forward(way)[:, 0]

    def _balance(self) -> Array:
        """Turns Z to the singular vectors of M, and returns the singular values."""
        if self.data.factorisation.symmetric:
            self.Z = times(self.Z, np.linalg.eigh(cross_product(self.Z))[1][:, ::-1])
            return np.maximum(np.einsum("ik,ik->k", self.Z, self.Z), 1e-200)
        left, right, values = balanced(*self.data.factorisation.split(self.Z))
        self.Z = np.concatenate([left, right])
        return values

    def _lower_threshold(self, back_projection: Array) -> bool:
        """True once it is so far below the errors that it hardly biases the fit."""
        n1, n2 = self.data.factorisation.shape
        # The largest singular value of a random matrix with that Frobenius norm.
        noise_edge = math.sqrt(dot(back_projection, back_projection)) * (n1**-0.5 + n2**-0.5)
        lowest, highest = (share * noise_edge for share in tuning.THRESHOLD_RANGE)
        self._threshold = max(
            min(self.cooling * self._threshold, highest), lowest, _LEAST_THRESHOLD
        )
        return self._threshold <= max(tuning.COLD_THRESHOLD * noise_edge, _LEAST_THRESHOLD)

    def _kept(self, values: Array, fitted: bool, is_unbiased: bool) -> int:
        """How many components to go on with."""
        kept, rank = len(values), self.rank
        if fitted:
            kept = count_nonzero(values >= tuning.NEGLIGIBLE * self.monitor.tol * values[0]) or kept
        if kept <= rank:
            return kept
        is_clear = values[rank - 1] > tuning.CLEAR_GAP * max(values[rank], self._threshold)
        return rank if fitted or is_unbiased or is_clear else kept

    def _step(self, values: Array, back_projection: Array) -> None:
        from scipy.sparse.linalg import LinearOperator, cg

        data, factorisation, Z = self.data, self.data.factorisation, self.Z
        copies = 2 if factorisation.symmetric else 1  # X stands for both U and V
        ridge = copies * self._threshold**2 / (values + self._threshold)
        scales = (copies * values + ridge) ** -0.5  # the Jacobi preconditioner, for an isometry

        def normal(flat: Array) -> Array:
            change = flat.reshape(Z.shape) * scales
            image = data.fast.product(data.weights, factorisation.jvp(Z, change))
            return np.ravel((factorisation.vjp(Z, image) + ridge * change) * scales)

        def objective(Z: Array, errors: Array) -> float:
            return float(np.sum(data.weights * errors * errors) + np.sum(ridge * Z * Z))

        downhill = (factorisation.vjp(Z, back_projection) - ridge * Z) * scales
        system = LinearOperator((Z.size, Z.size), normal, dtype=float)
        solution = cg(
            system, downhill.ravel(), rtol=tuning.FORCING, maxiter=tuning.GAUSS_NEWTON_CG_STEPS
        )
        change, before = solution[0].reshape(Z.shape) * scales, objective(Z, self._errors)
        for halvings in range(tuning.GAUSS_NEWTON_HALVINGS):
            trial = Z + change / 2**halvings
            errors = self._errors_at(trial)
            if objective(trial, errors) < before:
                self.Z, self._errors = trial, errors
                return

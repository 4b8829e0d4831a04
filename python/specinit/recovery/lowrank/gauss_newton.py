"""Gauss-Newton for matrix sensing, along a ridge that vanishes with the residual.

A component of singular value s takes the share edge / (s + edge) of the ridge. Strong components
are then not biased, and weak ones enter only once they stand above the residual.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..._base.arrays import count_nonzero
from ..._base.typing import Array
from ...operators import Design
from ...spectral.eigen import EigenSolver, Product
from ..outcome import Monitor
from .factors import balanced, gram, times
from .measurements import Stacking

_MOST_INNER_STEPS, _FORCING = 40, 0.05
_EMBER = 0.05


class GaussNewton:
    """`weights` make the measurements near an isometry, and `y` has unit weighted length."""

    def __init__(
        self,
        design: Design,
        y: Array,
        weights: Array,
        stacking: Stacking,
        monitor: Monitor,
        show: Callable[[Array, Array], object],
    ) -> None:
        self.design, self.y, self.weights, self.stacking = design, y, weights, stacking
        self.monitor, self.show = monitor, show
        self.rough = design.rough() or design

    def errors(self, Z: Array, roughly: bool = False) -> Array:
        design = self.rough if roughly else self.design
        return self.y - design.forward(self.stacking.matrix(Z))[:, 0]

    def residual(self, errors: Array) -> float:
        """The worse of the raw and the balanced relative residual."""
        squares = errors * errors
        return math.sqrt(
            max(squares.sum() / np.sum(self.y * self.y), np.sum(self.weights * squares))
        )

    def run(self, Z: Array, rank: int, cooling: float) -> tuple[Array, float]:
        """Components beyond `rank` are spares, dropped once the others stand clear of them."""
        monitor, shape = self.monitor, self.stacking.shape
        errors, edge, previous = self.errors(Z), math.inf, math.inf
        while not monitor.exhausted:
            (Z, strengths), residual = self._balanced(Z), self.residual(errors)
            far = residual > max(100 * self.design.rough_error, 1e3 * monitor.tol)
            pull = self.pull(errors)
            # A quarter of the largest singular value that noise of this size would have.
            level = 0.25 * math.sqrt(np.sum(pull * pull)) * (shape[0] ** -0.5 + shape[1] ** -0.5)
            edge = max(min(cooling * edge, level), 1e-3 * level, 1e-15)
            exact, cold = residual <= monitor.tol, edge < 0.01 * level or edge == 1e-15

            kept = count_nonzero(strengths >= 30 * monitor.tol * strengths[0] * exact)
            if kept > rank and (
                exact or cold or strengths[rank - 1] > 3 * max(strengths[rank], edge)
            ):
                kept = rank
            if 0 < kept < len(strengths):
                Z, previous = Z[:, :kept], math.inf
                errors = self.errors(Z)
                continue
            if exact or (cold and residual > 0.999 * previous):
                break

            if strengths[-1] < _EMBER * edge:
                Z = Z * np.sqrt(np.maximum(1, _EMBER * edge / strengths))
                strengths, errors = np.maximum(strengths, _EMBER * edge), self.errors(Z, far)
                pull = self.pull(errors)
            Z, errors = self._step(
                Z, strengths, edge * edge / (strengths + edge), errors, pull, far
            )
            monitor.record(self.residual(errors), partial(self.show, *self.stacking.split(Z)))
            previous = residual
        return Z[:, :rank], self.residual(self.errors(Z[:, :rank]))

    def pull(self, errors: Array) -> Array:
        """sum w_i errors_i A_i, flattened."""
        return self.rough.adjoint((self.weights * errors)[:, None])

    def _balanced(self, Z: Array) -> tuple[Array, Array]:
        if self.stacking.symmetric:
            Z = times(Z, np.linalg.eigh(gram(Z))[1][:, ::-1])
            return Z, np.maximum(np.einsum("ik,ik->k", Z, Z), 1e-200)
        left, right, strengths = balanced(*self.stacking.split(Z))
        return np.concatenate([left, right]), strengths

    def _step(
        self, Z: Array, strengths: Array, ridge: Array, errors: Array, pull: Array, far: bool
    ) -> tuple[Array, Array]:
        from scipy.sparse.linalg import LinearOperator, cg

        stacking = self.stacking
        ridge = ridge * (1 + stacking.symmetric)
        scales = (strengths * (1 + stacking.symmetric) + ridge) ** -0.5

        def normal(flat: Array) -> Array:
            change = flat.reshape(Z.shape) * scales
            image = self.rough.product(self.weights, stacking.derivative(Z, change))
            return np.ravel((stacking.pull_back(Z, image) + ridge * change) * scales)

        def objective(Z: Array, errors: Array) -> float:
            return float(np.sum(self.weights * errors * errors) + np.sum(ridge * Z * Z))

        downhill = (stacking.pull_back(Z, pull) - ridge * Z) * scales
        system = LinearOperator((Z.size, Z.size), normal, dtype=float)
        forcing = max(_FORCING, min(0.5, 0.3 * self.monitor.tol / self.residual(errors)))
        solution = cg(system, downhill.ravel(), rtol=forcing, maxiter=_MOST_INNER_STEPS)[0]
        change = solution.reshape(Z.shape) * scales
        before = objective(Z, errors)
        for halvings in range(8):
            trial = Z + change / 2**halvings
            trial_errors = self.errors(trial, far)
            if objective(trial, trial_errors) < before:
                return trial, trial_errors
        return Z, errors

    def has_blind_direction(self, Z: Array) -> bool:
        """Whether the matrix could move, at its present rank, without any measurement changing."""
        stacking = self.stacking
        frame = stacking.stack(*(np.linalg.qr(factor)[0] for factor in stacking.split(Z)))
        left, right = stacking.split(frame)

        def negated(block: Array) -> Array:
            change = block.reshape(Z.shape)
            image = stacking.pull_back(
                frame, self.rough.product(self.weights, stacking.derivative(frame, change))
            )
            # Moves that only rotate the factors change nothing, so they are given a cost.
            to_left, to_right = stacking.split(change)
            twist = (left.T @ to_left - to_right.T @ right) / 2
            return -(image + stacking.stack(left @ twist, -right @ twist.T)).reshape(1, -1)

        eigen = EigenSolver(Z.size, np.dtype(float))
        found = eigen.run(Product.on(self.rough, negated, 1), 300, tol=0.4, rounding=1e-6)
        return bool(-found.values[0] < 1e-6 * found.norm)

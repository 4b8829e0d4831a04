"""The measurements y, as what they say about each row's projection u = a^H x.

A likelihood knows nothing of A. It is written in NumPy, and may offer the same in the kernel.
There, y may have a first axis of signals, each with its own ceiling and offset, shaped (K, 1).
"""

from __future__ import annotations

import copy
import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .. import _native
from .._base.arrays import count_nonzero
from .._base.caching import cached_property
from .._base.typing import Array
from ..linalg.products import dot, row_squares
from ..operators.rows import RowFunction, RowSums

if TYPE_CHECKING:
    from .._native._core import RowMap


class Likelihood(ABC):
    """Row i counts with the weight w_i. Of many signals, the maps serve those in `which`."""

    def __init__(self, y: Array, weights: Array) -> None:
        self.y, self.weights = y, weights
        self.which = None if y.ndim == 1 else np.arange(len(y))

    def among(self, which: Array) -> Self:
        """The same arrays, for these signals only."""
        other = copy.copy(self)
        other.which = which
        return other

    @cached_property
    def row_scales(self) -> Array:
        return np.sqrt(self.weights)

    @abstractmethod
    def loss_and_gradient(self, U: Array) -> tuple[RowSums, Array]:
        """The loss and the misfit at the (m, b) projections U, and the loss's gradient in U."""

    @abstractmethod
    def posterior(self, mean: Array, variance: float) -> tuple[Array, Array]:
        """The mean and variance of each z_i = sqrt(w_i) u_i given y_i, under a normal prior."""

    @abstractmethod
    def distance(self, z: Array) -> float:
        """The squared distance from z to the nearest values that would explain y."""

    def loss_at(self, origin: Array | None = None) -> RowFunction:
        """`loss_and_gradient` as a function of U - origin."""

        def definition(U: Array) -> tuple[RowSums, Array]:
            return self.loss_and_gradient(U if origin is None else origin + U)

        return RowFunction(definition, self.compiled_loss(origin))

    def compiled_loss(self, origin: Array | None) -> RowMap | None:
        return None

    def compiled_output_step(
        self, mix: Array, variance: Any, prior: Array, posterior: Array
    ) -> RowMap | None:
        """The same as `vamp.output_step`."""
        return None


class PhaseLikelihood(Likelihood):
    """Intensities y_i of s_i = |u_i|^2, summed over the b projections. The misfit is |s - y|^2.

    Rows that are not `known` count for nothing, and a y at the `ceiling` is only a lower bound.
    """

    def __init__(
        self, y: Array, weights: Array, known: Array | None = None, ceiling: Any = math.inf
    ) -> None:
        super().__init__(y if known is None else np.where(known, y, 0), weights)
        self.known, self.ceiling = known, ceiling
        self.loss_weights = weights if known is None else weights * known

    @cached_property
    def amplitudes(self) -> Array:
        """|z_i| as measured, or -1 where it is not known."""
        sizes = np.maximum(self.y, 0)
        np.sqrt(sizes, out=sizes)
        sizes *= self.row_scales
        if np.any(self.ceiling < math.inf):
            sizes[self.y >= self.ceiling] = -1
        if self.known is not None:
            sizes[~self.known] = -1
        return sizes

    @cached_property
    def energy(self) -> Any:
        """|z|^2, with the unknown rows taken to be like the rest."""
        measured = np.einsum("...i,i->...", np.maximum(self.y, 0), self.weights)
        if self.known is None:
            return measured
        return measured * count_nonzero(self.weights) / np.maximum(1, self.rows)

    @cached_property
    def rows(self) -> Any:
        """How many count."""
        return np.count_nonzero(self.loss_weights, axis=-1 if self.loss_weights.ndim > 1 else None)

    @cached_property
    def norm(self) -> Any:
        """|y|, or 1 if that is zero."""
        norm = np.sqrt(np.einsum("...i,...i->...", self.y, self.y))
        return np.where(norm > 0, norm, 1)[()]

    def posterior(self, mean: Array, variance: float) -> tuple[Array, Array]:
        """Without noise, only the sign or phase of z is unknown. A phase has a von Mises law."""
        from scipy.special import i0e, i1e

        amplitudes, size = self.amplitudes, np.abs(mean)
        k = amplitudes * size / variance
        cosine = i1e(2 * k) / i0e(2 * k) if mean.dtype.kind == "c" else np.tanh(k)
        direction = np.divide(mean, size, where=size > 0, out=np.zeros_like(mean))
        return (
            np.where(amplitudes < 0, mean, amplitudes * cosine * direction),
            np.where(amplitudes < 0, variance, amplitudes**2 * (1 - cosine**2)),
        )

    def distance(self, z: Array) -> float:
        return float(np.sum((np.abs(z) - self.amplitudes)[self.amplitudes >= 0] ** 2))

    def residual(self, sums: RowSums) -> Any:
        """|s - y| / |y|"""
        return sums.misfit**0.5 / self.norm

    def error(self, sums: RowSums) -> Any:
        """What must fall to the tolerance."""
        return self.residual(sums)


class IntensityLikelihood(PhaseLikelihood):
    """Gaussian noise on the intensities: the loss is sum (w / 4) (s - y)^2. It has no ceiling."""

    def loss_and_gradient(self, U: Array) -> tuple[RowSums, Array]:
        misses = np.where(self.loss_weights > 0, row_squares(U) - self.y, 0)
        slopes = self.loss_weights * misses
        return RowSums(dot(slopes, misses) / 4, dot(misses, misses)), slopes[:, None] * U

    def compiled_loss(self, origin: Array | None) -> RowMap:
        return _native.core.RowMap.loss(
            False, 0, 0, math.inf, self.y, self.loss_weights, origin, self.which
        )


class AmplitudeLikelihood(PhaseLikelihood):
    """Gaussian noise on the roots: the loss is sum (w / 2) (sqrt(s + f) - sqrt(y + f))^2.

    Here f = smoothing * y + offset. Smoothing removes the kink at u = 0, and the false minima that
    it makes (Gao et al., "Perturbed Amplitude Flow for Phase Retrieval"). The offset stands for
    read noise, as in Anscombe's transform.
    """

    smoothing = 0.0
    offset: Any = 0.0

    def shifted(self, smoothing: float = 0.0, offset: Any = 0.0) -> Self:
        """The same data, under a loss with these terms."""
        other = copy.copy(self)
        other.smoothing, other.offset, other.energy = smoothing, offset, self.energy
        return other

    def loss_and_gradient(self, U: Array) -> tuple[RowSums, Array]:
        s, y = row_squares(U), self.y
        counts = (self.loss_weights > 0) & ((y < self.ceiling) | (s < y))
        f = self.smoothing * np.maximum(y, 0) + self.offset
        roots = np.sqrt(s + f + 1e-290)  # never zero
        misses = counts * (roots - np.sqrt(np.maximum(y + f, 0)))
        slopes = self.loss_weights * misses
        sums = RowSums(dot(slopes, misses) / 2, dot(counts * (s - y), s - y))
        return sums, (slopes / roots)[:, None] * U

    def error(self, sums: RowSums) -> Any:
        """Bright measurements dominate the residual of intensities, so amplitudes count too."""
        # Near a solution, smoothing only scales the loss.
        of_amplitudes = (2 * sums.value * (1 + self.smoothing) / (self.energy + 1e-300)) ** 0.5
        return np.maximum(self.residual(sums), of_amplitudes)

    def compiled_loss(self, origin: Array | None) -> RowMap:
        return _native.core.RowMap.loss(
            True,
            self.smoothing,
            self.offset,
            self.ceiling,
            self.y,
            self.loss_weights,
            origin,
            self.which,
        )

    def compiled_output_step(
        self, mix: Array, variance: Any, prior: Array, posterior: Array
    ) -> RowMap:
        return _native.core.RowMap.channel(
            mix, variance, self.amplitudes, self.row_scales, prior, posterior, self.which
        )

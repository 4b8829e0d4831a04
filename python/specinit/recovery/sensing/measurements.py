"""Linear measurements y_i = <A_i, M> of a matrix, and the factors that stand for it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ... import _tuning as tuning
from ..._base.caching import cached_property
from ..._base.checks import as_shape
from ..._base.seeds import draw_normals
from ..._base.typing import Array, Stream
from ...operators import Operator, as_operator
from ...operators.adapt import flattened
from ...operators.costs import for_many_passes, quicker_copy
from ...operators.rows import equilibration
from ..arguments import check_row_squares


def sensing_operator(
    A: Any, shape: Any, symmetric: bool, progress: bool | None = None
) -> tuple[Operator, tuple[int, int]]:
    """The operator whose rows are the flattened A_i, and the shape of M."""
    stated, (A, own) = None if shape is None else as_shape(shape), flattened(A)
    if own and stated not in (None, own):
        raise ValueError(f"shape is {stated}, but A has shape {(len(A), *own)}. Leave shape out.")
    stated = own or stated
    if stated is None or len(A.shape) != 2 or A.shape[1] != stated[0] * stated[1]:
        raise ValueError(
            f"A has shape {A.shape} and shape is {stated}. Pass an (m, n1, n2) array, or an "
            "(m, n1 * n2) matrix or operator together with shape=(n1, n2)."
        )
    operator = as_operator(A, progress=progress)
    if operator.projection_dtype.kind == "c":
        raise TypeError("A is complex, but matrix sensing is real.")
    if operator.shape[0] == 0:
        raise ValueError("There are no measurements in A. Pass at least one.")
    if symmetric and stated[0] != stated[1]:
        raise ValueError(f"symmetric=True, but the matrix has shape {stated}. It must be square.")
    return for_many_passes(operator), stated


@dataclass(frozen=True)
class Factorisation:
    """The map from Z to M = U V^T, where Z is U above V. If symmetric, U and V are both Z."""

    shape: tuple[int, int]
    symmetric: bool

    def stack(self, left: Array, right: Array) -> Array:
        return left if self.symmetric else np.concatenate([left, right])

    def split(self, Z: Array) -> tuple[Array, Array]:
        return Z[: self.shape[0]], Z[-self.shape[1] :]

    def matrix(self, Z: Array) -> Array:
        """M, flattened into a block of one vector."""
        left, right = self.split(Z)
        return (left @ right.T).reshape(1, -1)

    def jvp(self, Z: Array, change: Array) -> Array:
        """The Jacobian of `matrix` at Z, times a change in Z."""
        (left, right), (to_left, to_right) = self.split(Z), self.split(change)
        return (to_left @ right.T + left @ to_right.T).reshape(1, -1)

    def vjp(self, Z: Array, flat: Array) -> Array:
        """The transpose of that Jacobian, times a flattened matrix."""
        (left, right), G = self.split(Z), flat.reshape(self.shape)
        parts = G @ right, G.T @ left
        return parts[0] + parts[1] if self.symmetric else np.concatenate(parts)


def isometric_weights(
    operator: Operator, factorisation: Factorisation, equilibrate: bool, stream: Stream
) -> Array:
    """Weights w with sum w <A_i, M>^2 near |M|^2. With `equilibrate`, every row counts alike."""
    squares = operator.squared_norms(np.ones(operator.shape[1]), math.inf)[0]
    check_row_squares(squares)
    weights = equilibration(squares, 0 if equilibrate else math.inf)
    probes = draw_normals((tuning.FIRST_PROBES, *factorisation.shape), np.dtype(float), stream)
    if factorisation.symmetric:
        probes = probes + probes.transpose(0, 2, 1)
    probes = probes.reshape(len(probes), -1)
    gain = np.sum(weights[:, None] * operator.forward(probes) ** 2) / np.sum(probes**2)
    return weights / (gain or 1)


@dataclass(frozen=True)
class Measurements:
    """The least-squares problem sum w_i (y_i - <A_i, M>)^2, scaled so that sum w y^2 = 1."""

    operator: Operator
    y: Array
    weights: Array
    factorisation: Factorisation

    @cached_property
    def fast(self) -> Operator:
        """The operator for most products."""
        return quicker_copy(self.operator) or self.operator

    def errors(self, Z: Array) -> Array:
        return self.y - self.operator.forward(self.factorisation.matrix(Z))[:, 0]

    def residual(self, errors: Array) -> float:
        """The worse of the raw and the weighted relative residual."""
        squares = errors * errors
        return math.sqrt(max(squares.sum() / np.sum(self.y**2), np.sum(self.weights * squares)))

    def back_projection(self, errors: Array) -> Array:
        """sum w_i errors_i A_i, flattened."""
        return self.fast.adjoint((self.weights * errors)[:, None])

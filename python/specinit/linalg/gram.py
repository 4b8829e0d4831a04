"""A Gram matrix C = B^H B, held as its diagonal, as a matrix, or only as products."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _tuning as tuning
from .._base.caching import cached_property
from .._base.seeds import fixed_normals
from .._base.typing import Array
from .products import StoredMatrix
from .whitening import Whitening


class RidgeSolution(NamedTuple):
    x: Array  # (C + ridge)^-1 r
    trace: Any  # of C (C + ridge)^-1: the degrees of freedom that the regression uses
    state: Array | None = None  # from which an iteration can start on a similar system


class Gram(ABC):
    @abstractmethod
    def solve(self, r: Array, ridge: Any, last: RidgeSolution | None = None) -> RidgeSolution:
        """The ridge regression for each row of r. A diagonal C also takes a ridge for each."""

    def eigenvalues(self) -> Array | None:
        """All of them, ascending, unless C is known only by its products."""
        return None

    def whiten(self) -> Whitening | None:
        """W with W^H C W = I, unless C is known only by its products."""
        return None


class DiagonalGram(Gram):
    def __init__(self, diagonal: Array) -> None:
        self.diagonal = diagonal

    def solve(self, r: Array, ridge: Any, last: RidgeSolution | None = None) -> RidgeSolution:
        gains = 1 / (self.diagonal + ridge)
        return RidgeSolution(
            r * gains, np.sum(self.diagonal * gains, axis=-1, keepdims=gains.ndim > 1)
        )

    def eigenvalues(self) -> Array:
        return np.sort(self.diagonal)

    def whiten(self) -> Whitening:
        return Whitening.of_diagonal(self.diagonal)


class FactoredGram(Gram):
    """C is formed, and each factorisation is made, only when it is first needed.

    On a unit diagonal, a pivot below `least_pivot` is rounding error.
    """

    def __init__(self, form: Callable[[], Array], least_pivot: float) -> None:
        self._form, self._least_pivot = form, least_pivot

    @cached_property
    def _matrix(self) -> Array:
        return self._form()

    @cached_property
    def _spectrum(self) -> tuple[Array, StoredMatrix]:
        """The values and U^H, for C = U diag(values) U^H. One of these serves every ridge."""
        from scipy.linalg import eigh

        values, vectors = eigh(self._matrix, driver="evd")
        return np.maximum(values, 0), StoredMatrix(np.ascontiguousarray(vectors.conj().T))

    def solve(self, r: Array, ridge: Any, last: RidgeSolution | None = None) -> RidgeSolution:
        values, vectors = self._spectrum
        gains = 1 / (values + ridge)
        return RidgeSolution(vectors.apply_normal(gains, r), float(np.sum(values * gains)))

    def eigenvalues(self) -> Array:
        return self._spectrum[0]

    def whiten(self) -> Whitening:
        return Whitening.of_matrix(self._matrix, self._least_pivot)

    def eigenvectors(self) -> Array:
        """As rows, in the order of the eigenvalues."""
        return self._spectrum[1].matrix.conj()


class ImplicitGram(Gram):
    """Conjugate gradients, with Hutchinson's estimate of the trace from one random vector.

    All systems are solved as one block, so that they share each product.
    """

    def __init__(self, apply: Callable[[Array], Array]) -> None:
        self._apply = apply

    def solve(self, r: Array, ridge: Any, last: RidgeSolution | None = None) -> RidgeSolution:
        from scipy.sparse.linalg import LinearOperator, cg

        n, probe = r.shape[1], fixed_normals(r[:1].shape, r.dtype)[0]
        size = np.linalg.norm(r) / np.linalg.norm(probe) or 1  # so that both count alike
        system = LinearOperator(
            (r.size + n, r.size + n),
            lambda v: self._apply(v.reshape(-1, n)).ravel() + ridge * v,
            dtype=r.dtype,
        )
        state = cg(
            system,
            np.r_[r.ravel() / size, probe],
            last.state if last else None,
            rtol=tuning.RIDGE_CG_TOL,
            maxiter=tuning.RIDGE_CG_STEPS,
        )[0]
        # C (C + ridge)^-1 = I - ridge (C + ridge)^-1
        unused = ridge * np.vdot(probe, state[-n:]).real / np.vdot(probe, probe).real
        return RidgeSolution(size * state[:-n].reshape(r.shape), n * (1 - unused), state)

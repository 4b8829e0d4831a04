"""What the recovery solvers return."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._base.checks import as_indices
from .._base.memory import require_memory
from .._base.typing import Array

Status = Literal["solved", "stationary", "underdetermined", "unfinished"]


@dataclass(frozen=True)
class Stage:
    """One step of the route that a recovery solver took.

    Attributes
    ----------
    name : str
        The method, and what it started from.
    iterations : int
        Its share of the result's iterations.
    residual : float
        The relative residual at its end.
    precision : str
        That of most of its products with A, such as "float64", or "int16" for a 16-bit copy.

    Examples
    --------
    >>> import specinit as si
    >>> A, y, x = si.sample(si.models.PhaseRetrieval(), n=20, m=200, seed=0)
    >>> [stage.name for stage in si.phase_retrieval(A, y).stages]
    ['L-BFGS from the spectral start']
    """

    name: str
    iterations: int
    residual: float
    precision: str


@dataclass(frozen=True, eq=False)
class Outcome:
    """What every recovery solver reports. `Recovery` and `LowRank` add the answer.

    Attributes
    ----------
    status : str
        "solved": the data are fitted to `tol`, and pass the necessary tests for uniqueness.
        "stationary": it stopped at a larger residual, from noise or at a wrong minimum.
        "underdetermined": a test for uniqueness failed.
        "unfinished": it ran out of iterations, or the callback stopped it.
    residual : float
        |model - data| / |data|.
    history : ndarray
        The residual after each iteration, through all stages. The last entry is the result's.
    message : str
        The status in words.
    stages : tuple of Stage
        The route, in order: each stage that took any iterations, and the last.

    Examples
    --------
    >>> import specinit as si
    >>> found = si.matrix_completion([[1, 2, 4], [2, 4, 8], [3, 6, float("nan")]])
    >>> found.status, sum(stage.iterations for stage in found.stages) == found.iterations
    ('solved', True)
    """

    status: Any
    residual: Any
    history: Array = field(repr=False)
    message: str = field(repr=False)
    stages: tuple[Stage, ...] = field(repr=False)

    @property
    def iterations(self) -> int:
        """The number of iterations, in all stages together."""
        return len(self.history)


@dataclass(frozen=True, eq=False)
class Recovery(Outcome):
    """A signal, from `phase_retrieval` or `quadratic_sensing`.

    For many signals, `x` has their axes last, and `status`, `residual` and `background` are arrays
    with those axes. The history and the stages are those of the slowest block of signals.

    Attributes
    ----------
    x : ndarray
        The signal, up to a sign, a global phase or a rotation.
    outliers : ndarray of bool
        Shaped like y: the measurements that were set aside as faulty. Missing ones are not marked.
    background : float
        The constant that was subtracted from y: given, found, or 0.
    status : str
        "solved": the intensities and amplitudes are fitted to `tol`, and pass the necessary tests
        for uniqueness.
        "stationary": it stopped at a larger residual, from noise or at a wrong minimum.
        "underdetermined": a test for uniqueness failed.
        "unfinished": it ran out of iterations, or the callback stopped it.
    residual : float
        The relative misfit of the intensities, less any background, on the measurements that were
        kept.
    history, message, stages
        As in `Outcome`: the residual after each iteration, the status in words, and the route.

    Examples
    --------
    >>> import specinit as si
    >>> A, y, x = si.sample(si.models.PhaseRetrieval(), n=20, m=200, seed=0)
    >>> found = si.phase_retrieval(A, y)
    >>> found.status, found.x.shape
    ('solved', (20,))
    """

    x: Array = field(repr=False)
    outliers: Array = field(repr=False, default_factory=lambda: np.zeros(0, bool))
    background: Any = field(repr=False, default=0.0)


@dataclass(frozen=True, eq=False)
class LowRank(Outcome):
    """The matrix left @ right.T + row_offsets[:, None] + column_offsets.

    Attributes
    ----------
    rank : int
        The number of components found, which may be lower than the number asked for.
    left, right : ndarray
        n1 x rank and n2 x rank. For a symmetric problem they are equal.
    row_offsets, column_offsets : ndarray
        Zero, unless completion found that they help.
    status : str
        "solved", "stationary", "underdetermined" or "unfinished", as in `Outcome`.
    residual, history, message, stages
        As in `Outcome`: the relative misfit, its history, the status in words, and the route.

    Examples
    --------
    >>> import specinit as si
    >>> found = si.matrix_completion([[1, 2, 4], [2, 4, 8], [3, 6, float("nan")]])
    >>> found.shape, found.rank
    ((3, 3), 1)
    """

    rank: int
    left: Array = field(repr=False)
    right: Array = field(repr=False)
    row_offsets: Array = field(repr=False)
    column_offsets: Array = field(repr=False)

    @property
    def shape(self) -> tuple[int, int]:
        """(n1, n2)."""
        return len(self.left), len(self.right)

    @property
    def factors(self) -> tuple[Array, Array]:
        """U and V with U @ V.T the whole matrix: `left` and `right`, with any offsets appended."""
        if not (self.row_offsets.any() or self.column_offsets.any()):
            return self.left, self.right
        return (
            np.c_[self.left, self.row_offsets, np.ones(self.shape[0])],
            np.c_[self.right, np.ones(self.shape[1]), self.column_offsets],
        )

    def predict(self, rows: ArrayLike, cols: ArrayLike) -> Any:
        """The entries at some positions, without forming the matrix.

        Parameters
        ----------
        rows, cols : array_like of int
            Positions, which broadcast as NumPy indices do.

        Returns
        -------
        float or ndarray
            The entries, in the broadcast shape.

        Examples
        --------
        >>> import specinit as si
        >>> found = si.matrix_completion([[1, 2, 4], [2, 4, 8], [3, 6, float("nan")]])
        >>> found.predict(2, [0, 2]).round(4).tolist()
        [3.0, 12.0]
        """
        i = as_indices(rows, "rows", self.shape[0], wrap=True)
        j = as_indices(cols, "cols", self.shape[1], wrap=True)
        try:
            i, j = (i, j) if i.shape == j.shape else np.broadcast_arrays(i, j)
        except ValueError:
            raise ValueError(
                f"rows has shape {i.shape} and cols has shape {j.shape}. Pass one of each for "
                "every entry, or np.ix_(rows, cols) for a block."
            ) from None
        products = _native.core.products_at(i.ravel(), j.ravel(), self.left, self.right)
        return (products.reshape(i.shape) + self.row_offsets[i] + self.column_offsets[j])[()]

    def to_dense(self) -> Array:
        """The whole matrix.

        Returns
        -------
        ndarray
            n1 x n2, with the offsets. If that cannot fit in memory, a MemoryError is raised at
            once.

        Examples
        --------
        >>> import specinit as si
        >>> found = si.matrix_completion([[1, 2, 4], [2, 4, 8], [3, 6, float("nan")]])
        >>> found.to_dense()[2].round(4).tolist()
        [3.0, 6.0, 12.0]
        """
        n1, n2 = self.shape
        require_memory(8 * n1 * n2, f"A dense {n1} x {n2} matrix", "Use predict(rows, cols).")
        left, right = self.factors
        return left @ right.T

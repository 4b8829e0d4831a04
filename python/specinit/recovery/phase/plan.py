"""All that phase retrieval needs to know of A, found once for any number of y.

Solvers work as if on the equilibrated matrix B = diag(sqrt(weights)) A diag(scales), whose rows
have equal norms and whose columns have unit norm.
"""

from __future__ import annotations

import math

import numpy as np

from ... import _tuning as tuning
from ..._base.arrays import count_nonzero, quantile
from ..._base.caching import cached_property
from ..._base.precision import is_single
from ..._base.typing import Array
from ...linalg.eigen import Eigenpairs, EigenSolver
from ...linalg.gram import DiagonalGram, Gram
from ...linalg.whitening import Whitening
from ...operators import Operator
from ...operators.costs import hermitian_map, quicker_copy
from ...operators.rows import equilibration
from ..arguments import check_row_squares
from ..factors import degrees_of_freedom
from .structure import Links, column_spread, distinct_rows, follow_links


class PhasePlan:
    """Row i gets the weight 1 / (|a_i|^2 + row_offset). An infinite offset leaves rows as they are.

    The norm |a_i| is taken with `column_weights`, which by default are found too. `copy` is one in
    low precision. The constructor reads A a few times. Everything else is computed when it is first
    needed.
    """

    def __init__(
        self,
        operator: Operator,
        copy: Operator | None = None,
        row_offset: float = 0.0,
        column_weights: Array | None = None,
    ) -> None:
        self.operator, self.n, self.dtype = operator, operator.shape[1], operator.signal_dtype
        self._copy = copy
        self._column_weights = np.ones(self.n) if column_weights is None else column_weights
        self._measure(row_offset)
        check_row_squares(self.row_squares)
        if column_weights is None and row_offset < math.inf:
            self._discount_long_columns(row_offset)
        self.weights = equilibration(self.row_squares, row_offset)
        self.live_rows = count_nonzero(self.weights != 0)
        self.seen = self.column_squares > 0  # the entries of the signal that any row measures
        self.scaling = Whitening.of_diagonal(self.column_squares)
        self.scales = self.scaling.scales

    def with_row_offset(self, row_offset: float) -> PhasePlan:
        return PhasePlan(self.operator, self._copy, row_offset, self._column_weights)

    def unknowns(self, rank: int) -> int:
        """The real degrees of freedom of X X^H."""
        n = self.scaling.rank
        # A Hermitian matrix has as many as a real square one.
        return degrees_of_freedom((n, n), rank, symmetric=self.dtype.kind != "c")

    def oversampling(self, rank: int) -> float:
        return self.live_rows / self.unknowns(rank)

    @cached_property
    def fast(self) -> Operator:
        """The operator for most products: a low-precision copy, unless it loses short columns."""
        copy, squares = self._copy, self.column_squares[self.seen]
        shortest = math.sqrt(squares.min() / squares.max())
        if copy is None or shortest < tuning.COLUMN_OVER_COPY_ERROR * copy.copy_error:
            return self.operator
        return copy

    @cached_property
    def gram(self) -> Gram:
        """B^H B"""
        if self.n <= tuning.MOST_FACTORED:
            return self.operator.gram(self.weights, self.scales)
        return self.fast.gram(self.weights, self.scales, factored=False)

    @property
    def gram_rounding(self) -> float:
        """Eigenvalues of B^H B this far below the greatest count as zero."""
        single = is_single(self.operator.dtype)
        return tuning.SINGLE_GRAM_ROUNDING if single else tuning.DOUBLE_GRAM_ROUNDING

    @cached_property
    def gram_extremes(self) -> tuple[float, float]:
        """Roughly the least and the greatest eigenvalue of B^H B, leaving out columns of zeros."""
        if self.n > tuning.SMALL_GRAM and not isinstance(self.gram, DiagonalGram):
            found = self._negated_gram(self.fast, tuning.QUICK_GRAM_PASSES)
            if found.converged:  # which it cannot have, on an eigenvalue below the copy's error
                return -found.values[0], found.norm
        if (values := self.gram.eigenvalues()) is not None:
            return values[count_nonzero(~self.seen)], values[-1]
        found = self._negated_gram(self.operator, tuning.MOST_GRAM_PASSES)
        return -found.values[0], found.norm

    @cached_property
    def has_correlated_columns(self) -> bool:
        """Far more so than random ones."""
        root = math.sqrt(self.live_rows / self.n)
        if root <= 1:
            return False
        by_chance = ((root + 1) / (root - 1)) ** 2  # Marchenko and Pastur's condition number
        least, greatest = self.gram_extremes
        return greatest >= tuning.CORRELATED * by_chance * least

    @cached_property
    def whitening(self) -> Whitening | None:
        """For A^H diag(weights) A, if its columns are correlated."""
        if self.n > tuning.MOST_FACTORED or not self.has_correlated_columns:
            return None
        whitening = self.gram.whiten()
        return whitening and whitening.scaled(self.scales)

    @cached_property
    def distinct_rows(self) -> Array:
        return distinct_rows(self.fast, self.weights > 0, self.scales)

    @cached_property
    def links(self) -> Links:
        """How far chains of rows lead from one row."""
        found = follow_links(self.fast, self.weights, self.scales, self.seen)
        # A copy may have rounded the only link to zero.
        if not found.reached[self.seen].all() and self.fast is not self.operator:
            return follow_links(self.operator, self.weights, self.scales, self.seen)
        return found

    @cached_property
    def is_local(self) -> bool:
        """Whether rows see only neighbourhoods of the signal, as in a scan or a band."""
        return self.links.steps > tuning.GLOBAL_LINKS

    @cached_property
    def is_well_conditioned(self) -> bool:
        """Whether the least singular value of B is about that of a random matrix, or greater."""
        return self.gram_extremes[0] > self._least_by_chance / tuning.CORRELATED

    @cached_property
    def is_orthogonal(self) -> bool:
        """Whether the columns of B are far nearer to that than random ones, as Fourier's are."""
        least, greatest = self.gram_extremes
        return greatest - least < tuning.ORTHOGONAL * (1 - self._least_by_chance)

    @cached_property
    def mixes_well(self) -> bool:
        """Whether A is like a random matrix."""
        return self.spreads_light and self.is_well_conditioned

    @cached_property
    def spreads_light(self) -> bool:
        """Whether every column lights much of the detector."""
        return column_spread(self.fast, self.weights, self.column_squares) > tuning.LEAST_SPREAD

    @cached_property
    def has_uneven_columns(self) -> bool:
        squares = self.column_squares[self.seen]
        return bool(squares.min() < tuning.UNEVEN_LIGHT * squares.mean())

    @cached_property
    def dim_square(self) -> float:
        """The squared norm below which a column is dim, or 0 if none is or they are whitened."""
        squares = self.column_squares[self.seen]
        if not self.has_uneven_columns or self.whitening:
            return 0.0
        return tuning.DIM_COLUMN * quantile(squares, tuning.LIT_QUANTILE)

    @property
    def _least_by_chance(self) -> float:
        """The least eigenvalue of B^H B for a random matrix (Marchenko and Pastur)."""
        return max(0, 1 - math.sqrt(self.n / self.live_rows)) ** 2

    def _negated_gram(self, operator: Operator, passes: int) -> Eigenpairs:
        """The top of -B^H B, with -1 in the place of columns of zeros."""
        unseen = ~self.seen
        apply = self.scaling.around(lambda X: operator.product(self.weights, X))
        negated = hermitian_map(operator, lambda X: -apply(X) - unseen * X, block=1)
        # A random start has about 1 / sqrt(n) of any null vector, which would keep the residual
        # above this tolerance until Lanczos had found it.
        tol = min(tuning.LOOSEST_GRAM_TOL, tuning.NULL_VECTOR_TOL / math.sqrt(self.n))
        solver = EigenSolver(self.n, self.dtype)
        return solver.run(negated, passes, tol=tol, rounding=self.gram_rounding)

    def _measure(self, row_offset: float) -> None:
        """The squared norms of the rows, and of the columns once the rows are equilibrated."""
        norms = self.operator.squared_norms(self._column_weights, row_offset)
        self.row_squares, self.column_squares = norms

    def _discount_long_columns(self, row_offset: float) -> None:
        """While a few columns decide the rows' norms, scale both in turn.

        See Sinkhorn and Knopp, "Concerning Nonnegative Matrices and Doubly Stochastic Matrices".
        """
        for _ in range(tuning.EQUILIBRATION_ROUNDS):
            shares = (self.column_squares * self._column_weights)[self.column_squares > 0]
            if shares.max() < tuning.LONG_COLUMN * shares.mean():
                break
            self._column_weights = equilibration(self.column_squares)
            self._measure(row_offset)


class Plans:
    """Those for one A. Each is made when it is first needed, and serves every later signal."""

    def __init__(self, operator: Operator) -> None:
        self.operator = operator

    @cached_property
    def copy(self) -> Operator | None:
        return quicker_copy(self.operator)

    @cached_property
    def equilibrated(self) -> PhasePlan:
        return PhasePlan(self.operator, self.copy)

    @cached_property
    def unscaled(self) -> PhasePlan:
        """With the rows as they are."""
        return PhasePlan(self.operator, self.copy, row_offset=math.inf)

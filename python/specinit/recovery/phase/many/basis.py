"""A change of variables x = v W under which the equilibrated A has orthonormal columns.

Message passing then needs no linear solve, and L-BFGS no preconditioner.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import cast

import numpy as np

from .... import _tuning as tuning
from ...._base.memory import memory_limit
from ...._base.precision import in_single
from ...._base.threads import one_blas_thread
from ...._base.typing import Array
from ....linalg.gram import DiagonalGram, FactoredGram
from ....linalg.products import StoredMatrix
from ....operators import Operator
from ....operators.costs import costs_of
from ....operators.packed import PackedOperator
from ..noise import noise_weights
from ..plan import PhasePlan
from ..uniqueness import is_generic, needs_rivals


class Basis:
    """`variances` are those that v has if the entries of the equilibrated x are independent.

    With `splits`, signals are complex under a real A, unless they `may_be_real` and prove to be.
    """

    def __init__(self, plan: PhasePlan, splits: bool, may_be_real: bool) -> None:
        self.splits, self.may_be_real = splits, splits and may_be_real
        self.lock = threading.Lock()  # for the plan's operator, which may have state
        self.unknowns, self.needs_rivals = plan.unknowns(2 if splits else 1), needs_rivals(plan)
        self.plan, (m, n), operator = plan, plan.operator.shape, plan.operator
        gram = plan.gram
        if not isinstance(gram, FactoredGram):
            gram = cast("FactoredGram", Operator.gram(operator, plan.weights, plan.scales))
        with one_blas_thread() if n < tuning.LEAST_THREADED_FACTOR else nullcontext():
            if plan.has_correlated_columns:
                self.variances = gram.eigenvalues()
                W = gram.eigenvectors() / np.sqrt(self.variances)[:, None]
            else:  # the variances differ little, and Cholesky's method is far quicker
                self.variances, W = np.ones(n), gram.whiten().columns()
        W = np.multiply(W, plan.scales, order="C")
        self._W = StoredMatrix(np.ascontiguousarray(W.T))

        roots = np.sqrt(plan.weights)
        Q = np.empty((m, n), in_single(operator.projection_dtype))
        for first in range(0, n, tuning.LEAST_BLOCK):
            columns = slice(first, first + tuning.LEAST_BLOCK)
            Q[:, columns] = roots[:, None] * operator.forward(W[columns])
        factors = np.divide(1, roots, where=roots > 0, out=np.zeros(m))
        self.operator = PackedOperator(Q, factors, np.dtype(complex) if splits else plan.dtype)
        self.gram, self.noise_weights = DiagonalGram(self.variances), noise_weights(plan, 1)

    def signals(self, v: Array) -> Array:
        return self._by_parts(self._W.apply, v)

    def projections(self, v: Array) -> Array:
        """In full precision, with a row for each signal."""
        signals = self.signals(v)
        with self.lock:
            return self._by_parts(lambda x: self.plan.operator.forward(x).T, signals)

    def intensities(self, v: Array) -> Array:
        return np.abs(self.projections(v)) ** 2 if len(v) else np.zeros(0)

    def coordinates(self, x: Array) -> Array:
        """The v of these signals: W^-1 = W^H A^H diag(w) A."""
        plan = self.plan
        with self.lock:
            normal = self._by_parts(lambda x: plan.operator.product(plan.weights, x), x)
        return self._by_parts(self._W.apply_adjoint, normal)

    def _by_parts(self, apply: Callable[[Array], Array], block: Array) -> Array:
        """A real matrix acts on real and imaginary parts in turn."""
        if block.dtype.kind != "c" or self.plan.dtype.kind == "c":
            return apply(np.asarray(block, self.plan.dtype, "C"))
        images = apply(np.ascontiguousarray(np.concatenate([block.real, block.imag])))
        return images[: len(block)] + 1j * images[len(block) :]


def blocks_pay(plan: PhasePlan, count: int) -> bool:
    """Whether this many signals are better solved in blocks than one after another."""
    (m, n), parts = plan.operator.shape, 2 if plan.operator.projection_dtype.kind == "c" else 1
    if n < tuning.LEAST_BLOCK_COLUMNS:
        return False
    # Q in single precision and twice in 16 bits, and four n x n matrices in double.
    if 8 * parts * n * (m + 4 * n) > tuning.PACKED_MEMORY_SHARE * memory_limit():
        return False
    alone = tuning.STEP_COST + m * costs_of(plan.operator).product
    together = tuning.PACKED_COST * m * n * parts * 2
    saved = count * tuning.TYPICAL_STEPS * (alone - together)
    if saved < tuning.PACKING_COST * m * (n * parts) ** 2:
        return False
    # Short rows need a plan of their own for each y, and a matrix that mixes little, spare columns.
    squares = plan.row_squares[plan.weights > 0]
    return squares.min() > tuning.SHORT_ROW * squares.mean() and is_generic(plan)

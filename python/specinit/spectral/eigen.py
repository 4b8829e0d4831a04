"""The kernel's eigen-solvers: their options, and what they return."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _native
from .._base.checks import NonFiniteDesign, as_count, as_number, check_choice
from .._base.memory import require_memory
from .._base.precision import in_double, is_single
from .._base.seeds import Purpose, stream_for
from .._base.typing import Array, Seed
from ..operators import Design
from .rounding import product_rounding, unit_roundoff

DEFAULT_PASSES = 3000
SINGLE_TOL, DOUBLE_TOL = 1e-4, 1e-6


@dataclass
class Eigenpairs:
    """What a solver found. Where n allows, one extra pair bounds the next value from below."""

    values: Array
    vectors: Array  # one in each row
    residuals: Array  # absolute
    norm: float  # a lower bound on |D|
    products: int
    converged: bool
    stalled: bool = False  # whether errors in the products held the residuals up
    rounding: float = 0.0  # about how far the matrix that was solved lies from the exact one
    by_lapack: bool = False


@dataclass(frozen=True)
class Product:
    """A Hermitian operator given by its action on a (b, n) block."""

    apply: Callable[[Array], Array]
    work: float  # rough nanoseconds for each call
    block: int
    on_kernel_threads: bool = True

    @classmethod
    def on(
        cls, design: Design, apply: Callable[[Array], Array], block: int | None = None
    ) -> "Product":
        """An operator that costs one pass over `design`. A block of 1 would hide a tie."""
        work = design.costs.product * design.shape[0]
        return cls(apply, work, block or max(2, design.costs.block), design.on_kernel_threads)


class EigenSolver:
    """Checked options for one problem of size n, whose data have the precision of `dtype`.

    With `ties`, a solve goes on until it is known whether the top eigenvalue repeats.
    """

    def __init__(
        self,
        n: int,
        dtype: np.dtype[Any],
        k: int = 1,
        solver: str = "auto",
        tol: float | None = None,
        max_passes: int | None = None,
        seed: Seed = 0,
        ties: bool = False,
    ) -> None:
        check_choice(solver, "solver", ("auto", "lanczos", "power"))
        self.n, self.dtype, self.k, self.solver = n, dtype, as_count(k, "k"), solver
        if self.k > n:
            raise ValueError(f"k is {k}, but D has only n = {n} eigenvalues. Pass k <= {n}.")
        require_memory(
            n * (self.k + 2) * 100, f"Finding {k} eigenvectors of length {n}", "Lower k."
        )
        default_tol = SINGLE_TOL if is_single(dtype) else DOUBLE_TOL
        self.tol = default_tol if tol is None else as_number(tol, "tol", above=0)
        self.max_passes = None if max_passes is None else as_count(max_passes, "max_passes")
        self.stream = stream_for(seed, Purpose.START)
        # Eigenvalues are far more accurate than residuals, so this relative gap can be told from 0.
        self.tie = 0.1 * min(self.tol, default_tol) if ties else 0.0
        self.precision = dtype  # of the products

    def tolerates(self, error: float, found: Eigenpairs) -> bool:
        """Whether an error of this size in D leaves every wanted pair within the tolerance."""
        return error < self.tol * min(map(abs, found.values[: self.k].tolist()))

    def run(
        self,
        source: Array | Product,
        max_passes: int | None = None,
        start: Array | None = None,
        tol: float | None = None,
        rounding: float = 0.0,
    ) -> Eigenpairs:
        """Solve for a stored double-precision matrix, or for an operator.

        Residuals below `rounding` times |D| also count as converged.
        """
        core = _native.core
        block, work, threads, precision = 2, 0.0, 0, in_double(self.dtype)
        if isinstance(source, Product):
            block, work, precision = source.block, source.work, self.precision
            threads = core.max_threads() if source.on_kernel_threads else 1
        block = max(block, self.k + max(2, self.k // 2) if self.solver == "power" else self.k)
        floor = aim = product_rounding(precision, self.n)
        if self.solver == "power":
            floor = aim = 4 * floor  # it cannot tell when it has stalled, so it must reach this
        elif not is_single(precision):
            aim = floor / 16  # Lanczos goes on until it stalls, which is as far as LAPACK goes
        try:
            found = Eigenpairs(
                *core.top_eigenpairs(
                    source.apply if isinstance(source, Product) else source,
                    self.n,
                    self.dtype.kind == "c",
                    work,
                    threads,
                    self.solver,
                    self.k,
                    block,
                    tol or self.tol,
                    max(rounding, aim),
                    self.tie,
                    max_passes or DEFAULT_PASSES,
                    self.stream,
                    start,
                )
            )
        except core.NotFinite:
            raise NonFiniteDesign from None
        found.rounding = floor * found.norm
        self.accept_stall(found, found.norm)
        return found

    def accept_stall(self, found: Eigenpairs, size: float) -> None:
        """A solver that has stalled at the limit of double precision has converged."""
        # Each restart adds rounding error, for which this leaves room.
        limit = 32 * math.sqrt(self.n + 4) * unit_roundoff(in_double(self.dtype)) * size
        if found.stalled:
            wanted = np.maximum(self.tol * np.abs(found.values), limit)
            found.converged = bool(np.all((found.residuals <= wanted)[: self.k]))
            found.rounding = max(found.rounding, min(found.residuals[0], limit))

    def run_on_matrix(
        self,
        matrix: Array,
        rounding: float = 0.0,
        max_passes: int | None = None,
        tol: float | None = None,
    ) -> Eigenpairs:
        """As `run`, for a matrix that is wrong by `rounding`.

        "auto" hands a spectrum to LAPACK if it is too wide for Lanczos to converge or to resolve.
        """
        may_factor = self.solver == "auto" and max_passes is None
        found = self.run(matrix, 50 + self.n // 3 if may_factor else max_passes, tol=tol)
        found.rounding = max(found.rounding, rounding)
        if may_factor and not (found.converged and self.tolerates(found.rounding, found)):
            return self._by_lapack(matrix, found)
        return found

    def _by_lapack(self, matrix: Array, first: Eigenpairs) -> Eigenpairs:
        """With the longest columns first and bisection to full accuracy, LAPACK also resolves the
        small eigenvalues of a matrix whose columns differ widely in their units.
        """
        from scipy.linalg import get_lapack_funcs

        n, count = self.n, min(self.n, max(2, self.k))
        scale = float(np.abs(matrix).max()) or 1.0
        matrix = (matrix.view(float) / scale).view(matrix.dtype)
        lengths = np.linalg.norm(matrix, axis=1)
        order = np.argsort(-lengths, kind="stable")
        solve = get_lapack_funcs("heevr" if matrix.dtype.kind == "c" else "syevr", (matrix,))
        ordered = matrix[np.ix_(order, order)]
        values, columns, returned, _, failure = solve(
            ordered, range="I", il=n - count + 1, iu=n, lower=1, abstol=1e-300, lwork=64 * n
        )
        if failure or returned != count:  # bisection can fail on eigenvalues that are equal
            values, columns = (part[..., -count:] for part in np.linalg.eigh(ordered))
        values, vectors = values[:count][::-1], np.empty((count, n), matrix.dtype)
        vectors[:, order] = columns.T[::-1]
        misses = vectors @ matrix.T - values[:, None] * vectors
        residuals = scale * np.linalg.norm(misses, axis=1)
        # Each column's rounding error is in proportion to its length.
        share = float(np.max(np.abs(vectors[:2]) ** 2 @ lengths) / (lengths.max() or 1))
        rounding = max(first.rounding * share, residuals[:2].max())
        norm = max(first.norm, scale * lengths.max())
        found = Eigenpairs(
            scale * values, vectors, residuals, norm, first.products + 1, converged=True
        )
        return replace(found, rounding=rounding, by_lapack=True)

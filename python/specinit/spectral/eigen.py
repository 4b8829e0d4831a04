"""The kernel's eigen-solvers: their options, and what they return."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _native
from .._base.alerts import AmbiguityWarning, ConvergenceWarning, warn
from .._base.checks import as_count, as_number, check_choice, non_finite_design
from .._base.memory import require_memory
from .._base.precision import is_single
from .._base.seeds import Purpose, stream_for
from .._base.typing import Array, Seed
from ..designs import Design

DEFAULT_PASSES = 3000


@dataclass(frozen=True, eq=False)
class Estimate:
    """The top k eigenpairs of D."""

    vectors: Array = field(repr=False)
    """n x k, of unit norm. The largest entry of each column is real and positive."""
    values: Array
    """The eigenvalues, descending."""
    residuals: Array
    """|D v - lambda v| / |lambda|, or over |D| where lambda is zero to rounding."""
    passes: int
    """Reads of A. For an accumulator, products with its matrix."""
    converged: bool
    tied: bool
    """Whether the top eigenvalue repeats, which makes `vector` arbitrary within its eigenspace."""

    @property
    def vector(self) -> Array:
        """The top eigenvector: the estimate of the signal's direction."""
        return self.vectors[:, 0]


@dataclass
class Eigenpairs:
    """What a solver found. Where n allows, one extra pair bounds the next value from below."""

    values: Array
    vectors: Array  # one in each row
    residuals: Array  # absolute
    norm: float
    passes: int
    converged: bool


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
    """Checked options for one problem of size n, whose data have the precision of `dtype`."""

    def __init__(
        self,
        n: int,
        dtype: np.dtype[Any],
        k: int = 1,
        solver: str = "auto",
        tol: float | None = None,
        max_passes: int | None = None,
        seed: Seed = 0,
    ) -> None:
        check_choice(solver, "solver", ("auto", "lanczos", "power"))
        self.n, self.dtype, self.k, self.solver = n, dtype, as_count(k, "k"), solver
        if self.k > n:
            raise ValueError(f"k is {k}, but D has only n = {n} eigenvalues. Pass k <= {n}.")
        require_memory(
            n * (self.k + 2) * 100, f"Finding {k} eigenvectors of length {n}", "Lower k."
        )
        self.default_tol = 1e-4 if is_single(dtype) else 1e-6
        self.tol = self.default_tol if tol is None else as_number(tol, "tol", above=0)
        self.max_passes = None if max_passes is None else as_count(max_passes, "max_passes")
        self.stream = stream_for(seed, Purpose.START)
        self.computed_in(dtype)

    def computed_in(self, dtype: np.dtype[Any]) -> None:
        """Set the relative error of one product, with room for that of many restarts."""
        root = math.sqrt(self.n + 4)
        self.rounding = 2.0**-48 * root
        if is_single(dtype):
            # A tolerance beyond single precision ends at this floor, so it needs a safe margin.
            self.rounding = 2.0**-23 * (1 + root / 100) * (4 if self.tol < self.default_tol else 1)

    def is_blurred(self, found: Eigenpairs) -> bool:
        """Whether rounding error, and not the tolerance, limits a wanted eigenvalue."""
        allowed = max(self.tol, self.default_tol) * np.abs(found.values[: self.k])
        noise, missed = self.rounding * found.norm, found.residuals[: self.k] > allowed
        return bool(np.any((noise > 10 * allowed) | (missed & (noise > allowed))))

    def run(
        self,
        source: Array | Product,
        max_passes: int | None = None,
        start: Array | None = None,
        tol: float | None = None,
        rounding: float = 0.0,
    ) -> Eigenpairs:
        """Solve for a stored double-precision matrix, or for an operator."""
        core = _native.core
        block, work, threads = 2, 0.0, 0
        if isinstance(source, Product):
            block, work = source.block, source.work
            threads = core.max_threads() if source.on_kernel_threads else 1
        block = max(block, self.k + max(2, self.k // 2) if self.solver == "power" else self.k)
        try:
            found = core.top_eigenpairs(
                source.apply if isinstance(source, Product) else source,
                self.n,
                self.dtype.kind == "c",
                work,
                threads,
                self.solver,
                self.k,
                block,
                tol or self.tol,
                max(rounding, self.rounding),
                max_passes or DEFAULT_PASSES,
                self.stream,
                start,
            )
        except core.NotFinite:
            raise non_finite_design() from None
        return Eigenpairs(*found)

    def run_on_matrix(self, matrix: Array, max_passes: int | None = None) -> Eigenpairs:
        """As `run`, but "auto" hands a spectrum too wide for Lanczos to LAPACK."""
        if self.solver != "auto" or max_passes is not None:
            return self.run(matrix, max_passes)
        found = self.run(matrix, 50 + self.n // 3)
        if found.converged:
            return found
        from scipy.linalg import eigh

        top = eigh(matrix, subset_by_index=(max(0, self.n - max(2, self.k)), self.n - 1))[1]
        polished = self.run(matrix, start=np.ascontiguousarray(top.T))
        polished.passes += found.passes
        return polished

    def report(self, found: Eigenpairs, known_tie: bool = False) -> Estimate:
        """The public result, with a warning if it is not to be trusted."""
        values, noise = found.values.tolist(), self.rounding * found.norm
        residuals = [
            residual / (abs(value) if abs(value) > noise else found.norm or 1)
            for value, residual in zip(values, found.residuals.tolist()[: self.k], strict=False)
        ]
        resolution = 0.1 * min(self.tol, self.default_tol) * abs(values[0]) + noise
        gap = values[0] - values[1] if len(values) > 1 else math.inf
        tied = bool(known_tie or gap <= resolution)
        if not found.converged:
            warn(
                f"The eigen-solver stopped after {found.passes} passes at residual "
                f"{max(residuals):.1e}, without converging to tol = {self.tol:g}. "
                "Raise max_passes, or bound T from below if it has very negative values.",
                ConvergenceWarning,
            )
        elif tied:
            warn(
                f"The top eigenvalue of D, {values[0]:.6g}, is repeated, so the direction returned "
                "is arbitrary within its eigenspace. More data or another T may break the tie.",
                AmbiguityWarning,
            )
        _native.core.fix_phases(found.vectors)
        vectors = found.vectors[: self.k].astype(self.dtype, copy=False).T
        return Estimate(
            vectors,
            found.values[: self.k],
            np.array(residuals),
            found.passes,
            found.converged,
            tied,
        )

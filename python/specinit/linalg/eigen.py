"""The algebraically largest eigenpairs of a Hermitian map.

cpp/eigen holds the iterations: block Lanczos, and Chebyshev-accelerated block power iteration.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _native
from .. import _tuning as tuning
from .._base.checks import NonFiniteDesign
from .._base.precision import in_double, is_single
from .._base.seeds import Purpose, stream_for
from .._base.typing import Array, Seed
from .rounding import product_rounding, unit_roundoff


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
class HermitianMap:
    """A Hermitian matrix D, given by its action on a block of vectors."""

    apply: Callable[[Array], Array]
    work: float  # nanoseconds for each call, roughly
    block: int  # how many vectors to give it at once
    on_kernel_threads: bool = True  # if not, the solver keeps to one thread between calls
    precision: np.dtype[Any] = np.dtype(float)  # noqa: RUF009 (a dtype cannot be changed)


def default_tol(dtype: np.dtype[Any]) -> float:
    return tuning.SINGLE_EIGEN_TOL if is_single(dtype) else tuning.DOUBLE_EIGEN_TOL


class EigenSolver:
    """Finds k pairs of size n with |D v - lambda v| <= tol |lambda|. It has no state.

    `dtype` is that of the data behind D. With `ties`, a solve goes on until it is known whether the
    top eigenvalue repeats.
    """

    def __init__(
        self,
        n: int,
        dtype: np.dtype[Any],
        k: int = 1,
        *,
        method: str = "auto",
        tol: float | None = None,
        seed: Seed = 0,
        ties: bool = False,
    ) -> None:
        self.n, self.dtype, self.k, self.method = n, dtype, k, method
        self.tol = tol or default_tol(dtype)
        self.stream = stream_for(seed, Purpose.START)
        self.tie = tuning.TIE_SHARE_OF_TOL * min(self.tol, default_tol(dtype)) if ties else 0.0

    def tolerates(self, error: float, found: Eigenpairs) -> bool:
        """Whether an error of this size in D leaves every wanted pair within the tolerance."""
        return error < self.tol * min(map(abs, found.values[: self.k].tolist()))

    @property
    def is_narrow(self) -> bool:
        """Whether `run_narrowly` takes fewer vectors at a time than it finds."""
        return self.method != "power" and self.k > tuning.MOST_WIDE_BLOCK

    def run_narrowly(self, source: HermitianMap, max_passes: int | None, tol: float) -> Eigenpairs:
        """As `run`, in more passes but with far fewer vectors in all, where k is large.

        A block of b vectors finds at most b copies of an eigenvalue. If it finds that many, there
        may be more, and a block of k is run.
        """
        block = max(source.block, tuning.NARROW_BLOCK)
        if not self.is_narrow or 2 * block > self.k or 4 * self.k > self.n:
            return self.run(source, max_passes, tol=tol)
        passes = (max_passes or tuning.DEFAULT_PASSES) * self.k // block
        found = self.run(source, passes, tol=tol, block=block)
        values = found.values[: self.k]
        spreads = values[: 1 - block] - values[block - 1 :]
        near = tuning.CLUSTER * np.maximum(tol * np.abs(values[block - 1 :]), found.rounding)
        return found if np.all(spreads > near) else self.run(source, max_passes, tol=tol)

    def run(
        self,
        source: Array | HermitianMap,
        max_passes: int | None = None,
        start: Array | None = None,
        tol: float | None = None,
        rounding: float = 0.0,
        block: int | None = None,
    ) -> Eigenpairs:
        """Solve for a map, or for a stored matrix in double precision.

        Residuals below `rounding` times |D| also count as converged.
        """
        core = _native.core
        least, work, threads, precision = 2, 0.0, 0, in_double(self.dtype)
        if isinstance(source, HermitianMap):
            least, work, precision = source.block, source.work, source.precision
            threads = core.max_threads() if source.on_kernel_threads else 1
        block, reachable = block or max(least, self.k), product_rounding(precision, self.n)
        if self.method == "power":
            # Its rate is set by the gap to the first eigenvalue outside the block.
            block = max(block, self.k + max(2, self.k // 2))
            reachable = aim = tuning.POWER_ROUNDING_MARGIN * reachable
        else:
            aim = reachable if is_single(precision) else reachable / tuning.LANCZOS_OVERSHOOT
        try:
            results = core.top_eigenpairs(
                source.apply if isinstance(source, HermitianMap) else source,
                dimension=self.n,
                complex=self.dtype.kind == "c",
                work=work,
                threads=threads,
                solver=self.method,
                count=self.k,
                block=block,
                tolerance=tol or self.tol,
                rounding=max(rounding, aim),
                tie=self.tie,
                max_passes=max_passes or tuning.DEFAULT_PASSES,
                stream=self.stream,
                start=start,
            )
        except core.NotFinite:
            raise NonFiniteDesign from None
        found = Eigenpairs(*results)
        found.rounding = reachable * found.norm
        self.accept_stall(found, found.norm)
        return found

    def accept_stall(self, found: Eigenpairs, size: float) -> None:
        """A solver that has stalled at the limit of double precision has converged."""
        if found.stalled:
            roundoff = math.sqrt(self.n + 4) * unit_roundoff(in_double(self.dtype))
            limit = tuning.STALL_ROUNDOFFS * roundoff * size
            wanted = np.maximum(self.tol * np.abs(found.values), limit)
            found.converged = bool(np.all((found.residuals <= wanted)[: self.k]))
            found.rounding = max(found.rounding, min(found.residuals[0], limit))

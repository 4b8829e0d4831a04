"""D for data that arrive in batches."""

import os
import threading
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._base.checks import (
    as_count,
    as_measurements,
    as_numeric,
    check_callable,
    check_elementwise,
    peak,
)
from .._base.precision import (
    as_kernel_dtype,
    in_double,
    is_single,
    suits_single_precision,
    working_dtype,
)
from .._base.typing import Array, Elementwise, Seed
from ..designs import Design, as_design
from ..designs.adapt import is_sparse
from ..preprocess import Preprocessor
from .eigen import EigenSolver, Estimate
from .matrix import check_usable, mirrored, require_matrix_memory, weighted_sum, weights_for


class Accumulator:
    """A running D = (1/m) sum T(y_i) a_i a_i^H, in memory that does not grow with m.

    It can be pickled if T can, and updated from several threads at once.

    >>> total = Accumulator(2, lambda y: y)
    >>> total.update([[1, 2]], [1]).update([[3, 4]], [-1]).matrix().tolist()
    [[-4.0, -5.0], [-5.0, -6.0]]
    """

    _locks: dict[int, threading.Lock]
    _waiting: int

    def __init__(self, n: int, T: Elementwise, *, dtype: DTypeLike = np.float64) -> None:
        check_callable(T, "T", "preprocess.Truncate(3)")
        self.n, self.T, self.dtype = as_count(n, "n"), T, as_kernel_dtype(dtype)
        require_matrix_memory(self.n, self.dtype, copies=2)
        self._total = np.zeros((self.n, self.n), in_double(self.dtype))
        self._count, self._weighted, self._precision = 0, False, self.dtype
        # A few measurements, on which two functions T can be compared.
        self._seen: Array = np.empty(0)
        self._prepare()

    @property
    def count(self) -> int:
        """How many rows have been added, those of zero weight included."""
        return self._count

    def __repr__(self) -> str:
        return f"Accumulator(n={self.n}, T={self.T!r}, dtype={self.dtype}, count={self.count})"

    def update(self, A: Any, y: ArrayLike) -> Self:
        """Add a batch of rows. If this fails or is interrupted, nothing is added."""
        A = as_numeric(A, "A") if isinstance(A, list) or hasattr(A, "iloc") else A
        design, rows = None, self._small_batch(A)
        if rows is None:
            design = as_design(A, self.dtype)
            self._check_fits(design.shape[1], design.dtype, "A")
        y = as_measurements(y, design.measurement_shape if design else A.shape[:1])
        if len(y) == 0:
            return self
        weights = weights_for(y, self.T)
        if len(self._seen) < 2 and self._count < 1000:
            self._sample_measurements(y)

        heaviest = peak(weights)
        if rows is None or heaviest > 1e200:
            return self._add(self._sum(A, weights, design), len(y), heaviest > 0)
        with self._lock:
            if self._waiting + len(y) > len(self._waiting_weights):
                self._flush()
            end, weighted = self._waiting + len(y), self._weighted or heaviest > 0
            self._waiting_rows[self._waiting : end] = rows
            self._waiting_weights[self._waiting : end] = weights
            self._waiting, self._count, self._weighted = end, self._count + len(y), weighted
        return self

    def merge(self, other: "Accumulator") -> Self:
        """Add the rows of another accumulator with the same n, field and T, in place."""
        if not isinstance(other, Accumulator):
            raise TypeError(f"other is a {type(other).__name__}. Pass an Accumulator.")
        self._check_fits(other.n, other.dtype, "other")
        if not self._has_same_weights(other):
            raise ValueError(
                f"other has T = {other.T!r}, but this accumulator has T = {self.T!r}. "
                "Merge only accumulators with the same T."
            )
        state = other.__getstate__()
        self._seen = max(self._seen, other._seen, key=len)
        if not is_single(other._precision) and is_single(other.dtype):
            self._precision = in_double(self.dtype)
        total = state["_total"].astype(self._total.dtype)
        return self._add(total, state["_count"], state["_weighted"])

    def matrix(self) -> Array:
        """D so far, as a new Hermitian array."""
        return self._matrix(self.dtype)

    def estimate(
        self,
        *,
        k: int = 1,
        solver: str = "auto",
        tol: float | None = None,
        max_passes: int | None = None,
        seed: Seed = 0,
    ) -> Estimate:
        """The top eigenpairs of D so far. These options are as in `specinit.estimate`."""
        eigen = EigenSolver(self.n, self.dtype, k, solver, tol, max_passes, seed)
        check_usable(self._count, self._weighted)
        matrix = self._matrix(self._total.dtype)
        eigen.computed_in(self._precision)
        return eigen.report(eigen.run_on_matrix(matrix, eigen.max_passes))

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            self._flush()
            names = "n", "T", "dtype", "_total", "_count", "_weighted", "_precision", "_seen"
            return {name: getattr(self, name) for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare()

    def _prepare(self) -> None:
        # Small batches wait until there are enough rows to repay a pass over the total.
        room = min(max(1024, 2 * self.n), 4096)
        self._waiting_rows = np.empty((room, self.n), self.dtype)
        self._waiting_weights, self._waiting = np.empty(room), 0
        self._locks = {}

    @property
    def _lock(self) -> threading.Lock:
        # One for each process: a forked child may inherit a lock without the thread that holds it.
        return self._locks.setdefault(os.getpid(), threading.Lock())

    def _sample_measurements(self, y: Array) -> None:
        seen = np.concatenate([self._seen, y[:: max(1, len(y) // 32)], y[[y.argmin(), y.argmax()]]])
        if not isinstance(self.T, Preprocessor):
            check_elementwise(self.T, seen)
        self._seen = seen if seen.min() < seen.max() else seen[:1]

    def _small_batch(self, A: Any) -> Array | None:
        """The rows, if they may wait. Doubtful ones may not, so that any error is their own."""
        shape: Any = getattr(A, "shape", ())
        if len(shape) != 2 or shape[1] != self.n or not shape[0] < len(self._waiting_weights):
            return None
        dtype = self.dtype
        if type(A) is not np.ndarray or A.dtype is not dtype:
            A = A.toarray() if is_sparse(A) else A
            if type(A) is not np.ndarray or not np.can_cast(A.dtype, dtype, "same_kind"):
                return None
            dtype = np.promote_types(working_dtype(A.dtype, "A"), dtype)
        rows = np.ascontiguousarray(A, dtype)
        # Far from 1, the waiting rows' precision could overflow or lose them.
        return rows if 1e-15 < peak(rows) < 1e15 else None

    def _sum(self, A: Any, weights: Array, design: Design | None = None) -> Array:
        if not suits_single_precision(weights):
            self._precision, design = in_double(self.dtype), None
        return weighted_sum(design or as_design(A, self._precision), weights, copies=2)

    def _flush(self) -> None:
        if self._waiting:
            total = self._sum(
                self._waiting_rows[: self._waiting], self._waiting_weights[: self._waiting]
            )
            total += self._total
            self._total, self._waiting = total, 0

    def _add(self, total: Array, count: int, weighted: bool) -> Self:
        # The old total is never written to, and the state changes in one statement, which an
        # interrupt cannot split.
        with self._lock:
            total += self._total
            weighted |= self._weighted
            self._total, self._count, self._weighted = total, self._count + count, weighted
        return self

    def _matrix(self, dtype: np.dtype[Any]) -> Array:
        with self._lock:
            check_usable(self._count, weighted=True)
            self._flush()
            return mirrored(self._total, 1 / self._count, np.empty((self.n, self.n), dtype))

    def _check_fits(self, n: int, dtype: np.dtype[Any], name: str) -> None:
        if n != self.n:
            raise ValueError(
                f"{name} has {n} columns, but this accumulator has n = {self.n}. "
                "Pass sensing vectors of one length."
            )
        if dtype.kind == "c" and self.dtype.kind != "c":
            raise TypeError(
                f"{name} is complex, but this accumulator has dtype {self.dtype}. "
                "Create it with dtype=complex128 or complex64."
            )

    def _has_same_weights(self, other: "Accumulator") -> bool:
        built_in = isinstance(self.T, Preprocessor) and isinstance(other.T, Preprocessor)
        if built_in and repr(self.T) != repr(other.T):
            return False
        # Equal functions need not be one object after pickling.
        seen = np.append(self._seen, other._seen)
        return (
            self.T is other.T
            or not len(seen)
            or np.allclose(weights_for(seen, self.T), weights_for(seen, other.T), rtol=1e-9, atol=0)
        )

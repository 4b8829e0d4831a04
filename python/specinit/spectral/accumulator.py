"""D for data that arrive in batches."""

from __future__ import annotations

import os
import threading
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .. import _tuning as tuning
from .._base.arrays import max_abs
from .._base.checks import as_count, as_measurements, as_numeric, check_callable, check_elementwise
from .._base.labels import (
    column_labels,
    has_no_labels,
    matched_to_rows,
    matching_order,
    more_telling,
)
from .._base.precision import as_kernel_dtype, in_double, is_single
from .._base.typing import Array, Elementwise, Seed
from ..linalg.dense_eigen import top_of_matrix
from ..linalg.products import mirrored
from ..linalg.rounding import has_finite_diagonal, sum_rounding
from ..operators import Operator, as_operator
from ..operators.adapt import as_rows, is_list_or_frame
from ..preprocess import is_built_in
from .matrix import check_usable, require_matrix_memory, weights_for
from .options import checked_passes, checked_solver
from .result import Estimate, report
from .sparse_batches import SparseBatches
from .totals import BatchSummer, Totals, thinned

# Within these bounds, waiting rows and weights cannot overflow a sum in double precision.
_MOST_WAITING_ENTRY, _MOST_WAITING_WEIGHT = 1e30, 1e100


class Accumulator:
    """A running D = (1/m) sum T(y_i) a_i a_i^H, in memory that does not grow with m.

    It can be pickled if T can, and updated from several threads at once.

    Parameters
    ----------
    n : int
        The length of the sensing vectors.
    T : callable
        A vectorised, elementwise function that turns each y into the weight of its row.
    dtype : dtype, default float64
        float32, float64, complex64 or complex128: the field of the rows, and the least precision in
        which they are summed.

    Attributes
    ----------
    n, T, dtype
        As given.

    Examples
    --------
    >>> import specinit as si
    >>> total = si.Accumulator(2, lambda y: y)
    >>> total.update([[1, 2]], [1]).update([[3, 4]], [-1]).matrix().tolist()
    [[-4.0, -5.0], [-5.0, -6.0]]
    """

    _locks: dict[int, threading.Lock]
    _waiting: int
    _waiting_rows: Array
    _waiting_y: Array
    _waiting_weights: Array

    def __init__(self, n: int, T: Elementwise, *, dtype: DTypeLike = np.float64) -> None:
        check_callable(T, "T", "preprocess.Truncate(3)")
        self.n, self.T, self.dtype = as_count(n, "n"), T, as_kernel_dtype(dtype)
        require_matrix_memory(self.n, self.dtype, copies=2)
        self._totals = Totals(np.zeros((self.n, self.n), in_double(self.dtype)))
        self._labels: list[Any] | None = None  # of the columns, once a batch has had any
        self._prepare()

    @property
    def count(self) -> int:
        """How many rows have been added, those of zero weight included."""
        return self._totals.count + self._waiting + self._sparse.rows

    def __repr__(self) -> str:
        return f"Accumulator(n={self.n}, T={self.T!r}, dtype={self.dtype}, count={self.count})"

    def update(self, A: Any, y: ArrayLike) -> Self:
        """Add a batch of rows. If this fails or is interrupted, nothing is added.

        Parameters
        ----------
        A : matrix or operator
            Any number of rows of length n, in any form that `estimate` takes. Labelled columns are
            matched with those of earlier batches.
        y : array_like
            One measurement for each row.

        Returns
        -------
        Accumulator
            This one, so that calls can be chained.

        Examples
        --------
        >>> import specinit as si
        >>> si.Accumulator(2, lambda y: y).update([[1, 2], [3, 4]], [1, 0]).count
        2
        """
        if has_no_labels(A):
            return self._update(A, y)
        y, labels = matched_to_rows(A, y), column_labels(A)
        order = matching_order(labels, self._labels, "the columns of A", "earlier batches")
        if order is not None:
            A = as_numeric(A, "A")[:, order]
        elif is_list_or_frame(A):
            A = as_numeric(A, "A")  # so that a small batch can wait
        self._update(A, y)
        self._labels = more_telling(self._labels, labels)
        return self

    def _update(self, A: Any, y: ArrayLike) -> Self:
        sparse = SparseBatches.copy_of(A, self.n)
        operator, rows = None, None if sparse is not None else self._small_batch(A)
        if sparse is not None:
            self._check_fits(self.n, sparse.dtype, "A")
        elif rows is None:
            operator = as_operator(A, self.dtype)
            self._check_fits(operator.shape[1], operator.dtype, "A")
        y = as_measurements(y, operator.measurement_shape if operator else A.shape[:1], A)
        if len(y) == 0:
            return self
        # A built-in T cannot fail and is about as large as y at most, so it can wait with the rows.
        weights = None if is_built_in(self.T) else weights_for(y, self.T)
        if self._unchecked is not None:
            self._check_T(self._unchecked, y)

        is_moderate = max_abs(y if weights is None else weights) <= _MOST_WAITING_WEIGHT
        if sparse is not None and is_moderate and np.all(np.abs(sparse.data) < _MOST_WAITING_ENTRY):
            with self._lock:
                if self._sparse.is_full(self.n):
                    self._flush_sparse()
                self._sparse.add(sparse, y, weights_for(y, self.T) if weights is None else weights)
            return self
        if rows is None or not is_moderate:
            return self._add(self._summed(A, y, weights, operator))
        with self._lock:
            widens = rows.dtype != self._waiting_rows.dtype and not is_single(rows.dtype)
            if widens or self._waiting + len(y) > len(self._waiting_y):
                self._flush()
            if widens:
                self._waiting_rows = np.empty_like(self._waiting_rows, rows.dtype)
            places = slice(self._waiting, self._waiting + len(y))
            self._waiting_rows[places], self._waiting_y[places] = rows, y
            if weights is not None:
                self._waiting_weights[places] = weights
            self._waiting = places.stop
        return self

    def merge(self, other: Accumulator) -> Self:
        """Add the rows of another accumulator, in place.

        Parameters
        ----------
        other : Accumulator
            One with the same n, field and T. It is not changed.

        Returns
        -------
        Accumulator
            This one.

        Examples
        --------
        >>> import specinit as si
        >>> first, second = (si.Accumulator(1, abs).update([[a]], [1]) for a in (1, 3))
        >>> first.merge(second).matrix().tolist()
        [[5.0]]
        """
        if not isinstance(other, Accumulator):
            raise TypeError(f"other is a {type(other).__name__}. Pass an Accumulator.")
        self._check_fits(other.n, other.dtype, "other")
        theirs = other._flushed()
        if not self._has_same_weights(other.T, theirs):
            raise ValueError(
                f"other has T = {other.T!r}, but this accumulator has T = {self.T!r}. "
                "Merge only accumulators with the same T."
            )
        values = theirs.values.astype(in_double(self.dtype))
        order = matching_order(other._labels, self._labels, "other's columns", "these")
        if order is not None:
            values = mirrored(values, 1, values)[np.ix_(order, order)]
        self._add(replace(theirs, values=values))
        self._labels = more_telling(self._labels, other._labels)
        return self

    def matrix(self) -> Array:
        """D so far.

        Returns
        -------
        ndarray
            A new Hermitian array: of `dtype`, or in double precision if it is too large for that.

        Examples
        --------
        >>> import specinit as si
        >>> si.Accumulator(1, abs).update([[2]], [-1]).matrix().tolist()
        [[4.0]]
        """
        totals = self._flushed()
        check_usable(totals.count, weighted=True)
        D = mirrored(totals.values, 1 / totals.count, np.empty((self.n, self.n), self.dtype))
        if has_finite_diagonal(D):
            return D
        return mirrored(totals.values, 1 / totals.count, np.empty_like(totals.values))

    def estimate(
        self,
        *,
        k: int = 1,
        solver: str = "auto",
        tol: float | None = None,
        max_passes: int | None = None,
        seed: Seed = 0,
    ) -> Estimate:
        """The top eigenpairs of D so far.

        Parameters
        ----------
        k, solver, tol, seed
            As in `specinit.estimate`.
        max_passes : int, optional
            The most products with D.

        Returns
        -------
        Estimate
            It has not converged if rows were summed in single precision, and their rounding error
            exceeds the tolerance.

        Examples
        --------
        >>> import specinit as si
        >>> total = si.Accumulator(2, lambda y: y).update([[1, 0], [0, 1]], [2, 6])
        >>> total.estimate().values.round(9).tolist()
        [3.0]
        """
        eigen = checked_solver(self.n, self.dtype, k, solver, tol, seed)
        max_passes = checked_passes(max_passes)
        totals = self._flushed()
        check_usable(totals.count, totals.weighted)
        D = mirrored(totals.values, 1 / totals.count, np.empty_like(totals.values))
        rounding = sum_rounding(D.dtype) * totals.size / totals.count
        found = top_of_matrix(eigen, D, rounding, max_passes)

        in_single = sum_rounding(np.dtype("f")) * totals.single_size / totals.count
        found.rounding += in_single
        advice = None
        if in_single and not eigen.tolerates(in_single, found):
            found.converged = False
            advice = (
                f"Summing in single precision left an error of about {in_single:.1e} in D. "
                f"Accumulate with dtype={D.dtype}, or lower k or raise tol."
            )
        return report(found, eigen, found.products, advice=advice)

    def __getstate__(self) -> dict[str, Any]:
        state = {name: getattr(self, name) for name in ("n", "T", "dtype", "_labels")}
        return state | {"_totals": self._flushed()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare()

    def _prepare(self) -> None:
        # Small batches wait until there are enough rows to repay a pass over the total, and
        # enough entries to repay the checks of their sum.
        least, most = tuning.WAITING_ROWS
        room = min(max(least, 2 * self.n, tuning.WAITING_ENTRIES // self.n), most)
        self._waiting_rows = np.empty((room, self.n), self.dtype)
        self._waiting_y, self._waiting_weights, self._waiting = np.empty(room), np.empty(room), 0
        self._sparse = SparseBatches()
        # Measurements on which T is yet to prove elementwise, or None once it has.
        self._unchecked: Array | None = None if is_built_in(self.T) else np.empty(0)
        self._summer = BatchSummer(self.dtype)
        self._locks = {}

    @property
    def _lock(self) -> threading.Lock:
        # One for each process: a forked child may inherit a lock without the thread that holds it.
        process = os.getpid()
        return self._locks.get(process) or self._locks.setdefault(process, threading.Lock())

    def _check_T(self, earlier: Array, y: Array) -> None:
        """The check can fail only once two measurements differ."""
        y = np.append(earlier, thinned(y))
        if y.min() < y.max():
            check_elementwise(self.T, y)
        self._unchecked = None if y.min() < y.max() else y[:1]

    def _small_batch(self, A: Any) -> Array | None:
        """The rows, if they may wait. Doubtful ones may not, so that any error is their own."""
        shape: Any = getattr(A, "shape", ())
        if len(shape) != 2 or shape[1] != self.n or not shape[0] < len(self._waiting_y):
            return None
        rows = as_rows(A, self.dtype)
        return rows if rows is not None and max_abs(rows) < _MOST_WAITING_ENTRY else None

    def _summed(
        self, A: Any, y: Array, weights: Array | None, operator: Operator | None = None
    ) -> Totals:
        weights = weights_for(y, self.T) if weights is None else weights
        operator = operator or as_operator(A, self.dtype)
        return self._summer.totals_of(A, operator, y, weights, self._totals)

    def _flush(self) -> None:
        if self._waiting:
            waiting = self._waiting_rows, self._waiting_y, self._waiting_weights
            rows, y, weights = (array[: self._waiting] for array in waiting)
            batch = self._summed(rows, y, None if is_built_in(self.T) else weights)
            # One statement, which an interrupt cannot split.
            self._totals, self._waiting = batch.absorbing(self._totals), 0

    def _flush_sparse(self) -> None:
        if self._sparse.rows:
            batch = self._summed(*self._sparse.joined())
            self._totals, self._sparse = batch.absorbing(self._totals), SparseBatches()

    def _flushed(self) -> Totals:
        with self._lock:
            self._flush()
            self._flush_sparse()
            return self._totals

    def _add(self, batch: Totals) -> Self:
        with self._lock:
            self._totals = batch.absorbing(self._totals)
        return self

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

    def _has_same_weights(self, T: Elementwise, theirs: Totals) -> bool:
        if is_built_in(self.T) and is_built_in(T) and repr(self.T) != repr(T):
            return False
        # Equal functions need not be one object after pickling.
        return self.T is T or all(
            np.allclose(weights_for(seen, self.T), weights_for(seen, T), rtol=1e-9, atol=0)
            for seen in (self._flushed().seen, theirs.seen)
            if seen is not None
        )

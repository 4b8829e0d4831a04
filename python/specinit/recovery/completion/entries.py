"""Reading the observed entries of a matrix from each form that users keep them in."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._base.checks import as_indices, as_real, as_shape
from ..._base.containers import (
    checked_sparse,
    has_sparse_gaps,
    in_memory,
    is_sparse,
    with_nan,
)
from ..._base.labels import in_order_of, row_labels
from ..._base.memory import require_memory
from ..._base.typing import Array


@dataclass(frozen=True)
class Triplets:
    rows: Array
    columns: Array
    values: Array
    shape: tuple[int, int]
    single: bool  # whether the values were rounded to single precision


def read_entries(observed: Any, shape: Any) -> Triplets:
    """Stored zeros are observations. NaN and masked entries are missing."""
    stated = None if shape is None else as_shape(shape)
    observed = in_memory(observed)
    _refuse_ambiguous_zeros(observed)
    if is_sparse(observed):
        if observed.ndim != 2:
            raise ValueError(f"observed has shape {observed.shape}. Pass a matrix.")
        stored = checked_sparse(observed, "observed").tocoo()
        rows, columns, given, found = stored.row, stored.col, stored.data, observed.shape
    elif _is_triplet(observed):
        given, (rows, columns) = observed
        rows = in_order_of(row_labels(given), rows, "rows", "values")
        columns = in_order_of(row_labels(given), columns, "cols", "values")
        if stated is None:
            raise ValueError("observed is (values, (rows, cols)), so pass shape=(n1, n2) too.")
        found = stated
    elif _is_flat_triple(observed):
        raise ValueError(
            "observed looks like (rows, cols, values). Pass (values, (rows, cols)) with shape=, "
            "or an array if it is a matrix of three rows."
        )
    else:
        given = with_nan(observed, "observed")
        if given.ndim != 2:
            raise ValueError(
                f"observed has shape {given.shape}. Pass a matrix with NaN where entries are "
                "missing, a sparse matrix, or (values, (rows, cols))."
            )
        found, (rows, columns) = given.shape, np.nonzero(given == given)
        given = given[rows, columns]
    if stated not in (None, found):
        raise ValueError(f"shape is {stated}, but observed has shape {found}. Leave shape out.")

    given = with_nan(given, "observed")
    values = as_real(given, "observed")
    rows, columns = as_indices(rows, "rows", found[0]), as_indices(columns, "cols", found[1])
    if not (values.ndim == 1 and values.shape == rows.shape == columns.shape):
        raise ValueError(
            f"observed has {values.shape} values, {rows.shape} rows and {columns.shape} cols. "
            "Pass three vectors of one length."
        )
    if not np.isfinite(values).all():
        if np.isinf(values).any():
            at = np.isinf(values).argmax()
            raise ValueError(
                f"observed has {values[at]} at ({rows[at]}, {columns[at]}). Entries must be "
                "finite; mark a missing one with NaN."
            )
        known = ~np.isnan(values)
        rows, columns, values = rows[known], columns[known], values[known]
    if len(values) == 0:
        raise ValueError("observed has no entries. Pass at least one that is not NaN.")
    require_memory(
        200 * sum(found),
        f"Factoring a matrix of shape {found}",
        "Number its rows and columns from 0 without gaps.",
    )
    return Triplets(rows, columns, values, (found[0], found[1]), given.dtype.char in "ef")


def _refuse_ambiguous_zeros(observed: Any) -> None:
    """Some containers cannot tell an observed zero from a missing entry."""
    kind = observed.format if is_sparse(observed) else ""
    is_padded = kind == "dia" or (kind == "bsr" and observed.blocksize != (1, 1))
    if is_padded and checked_sparse(observed, "observed").count_nonzero() < observed.nnz:
        raise ValueError(
            f"observed is a {kind.upper()} matrix with zeros, which may be observations or "
            "padding. Pass the observed entries as COO or CSR, or an array with NaN for the rest."
        )
    if has_sparse_gaps(observed, filled_with_nan=False):
        raise ValueError(
            "observed is a sparse frame whose gaps may be missing entries or its fill value. Pass "
            "observed.sparse.to_coo() for the first, or observed.sparse.to_dense() for the second."
        )


def _is_triplet(observed: Any) -> bool:
    return (
        isinstance(observed, tuple | list)
        and len(observed) == 2
        and hasattr(observed[1], "__len__")
        and len(observed[1]) == 2
        and np.ndim(next(iter(observed[1]))) > 0
    )


def _is_flat_triple(observed: Any) -> bool:
    kinds = (
        [np.asarray(part).dtype.kind for part in observed[:4]]
        if isinstance(observed, tuple)
        else []
    )
    return len(kinds) == 3 and hasattr(observed[0], "shape") and sum(k in "iu" for k in kinds) >= 2

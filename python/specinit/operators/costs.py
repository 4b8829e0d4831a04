"""How long each operator's work should take, and the choices of form that follow.

Costs steer choices, never results. An operator that is not listed is taken for an opaque one.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .. import _tuning as tuning
from .._base.precision import in_single
from .._base.typing import Array
from ..linalg.eigen import HermitianMap
from .arrays import SparseOperator
from .base import Operator
from .cluster import DaskOperator
from .external import ExternalOperator
from .kernel import CompactOperator, KernelOperator
from .real_signal import RealSignalOperator
from .subclass import SubclassOperator
from .windowed import WindowedFourier


class Costs(NamedTuple):
    """Nanoseconds of one core for each row that is read, roughly."""

    product: float
    accumulate: float
    block: int  # how many vectors a product takes for little more than the price of one
    low_product: float = math.inf  # with the copy from `low_precision`
    on_kernel_threads: bool = True  # whether the kernel's threads do that work


def hermitian_map(
    operator: Operator, apply: Callable[[Array], Array], block: int | None = None
) -> HermitianMap:
    """For an `apply` that costs one pass over the operator. A block of 1 would hide a tie."""
    costs = costs_of(operator)
    work = costs.product * operator.shape[0]
    return HermitianMap(apply, work, block or max(2, costs.block), costs.on_kernel_threads)


def quicker_copy(operator: Operator, weights: Array | None = None) -> Operator | None:
    """The low-precision copy, if its products are quick enough to repay making it."""
    costs = costs_of(operator)
    if costs.low_product >= tuning.WORTHWHILE_COPY * costs.product:
        return None
    return operator.low_precision(weights)


def for_many_passes(operator: Operator) -> Operator:
    """The same matrix, stored if that takes fewer products than a recovery solver would."""
    if isinstance(operator, ExternalOperator) and operator.shape[1] <= tuning.MOST_COLUMNS_STORED:
        return operator.stored() or operator
    return operator


@singledispatch
def costs_of(operator: Operator) -> Costs:
    m, n = operator.shape
    product = tuning.OPAQUE_ROW_COST + tuning.OPAQUE_CALL_COST / max(1, m)
    accumulate = tuning.OPAQUE_COLUMN_SHARE * n * product
    # Whoever offers a copy is believed that it is quicker.
    offers_copy = isinstance(operator, SubclassOperator) and operator.offers_copy
    low_product = product / 2 if offers_copy else math.inf
    return Costs(product, accumulate, 1, low_product, on_kernel_threads=False)


@costs_of.register
def _(operator: KernelOperator) -> Costs:
    n = operator.shape[1]
    costs = _dense(n, operator.dtype, operator.source)
    large = n >= tuning.LEAST_COPIED_COLUMNS and operator.copy_bytes >= tuning.LEAST_COPY_BYTES
    if large and operator.copy_fits:
        return costs._replace(low_product=_compact(n, operator.dtype).product)
    return costs


@costs_of.register
def _(operator: CompactOperator) -> Costs:
    return _compact(operator.shape[1], operator.dtype)


@costs_of.register
def _(operator: SparseOperator) -> Costs:
    (m, n), parts = operator.shape, 2 if operator.dtype.kind == "c" else 1
    entries, row = operator.stored_entries / max(1, m), tuning.SPARSE_ROW_COST
    by_pairs = entries * (row + tuning.SPARSE_PAIR_COST * parts * entries)
    accumulate = min(by_pairs, _dense(n, operator.dtype, "memory").accumulate)
    return Costs(row + tuning.SPARSE_ENTRY_COST * parts * entries, row + accumulate, block=2)


@costs_of.register
def _(operator: WindowedFourier) -> Costs:
    product = tuning.FFT_ROW_COST
    accumulate = tuning.FFT_COLUMN_SHARE * operator.shape[1] * product
    return Costs(product, accumulate, block=1, low_product=product / 2)


@costs_of.register
def _(operator: DaskOperator) -> Costs:
    (m, n), costs = operator.shape, _dense(operator.shape[1], operator.dtype, "disk")
    sent_bytes = n * n * operator.signal_dtype.itemsize * len(operator.chunks) / max(1, m)
    accumulate = costs.accumulate + tuning.NETWORK_COST * sent_bytes
    return costs._replace(accumulate=accumulate, on_kernel_threads=False)


@costs_of.register
def _(operator: RealSignalOperator) -> Costs:
    return costs_of(operator.matrix)


def _dense(n: int, dtype: np.dtype[Any], source: str) -> Costs:
    """A product takes two multiply-adds for each entry and vector, which overlap with the read."""
    read = tuning.READ_COST[source] * n * dtype.itemsize
    parts = 2 if dtype.kind == "c" else 1
    multiply = tuning.MULTIPLY_COST[_native.instruction_set] * parts * n * dtype.itemsize
    block = next(size for size, least in tuning.BLOCK_SIZES if read / (2 * multiply) > least)
    share = tuning.SPLIT_SHARE if parts == 2 else 1
    return Costs(max(read, 2 * block * multiply), read + share * multiply * n / 2, block)


def _compact(n: int, dtype: np.dtype[Any]) -> Costs:
    single = _dense(n, in_single(dtype), "int16")
    return single._replace(product=tuning.INT16_ROW_COST + tuning.INT16_SLOWDOWN * single.product)

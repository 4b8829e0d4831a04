"""The measurements, in units and with weights that make every row and column count alike."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ... import _native
from ..._base.arrays import count_nonzero
from ..._base.caching import cached_property
from ..._base.precision import in_single, is_single
from ..._base.typing import Array
from ...operators import Design
from ...operators.base import evening_weights
from ..arguments import check_row_squares

if TYPE_CHECKING:
    from ..._native._core import RowMap


def total_of(a: Array, b: Array) -> float:
    """a . b for real vectors, without waking the BLAS thread pool."""
    return float(np.einsum("i,i->", a, b))


class Problem:
    """Signals are (rank, n) blocks in double precision, scaled so that intensities are near 1."""

    def __init__(self, design: Design, y: Array, rank: int, real: bool, balance: bool) -> None:
        self.design, self.rank = design, rank
        self.real = real or design.dtype.kind != "c"
        self.dtype: np.dtype[Any] = np.dtype(float if self.real else complex)
        self.unit = math.sqrt(float(np.abs(y).max())) or 1.0
        self.y = y / self.unit / self.unit

        self._find_scales(balance)
        if not self.weights.all():
            self.y[self.weights == 0] = 0  # nothing can explain what a dead row recorded
        self.energy = total_of(self.weights, np.maximum(self.y, 0))
        self.size = math.sqrt(total_of(self.y, self.y))
        self.equations = count_nonzero(self.weights != 0)
        columns = count_nonzero(self.curvature != 0)
        kept = min(rank, columns)
        self.unknowns = (
            columns * kept - kept * (kept - 1) // 2 if self.real else 2 * columns * kept - kept**2
        )

    def _find_scales(self, balance: bool) -> None:
        """Row weights w that even out the rows, and the diagonal of A^H diag(w) A."""
        design = self.design
        column_weights, floor = np.ones(design.shape[1]), 0.0 if balance else math.inf
        rows, columns = design.squares(column_weights, floor)
        check_row_squares(rows)
        seen = columns > 0
        for _ in range(3 if balance and not design.orthogonal_columns else 0):
            levels = (columns * column_weights)[seen]
            if levels.max() < 4 * levels.mean():
                break
            # A few long columns decided the rows' lengths, so those are taken again.
            column_weights = evening_weights(columns, 0)
            rows, columns = design.squares(column_weights, floor)
        if balance and (floor := self._noise_floor(rows)):
            rows, columns = design.squares(column_weights, floor)
        self.weights, self.curvature = evening_weights(rows, floor), columns
        self.even_columns = bool(self.curvature.max() < 1e3 * self.curvature[seen].min())

    def _noise_floor(self, rows: Array) -> float:
        """The squared length below which a row records mostly noise, as far as y reveals it."""
        lengths, y = (rows, self.y) if rows.all() else (rows[rows > 0], self.y[rows > 0])
        typical = lengths.mean()
        if lengths.min() > 0.1 * typical:
            return 0.0
        long = lengths >= np.median(lengths)
        per_length = max(np.abs(y).sum() / lengths.sum(), np.median(y[long] / lengths[long])) or 1
        too_bright = y[(y > 200 * per_length * lengths) & (lengths < 0.01 * typical)]
        levels = [
            -2 * y[y < 0].mean() if count_nonzero(y < 0) > 2 else 0,
            too_bright.mean() if len(too_bright) else 0,
            y[y > 0].min(initial=1) if count_nonzero(y == 0) > 2 else 0,  # one photon
        ]
        return float(max(levels) / per_length)

    @cached_property
    def rough(self) -> Design:
        """The design for most products. The 16-bit copy would lose very short columns."""
        suits = self.even_columns or self.design.orthogonal_columns
        return (suits and self.design.rough()) or self.design

    @property
    def oversampling(self) -> float:
        return self.equations / self.unknowns

    def lift(self, x: Array) -> Array:
        """A signal as the design takes it."""
        return np.ascontiguousarray(x, self.design.double)

    def lower(self, x: Array) -> Array:
        """A product with A^H as a signal."""
        return np.ascontiguousarray(x.real if self.real else x)

    def sweep(self, design: Design, row_map: "RowMap", x: Array) -> tuple[Array, Array]:
        tally, out = design.sweep(row_map, self.lift(x))
        return tally, self.lower(out)

    def product(self, design: Design, weights: Array) -> Callable[[Array], Array]:
        return lambda x: self.lower(design.product(weights, self.lift(x)))

    def residuals(self, projections: Array) -> tuple[float, float]:
        """The relative residual of the balanced amplitudes, and that of the raw intensities."""
        loss = _native.core.RowMap.loss(True, 0.0, 0.0, self.y, self.weights, None)
        return self.relative(np.array(loss.apply(projections.copy()[None], 0)))

    def relative(self, tally: Array) -> tuple[float, float]:
        return math.sqrt(2 * tally[0] / (self.energy or 1)), math.sqrt(tally[1]) / (self.size or 1)

    def at_right_length(self, x: Array) -> Array:
        """x scaled so that it would give the observed total intensity."""
        square = np.sum(self.curvature * (x.real**2 + x.imag**2))
        return np.asarray(x * math.sqrt(self.energy / square)) if square else x

    def to_user(self, x: Array) -> Array:
        dtype = in_single(self.dtype) if is_single(self.design.dtype) else self.dtype
        return (x * self.unit).astype(dtype, copy=False)

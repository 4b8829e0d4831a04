"""Preconditioned L-BFGS on blocks of vectors. cpp/descent/lbfgs.hpp has the recursion."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from .. import _native
from .. import _tuning as tuning
from .._base.typing import Array
from .whitening import Whitening

Details = TypeVar("Details")


class LBFGS:
    """The search runs over v, with x = start + W v under a whitening W and x = v without one.

    `curvature` is a guess at the diagonal of the Hessian in v. With no `memory` this is gradient
    descent, with steps of 1 / curvature that only ever shrink.
    """

    def __init__(
        self, start: Array, curvature: Array, memory: int, whitening: Whitening | None = None
    ) -> None:
        self._start, self._whitening = start, whitening
        parts = 2 if start.dtype.kind == "c" else 1
        self._search = _native.core.LBFGS(
            memory,
            np.zeros(start.shape, start.dtype) if whitening else np.ascontiguousarray(start),
            np.repeat(np.tile(curvature, len(start)), parts),
        )

    def point(self) -> Array:
        """The last x that was accepted."""
        return self._as_x(self._search.point())

    def iterates(
        self, objective: Callable[[Array], tuple[float, Array, Details]]
    ) -> Iterator[tuple[float, Details]]:
        """The value and details at the present point and after each step, while steps can be found.

        `objective` returns its value, its gradient and any details. It may differ a little from
        that of an earlier call, whose curvature pairs are kept.
        """
        search, whitening, rejections = self._search, self._whitening, 0
        search.rebase()
        while rejections < tuning.MOST_BACKTRACKS:
            value, gradient, details = objective(self._as_x(search.trial()))
            if search.tell(value, whitening.apply_adjoint(gradient) if whitening else gradient):
                rejections = 0
                yield value, details
            else:
                rejections += 1

    def _as_x(self, reals: Array) -> Array:
        block = reals.view(self._start.dtype).reshape(self._start.shape)
        return self._start + self._whitening.apply(block) if self._whitening else block

"""Synthetic problems."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._base.memory import require_memory
from ._base.precision import as_kernel_dtype, in_double
from ._base.seeds import Purpose, draw_normals, seed_sequence, stream_for
from ._base.typing import Array, Seed
from .models.base import Model, check_model
from .operators import GaussianDesign, as_operator


def sample(
    model: Model,
    n: int,
    m: int,
    *,
    seed: Seed = None,
    dtype: DTypeLike | None = None,
    lazy: bool = False,
) -> tuple[Any, Array, Array]:
    """A synthetic problem: a Gaussian design, its measurements, and the signal behind them.

    Parameters
    ----------
    model : Model
        The law of y. Its field makes A and x real or complex, and its norm is that of x.
    n, m : int
        The length of the signal, and the number of measurements.
    seed : int, SeedSequence, Generator or None
        For A, x and the noise.
    dtype : dtype, optional
        float32 or complex64 for single precision. The default is double.
    lazy : bool, default False
        Return A as a `GaussianDesign` with the same entries, which is never stored.

    Returns
    -------
    A : ndarray or GaussianDesign
        m x n, with standard normal entries.
    y : ndarray
        The m measurements.
    x : ndarray
        The signal, which is uniform on its sphere.

    Examples
    --------
    >>> import numpy as np, specinit as si
    >>> A, y, x = si.sample(si.models.PhaseRetrieval(), n=3, m=10, seed=0)
    >>> np.allclose(y, (A @ x) ** 2)
    True
    """
    check_model(model)
    chosen = as_kernel_dtype(dtype or float)
    if model.field == "complex":
        chosen = np.promote_types(chosen, np.complex64)
    elif chosen.kind == "c":
        raise ValueError(f'dtype is {chosen}, but the model is real. Give it field="complex".')

    root = seed if isinstance(seed, int) else seed_sequence(seed)
    A: Any = GaussianDesign(m, n, seed=root, dtype=chosen)
    require_memory(48 * max(A.shape), f"Sampling at m = {m} and n = {n}", "Sample in batches.")
    if not lazy:
        A = A[:]
    x = draw_normals(A.shape[1:], in_double(chosen), stream_for(root, Purpose.SIGNAL))
    x = (x * (model.norm / np.sqrt(np.sum(np.abs(x) ** 2)))).astype(chosen)
    u = as_operator(A).forward(x.astype(in_double(chosen))[None])[:, 0] if m else x[:0]
    return A, model.measure(u, seed=root).astype(x.real.dtype), x

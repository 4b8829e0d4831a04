"""The fastest phase retrieval known in NumPy: a spectral start, then L-BFGS on amplitudes."""

from collections import deque
from typing import Any

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.linalg import eigh_tridiagonal
from scipy.sparse import issparse
from scipy.sparse.linalg import LinearOperator

Array = NDArray[Any]


def inner(a: Array, b: Array) -> float:
    return float(np.vdot(a, b).real)


class Matrix:
    def __init__(self, A: Any) -> None:
        self.A, self.shape, self.dtype = A, A.shape, A.dtype
        if isinstance(A, LinearOperator):
            probe = self.forward(np.random.default_rng(0).standard_normal(A.shape[1]))
            self.column_square = inner(probe, probe) / A.shape[1]
        else:
            entries = A.data if issparse(A) else A.ravel("K")
            self.column_square = inner(entries, entries) / A.shape[1]

    def forward(self, x: Array) -> Array:
        return self.A @ x

    def adjoint(self, u: Array) -> Array:
        if isinstance(self.A, LinearOperator):
            return self.A.rmatvec(u) if u.ndim == 1 else self.A.rmatmat(u)
        return (u.T.conj() @ self.A).T.conj()


class Patterns:
    def __init__(self, masks: Array, workers: int) -> None:
        self.masks, self.conjugates, self.dtype = masks, masks.conj(), masks.dtype
        self.options = {"norm": "ortho", "workers": workers}
        self.shape = masks.size, masks[0].size
        self.column_square = np.sum(np.abs(masks) ** 2, axis=0).ravel()

    def forward(self, x: Array) -> Array:
        masked = self.masks * x.reshape(self.masks.shape[1:])
        return scipy.fft.fft2(masked, overwrite_x=True, **self.options).ravel()

    def adjoint(self, u: Array) -> Array:
        fields = scipy.fft.ifft2(u.reshape(self.masks.shape), **self.options)
        fields *= self.conjugates
        return fields.sum(axis=0).ravel()


class Windows:
    """A scan of a square image, which the windows cover."""

    def __init__(self, probe: Array, corners: Array, workers: int) -> None:
        self.probe, self.conjugate, self.dtype = probe, probe.conj(), probe.dtype
        self.corners, self.width = corners, len(probe)
        self.side = int(corners.max()) + self.width
        self.options = {"norm": "ortho", "workers": workers}
        self.shape = len(corners) * probe.size, self.side**2
        self.column_square = self.added(
            np.broadcast_to(np.abs(probe) ** 2, (len(corners), *probe.shape))
        )

    def added(self, frames: Array) -> Array:
        total = np.zeros((self.side, self.side), frames.dtype)
        for (i, j), frame in zip(self.corners.tolist(), frames, strict=True):
            total[i : i + self.width, j : j + self.width] += frame
        return total.ravel()

    def forward(self, x: Array) -> Array:
        views = sliding_window_view(x.reshape(self.side, self.side), self.probe.shape)
        frames = views[tuple(self.corners.T)]
        frames *= self.probe
        return scipy.fft.fft2(frames, overwrite_x=True, **self.options).ravel()

    def adjoint(self, u: Array) -> Array:
        frames = scipy.fft.ifft2(u.reshape(-1, *self.probe.shape), **self.options)
        frames *= self.conjugate
        return self.added(frames)


def spectral_start(A: Matrix | Patterns, b: Array, rank: int = 1) -> Array:
    """Lanczos for Mondelli and Montanari's T, to 2% of the spread of the Ritz values."""
    (m, n), real = A.shape, A.dtype.kind == "f"
    levels, scale = b * b / np.mean(b * b), A.column_square**-0.5
    weights = (levels - 1) / (levels + max(((1 + real) * m / n / rank) ** 0.5 - 1, 0.05))
    draws = np.random.default_rng(0).standard_normal((2, n))
    basis = np.empty((min(n, 150), n), A.dtype)
    vector = draws[0] if real else draws[0] + 1j * draws[1]
    diagonal, lengths = [], [float(np.linalg.norm(vector))]
    for step in range(len(basis)):
        basis[step] = vector / lengths[-1]
        vector = scale * A.adjoint(weights * A.forward(scale * basis[step]))
        overlaps = (basis[: step + 1] @ vector.conj()).conj()
        vector -= overlaps @ basis[: step + 1]
        diagonal.append(overlaps[-1].real)
        lengths.append(float(np.linalg.norm(vector)))
        if step > 3:
            values, mixes = eigh_tridiagonal(diagonal, lengths[1:-1])
            if lengths[-1] * abs(mixes[-1, -rank]) < 0.02 * (values[-1] - values[0]):
                break
    top = scale * (mixes[:, -rank:].T.astype(b.dtype) @ basis[: step + 1])
    return top.T.squeeze() * float(np.linalg.norm(b) / rank**0.5)


def minimise(
    A: Matrix | Patterns | Windows, b: Array, x: Array, smoothing: float, tol: float, stall: float
) -> Array:
    """L-BFGS whose line search runs on A x, so that each step takes two products."""
    floor, target = smoothing * b * b + np.finfo(b.dtype).tiny, (1 + smoothing) ** 0.5 * b
    enough, preconditioner = (tol / (1 + smoothing)) ** 2 * inner(b, b) / 2, 1 / A.column_square
    ones = np.ones((x.shape[-1], 1), b.dtype)

    def loss(u: Array) -> tuple[float, Array]:
        size = np.abs(u)
        size *= size
        size = np.sqrt((size if u.ndim == 1 else size @ ones) + floor)
        miss = size - target
        return inner(miss, miss) / 2, miss / size

    u = A.forward(x)
    value, slopes = loss(u)
    gradient, gamma = A.adjoint(slopes * u), 1.0
    pairs: deque[tuple[Array, Array, float]] = deque(maxlen=8)
    for _ in range(1000):
        if value <= enough:
            break
        direction, weights = -gradient, []
        for step, change, product in reversed(pairs):
            weights.append(inner(step, direction) / product)
            direction -= weights[-1] * change
        direction *= gamma * preconditioner
        for step, change, product in pairs:
            direction += (weights.pop() - inner(change, direction) / product) * step

        image, descent = A.forward(direction), inner(gradient, direction)
        for _ in range(25):
            trial_value, slopes = loss(trial := u + image)
            if trial_value <= value + 1e-4 * descent:
                break
            direction, image, descent = 0.4 * direction, 0.4 * image, 0.4 * descent
        else:
            break
        x, u, earlier = x + direction, trial, gradient
        gradient = A.adjoint(slopes * u)
        change = gradient - earlier
        if (product := inner(direction, change)) > 0:
            pairs.append((direction, change, product))
            gamma = product / inner(change, preconditioner * change)
        else:
            pairs.clear()
        gain, value = (value - trial_value) / value, trial_value
        if gain <= stall:
            break
    return x


def solve_fast(A: Matrix | Patterns, b: Array, tol: float = 2e-7, rank: int = 1) -> Array:
    """Above rank 1, the amplitudes b are the lengths of the rows of A X."""
    start, b = spectral_start(A, b, rank), b if rank == 1 else b[:, None]
    smooth = minimise(A, b, start, smoothing=1.0, tol=tol, stall=1e-5)
    return minimise(A, b, smooth, smoothing=0.0, tol=tol, stall=1e-10)


def solve_from_flat(A: Windows, b: Array, tol: float = 2e-7) -> Array:
    flat = np.full(A.shape[1], (inner(b, b) / A.column_square.sum()) ** 0.5, A.dtype)
    return minimise(A, b, flat, smoothing=0.0, tol=tol, stall=1e-5)

"""Many phase retrievals at once in single-precision NumPy, with a column for each signal.

A is orthonormalised once. Each block gets message passing, or power steps under 0/1 patterns, and
then L-BFGS. Columns leave when they finish, and start again if their loss stands out.
"""

import numpy as np

from .phase import Array

BLOCK, MEMORY, DAMPING = 128, 4, np.float32(0.9)


def times(M: Array, Z: Array) -> Array:
    """A real M takes real and imaginary parts in one real product."""
    if M.dtype.kind == "c":
        return M @ Z
    return (M @ np.ascontiguousarray(Z).view("f4")).view("c8")


def dots(U: Array, V: Array) -> Array:
    sums = np.einsum("ij,ij->j", U.view("f4"), V.view("f4"))
    return sums if U.dtype.kind == "f" else sums[::2] + sums[1::2]


def columns(keep: Array, *arrays: Array) -> list[Array]:
    return [np.ascontiguousarray(array[..., keep]) for array in arrays]


class Calibration:
    def __init__(self, A: Array, has_mean: bool) -> None:
        A = A.astype("c8" if A.dtype.kind == "c" else "f4", copy=False)
        values, vectors = np.linalg.eigh((A.conj().T @ A).astype(np.result_type(A, float)))
        self.W = (vectors / np.sqrt(values)).astype(A.dtype)
        self.Q = A @ self.W
        self.QH, self.has_mean = np.ascontiguousarray(self.Q.conj().T), has_mean
        self.rng = np.random.default_rng(0)

    def solve(self, Y: Array) -> Array:
        blocks = (Y[:, k : k + BLOCK].astype("f4") for k in range(0, Y.shape[1], BLOCK))
        return np.hstack([times(self.W, self._block(block)) for block in blocks])

    def _block(self, Y: Array) -> Array:
        best, least = self._noise(Y), np.full(Y.shape[1], np.inf)
        again = np.arange(Y.shape[1])
        for _ in range(3 if self.has_mean else 4):
            (y,) = columns(again, Y)
            if self.has_mean:
                V, loss = self._descend(y, self._power_steps(y), smoothing=1, stall=1e-3)
            else:
                V, loss = self._descend(y, self._pass_messages(y), smoothing=0, stall=3e-3)
            better = loss < least[again]
            best[:, again[better]], least[again[better]] = V[:, better], loss[better]
            if len(again := np.flatnonzero(least > 1.5 * np.quantile(least, 0.25))) == 0:
                break
        return self._descend(Y, best, smoothing=0, stall=1e-3)[0] if self.has_mean else best

    def _noise(self, Y: Array) -> Array:
        """As bright as the signals."""
        n = len(self.W)
        V = self.rng.standard_normal((n, 2 * Y.shape[1]), "f4").view("c8")
        return V * np.sqrt(Y.sum(axis=0) / np.float32(2 * n))

    def _power_steps(self, Y: Array) -> Array:
        """For the top two real eigenvectors, as real and imaginary parts."""
        T, V = 1.75 - Y.mean(axis=0) / np.maximum(Y, 0.4 * Y.mean(axis=0)), self._noise(Y)
        for _ in range(10):
            V = times(self.QH, T * times(self.Q, V))
            first, second = V.real, V.imag
            first /= np.linalg.norm(first, axis=0)
            second -= first * np.sum(first * second, axis=0)
            second /= np.linalg.norm(second, axis=0)
        return V * np.sqrt(Y.sum(axis=0) / 2)

    def _pass_messages(self, Y: Array) -> Array:
        (m, n), B, power = self.Q.shape, np.sqrt(Y), Y.mean(axis=0)
        out, live = self._noise(Y), np.arange(Y.shape[1])
        P, tau, last = times(self.Q, 0.3 * out), 0.9 * power, np.full(len(live), np.inf)
        for step in range(60):
            size = np.abs(P)
            misfit = dots(miss := B - size, miss) / m
            tau = np.maximum(tau, np.minimum(2 * misfit, 0.9 * power))
            # I1(k) / I0(k) is about k / (1/2 + sqrt(k^2 + 9/4)).
            slope = B * (2 / tau)
            size *= slope
            gain = B / (0.5 + np.sqrt(size * size + 2.25))
            size *= gain
            ratio = np.clip((power - dots(size, size) / m) / tau, 1e-3, 0.95)
            gain *= slope
            gain -= ratio
            gain /= 1 - ratio
            R, sigma = P * gain, tau * ratio / (1 - ratio)
            shrinkage = 1 / (1 + sigma * n / (power * m))
            out[:, live] = V = times(self.QH, R) * shrinkage
            used = shrinkage * (n / m)
            R *= -DAMPING * used / (1 - used)
            P *= 1 - DAMPING
            P += R
            P += times(self.Q, V * (DAMPING / (1 - used)))
            tau = DAMPING * sigma * used / (1 - used) + (1 - DAMPING) * tau
            if step % 3 == 2:
                keep = (misfit > 0.012 * power) | (misfit < 0.9 * last)
                if not keep.any():
                    break
                P, B, tau, power, last, live = columns(keep, P, B, tau, power, misfit, live)
        return out

    def _descend(self, Y: Array, V: Array, smoothing: int, stall: float) -> tuple[Array, Array]:
        shift, B = smoothing * Y + np.float32(1e-12), np.sqrt((1 + smoothing) * Y)

        def loss_and_gradient(V: Array) -> tuple[Array, Array]:
            Z = times(self.Q, V)
            size = np.abs(Z)
            size *= size
            size += shift
            miss = np.sqrt(size, out=size) - B
            loss = dots(miss, miss) / 2
            miss /= size
            Z *= miss
            return loss, times(self.QH, Z)

        (loss, G), out, live = loss_and_gradient(V), V.copy(), np.arange(V.shape[1])
        losses, length, stalls = loss.copy(), np.ones_like(loss), np.zeros_like(live)
        scale, pairs = (1 + smoothing) * length, []
        for _ in range(150):
            step = -length * _two_loops(G, pairs, scale)
            new_loss, new_G = loss_and_gradient(V + step)
            change, falls = new_G - G, new_loss < loss
            curvature = dots(step, change)
            is_convex = falls & (curvature > 0)
            inverse = np.divide(1, curvature, where=is_convex, out=np.zeros_like(loss))
            pairs = [*pairs[1 - MEMORY :], [step, change, inverse]]
            np.divide(curvature, dots(change, change), where=is_convex, out=scale)
            length = np.where(falls, np.float32(1), 0.3 * length)
            is_slow = np.where(falls, loss - new_loss < stall * loss, length < 0.01)
            stalls = np.where(falls & ~is_slow, 0, stalls + is_slow)
            V, G = np.where(falls, V + step, V), np.where(falls, new_G, G)
            out[:, live], losses[live] = V, (loss := np.minimum(loss, new_loss))
            if not (keep := stalls < 2).any():
                break
            if keep.mean() < 0.85:
                V, G, shift, B = columns(keep, V, G, shift, B)
                loss, length, scale, stalls, live = columns(keep, loss, length, scale, stalls, live)
                pairs = [columns(keep, *pair) for pair in pairs]
        return out, losses


def _two_loops(G: Array, pairs: list[list[Array]], scale: Array) -> Array:
    D, shares = G.copy(), []
    for step, change, inverse in reversed(pairs):
        shares.append(inverse * dots(step, D))
        D -= shares[-1] * change
    D *= scale
    for step, change, inverse in pairs:
        D += (shares.pop() - inverse * dots(change, D)) * step
    return D

"""rho(alpha) for truncated phase retrieval with a real signal, by quad and brentq."""

import math
from collections.abc import Callable

from scipy.integrate import quad
from scipy.optimize import brentq

# E[f(z) s^power]
Expectation = Callable[[Callable[[float], float], int], float]


def bell(x: float) -> float:
    return math.exp(-x * x / 2) / math.sqrt(2 * math.pi)


def noiseless(t: float) -> Expectation:
    """It is told where T jumps."""
    return lambda f, power: 2 * quad(lambda s: f(s * s) * s**power * bell(s), 0, math.sqrt(t))[0]


def noisy(t: float, noise: float) -> Expectation:
    def given(s: float, f: Callable[[float], float]) -> float:
        lowest = min(t, s * s - 8 * noise)
        return quad(lambda y: f(y) * bell((y - s * s) / noise) / noise, lowest, t)[0]

    reach = math.sqrt(t + 8 * noise)
    return lambda f, power: 2 * quad(lambda s: given(s, f) * s**power * bell(s), 0, reach)[0]


def rho_at(alpha: float, t: float, expect: Expectation) -> float:
    def first(lam: float) -> float:
        return expect(lambda z: z / (lam - z), 2) - expect(lambda z: z / (lam - z), 0)

    def second(lam: float, power: int = 0) -> float:
        return expect(lambda z: (z / (lam - z)) ** 2, power)

    edge = brentq(lambda lam: second(lam) - 1 / alpha, 1.02 * t, t * (2 + alpha), xtol=1e-9)
    if first(edge) <= 1 / alpha:
        return 0.0
    spike = brentq(lambda lam: first(lam) - 1 / alpha, edge, t * (2 + alpha), xtol=1e-9)
    excess = 1 / alpha - second(spike)
    return excess / (excess + second(spike, 2))

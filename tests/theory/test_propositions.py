"""The three steps of Lu and Li's proof, on matrices."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq

import specinit as si
from specinit.preprocess import Subset, Truncate


def blocks(n, m, T):
    A = si.standard_normal((m, n), seed=0)
    y = A[:, 0] ** 2
    return si.data_matrix(A, y, T), A, y


def spike(T, mu):
    """Equation (24): the root of 1 / mu = E z^2 s^2 / (lambda - z) = phi(lambda) - E z s^2."""
    limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), T)
    return brentq(lambda lam: limit.phi(lam) - limit.phi(1e12) - 1 / mu, limit.tau + 1e-9, 1e3)


def test_proposition_2():
    D, A, y = blocks(12, 90, Truncate(3))
    a, q, P = D[0, 0], D[1:, 0], D[1:, 1:]

    def companion(mu):
        values, vectors = np.linalg.eigh(P + mu * np.outer(q, q))
        return values[-1], (vectors[:, -1] @ q) ** 2  # L and its derivative

    mu = brentq(lambda mu: companion(mu)[0] - a - 1 / mu, 1e-6, 1e6, xtol=1e-14)
    top, slope = companion(mu)
    found = si.estimate(A, y, Truncate(3))
    assert found.values[0] == pytest.approx(top)
    assert found.vector[0] ** 2 == pytest.approx(slope / (slope + mu**-2))  # equation (23)


@pytest.mark.parametrize("T", [Subset(1.5), Truncate(3)])
def test_proposition_3(T):
    s = stats.norm.ppf((np.arange(1500) + 0.5) / 1500)
    z = T(s * s)
    values = np.linalg.eigvalsh(np.diag(z) + 2 / 1500 * np.outer(z * s, z * s))
    assert values[-1] == pytest.approx(spike(T, 2), rel=0.01)
    assert np.mean(values[:-1] > 0.5) == pytest.approx(np.mean(z > 0.5), abs=0.002)


@pytest.mark.parametrize("mu", [0.5, 8])
def test_proposition_4(mu):
    D = blocks(1500, 9000, Subset(1.5))[0]
    top = np.linalg.eigvalsh(D[1:, 1:] + mu * np.outer(D[1:, 0], D[1:, 0]))[-1]
    limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), Subset(1.5))
    assert top == pytest.approx(limit.psi(spike(Subset(1.5), mu), 6), rel=0.06)

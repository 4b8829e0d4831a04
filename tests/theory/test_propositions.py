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


def spike(mu):
    """Proposition 3's limit for Subset(1.5): the root of 1 / mu = E z^2 s^2 / (lambda - z)."""
    return 1 + mu * stats.chi2.sf(1.5, 3)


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


def test_proposition_3():
    s = si.standard_normal(1500, seed=1)
    z = Subset(1.5)(s * s)
    values = np.linalg.eigvalsh(np.diag(z) + 2 / 1500 * np.outer(z * s, z * s))
    assert values[-1] == pytest.approx(spike(2), rel=0.07)
    assert np.mean(values[:-1] > 0.5) == pytest.approx(stats.chi2.sf(1.5, 1), abs=0.03)


@pytest.mark.parametrize("mu", [0.5, 8])
def test_proposition_4(mu):
    D = blocks(1500, 9000, Subset(1.5))[0]
    top = np.linalg.eigvalsh(D[1:, 1:] + mu * np.outer(D[1:, 0], D[1:, 0]))[-1]
    limit = si.theory.Asymptotics(si.models.PhaseRetrieval(), Subset(1.5))
    assert top == pytest.approx(limit.psi(spike(mu), 6), rel=0.06)

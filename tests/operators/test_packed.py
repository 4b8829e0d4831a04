"""Sweeps of many signals through a packed matrix, against NumPy on one signal at a time."""

import numpy as np
import pytest

from specinit import _native
from specinit._base.threads import kernel_threads
from specinit.operators.packed import PackedOperator
from specinit.recovery.likelihoods import AmplitudeLikelihood
from specinit.recovery.vamp import Gaussian, output_step
from support import normal

fields = pytest.mark.parametrize(
    ("entries", "signals"), [("f4", float), ("f4", complex), ("c8", complex), ("c8", float)]
)


def packed(rng, shape, entries, signals):
    M, factors = normal(rng, shape, np.dtype(entries)), 10 ** rng.uniform(-1, 1, shape[0])
    return PackedOperator(M, factors, np.dtype(signals)), factors[:, None] * M


def assert_close(found, expected):
    assert np.linalg.norm(found - expected) <= 1e-3 * np.linalg.norm(expected)


@fields
@pytest.mark.parametrize(("m", "n", "count"), [(1, 1, 1), (67, 13, 5), (701, 300, 113)])
def test_products_of_signals_in_any_units(every_variant, entries, signals, m, n, count):
    rng = np.random.default_rng(0)
    operator, A = packed(rng, (m, n), entries, signals)
    X = normal(rng, (count, n), signals) * 10 ** rng.uniform(-100, 100, (count, 1))
    weights = rng.normal(size=(count, m))
    for x, w, u, back in zip(
        X, weights, operator.forward(X).T, operator.product(weights, X), strict=True
    ):
        assert_close(u, A @ x)
        expected = A.conj().T @ (w * (A @ x))
        assert_close(back, expected if signals is complex else expected.real)


def test_the_worst_case_cannot_overflow(every_variant):
    operator = PackedOperator(np.ones((5, 1000), "f4"), np.ones(5), np.dtype(float))
    np.testing.assert_allclose(operator.forward(-np.ones((1, 1000))), -1000, rtol=1e-3)


@fields
def test_each_signal_has_its_own_loss(every_variant, entries, signals):
    rng = np.random.default_rng(0)
    operator, A = packed(rng, (90, 17), entries, signals)
    y, weights, known = rng.exponential(size=(7, 90)), rng.random(90), rng.random((7, 90)) < 0.9
    (ceilings, offsets), which = 1 + rng.random((2, 7, 1)), np.array([5, 0, 3])
    X, data = normal(rng, (3, 17), signals), AmplitudeLikelihood(y, weights, known, ceilings)
    sums, back = operator.map_rows(data.shifted(0.5, offsets).among(which).loss_at(), X)
    for at, k in enumerate(which):
        alone = AmplitudeLikelihood(y[k], weights, known[k], ceilings[k, 0])
        expected, slopes = alone.shifted(0.5, offsets[k, 0]).loss_and_gradient(A @ X[at, :, None])
        assert_close(np.array(sums)[:, at, 0], np.array(expected))
        gradient = A.conj().T @ slopes[:, 0]
        assert_close(back[at], gradient if signals is complex else gradient.real)


def test_each_signal_has_its_own_messages(every_variant):
    rng = np.random.default_rng(0)
    operator, A = packed(rng, (90, 17), "f4", complex)
    y, weights, which = rng.exponential(size=(7, 90)), rng.random(90), np.array([6, 2])
    state, X = normal(rng, (2, 7, 90), complex), normal(rng, (2, 17), complex)
    message, before = Gaussian(rng.normal(size=(3, 2, 1)), 1 + rng.random((2, 1))), state.copy()
    data = AmplitudeLikelihood(y, weights).among(which)
    back = operator.map_rows(output_step(data, message, *state), X)[1]
    for at, k in enumerate(which):
        own = Gaussian(message.mean[:, at, 0], message.variance[at, 0])
        step = output_step(AmplitudeLikelihood(y[k], weights), own, *before[:, k])
        assert_close(back[at], A.T @ step.definition(A @ X[at, :, None])[1][:, 0])
    assert_close(state, before)


def test_no_result_depends_on_the_threads():
    rng = np.random.default_rng(0)
    operator, X = packed(rng, (800, 200), "c8", complex)[0], normal(rng, (101, 200), complex)
    with kernel_threads(1):
        expected = operator.product(np.ones(800), X)
    with kernel_threads(3):
        np.testing.assert_array_equal(operator.product(np.ones(800), X), expected)


def test_a_block_of_searches_minimises_each_quadratic(every_variant):
    rng = np.random.default_rng(0)
    curvatures, minima = 1 + rng.random((4, 9)), rng.normal(size=(4, 9))
    search, which = _native.core.LBFGSBlock(4, np.zeros((4, 9)), np.ones(9)), np.array([3, 1])
    for _ in range(20):
        away = search.trials(which) - minima[which]
        search.tell(
            which, np.sum(curvatures[which] * away**2, axis=1) / 2, curvatures[which] * away
        )
    np.testing.assert_allclose(search.points(which), minima[which], atol=1e-6)
    assert not search.points(np.array([0, 2])).any()
    with pytest.raises(ValueError, match="no such signal"):
        search.trials(np.array([4]))

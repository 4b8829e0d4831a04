import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from threadpoolctl import threadpool_limits

import specinit as si
from specinit import models, preprocess, theory
from specinit.models import PhaseRetrieval
from specinit.preprocess import Clip, Identity, Subset, Truncate
from support import definition, normal

methods = pytest.mark.parametrize("method", ["reduced", "explicit"])


def plain_trials(model, T, n, m, count):
    rng, found = np.random.default_rng(0), []
    for _ in range(count):
        A = normal(rng, (m, n), complex if model.field == "complex" else float)
        values, vectors = np.linalg.eigh(definition(A, T(model.draw(model.norm * A[:, 0], rng))))
        values = np.round(values, 10)
        repeated = values[-1] == values[-2] == 0
        found.append((np.nan if repeated else abs(vectors[0, -1]) ** 2, values[-1], values[-2]))
    return np.transpose(found)


@methods
@pytest.mark.filterwarnings("ignore::specinit.AmbiguityWarning")
@pytest.mark.parametrize(
    ("model", "T", "n", "m"),
    [
        (PhaseRetrieval(), Truncate(3), 15, 60),
        (PhaseRetrieval(field="complex"), preprocess.MondelliMontanari(3), 10, 30),
        (PhaseRetrieval(0.5), Identity(), 20, 8),
        (PhaseRetrieval(field="complex"), Subset(1), 12, 20),
        (models.Logistic(-6, norm=3), Identity(), 10, 30),
        (models.Logistic(2, norm=1), lambda y: 1 - y, 10, 60),
        (models.Logistic(1, norm=2), Identity(), 10, 30),
        (PhaseRetrieval(), lambda y: -1.0 * (y < 1), 6, 9),
        (PhaseRetrieval(), lambda y: y - 2, 8, 7),
        (PhaseRetrieval(), lambda y: 1 - 1 / y, 12, 30),
        (models.Poisson(), Clip(3), 2, 3),
        (PhaseRetrieval(), Truncate(3), 80, 640),
    ],
)
def test_matches_plain_trials_in_distribution(method, model, T, n, m):
    found = si.simulate(model, T, n=n, alpha=m / n, trials=700, method=method)
    for ours, plain in zip(
        (found.rho, found.lambda1, found.lambda2), plain_trials(model, T, n, m, 700), strict=True
    ):
        assert np.isnan(ours).mean() == pytest.approx(np.isnan(plain).mean(), abs=0.08)
        defined = [values[~np.isnan(values)] for values in (ours, plain)]
        assert stats.ks_2samp(*defined, method="asymp").pvalue > 1e-3


@pytest.mark.parametrize(
    ("model", "T", "alpha"),
    [
        (PhaseRetrieval(), Truncate(3), [3, 15]),
        (PhaseRetrieval(field="complex"), Clip(3), [0.5, 6]),
        (models.Logistic(-6, norm=3), Identity(), [1, 10]),
        (PhaseRetrieval(), lambda y: -1.0 * (y < 0.5), [4, 10]),
    ],
)
def test_matches_the_theory_at_large_n(every_variant, model, T, alpha):
    found = si.simulate(model, T, n=8000, alpha=alpha, trials=4)
    expected = theory.Asymptotics(model, T).predict(alpha)
    assert found.mean.rho == pytest.approx(expected.rho, abs=0.035)
    assert found.mean.lambda1 == pytest.approx(expected.lambda1, rel=0.02, abs=1e-3)
    assert found.mean.lambda2 == pytest.approx(expected.lambda2, rel=0.02, abs=1e-3)


def test_explicit_trials_match_the_theory_when_stored_or_regenerated(monkeypatch):
    def run():
        return si.simulate(
            PhaseRetrieval(), Clip(3), n=1200, alpha=5, trials=4, k=1, method="explicit"
        )

    stored = run()
    monkeypatch.setattr("specinit.simulation.trial.memory_limit", lambda: 1e6)
    assert run().rho == pytest.approx(stored.rho, abs=1e-3)
    assert stored.mean.rho == pytest.approx(stored.theory.predict([5]).rho, abs=0.04)


@methods
def test_results_depend_on_neither_threads_nor_order(method):
    def run(alpha, trials=3, **options):
        n = 3000 if method == "reduced" else 300
        return si.simulate(
            PhaseRetrieval(0.1), Clip(3), n=n, alpha=alpha, trials=trials, method=method, **options
        ).rho

    expected = run([2, 5])
    with threadpool_limits(1):
        assert np.array_equal(run([5, 2])[::-1], expected)
    assert np.array_equal(run(5, trials=1), expected[1:, :1])
    assert not np.array_equal(run([2, 5], seed=1), expected)
    for pool in (
        ThreadPoolExecutor(3),
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")),
    ):
        with pool:
            assert np.array_equal(run([2, 5], executor=pool), expected)


@methods
def test_trials_without_weight_warn_once(method):
    with pytest.warns(si.AmbiguityWarning, match="repeated zero") as caught:
        found = si.simulate(PhaseRetrieval(), Subset(1e3), n=5, alpha=[1, 2], method=method)
    assert len(caught) == 1
    assert np.isnan(found.rho).all()
    assert not found.lambda1.any()
    assert "nan" in str(found)


def test_the_result_is_a_table(capsys):
    found = si.simulate(PhaseRetrieval(), Clip(3), n=100, alpha=[2, 4], trials=5)
    assert capsys.readouterr().err == ""
    frame = pd.DataFrame(found.columns()).groupby("alpha")
    assert frame.lambda1.mean().to_numpy() == pytest.approx(found.mean.lambda1)
    assert frame.rho.std().to_numpy() == pytest.approx(found.std.rho)
    assert f"{found.theory.predict(4).rho:#.4g}" in str(found)

    unbounded = si.simulate(
        PhaseRetrieval(), Identity(), n=100, alpha=4, k=1, trials=1, progress=True
    )
    assert "simulate" in capsys.readouterr().err
    assert np.isnan(unbounded.lambda2).all()
    assert "theory" not in str(unbounded)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"k": 3}, ValueError),
        ({"alpha": 1e-3}, ValueError),
        ({"method": "x"}, ValueError),
        ({"n": 10**13}, MemoryError),
    ],
)
def test_bad_options_are_refused(options, error):
    with pytest.raises(error):
        si.simulate(PhaseRetrieval(), Clip(3), **{"n": 10, "alpha": 2, **options})


@methods
@pytest.mark.parametrize(
    ("T", "quantity"),
    [
        (lambda y, huge: np.where(y < 0.01, -huge, np.minimum(y, 3)), "lambda1"),
        (lambda y, huge: np.where(y > 12.5, huge, np.minimum(y, 3)), "lambda2"),
    ],
    ids=["many negative", "few positive"],
)
def test_huge_weights_do_not_drown_the_rest(method, T, quantity):
    """Beyond 1e5, making them larger hardly changes the eigenvalues that the other rows set."""
    large, huge = (
        getattr(
            si.simulate(PhaseRetrieval(), partial(T, huge=size), n=200, alpha=6, method=method),
            quantity,
        )
        for size in (1e5, 1e10)
    )
    assert huge[large < 10].mean() == pytest.approx(large[large < 10].mean(), rel=0.03)

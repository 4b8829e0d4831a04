"""What all recovery solvers share: stages, callbacks, tolerances, starts, steps and progress."""

from functools import partial

import numpy as np
import pytest

import specinit as si

rng = np.random.default_rng(0)
A, X, stack = rng.normal(size=(400, 30)), rng.normal(size=(30, 2)), rng.normal(size=(400, 12, 9))
U, V = rng.normal(size=(12, 2)), rng.normal(size=(9, 2))
table = rng.normal(size=(90, 2)) @ rng.normal(size=(2, 80))
table[rng.random(table.shape) < 0.2] = np.nan


def noisy(values, level):
    return values * (1 + level * np.random.default_rng(1).normal(size=values.shape))


def phase(noise=0, **options):
    return si.phase_retrieval(A, noisy((A @ X[:, 0]) ** 2, noise), **options)


def quadratic(noise=0, **options):
    return si.quadratic_sensing(A, noisy(np.sum((A @ X) ** 2, axis=1), noise), 2, **options)


def sensing(noise=0, **options):
    return si.matrix_sensing(stack, noisy(np.tensordot(stack, U @ V.T), noise), 2, **options)


def completion(noise=0, **options):
    return si.matrix_completion(noisy(table, noise), 2, **options)


WITH_STEPS = {
    "wirtinger_flow": partial(phase, method="wirtinger_flow"),
    "gradient": partial(sensing, method="gradient"),
    "projected_gradient": partial(completion, method="projected_gradient"),
}
SOLVERS = {solve.__name__: solve for solve in (phase, quadratic, sensing, completion)} | WITH_STEPS
every_solver = pytest.mark.parametrize("solve", SOLVERS.values(), ids=SOLVERS)


@every_solver
@pytest.mark.filterwarnings("ignore::specinit.ConvergenceWarning")
@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("limit", [0, 1, 4, 17, 10_000])
def test_stages_account_for_every_iteration(solve, noise, limit):
    found = solve(noise, max_iterations=limit)
    ends = np.cumsum([stage.iterations for stage in found.stages])
    assert ends[-1] == found.iterations <= limit
    assert found.stages[-1].residual == found.residual
    for stage, end in zip(found.stages, ends, strict=True):
        assert stage.name
        assert end in (0, found.iterations) or stage.residual == found.history[end - 1]


@every_solver
@pytest.mark.parametrize("how", ["return", "raise"])
def test_a_callback_stops_a_run_and_is_named(solve, how):
    def callback(_):
        if how == "raise":
            raise StopIteration
        return True

    with pytest.warns(si.ConvergenceWarning, match="The callback stopped"):
        found = solve(callback=callback)
    assert (found.status, found.iterations) == ("unfinished", 1)
    assert "max_iterations" not in found.message


@every_solver
def test_running_out_of_iterations_says_what_to_raise(solve):
    with pytest.warns(si.ConvergenceWarning, match="Raise max_iterations"):
        solve(max_iterations=1)


@every_solver
def test_the_tolerance_sets_the_accuracy_and_the_work(solve):
    loose, tight = solve(tol=1e-3), solve(tol=1e-11)
    assert loose.status == tight.status == "solved"
    assert tight.residual <= 1e-11 < loose.residual <= 1e-3
    assert loose.iterations < tight.iterations


@every_solver
def test_progress(solve, capsys):
    solve()
    assert capsys.readouterr().err == ""
    solve(progress=True)
    assert "it [" in capsys.readouterr().err


@pytest.mark.parametrize("solve", WITH_STEPS.values(), ids=WITH_STEPS)
def test_half_the_step_takes_twice_the_iterations(solve):
    assert solve(step=0.02).iterations == pytest.approx(2 * solve(step=0.04).iterations, rel=0.1)
    assert solve(step=100).status == "solved"


@pytest.mark.parametrize("method", ["auto", "gradient"])
def test_sensing_starts_from_a_pair_of_factors(method):
    found = sensing(x0=(U, V), method=method)
    assert (found.status, found.iterations) == ("solved", 1)
    assert found.stages[0].name.endswith("from x0")
    np.testing.assert_allclose(
        sensing(x0=(U + 0.1, V), method=method).to_dense(), U @ V.T, atol=1e-5
    )
    with pytest.raises(ValueError, match="x0 has shapes"):
        sensing(x0=(V, U), method=method)

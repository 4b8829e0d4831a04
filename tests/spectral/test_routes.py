"""The choice of a route, from sizes and costs alone."""

import numpy as np
import pytest

import specinit as si
from specinit.linalg.eigen import EigenSolver
from specinit.operators.costs import Costs
from specinit.spectral.routes import Route, choose_route

DOUBLE = np.dtype(float)


def route(m=20_000, n=2000, method="auto", low=0.25, **changes):
    """Where a product costs n for each row, and forming D as much as n / 10 products."""
    costs = Costs(product=n, accumulate=n * n / 10, block=2, low_product=low * n)
    facts = {"weighted_rows": m, "passes_left": None, "well_conditioned": True, "memory": 1e10}
    solver = EigenSolver(n, DOUBLE, method=method)
    return choose_route((m, n), DOUBLE, costs, solver, **(facts | changes))


def test_a_small_D_is_formed_and_a_large_one_is_not():
    assert route(n=20) == route(n=60) == Route(matrix_free=False)
    assert route()[:2] == (True, True)


@pytest.mark.parametrize(
    "obstacle", [{"low": np.inf}, {"well_conditioned": False}, {"passes_left": 5}]
)
def test_mixed_precision_needs_a_quick_copy_mild_whitening_and_enough_passes(obstacle):
    assert route(**obstacle)[:2] == (True, False)


@pytest.mark.parametrize("obstacle", [{"method": "lanczos"}, {"method": "power"}, {"memory": 1e4}])
def test_D_is_never_formed_against_the_solver_or_beyond_the_memory(obstacle):
    found = route(n=20, **obstacle)
    assert (found.matrix_free, found.may_form, found.max_passes) == (True, False, None)


def test_iteration_gives_up_later_the_dearer_D_is():
    assert 100 <= route(n=300).max_passes < route(n=2000).max_passes < 3000
    assert route(passes_left=50).max_passes == 50


def test_a_spectrum_too_crowded_for_lanczos_soon_goes_to_lapack():
    depths = np.linspace(0, 1, 600)
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(1200, 600)))[0]
    A = basis * np.sqrt(1 - 0.99 * depths**4 - 1e-4 * depths)
    found = si.estimate(A, np.full(1200, 1200.0), si.preprocess.Identity())
    assert found.converged
    assert found.values[0] == pytest.approx(1, abs=1e-12)
    assert found.products < 700

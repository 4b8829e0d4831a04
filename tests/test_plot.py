import matplotlib.pyplot as plt
import numpy as np
import pytest

import specinit as si
from specinit import plot
from specinit.preprocess import Clip, Identity, Subset

model = si.models.PhaseRetrieval()
limit = si.theory.Asymptotics(model, Clip(3))


@pytest.fixture
def ax():
    yield plt.subplots()[1]
    plt.close("all")


def test_rho_shows_theory_threshold_and_trials(ax):
    trials = si.simulate(model, Clip(3), n=100, alpha=[0.5, 2, 4], trials=4)
    assert plot.rho(trials, label="clip", ax=ax) is ax
    curve, threshold, markers = ax.lines[:3]
    assert curve.get_ydata() == pytest.approx(limit.predict(curve.get_xdata()).rho)
    assert threshold.get_xdata()[0] == pytest.approx(limit.critical_ratios[0])
    assert list(markers.get_ydata()) == pytest.approx(trials.mean.rho)


def test_trials_without_a_theory_are_still_drawn(ax):
    trials = si.simulate(model, Identity(), n=50, alpha=3, trials=2)
    assert list(plot.gap(trials).lines[0].get_ydata()) == pytest.approx(
        trials.mean.lambda1 - trials.mean.lambda2
    )


def test_eigenvalues_have_their_gap_inset(ax):
    plot.eigenvalues(limit, alpha=[1, 5], ax=ax)
    first, second = (line.get_ydata() for line in ax.lines)
    assert ax.child_axes[0].lines[0].get_ydata() == pytest.approx(first - second)


def test_critical_ratio_marks_the_best_threshold(ax):
    plot.critical_ratio(model, Subset, np.arange(1, 5, 0.1), ax=ax)
    assert ax.lines[1].get_xdata()[0] == pytest.approx(2.7)


def test_spectrum_follows_the_density(ax):
    A, y, _ = si.sample(model, 500, 2000, seed=0)
    plot.spectrum(si.data_matrix(A, y, Clip(3)), limit, 4, bins=12, ax=ax)
    heights, edges, _ = ax.patches[0].get_data()
    assert heights[1:] == pytest.approx(limit.density(4, (edges[1:] + edges[:-1]) / 2)[1:], abs=0.1)


def test_convergence(ax):
    found = si.phase_retrieval(*si.sample(model, 20, 200, seed=0)[:2])
    assert plot.convergence(found, ax=ax).lines[0].get_ydata() == pytest.approx(found.history)


def test_wrong_arguments_are_named(ax):
    for name, call in {
        "limit": lambda: plot.spectrum([1.0, 2.0], None, 2),
        "result": lambda: plot.convergence([1, 2]),
        "alpha": lambda: plot.rho(limit, alpha=[], ax=ax),
        "family": lambda: plot.critical_ratio(model, Clip(3), [1, 2]),
    }.items():
        with pytest.raises((TypeError, ValueError), match=f"^{name} is"):
            call()


@pytest.mark.parametrize("design", ["gaussian", "orthonormal"])
def test_sample_complexity_shows_three_limits(ax, design):
    logistic = si.models.Logistic(-2, norm=3)
    plot.sample_complexity(logistic, design=design, ax=ax)
    curves = si.theory.linear_rho, si.theory.optimal_rho, si.theory.refined_rho
    for line, curve in zip(ax.lines, curves, strict=True):
        assert line.get_ydata() == pytest.approx(curve(logistic, line.get_xdata(), design=design))


def test_lines_start_where_the_design_does(ax):
    plot.eigenvalues(si.theory.Asymptotics(model, Clip(3), design="whitened"), ax=ax)
    assert 1 < ax.lines[0].get_xdata()[0] < 1.01

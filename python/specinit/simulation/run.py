"""Many trials at each of some sampling ratios."""

from __future__ import annotations

from concurrent.futures import Executor

import numpy as np
from numpy.typing import ArrayLike

from .._base.alerts import AmbiguityWarning, warn
from .._base.checks import as_count, check_callable, check_choice, check_elementwise
from .._base.memory import require_memory
from .._base.progress import Progress
from .._base.seeds import seed_sequence
from .._base.typing import Elementwise, Seed
from ..models.base import Model, check_model, projection_dtype
from ..preprocess import is_built_in
from ..quadrature.designs import design_named
from .result import Simulation
from .schedule import run_trials
from .trial import Experiment


def simulate(
    model: Model,
    T: Elementwise,
    *,
    n: int,
    alpha: ArrayLike,
    trials: int = 16,
    k: int = 2,
    seed: Seed = 0,
    method: str = "auto",
    design: str = "gaussian",
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Simulation:
    """Trials of the spectral method on random matrices, at a finite n.

    Each draws the squared cosine rho between the estimate and the signal, and the top eigenvalues.

    Parameters
    ----------
    model : Model
        The law of y.
    T : callable
        A vectorised, elementwise function of y.
    n : int
        The length of the signal.
    alpha : array_like
        One sampling ratio, or several. A has m = round(alpha * n) rows.
    trials : int, default 16
        How many independent trials to run at each ratio.
    k : {2, 1}
        1 leaves out lambda2, which above the threshold takes most of the time.
    seed : int, SeedSequence, Generator or None, default 0
        Each trial derives its own stream, so threads and order change nothing.
    method : {"auto", "reduced", "explicit"}
        "reduced" draws a trial exactly in distribution without drawing A. "auto" picks it for a
        Gaussian design, the only one that has it. "explicit" draws A.
    design : {"gaussian", "orthonormal", "whitened"}
        The law of A, as in `theory.Asymptotics`.
    executor : Executor, optional
        Any concurrent.futures executor, or a Dask client. Each task uses one thread.
    progress : bool, optional
        Force the progress bar on or off.

    Returns
    -------
    Simulation
        Every trial, with means, spreads and the theory.

    References
    ----------
    Y. M. Lu, "Householder Dice", arXiv:2101.07464, of which "reduced" is a one-sided form.

    Examples
    --------
    >>> import specinit as si
    >>> found = si.simulate(si.models.PhaseRetrieval(), si.preprocess.Clip(3), n=5000, alpha=8)
    >>> bool(abs(found.mean.rho[0] - found.theory.predict(8).rho) < 0.02)
    True
    """
    check_model(model)
    check_callable(T, "T", "preprocess.Truncate(3)")
    check_choice(method, "method", ("auto", "reduced", "explicit"))
    matrix = design_named(design)
    if method == "reduced" and design != "gaussian":
        raise ValueError(f"design={design!r} has no reduced method. Pass method='auto'.")
    n, trials = as_count(n, "n"), as_count(trials, "trials")
    if as_count(k, "k") > 2:
        raise ValueError(f"k is {k}. Pass 2 for both top eigenvalues, or 1 for the first alone.")
    ratios = np.array(matrix.ratios(alpha), ndmin=1)
    if ratios.ndim != 1 or len(ratios) == 0:
        raise ValueError(f"alpha has shape {ratios.shape}. Pass one ratio or a list of them.")
    sizes = [round(ratio * n) for ratio in ratios.tolist()]
    if min(sizes) == 0:
        raise ValueError(f"alpha = {ratios.min():g} gives no rows at n = {n}. Raise either one.")
    if min(sizes) <= matrix.least_ratio * n:
        raise ValueError(f"alpha = {ratios.min():g} gives no more than n = {n} rows. Raise it.")
    if not is_built_in(T):
        u = model.norm * np.linspace(-2, 2, 8, dtype=projection_dtype(model))
        check_elementwise(T, model.measure(u, seed=0))

    require_memory(100 * len(ratios) * trials, f"Keeping {trials} trials", "Run fewer at a time.")
    explicit = method == "explicit" or design != "gaussian"
    experiment = Experiment(model, T, n, int(k), explicit, seed_sequence(seed), design)
    if executor is None:
        experiment.require_memory(max(sizes))

    finished = run_trials(experiment, sizes, trials, executor)
    results = np.empty((3, len(ratios), trials))
    with Progress(progress, "simulate", "trial", len(ratios) * trials) as bar:
        for (row, _, numbers), outcomes in finished:
            results[:, row, numbers] = np.transpose(outcomes)
            bar.advance(len(numbers))

    rho, lambda1, lambda2 = results
    if undefined := np.count_nonzero(np.isnan(rho)):
        cause = "is a repeated zero" if design == "gaussian" else "repeats"
        warn(
            f"In {undefined} of {rho.size} trials the top eigenvalue {cause}, so rho is NaN. "
            "Use more measurements, or a T that is positive and less often at its maximum.",
            AmbiguityWarning,
        )
    return Simulation(
        model, T, n, "explicit" if explicit else "reduced", ratios, rho, lambda1, lambda2, design
    )

"""The theory's curves, and simulated trials."""

from functools import partial
from typing import Any

import numpy as np

import specinit as si
from opponents.sampling import NumPySampler
from opponents.spectral import explicit_trial
from specinit import models, preprocess, theory
from timing import check, duration, measure_in_child, race, row, table


def curves() -> None:
    table("A 200-point curve, set-up included", "Model", "Clip", "Clip, orthonormal", "Refined")
    alpha = np.linspace(1.1, 30, 200)
    for label, model in [
        ("intensities", models.PhaseRetrieval()),
        ("intensities, noise 0.5", models.PhaseRetrieval(0.5)),
        ("complex intensities, noise 0.5", models.PhaseRetrieval(0.5, field="complex")),
        ("complex, 100 photons", models.Poisson(norm=10, field="complex")),
    ]:
        T = preprocess.Clip(3 * model.norm**2)

        def spectral(design: str, model: models.Model = model, T: Any = T) -> Any:
            return theory.Asymptotics(model, T, design=design).predict(alpha).rho

        calls = {design: partial(spectral, design) for design in ("gaussian", "orthonormal")}
        runs = race(calls | {"refined": partial(theory.refined_rho, model, alpha)})
        for design in calls:
            simulated = si.simulate(model, T, n=300, alpha=30, trials=4, k=1, design=design)
            check(abs(runs[design].answer[-1] - simulated.rho.mean()) < 0.02, "rho")
        check(np.all(runs["refined"].answer >= runs["gaussian"].answer), "refined rho")
        row(label, *(duration(run.seconds) for run in runs.values()))


def trials() -> None:
    table("One trial at n = 5000, alpha = 6", "Model and T", "NumPy", "Reduced", "Explicit")
    rng, phase = np.random.default_rng(0), models.PhaseRetrieval()
    for label, model, T in [
        ("Truncate(3)", phase, preprocess.Truncate(3)),
        ("Subset(1.5), one bit", phase, preprocess.Subset(1.5)),
        ("logistic, one bit", models.Logistic(-6, norm=3), preprocess.Identity()),
    ]:
        run = partial(si.simulate, model, T, n=5000, alpha=6)
        calls = {
            "numpy": partial(
                explicit_trial,
                5000,
                30_000,
                lambda s, model=model, T=T: T(model.draw(model.norm * s, rng)),
                NumPySampler(),
            ),
            "reduced": partial(run, trials=16),
            "explicit": partial(run, trials=4, method="explicit"),
        }
        theirs, *ours = race(calls).values()
        cells = []
        for timing in ours:
            check(abs(timing.answer.lambda1.mean() / theirs.answer[1] - 1) < 0.06, label)
            each = timing.seconds / timing.answer.rho.size
            cells.append(f"{duration(each)} ({theirs.seconds / each:.{0 if each < 0.02 else 1}f}x)")
        row(label, duration(theirs.seconds), *cells)

    table("Four reduced trials at alpha = 4, k = 1", "T", "n", "Time", "Peak memory")
    for T in ("Clip(3)", "optimal(model)"):
        for n in (10**5, 10**6):
            call = f"si.simulate(model, preprocess.{T}, n={n}, alpha=4, k=1, trials=4)"
            seconds, peak, _ = measure_in_child("model = models.PhaseRetrieval()", call)
            row(T, n, duration(seconds), f"{peak:.0f} MB")

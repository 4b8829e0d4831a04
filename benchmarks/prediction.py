"""The theory's curves, and simulated trials."""

from functools import partial

import numpy as np

import specinit as si
from opponents.sampling import NumPySampler
from opponents.spectral import explicit_trial
from specinit import models, preprocess, theory
from timing import check, duration, measure_in_child, race, row, table


def curves() -> None:
    table("A 200-point curve for Truncate(3), set-up included", "Model", "Time")
    alpha, T = np.linspace(1, 30, 200), preprocess.Truncate(3)
    for noise in (0, 0.5):
        model = models.PhaseRetrieval(noise)
        calls = {"ours": lambda model=model: theory.Asymptotics(model, T).predict(alpha).rho}
        ours = race(calls)["ours"]
        simulated = si.simulate(model, T, n=20_000, alpha=30, trials=4, k=1).rho.mean()
        check(abs(ours.answer[-1] - simulated) < 0.02, "rho")
        row(f"noise {noise}", duration(ours.seconds))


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

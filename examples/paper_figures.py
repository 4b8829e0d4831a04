"""Figures 1 and 2 of Lu and Li, at their size: n = 5000, with 16 trials at each ratio."""

import matplotlib.pyplot as plt
import numpy as np

import specinit as si
from specinit import models, plot, preprocess

figure, ((top_left, top_right), (bottom_left, bottom_right)) = plt.subplots(
    2, 2, figsize=(9.6, 7), layout="constrained"
)

# The paper prints a bias of +6, for which there is no transition. Its figure needs -6.
logistic = models.Logistic(bias=-6, norm=3)
trials = si.simulate(logistic, preprocess.Identity(), n=5000, alpha=np.arange(1, 13))
print(trials)
plot.rho(trials, ax=top_left).set(title="1(a) Logistic model", ylim=(-0.01, 0.5))
plot.eigenvalues(trials, ax=top_right).set(title="1(b) Its top two eigenvalues", ylim=(0, 1.6))

phase = models.PhaseRetrieval()
for label, T in [
    ("Truncate(3)", preprocess.Truncate(3)),
    ("Subset(1.5)", preprocess.Subset(1.5)),
    ("optimal", preprocess.optimal(phase)),
]:
    trials = si.simulate(phase, T, n=5000, alpha=[0.3, 0.8, 1.3, 2, 3, 4, 6, 8, 10, 12, 14], k=1)
    plot.rho(trials, label=label, ax=bottom_left).set_title("2(a) Phase retrieval")

plot.critical_ratio(phase, preprocess.Truncate, np.linspace(2.4, 12, 97), ax=bottom_right)
plot.critical_ratio(phase, preprocess.Subset, np.linspace(0.1, 12, 120), ax=bottom_right)
bottom_right.set_title("2(b) The choice of threshold")
figure.savefig("paper_figures.png", dpi=110)

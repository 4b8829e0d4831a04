"""How many measurements does it take? The linear, spectral and refined limits for two models."""

import matplotlib.pyplot as plt
import numpy as np

from specinit import models, plot, theory

figure, (left, right) = plt.subplots(1, 2, figsize=(9.6, 3.6), layout="constrained")

phase = models.PhaseRetrieval(field="complex")
plot.sample_complexity(phase, alpha=[0.5, 6], ax=left).set_title("Complex phase retrieval")
for design in ("gaussian", "orthonormal"):
    weak, exact = (
        f(phase, design=design) for f in (theory.weak_threshold, theory.recovery_threshold)
    )
    print(f"{design}: aligned from m / n = {weak:.3f}, and exact from {exact:.3f}")

rectified = models.SingleIndex(lambda u: np.maximum(u, 0), noise=0.3)
plot.sample_complexity(rectified, ax=right).set_title("y = max(u, 0) + noise")
figure.savefig("sample_complexity.png", dpi=110)

"""The spectral estimate from phaseless measurements, beside its predicted accuracy."""

import specinit as si
from specinit import models, preprocess, theory

si.show_config()
model = models.PhaseRetrieval()
T = preprocess.optimal(model)
A, y, x = si.sample(model, n=2000, m=8000, seed=0)

found = si.estimate(A, y, T)
measured = si.squared_cosine(found.vector, x)
predicted = theory.Asymptotics(model, T).predict(alpha=4).rho
print(f"squared cosine with the signal: {measured:.3f} (predicted: {predicted:.3f})")
print(f"error after refinement: {si.distance(si.phase_retrieval(A, y).x, x):.1e}")
assert abs(measured - predicted) < 0.03

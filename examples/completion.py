"""A 2000 x 1500 matrix of unknown rank, from 2% of its entries."""

import numpy as np

import specinit as si

rng = np.random.default_rng(0)
truth = rng.normal(size=(2000, 6)) @ rng.normal(size=(6, 1500))
observed = np.where(rng.random(truth.shape) < 0.02, truth, np.nan)

found = si.matrix_completion(observed)
error = np.linalg.norm(found.to_dense() - truth) / np.linalg.norm(truth)
print(f"{found}, error {error:.1e}")
assert found.rank == 6 and error < 1e-6

"""A 40 x 40 matrix of rank 3 from 400 linear measurements, and why phase retrieval is harder."""

import numpy as np

import specinit as si

rng = np.random.default_rng(0)
truth = rng.normal(size=(40, 3)) * [1, 0.1, 0.01] @ rng.normal(size=(3, 40))
A = rng.normal(size=(400, 40, 40))

found = si.matrix_sensing(A, np.tensordot(A, truth), rank=3)
error = np.linalg.norm(found.to_dense() - truth) / np.linalg.norm(truth)
print(f"{found}, error {error:.1e}")
assert error < 1e-6

# Restricted isometry needs a constant below 1. Phase retrieval measures with A_i = a_i a_i^T.
a = rng.normal(size=(1500, 20))
print(f"Gaussian sensing: constant {si.rip_constant(rng.normal(size=(1500, 20, 20)), 1):.2f}")
print(f"phase retrieval: constant at least {si.rip_constant(a[:, :, None] * a[:, None], 1):.1f}")

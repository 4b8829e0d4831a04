"""Designs of bool, int8 and uint8, which the kernel reads as they are."""

import tracemalloc

import numpy as np
import pytest

import specinit as si
from specinit.preprocess import Identity
from support import assert_matches, assert_top_eigenpairs, definition

ENTRIES = {
    "bool": lambda rng, shape: rng.random(shape) < 0.5,
    "signs": lambda rng, shape: rng.choice(np.int8([-1, 1]), shape),
    "0 or 255": lambda rng, shape: rng.choice(np.uint8([0, 255]), shape),
    "1 or 2": lambda rng, shape: rng.integers(1, 3, shape, np.uint8),
    "genotypes": lambda rng, shape: rng.integers(3, size=shape, dtype=np.int8),
    "-2 to 2": lambda rng, shape: rng.integers(-2, 3, shape, np.int8),
    "0 to 3": lambda rng, shape: rng.integers(4, size=shape, dtype=np.uint8),
    "int8": lambda rng, shape: rng.integers(-128, 128, shape, np.int8),
    "uint8": lambda rng, shape: rng.integers(256, size=shape, dtype=np.uint8),
}
WEIGHTS = {
    "equal": lambda rng, m: -0.7 * (rng.random(m) < 0.9),
    "three levels": lambda rng, m: rng.choice([0, 1.5, -1, 0.1], m),
    "any": lambda rng, m: rng.normal(size=m) * (rng.random(m) < 0.9),
}


@pytest.mark.parametrize("entries", ENTRIES.values(), ids=ENTRIES)
@pytest.mark.parametrize("weights", WEIGHTS.values(), ids=WEIGHTS)
def test_the_matrix_is_the_definition(every_variant, entries, weights):
    rng = np.random.default_rng(0)
    for m, n in (1, 1), (7, 5), (4100, 67), (1001, 213), (150, 1111):
        A, z = entries(rng, (m, n)), weights(rng, m)
        expected = definition(A.astype(float), z)
        for form in A, np.asfortranarray(A), np.repeat(A[::-1], 2, axis=1)[::-1, ::2]:
            assert_matches(si.data_matrix(form, z, Identity()), expected)


@pytest.mark.parametrize("extremes", [np.int8([-2, 2]), np.int8([-128, 127]), np.uint8([255, 255])])
def test_the_greatest_sums_are_exact(every_variant, extremes):
    A = np.tile(np.random.default_rng(0).choice(extremes, 70), (4096, 1))
    row = A[0].astype(float)
    np.testing.assert_array_equal(si.data_matrix(A, np.ones(4096), Identity()), np.outer(row, row))


def test_one_odd_entry_counts_unless_its_row_has_no_weight():
    rng = np.random.default_rng(0)
    A, z = ENTRIES["signs"](rng, (3000, 41)), rng.normal(size=3000)
    for odd, weight in (0, 1), (100, 1), (100, 0):
        A[-1, -1], z[-1] = odd, weight
        assert_matches(si.data_matrix(A, z, Identity()), definition(A.astype(float), z))


@pytest.mark.parametrize("solver", ["auto", "lanczos"])
@pytest.mark.parametrize("order", "CF")
def test_estimates_need_no_floating_copy(solver, order):
    rng = np.random.default_rng(0)
    A = np.asarray(ENTRIES["signs"](rng, (6000, 150)), order=order)
    z = np.minimum(A[:, :9].sum(axis=1) ** 2 / 9 + rng.random(6000), 4)
    tracemalloc.start()
    found = si.estimate(A, z, Identity(), solver=solver)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_top_eigenpairs(found, definition(A.astype(float), z), 1e-6)
    assert peak < 4 * A.nbytes

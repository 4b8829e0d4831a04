import pickle

import numpy as np
import pytest
from scipy import stats
from threadpoolctl import threadpool_limits

import specinit as si
from specinit import _native, models
from support import DTYPES, assert_matches, normal

# Random123's known answers for Philox4x32-10: counter, key, output.
KNOWN_ANSWERS = [
    ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ([0xFFFFFFFF] * 4, [0xFFFFFFFF] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        [0xA4093822, 0x299F31D0],
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ),
]


@pytest.mark.parametrize(("counter", "key", "expected"), KNOWN_ANSWERS)
def test_philox_gives_its_published_answers(every_variant, counter, key, expected):
    def joined(words):
        return np.array(words, "<u4").view("<u8").tolist()

    low, high = joined(counter)
    assert _native.core.random_bits((joined(key)[0], high), low) == joined(expected)


def test_double_samples_are_box_muller_to_full_precision(every_variant):
    out = np.empty(16 * 200)
    _native.core.fill_normal(out, (5, 7), 0)
    bits = np.array([_native.core.random_bits((5, 7), i) for i in range(8 * 200)], np.uint64)
    uniform = (bits[:, 0] | np.uint64(1)).astype(float) / 2.0**64
    turns = ((bits[:, 1] % np.uint64(2**52)).astype(np.longdouble) + 0.5) / 2**52 - 0.5
    angle = turns * np.arccos(np.longdouble(0))
    expected = np.sqrt(-2 * np.log(uniform)) * np.array([np.abs(np.sin(angle)), np.cos(angle)])
    pairs = np.abs(out.reshape(-1, 2, 8).transpose(1, 0, 2).reshape(2, -1))
    np.testing.assert_allclose(np.sort(pairs, axis=0), expected.astype(float), rtol=2e-15)


def test_single_samples_are_box_muller_to_full_precision(every_variant):
    out = np.empty(32 * 200, np.float32)
    _native.core.fill_normal(out, (5, 7), 0)
    words = np.array([_native.core.random_bits((5, 7), i) for i in range(8 * 200)], "<u8")
    low, high = (words[:, half].copy().view("<u4") for half in (0, 1))
    uniform = (low | 1).astype(np.float32).astype(float) / 2.0**32
    angle = ((high % 2**23 + 0.5) / 2**23 - 0.5) * np.pi / 2
    expected = np.sqrt(-2 * np.log(uniform)) * np.array([np.abs(np.sin(angle)), np.cos(angle)])
    pairs = np.abs(out.reshape(-1, 2, 16).transpose(1, 0, 2).reshape(2, -1))
    np.testing.assert_allclose(np.sort(pairs, axis=0), expected, rtol=4e-7)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_moments_tails_and_serial_correlation(every_variant, dtype):
    count = 4_000_000
    x = si.standard_normal(count, seed=1, dtype=dtype).astype(float)
    limit = 4.5 / np.sqrt(count)
    square = x * x
    for values, mean, variance in [
        (x, 0, 1),
        (square, 1, 2),
        (square * x, 0, 15),
        (square**2, 3, 96),
    ]:
        assert abs(values.mean() - mean) < limit * np.sqrt(variance)
    for level in (2, 3, 4):
        expected = count * stats.norm.sf(level)
        for side in (x, -x):
            assert abs(np.sum(side > level) - expected) < 4.5 * np.sqrt(expected)
    for lag in (1, 2, 8, 16, 32, 96, 192):
        assert abs(np.mean(x[lag:] * x[:-lag])) < limit
        assert abs(np.mean((square[lag:] - 1) * (square[:-lag] - 1))) < 2 * limit
    assert stats.kstest(x[:200_000], "norm").pvalue > 1e-3


def test_complex_samples_are_circular():
    x = si.standard_normal(10**6, seed=2, dtype=complex)
    assert np.mean(np.abs(x) ** 2) == pytest.approx(1, abs=5e-3)
    assert abs(np.mean(x * x)) < 5e-3


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_seed_fixes_the_samples(every_variant, dtype):
    whole = si.standard_normal(700_001, seed=3, dtype=dtype)
    with threadpool_limits(1):
        assert np.array_equal(si.standard_normal(700_001, seed=3, dtype=dtype), whole)
    assert np.array_equal(si.standard_normal((7, 11), seed=3, dtype=dtype).ravel(), whole[:77])
    _native.select("baseline")
    reference = si.standard_normal(700_001, seed=3, dtype=dtype)
    np.testing.assert_allclose(whole, reference, rtol=6 * np.finfo(dtype).eps)


def test_out_may_have_any_layout():
    out = np.zeros((9, 10), "float32", order="F")
    assert si.standard_normal((9, 5), seed=0, out=out[:, ::2]).base is out
    assert np.array_equal(out[:, ::2], si.standard_normal((9, 5), seed=0, dtype="float32"))
    with pytest.raises(ValueError, match="out is a float32 array"):
        si.standard_normal((9, 10), seed=0, dtype=float, out=out)


def test_kinds_of_seed():
    def draw(seed):
        return si.standard_normal(4, seed=seed).tolist()

    sequence, generator = np.random.SeedSequence(5), np.random.default_rng(5)
    assert draw(5) == draw(np.int64(5)) == draw(sequence) == draw(sequence) != draw(6)
    assert draw(np.random.default_rng(5)) == draw(generator) != draw(generator)
    assert draw(None) != draw(None)
    with pytest.raises(TypeError, match="seed"):
        draw(1.5)


def test_equal_seeds_do_not_correlate_purposes():
    n = 40_000
    noise = models.SingleIndex(lambda u: u, noise=1).measure(np.zeros(n), seed=0)
    draws = [
        si.standard_normal(n, seed=0),
        si.GaussianDesign(1, n, seed=0)[0],
        si.sample(models.PhaseRetrieval(), n, 1, seed=0)[2],
        noise,
        np.random.default_rng(0).standard_normal(n),
    ]
    assert np.abs(np.corrcoef(draws) - np.eye(5)).max() < 0.025


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_design_makes_any_rows_again(every_variant, dtype):
    A = si.GaussianDesign(301, 37, seed=4, dtype=dtype)
    stored = np.asarray(A)
    mask = np.arange(301) % 7 == 0
    for key in (5, -1, np.s_[17:200], np.s_[::-13], np.s_[9:9], [3, -2], mask, np.s_[2:9, 5]):
        assert np.array_equal(A[key], stored[key])
    assert np.array_equal(pickle.loads(pickle.dumps(A))[:], stored)
    for x in (normal(np.random.default_rng(0), 37, dtype), np.ones((37, 3)) * 1j):
        assert (A @ x).dtype == (stored @ x).dtype
        assert_matches(A @ x, stored @ x, dtype)


def test_a_design_may_exceed_memory():
    A = si.GaussianDesign(10**12, 1000, seed=0)
    assert np.array_equal(A[-2:][1], A[10**12 - 1])
    with pytest.raises(MemoryError, match="GB"):
        np.asarray(A)

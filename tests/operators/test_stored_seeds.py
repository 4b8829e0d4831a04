"""Users keep a seed in place of a matrix, so these samples are a stored format: version 1.

They were drawn by release 0.1.0. Never update them to make a test pass.
"""

import numpy as np
import pytest

import specinit as si
from support import is_single

# For seed 2024: four of standard_normal, four of a GaussianDesign, and two of sample's signal.
SAMPLES = {
    "float32": [
        -0.4428188,
        0.5279967,
        0.027914453,
        -0.97942936,
        0.22261547,
        -1.0528806,
        -2.0008974,
        0.68505377,
        -0.15100563,
        -0.3272044,
    ],
    "float64": [
        0.5183189323576046,
        0.2121497578757997,
        -0.9364897292953,
        1.445339172373614,
        -1.0051568401711988,
        0.15997747936685947,
        0.9609491739005743,
        0.7682505247472632,
        -0.15100562482201807,
        -0.32720440378986476,
    ],
    "complex64": [
        -0.3131202 + 0.37335005j,
        -1.296391 + 0.06596398j,
        0.18975109 - 0.6586138j,
        -1.8963734 + 1.0491806j,
        0.1574129 - 0.744499j,
        -0.054285917 - 0.26538137j,
        -0.62934786 + 0.66936135j,
        -0.23626706 + 0.41767228j,
        -0.11664146 - 0.053807598j,
        0.16631334 + 0.046066247j,
    ],
    "complex128": [
        0.3665068318874337 + 0.15001253242106216j,
        -0.4653045432984363 - 0.6766150716263672j,
        0.6331801806280435 - 1.2423727834952043j,
        -0.33265053363015784 - 0.9307525578454208j,
        -0.7107532178410974 + 0.11312116049743733j,
        0.47926729401795115 - 0.09050735022264407j,
        -0.01649455561556843 - 0.11331901508036608j,
        -1.5349685093173309 + 0.40682261813559756j,
        -0.1166414592983534 - 0.05380759684876614j,
        0.1663133290904241 + 0.04606624521881253j,
    ],
}


@pytest.mark.parametrize("dtype", SAMPLES)
def test_a_seed_gives_the_samples_of_version_1(every_variant, dtype):
    drawn = si.standard_normal(100_003, seed=2024, dtype=dtype)
    A = si.GaussianDesign(10**9, 37, seed=2024, dtype=dtype)
    model = si.models.PhaseRetrieval(field="complex" if "complex" in dtype else "real")
    first_rows, _, x = si.sample(model, 37, 5, seed=2024, dtype=dtype)

    found = [*drawn[[0, 1, 77, -1]], A[0, 0], A[0, 1], A[1, 0], A[-1, -1], x[0], x[-1]]
    np.testing.assert_allclose(found, SAMPLES[dtype], rtol=1e-6 if is_single(dtype) else 1e-14)
    assert np.array_equal(first_rows, A[:5])


@pytest.mark.parametrize(
    ("dtype", "expected"), [("float32", 1.687587356423129), ("float64", 43.50423247351733)]
)
def test_every_sample_keeps_its_sign_and_place(every_variant, dtype, expected):
    checksum = si.standard_normal(4099, seed=2024, dtype=dtype) @ np.cos(np.arange(4099.0))
    assert checksum == pytest.approx(expected, abs=1e-4 if is_single(dtype) else 1e-11)


def test_each_kind_of_seed_keeps_its_stream():
    seeds = 0, 2**70 + 1, np.random.SeedSequence(5).spawn(2)[1], np.random.default_rng(5)
    found = [si.GaussianDesign(3, 3, seed=seed)[2, 2] for seed in seeds]
    expected = [1.05307933791104, 0.2639505943913667, -0.4405523805975449, -0.7755715236063295]
    assert found == pytest.approx(expected, rel=1e-14)

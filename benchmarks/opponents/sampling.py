"""Gaussian samples on as many threads as specinit has."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from opponents.spectral import Array
from specinit import _native

THREADS = _native.core.max_threads()
POOL = ThreadPoolExecutor(THREADS)


class NumPySampler:
    """SFC64, NumPy's fastest generator, with one for each thread."""

    def __init__(self, seed: int = 0) -> None:
        seeds = np.random.SeedSequence(seed).spawn(THREADS)
        self.generators = [np.random.Generator(np.random.SFC64(child)) for child in seeds]

    def __call__(self, out: Array) -> Array:
        def fill(generator: np.random.Generator, part: Array) -> None:
            generator.standard_normal(dtype=part.dtype, out=part)

        if out.size < 20_000:  # too few to repay waking a thread
            fill(self.generators[0], out)
        else:
            list(POOL.map(fill, self.generators, np.array_split(out.ravel(), THREADS)))
        return out


class MklSampler:
    """mkl_random has no `out=` and only float64, so each thread allocates its own part."""

    def __init__(self) -> None:
        from mkl_random import MKLRandomState

        self.generators = [MKLRandomState(seed, brng="SFMT19937") for seed in range(THREADS)]

    def __call__(self, out: Array) -> list[Array]:
        share = out.size // THREADS
        return list(POOL.map(lambda generator: generator.standard_normal(share), self.generators))

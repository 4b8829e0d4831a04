"""Random streams. Each purpose derives its own, so equal seeds never correlate them."""

import math
from enum import IntEnum
from functools import lru_cache
from typing import Any

import numpy as np

from .. import _native
from .checks import as_scalar
from .memory import require_memory
from .typing import Array, Seed, Stream


class Purpose(IntEnum):
    # Far from the small spawn keys that SeedSequence.spawn gives to the user's own streams.
    SAMPLES = 0x5EC10000
    DESIGN = 0x5EC10001
    SIGNAL = 0x5EC10002
    NOISE = 0x5EC10003
    START = 0x5EC10004
    TRIAL = 0x5EC10005


def seed_sequence(seed: Seed, *path: int) -> "np.random.SeedSequence":
    """A child of `seed`. A Generator is advanced, and a SeedSequence is left as it was."""
    if isinstance(seed, np.random.SeedSequence):
        return np.random.SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, *path))
    if isinstance(seed, np.random.Generator):
        return np.random.SeedSequence(seed.integers(2**32, size=4).tolist(), spawn_key=path)
    seed = as_scalar(seed)
    if seed is not None and not (isinstance(seed, int | np.integer) and seed >= 0):
        error = ValueError if isinstance(seed, int | np.integer) else TypeError
        raise error(
            f"seed is {seed!r}. Pass a non-negative int, a SeedSequence, a Generator or None."
        )
    return np.random.SeedSequence(seed, spawn_key=path)


def _derive(seed: Seed, purpose: Purpose) -> Stream:
    key, nonce = seed_sequence(seed, purpose).generate_state(2, np.uint64).tolist()
    return key, nonce


_derive_cached = lru_cache(maxsize=64)(_derive)


def stream_for(seed: Seed, purpose: Purpose) -> Stream:
    """The name of a counter-based stream for the kernel."""
    return _derive_cached(seed, purpose) if isinstance(seed, int) else _derive(seed, purpose)


def generator_for(seed: Seed, purpose: Purpose) -> "np.random.Generator":
    return np.random.default_rng(seed_sequence(seed, purpose))


def stream_from(rng: "np.random.Generator") -> Stream:
    key, nonce = rng.bit_generator.random_raw(2).tolist()
    return key, nonce


def draw_normals(
    shape: tuple[int, ...], dtype: np.dtype[Any], stream: Stream, first: int = 0
) -> Array:
    """Standard normal samples of a stream, from number `first` on."""
    require_memory(
        math.prod(shape) * dtype.itemsize,
        f"An array of shape {shape}",
        "A GaussianDesign (sample(..., lazy=True)) is never stored, and can be read in slices.",
    )
    out = np.empty(shape, dtype)
    _native.core.fill_normal(out, stream, first)
    return out


def fixed_normals(shape: tuple[int, ...], dtype: np.dtype[Any], which: int = 0) -> Array:
    """A probe: an array in general position, which is the same in every run."""
    return draw_normals(shape, dtype, (0, which))

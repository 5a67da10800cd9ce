"""Random numbers that depend on the seed and on what they are for, never on the order of calls."""

import zlib

import numpy as np

from whyso.core.arrays import Floats, Ints
from whyso.core.errors import whole


def generator(seed: int, purpose: str, *keys: int) -> np.random.Generator:
    return np.random.default_rng([whole("seed", seed, 0), zlib.crc32(purpose.encode()), *keys])


def in_proportion(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """``count`` positions in a random order, each as nearly as can be in proportion to its weight."""
    evenly = (np.arange(count) + rng.random()) / count * weights.sum()
    return rng.permutation(np.searchsorted(weights.cumsum(), evenly).clip(max=len(weights) - 1))


def sample_rows(count: int, most: int, seed: int) -> Ints:
    """Positions of at most ``most`` of ``count`` rows, in their order."""
    whole("seed", seed, 0)
    if count <= most:
        return np.arange(count)
    return np.sort(generator(seed, "rows").choice(count, most, replace=False))

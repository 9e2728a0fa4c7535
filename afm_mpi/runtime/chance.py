"""Random numbers for kernels (SplitMix64). The state is an array, so it can be seeded and saved."""

import numpy as np

from afm_mpi.runtime.kernels import inlined


def random_state(*seeds: int) -> np.ndarray:
    """The state of a stream that is fixed by some non-negative integers, such as a seed and a rank."""
    return np.random.SeedSequence(seeds).generate_state(1, np.uint64)


@inlined
def random_bits(state: np.ndarray) -> np.uint64:
    """64 random bits."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = state[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def random_fraction(state: np.ndarray) -> np.float64:
    """A number from 0 up to, but never, 1."""
    return np.int64(random_bits(state) >> np.uint64(11)) * 2.0**-53


@inlined
def random_below(state: np.ndarray, limit: int) -> np.int64:
    """An integer from 0 to `limit` − 1, for limits below 2³²."""
    return np.int64(((random_bits(state) >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))

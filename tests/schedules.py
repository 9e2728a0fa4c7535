"""Seeded simulated machines, for protocols that must hold whatever the timing."""

import random

from afm_mpi.runtime.links import Chain, Chords
from afm_mpi.runtime.memory import Network


def schedule(seed):
    """Return the size, links and network that `simulate` takes; half have rendezvous sends."""
    draw = random.Random(seed)
    size = draw.choice([1, 2, 3, 4, 5, 7, 8, 13])
    network = Network(
        seed=seed,
        latency=draw.choice([0, 1e-5, 1e-3]),
        jitter=draw.choice([0, 1e-4, 1e-2]),
        slowdown={draw.randrange(size): draw.choice([1, 50])},
        rendezvous=seed % 2 == 1,
    )
    return size, draw.choice([Chain, Chords]), network

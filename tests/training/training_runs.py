"""Small data sets, runs on simulated ranks, and measures by brute force."""

import numpy as np

from afm_mpi.data.source import from_memory
from afm_mpi.runtime.links import Chords
from afm_mpi.runtime.memory import simulate
from afm_mpi.settings import Settings
from afm_mpi.training import train


def blobs(rows, features=6, seed=0, clusters=8):
    """Overlapping clusters, and each row's cluster. The clusters are the same for every seed."""
    centres = 2 * np.random.default_rng(99).standard_normal((clusters, features))
    random = np.random.default_rng(seed)
    labels = random.integers(clusters, size=rows)
    return centres[labels] + random.standard_normal((rows, features)), labels


def low_rank(rows, features=160, rank=12, seed=0):
    """Wide rows that a sketch describes well, but not wholly."""
    basis = np.random.default_rng(98).standard_normal((rank, features))
    noise = np.random.default_rng(seed + 1).standard_normal((rows, features))
    return blobs(rows, rank, seed)[0] @ basis + noise


def fit(rows, ranks=1, network=None, start=None, sample_weight=None, **settings):
    """The weights of all units, and rank 0's result."""
    source, chosen = from_memory(rows, sample_weight=sample_weight), Settings(**{"seed": 0, **settings})
    strips = simulate(lambda node: train(node, source, chosen, start), ranks, Chords, network)
    return np.concatenate([strip.weights for strip in strips]), strips[0]


def squared_distances(weights, rows):
    centre = weights.mean(axis=0)
    weights, rows = weights - centre, rows - centre
    return (rows**2).sum(axis=1)[:, None] + (weights**2).sum(axis=1) - 2 * rows @ weights.T


def quantization_error(weights, rows):
    return np.sqrt(np.maximum(squared_distances(weights, rows).min(axis=1), 0)).mean()


def topographic_error(weights, rows, lattice):
    best, second = np.argsort(squared_distances(weights, rows), axis=1)[:, :2].T
    return 1 - lattice.adjacent(best, second, diagonals=True).mean()

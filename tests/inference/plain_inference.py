"""Slow and obvious twins of the inference code, and maps to try them on."""

import numpy as np

from afm_mpi.inference.finish import describe
from afm_mpi.inference.search import Searcher
from afm_mpi.lattice import Lattice
from afm_mpi.mapfile import Map
from afm_mpi.runtime.memory import run_alone
from afm_mpi.settings import Settings


def distances(som, samples):
    """From every sample to every unit, over the present features."""
    units = np.asarray(som.weights, np.float64).reshape(-1, som.features)
    samples = samples.astype(np.float64)
    scale = som.space.scale
    if som.space.cosine:
        units, samples, scale = som.space.enter(units), som.space.enter(samples), 1.0
    return np.array([np.sqrt(np.nansum(((sample - units) / scale) ** 2, axis=1)) for sample in samples])


def best(som, samples, count=1):
    return np.argsort(distances(som, samples), axis=1, kind="stable")[:, :count]


def sheet(shape, features, samples=200, seed=0, noise=0.05, dtype=np.float32):
    """The weights of a smooth map with a falling spectrum, and samples near it."""
    random = np.random.default_rng(seed)
    waves = random.normal(size=(2, 96)) * np.linspace(2, 30, 96)
    phases = random.uniform(0, 7, 96)
    mixing = random.normal(size=(96, features)) / np.arange(1, 97)[:, None] ** 0.2

    def at(places):
        return (np.sin(places @ waves + phases) @ mixing).astype(dtype)

    weights = at(np.indices(shape).reshape(2, -1).T / np.array(shape)).reshape(*shape, features)
    scatter = (noise * random.normal(size=(samples, features))).astype(dtype)
    return weights, at(random.random((samples, 2))) + scatter


def bare(weights, space=None, hexagonal=False, toroidal=False, **settings):
    weights = np.asarray(weights, getattr(weights, "dtype", float))
    kind = "hexagonal" if hexagonal else "square"
    lattice = Lattice(*weights.shape[:2], hexagonal, toroidal)
    return Map(lattice, weights, space, Settings(lattice=kind, toroidal=toroidal, **settings))


def described(som, source):
    return run_alone(lambda node: describe(node, Searcher(som), source))


def with_gaps(samples, share=0.2, seed=1):
    """The samples with some values missing, but never the first."""
    missing = np.random.default_rng(seed).random(samples.shape) < share
    missing[:, 0] = False
    return np.where(missing, np.nan, samples).astype(samples.dtype)

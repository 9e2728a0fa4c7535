"""Groups of similar units, by k-means on their sketches, weighted by their hits."""

import warnings

import numpy as np
from threadpoolctl import threadpool_limits

from afm_mpi.inference.search import Searcher
from afm_mpi.runtime.node import Node

_LEAST_FITTED = 8192  # units; those of a larger map then join the nearest centre
_RESTARTS = 8


async def cluster_units(node: Node, searcher: Searcher, hits: np.ndarray, count: int) -> np.ndarray:
    """Each unit's cluster, numbered by falling hits. Runs on one rank."""
    from sklearn.cluster import KMeans  # Slow to import, so only maps with clusters pay for it.
    from sklearn.exceptions import ConvergenceWarning

    som, frame = searcher.som, searcher.frame

    def coordinates(weights: np.ndarray, picks: np.ndarray) -> np.ndarray:
        return frame.sketch(searcher.points(weights[picks]), np.arange(len(picks)))[0][:, frame.coordinates]

    # Units without hits lie between the clusters, and should not form one of their own.
    fitted = np.flatnonzero(hits) if np.count_nonzero(hits) >= count else np.arange(len(hits))
    most = max(_LEAST_FITTED, 32 * count)
    if len(fitted) > most:
        fitted = np.sort(np.random.default_rng(0).choice(fitted, most, replace=False))
    subset = [
        coordinates(slab, fitted[(fitted >= start) & (fitted < start + len(slab))] - start)
        for start, slab in som.slabs()
    ]
    means = KMeans(count, n_init=_RESTARTS if count <= 100 else 1, random_state=0)
    clusters = np.empty(len(hits), np.int32)
    with threadpool_limits(1), warnings.catch_warnings():  # One thread, for sums in a fixed order.
        warnings.simplefilter("ignore", ConvergenceWarning)  # Identical units just give fewer clusters.
        means.fit(np.concatenate(subset), sample_weight=np.maximum(hits[fitted], 1))
        for start, slab in som.slabs():
            clusters[start : start + len(slab)] = means.predict(coordinates(slab, np.arange(len(slab))))
            await node.poll()
    sizes = np.bincount(clusters, hits + 1 / len(hits), count)
    return np.argsort(np.argsort(-sizes, kind="stable")).astype(np.int32)[clusters]

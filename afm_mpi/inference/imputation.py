"""Missing values, estimated from the units that are nearest over the present ones."""

import numpy as np

from afm_mpi.data.rows import ranges
from afm_mpi.inference.search import Searcher
from afm_mpi.runtime.kernels import lean_kernel
from afm_mpi.runtime.node import Node

_BLENDED = 4


async def fill_gaps(node: Node, searcher: Searcher, samples: np.ndarray) -> np.ndarray:
    """A copy of the samples with every missing value filled in, and the others unchanged."""
    som, filled = searcher.som, samples.copy()
    rows = np.flatnonzero(np.isnan(samples).any(axis=1))
    if not len(rows):
        return filled
    matches = await searcher.search(node, samples[rows], _BLENDED)
    shares = matches.closeness()
    shares /= shares.sum(axis=1, keepdims=True)
    empty = matches.units[:, 0] < 0
    usual = np.ones(som.lattice.units) if som.hits is None or not som.hits.any() else som.hits.ravel()
    usual = usual / usual.sum()
    blend = np.zeros((len(rows), som.features))
    places = np.empty(som.lattice.units, np.int64)
    for slab in searcher.slabs():
        places[:] = -1
        places[slab.ids] = np.arange(len(slab.ids))
        _add_shares(slab.points, np.where(empty[:, None], -1, places[matches.units]), shares, blend)
        if empty.any():  # Nothing is known of such a row, so it gets the mean of the training data.
            for start, stop in ranges(*slab.points.shape):
                blend[empty] += usual[slab.ids[start:stop]] @ slab.points[start:stop]
        del slab
    filled[rows] = np.where(np.isnan(samples[rows]), blend, samples[rows])
    return filled


@lean_kernel
def _add_shares(points: np.ndarray, places: np.ndarray, shares: np.ndarray, blend: np.ndarray) -> None:
    for row in range(len(places)):
        for rank, place in enumerate(places[row]):
            if place >= 0:
                for feature in range(points.shape[1]):
                    blend[row, feature] += shares[row, rank] * points[place, feature]

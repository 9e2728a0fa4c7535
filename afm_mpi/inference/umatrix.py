"""Distances between neighbouring units."""

import numpy as np

from afm_mpi.inference.descent import pair_squares
from afm_mpi.inference.search import BLOCK_BYTES, Searcher, share
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import collect, root_first


async def link_lengths(node: Node, searcher: Searcher) -> np.ndarray:
    """The length of every near link, laid out as `Lattice.neighbours`, on every rank.

    They are float32, in the unit of the searcher's frame, and NaN where there is no link.
    """
    som, factors = searcher.som, searcher.frame.factors
    lattice, columns = som.lattice, som.lattice.columns
    none = np.empty(0, np.int64)
    await root_first(node, lambda: pair_squares(np.empty((0, 0), searcher.dtype), none, none, factors))
    height = max(1, BLOCK_BYTES // (8 * columns * max(som.features, 32)))
    parts: list[np.ndarray] = [np.empty((0, lattice.degree), np.float32)]
    for top, bottom in share(node, lattice.rows, height):
        rows = [(top - 1) % lattice.rows, top, bottom % lattice.rows]  # with a row more on each side
        window = np.concatenate(
            [
                som.unit_weights(row * columns, (row + count) * columns)
                for row, count in zip(rows, (1, bottom - top, 1), strict=True)
            ]
        )
        neighbours = lattice.neighbours(top * columns, bottom * columns)
        own, links = np.nonzero(neighbours >= 0)
        others = (neighbours[own, links].astype(np.int64) - (top - 1) * columns) % lattice.units
        lengths = np.full(neighbours.shape, np.nan, np.float32)
        lengths[own, links] = np.sqrt(pair_squares(searcher.points(window), own + columns, others, factors))
        parts.append(lengths)
        await node.poll()
    return np.concatenate(await collect(node, np.concatenate(parts)))


def mean_lengths(lengths: np.ndarray, searcher: Searcher) -> np.ndarray:
    """The U-matrix: each unit's mean distance to its near neighbours."""
    links = np.maximum((lengths >= 0).sum(axis=1), 1)
    return (np.nansum(lengths, axis=1) / links * searcher.frame.unit).reshape(searcher.som.lattice.shape)

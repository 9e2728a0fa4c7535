"""Distances between neighbouring units."""

from typing import NamedTuple

import numpy as np

from afm_mpi.inference.descent import pair_squares
from afm_mpi.inference.search import BLOCK_BYTES, Searcher, share
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import from_root, root_first, to_root


class Links(NamedTuple):
    """How far units are from their near neighbours.

    Attributes
    ----------
    umatrix
        Each unit's mean distance to them, as (rows, columns).
    lengths
        Rough lengths of the links, laid out as `Lattice.neighbours`. Only rank 0 has them all.
    """

    umatrix: np.ndarray
    lengths: np.ndarray


async def measure_links(node: Node, searcher: Searcher) -> Links:
    """Each rank measures some rows of the lattice. All ranks call this."""
    som, frame = searcher.som, searcher.frame
    lattice, columns = som.lattice, som.lattice.columns
    none = np.empty(0, np.int64)
    await root_first(node, lambda: pair_squares(np.empty((0, 0), searcher.dtype), none, none, frame.factors))
    height = max(1, BLOCK_BYTES // (8 * columns * max(som.features, 64)))
    parts = []
    for top, bottom in share(node, lattice.rows, height):
        above, below = (top - 1) % lattice.rows, bottom % lattice.rows
        bands = (above, above + 1), (top, bottom), (below, below + 1)
        window = np.concatenate([som.unit_weights(first * columns, last * columns) for first, last in bands])
        neighbours = lattice.neighbours(top * columns, bottom * columns)
        own, links = np.nonzero(neighbours >= 0)
        others = (neighbours[own, links].astype(np.int64) - (top - 1) * columns) % lattice.units
        lengths = np.zeros(neighbours.shape)
        lengths[own, links] = np.sqrt(
            pair_squares(searcher.points(window), own + columns, others, frame.factors)
        )
        means = lengths.sum(axis=1) / np.maximum((neighbours >= 0).sum(axis=1), 1) * frame.unit
        parts.append([means, np.minimum(lengths, 1e30).astype(np.float32)])
        await node.poll()
    parts = await to_root(node, parts, list.__add__)
    joined = [np.concatenate(arrays) for arrays in zip(*parts, strict=True)] or [none, none]
    return Links((await from_root(node, joined[0])).reshape(lattice.shape), joined[1])

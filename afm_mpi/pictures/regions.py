"""The patches that classes form on a lattice: their borders, their middles, and colours that part them."""

from dataclasses import replace

import numpy as np
from scipy import ndimage, sparse

from afm_mpi.lattice import Lattice


def borders(lattice: Lattice, codes: np.ndarray) -> np.ndarray:
    """The pairs of adjoining units whose classes differ, as (2, pairs)."""
    pairs = _adjoining(lattice)
    return pairs[:, codes.flat[pairs[0]] != codes.flat[pairs[1]]]


def middles(lattice: Lattice, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each patch of one class, largest first: the unit deepest inside it, and its number of units."""
    pairs = _adjoining(lattice)
    alike = codes.flat[pairs[0]] == codes.flat[pairs[1]]
    graph = sparse.coo_array((np.ones(alike.sum()), tuple(pairs[:, alike])), shape=(lattice.units,) * 2)
    _, patch = sparse.csgraph.connected_components(graph, directed=False)
    sizes = np.bincount(patch)

    inner = np.ones(lattice.shape, bool)
    inner.flat[pairs[:, ~alike]] = False
    depth = ndimage.distance_transform_edt(np.pad(inner, 1))[1:-1, 1:-1].ravel()
    positions = lattice.positions()
    centres = np.stack([np.bincount(patch, axis) / sizes for axis in positions.T], axis=-1)
    off_centre = np.linalg.norm(positions - centres[patch], axis=1)
    deepest = np.lexsort((off_centre, -depth, patch))[np.cumsum(sizes) - sizes]
    order = np.argsort(-sizes, kind="stable")
    return deepest[order], sizes[order]


def contrasting_colours(lattice: Lattice, codes: np.ndarray, colours: int) -> np.ndarray:
    """One of few colours for each of many classes, such that little border lies between equal colours."""
    count = int(codes.max()) + 1
    first, second = codes.flat[borders(lattice, codes)]
    lengths = sparse.csr_array((np.ones(len(first)), (first, second)), shape=(count, count))
    lengths += lengths.T
    chosen = np.full(count, colours)  # none yet
    for turn, code in enumerate(np.argsort(-lengths.sum(axis=1), kind="stable")):
        row = slice(*lengths.indptr[code : code + 2])
        clashes = np.bincount(chosen[lengths.indices[row]], lengths.data[row], colours + 1)[:colours]
        # Each class starts its search at another colour, so that all colours come into use.
        chosen[code] = (turn + np.roll(clashes, -turn).argmin()) % colours
    return chosen


def _adjoining(lattice: Lattice) -> np.ndarray:
    """Each pair of cells that share a side in a picture, where a torus is cut open."""
    table = replace(lattice, toroidal=False).neighbours()
    units, links = np.nonzero(table > np.arange(lattice.units)[:, None])
    return np.stack([units, table[units, links]])

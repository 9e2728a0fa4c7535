"""The directory: a summary of every tile, under levels of summaries of 16, held by all ranks.

A summary is the mean of some keys and their radius, the root mean square distance from it.
"""

from typing import Any, NamedTuple

import numpy as np

from afm_mpi.runtime.kernels import inlined, lean_kernel
from afm_mpi.runtime.simd import (
    LANES,
    aligned,
    block_distances,
    lane_sum,
    load,
    splat,
    store,
    where_less,
)
from afm_mpi.units.partition import Partition
from afm_mpi.units.strip import copy_row

_LARGEST_TOP = 256  # entries; a level this small is searched whole


class Tree(NamedTuple):
    """The levels, lowest first, in one table. Empty rows have a mean of infinity.

    Attributes
    ----------
    below
        What a row sums up: a tile in the lowest level, and else a block of 16 rows.
    starts
        The first block of each level, and the number of blocks.
    """

    means: np.ndarray
    radii: np.ndarray
    below: np.ndarray
    starts: np.ndarray


class Directory:
    """Summaries of all tiles of a partition. They are unset until `update` has given each."""

    def __init__(self, partition: Partition, width: int) -> None:
        self.partition = partition
        row, column = np.divmod(partition.corners(np.arange(partition.tiles)), partition.lattice.columns)
        levels: list[np.ndarray] = []
        starts, side = [0], LANES
        while True:
            # Slabs of the lattice, walked to and fro, so that 16 entries in a row lie close together.
            slab = row // side
            order = np.lexsort((row, np.where(slab & 1, -column, column), slab))
            levels.append(np.append(order + (starts[-2] if levels else 0), np.full(-len(order) % LANES, -1)))
            starts.append(starts[-1] + len(levels[-1]) // LANES)
            if len(order) <= _LARGEST_TOP:
                break
            row, column, side = row[order[::LANES]], column[order[::LANES]], 4 * side
        below = np.concatenate(levels).astype(np.int32)
        self.tree = Tree(
            aligned(len(below), width), np.zeros(len(below), np.float32), below, np.array(starts)
        )
        self.tree.means[:] = np.inf
        # The row that sums up each tile, and then the row that sums up each block.
        self._tile_rows = np.argsort(levels[0][: partition.tiles])
        upper = np.flatnonzero(below[len(levels[0]) :] >= 0) + len(levels[0])
        self._block_rows = upper[np.argsort(below[upper])]
        self._stale = np.zeros(starts[-1], bool)  # by block

    @property
    def levels(self) -> int:
        return len(self.tree.starts) - 1

    def update(self, first_tile: int, means: np.ndarray, radii: np.ndarray) -> None:
        """Take new summaries of a range of tiles."""
        _put(self.tree, self._tile_rows[first_tile : first_tile + len(means)], means, radii, self._stale)

    def read(self, start: int, stop: int) -> list[Any]:
        """A copy of the summaries of a range of tiles, as the arguments of `update`."""
        rows = self._tile_rows[start:stop]
        return [start, self.tree.means.take(rows, axis=0), self.tree.radii[rows]]

    def current(self) -> Tree:
        """The tree, with its upper levels brought up to date."""
        _summarise_stale(self.tree.means, self.tree.radii, self._block_rows, self._stale)
        return self.tree

    def groups(self, tiles: np.ndarray) -> np.ndarray:
        """For each tile, a number that it shares with 15 tiles around it; close numbers lie close, too."""
        return self._tile_rows[tiles] // LANES

    def paths(self, tiles: np.ndarray) -> np.ndarray:
        """For each tile and level, the row that covers the tile."""
        paths = [self._tile_rows[tiles]]
        while len(paths) < self.levels:
            paths.append(self._block_rows[paths[-1] // LANES])
        return np.stack(paths, axis=1)


def summarise_tiles(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the radius of each tile of a strip."""
    tiles = len(keys) // LANES
    means, radii = np.empty((tiles, keys.shape[1]), np.float32), np.empty(tiles, np.float32)
    _summarise_tiles(keys, means, radii)
    return means, radii


@lean_kernel
def _put(tree: Tree, rows: np.ndarray, means: np.ndarray, radii: np.ndarray, stale: np.ndarray) -> None:
    for tile in range(len(rows)):
        copy_row(means, tile, tree.means, rows[tile] * means.shape[1])
        tree.radii[rows[tile]] = radii[tile]
        stale[rows[tile] // LANES] = True


@inlined
def _summarise(table: np.ndarray, block: int, spreads: Any, means: np.ndarray, row: int) -> np.float32:
    """Write the mean of a block into a row, and return its radius. `spreads` are its own rows' radii."""
    width, count = table.shape[1], 0
    for column in range(0, width, LANES):
        total, count = splat(0.0), 0
        for member in range(block * LANES, (block + 1) * LANES):
            if table[member, 0] < np.inf:
                total = total + load(table, member * width + column)
                count += 1
        store(means, row * width + column, total * splat(1 / count))
    squares = block_distances(table, block, means, row * width) + spreads * spreads
    return np.sqrt(lane_sum(where_less(squares, splat(np.inf), squares, splat(0.0))) / count)


@lean_kernel
def _summarise_tiles(keys: np.ndarray, means: np.ndarray, radii: np.ndarray) -> None:
    for tile in range(len(means)):
        radii[tile] = _summarise(keys, tile, splat(0.0), means, tile)


@lean_kernel
def _summarise_stale(means: np.ndarray, radii: np.ndarray, rows: np.ndarray, stale: np.ndarray) -> None:
    for block in range(len(rows)):
        if stale[block]:
            radii[rows[block]] = _summarise(means, block, load(radii, block * LANES), means, rows[block])
            stale[block], stale[rows[block] // LANES] = False, True

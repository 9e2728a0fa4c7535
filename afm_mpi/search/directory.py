"""The directory: the mean key of every tile, under levels of means of 16, held by all ranks.

A sample descends from the top. At each level it keeps every entry whose squared distance is within
a factor, the *slack*, of the best entry's, so that an ambiguous sample looks at more tiles than a clear one.
"""

from typing import NamedTuple

import numpy as np

from afm_mpi.runtime.kernels import inlined, kernel, lean_kernel
from afm_mpi.runtime.simd import (
    LANES,
    aligned,
    at_most,
    bit_count,
    block_distances,
    lane_minimum,
    lesser,
    load,
    lowest_bit,
    splat,
    store,
)
from afm_mpi.units.partition import Partition
from afm_mpi.units.records import Records
from afm_mpi.units.strip import row_distance

MOST_STOPS = 32
_WIDEST_BEAM = 64
_LARGEST_TOP = 256  # entries; a level this small is searched whole


class Tree(NamedTuple):
    """The levels, lowest first, in one table. Empty rows hold infinity.

    Attributes
    ----------
    below
        What a row is the mean of: a tile in the lowest level, and else a block of 16 rows.
    starts
        The first block of each level, and the number of blocks.
    """

    means: np.ndarray
    below: np.ndarray
    starts: np.ndarray


class Directory:
    """Summaries of all tiles of a partition. They are unset until `update` has given each."""

    def __init__(self, partition: Partition, width: int) -> None:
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
        self.tree = Tree(aligned(len(below), width), below, np.array(starts))
        self.tree.means[:] = np.inf
        # The row that sums up each tile, and then the row that sums up each block.
        self._tile_rows = np.argsort(levels[0][: partition.tiles])
        upper = np.flatnonzero(below[len(levels[0]) :] >= 0) + len(levels[0])
        self._block_rows = upper[np.argsort(below[upper])]
        self._stale = True

    @property
    def levels(self) -> int:
        return len(self.tree.starts) - 1

    def update(self, first_tile: int, means: np.ndarray) -> None:
        """Take new means of a range of tiles."""
        self.tree.means[self._tile_rows[first_tile : first_tile + len(means)]] = means
        self._stale = True

    def current(self) -> Tree:
        """The tree, with its upper levels brought up to date."""
        if self._stale:
            _average_blocks(self.tree.means, self._block_rows, self.tree.means)
            self._stale = False
        return self.tree

    def needed_slack(self, samples: np.ndarray, tiles: np.ndarray) -> np.ndarray:
        """For each level and sample, the slack that would keep the way to the sample's tile open."""
        paths = [self._tile_rows[tiles]]
        while len(paths) < self.levels:
            paths.append(self._block_rows[paths[-1] // LANES])
        return _needed_slack(self.current(), samples, np.array(paths))


def tile_means(keys: np.ndarray) -> np.ndarray:
    """The mean key of each tile of a strip."""
    means = np.empty((len(keys) // LANES, keys.shape[1]), np.float32)
    _average_blocks(keys, np.arange(len(means)), means)
    return means


@lean_kernel
def _average_blocks(table: np.ndarray, rows: np.ndarray, means: np.ndarray) -> None:
    width = table.shape[1]
    for block in range(len(rows)):
        for column in range(0, width, LANES):
            total, count = splat(0.0), 0
            for row in range(block * LANES, (block + 1) * LANES):
                if table[row, 0] < np.inf:
                    total = total + load(table, row * width + column)
                    count += 1
            store(means, rows[block] * width + column, total * splat(1 / count))


@inlined
def scan(
    table: np.ndarray, blocks: np.ndarray, count: int, samples: np.ndarray, row: int, distances: np.ndarray
) -> np.float32:
    """Fill in the squared distances from a sample to some blocks of a table, and return the least."""
    least = splat(np.inf)
    for place in range(count):
        found = block_distances(table, blocks[place], samples, row * samples.shape[1])
        store(distances, place * LANES, found)
        least = lesser(found, least)
    return lane_minimum(least)


@inlined
def select(
    distances: np.ndarray, count: int, least: np.float32, slack: np.float32, chosen: np.ndarray
) -> int:
    """List the places of the distances within a slack of the least, which comes first; return how many.

    The slack shrinks until they fit.
    """
    margin = min(least * (slack - np.float32(1)), np.float32(1e37))
    for _ in range(24):
        within = 0
        for block in range(count):
            within += bit_count(at_most(load(distances, block * LANES), splat(least + margin)))
        if within <= len(chosen):
            break
        margin *= np.float32(0.75)
    else:
        margin = np.float32(0)
    kept = first = 0
    for group in range(0, count, 4):  # 64 bits at a time, since each loop over bits ends unpredictably
        bits = 0
        for block in range(group, min(group + 4, count)):
            bits |= at_most(load(distances, block * LANES), splat(least + margin)) << (block - group) * LANES
        while bits and kept < len(chosen):
            chosen[kept] = group * LANES + lowest_bit(bits)
            first = kept if distances[chosen[kept]] == least else first
            bits &= bits - 1
            kept += 1
    chosen[0], chosen[first] = chosen[first], chosen[0]
    return kept


@kernel
def route(tree: Tree, slack: np.ndarray, records: Records) -> None:
    """List each record's most promising tiles in its stops, the best first."""
    top = len(tree.starts) - 2
    distances = np.empty(_WIDEST_BEAM * LANES, np.float32)
    blocks, chosen = np.empty(_WIDEST_BEAM, np.int32), np.empty(_WIDEST_BEAM, np.int32)
    last_chosen = chosen[:MOST_STOPS]
    for row in range(len(records.heads)):
        count = tree.starts[top + 1] - tree.starts[top]
        for place in range(count):
            blocks[place] = tree.starts[top] + place
        for level in range(top, -1, -1):
            least = scan(tree.means, blocks, count, records.vectors, row, distances)
            count = select(distances, count, least, slack[level], chosen if level else last_chosen)
            for place in range(count):
                chosen[place] = tree.below[blocks[chosen[place] // LANES] * LANES + chosen[place] % LANES]
            for place in range(count):
                blocks[place] = chosen[place]
        for place in range(count):
            records.stops[row, place] = blocks[place]
        records.heads[row].progress = count


@kernel
def _needed_slack(tree: Tree, samples: np.ndarray, paths: np.ndarray) -> np.ndarray:
    needed = np.empty(paths.shape, np.float32)
    for level in range(len(paths)):
        for row in range(len(samples)):
            place = row * samples.shape[1]
            least = splat(np.inf)
            for block in range(tree.starts[level], tree.starts[level + 1]):
                least = lesser(block_distances(tree.means, block, samples, place), least)
            own = row_distance(tree.means, paths[level, row], samples, place)
            needed[level, row] = own / max(lane_minimum(least), np.float32(1e-30))
    return needed

"""The directory: a summary of every tile, under levels of summaries of 16, held by all ranks.

A summary is the mean of some keys and their radius, the root mean square distance from it. Its score for a
sample is the distance to the mean less a part of the radius, since a wide tile reaches further.
A sample descends from the top. At each level it keeps every entry that scores within some radii, the
*slack*, of the nearest, so that an ambiguous sample looks at more tiles than a clear one.
"""

from typing import Any, NamedTuple

import numpy as np

from afm_mpi.runtime.kernels import inlined, kernel, lean_kernel
from afm_mpi.runtime.simd import (
    LANES,
    aligned,
    block_distances,
    lane_minimum,
    lane_sum,
    lesser,
    load,
    root,
    splat,
    store,
    where_less,
)
from afm_mpi.search.selection import select
from afm_mpi.units.partition import Partition
from afm_mpi.units.records import Records
from afm_mpi.units.strip import copy_row

MOST_STOPS = 24
_WIDEST_BEAM = 48
_LARGEST_TOP = 256  # entries; a level this small is searched whole
_REACH = 0.33  # of the radius; measured to need the fewest tiles for a given search error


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
        self._stale = True

    @property
    def levels(self) -> int:
        return len(self.tree.starts) - 1

    def update(self, first_tile: int, means: np.ndarray, radii: np.ndarray) -> None:
        """Take new summaries of a range of tiles."""
        _put(self.tree, self._tile_rows[first_tile : first_tile + len(means)], means, radii)
        self._stale = True

    def current(self) -> Tree:
        """The tree, with its upper levels brought up to date."""
        if self._stale:
            means, radii = self.tree[:2]
            _summarise(means, radii, self._block_rows, means, radii)
            self._stale = False
        return self.tree

    def groups(self, tiles: np.ndarray) -> np.ndarray:
        """For each tile, a number that it shares with 15 tiles around it; close numbers lie close, too."""
        return self._tile_rows[tiles] // LANES

    def needed_slack(self, samples: np.ndarray, tiles: np.ndarray) -> np.ndarray:
        """For each level and sample, the slack that would keep the way to the sample's tile open."""
        paths = [self._tile_rows[tiles]]
        while len(paths) < self.levels:
            paths.append(self._block_rows[paths[-1] // LANES])
        return _needed_slack(self.current(), samples, np.array(paths))


def summarise_tiles(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the radius of each tile of a strip."""
    tiles = len(keys) // LANES
    means, radii = np.empty((tiles, keys.shape[1]), np.float32), np.empty(tiles, np.float32)
    _summarise(keys, radii[:0], np.arange(tiles), means, radii)
    return means, radii


@lean_kernel
def _put(tree: Tree, rows: np.ndarray, means: np.ndarray, radii: np.ndarray) -> None:
    for tile in range(len(rows)):
        copy_row(means, tile, tree.means, rows[tile] * means.shape[1])
        tree.radii[rows[tile]] = radii[tile]


@lean_kernel
def _summarise(
    table: np.ndarray, spreads: np.ndarray, rows: np.ndarray, means: np.ndarray, radii: np.ndarray
) -> None:
    """Sum up each block of a table in one of `rows`. `spreads` are the radii of its rows, or empty."""
    width = table.shape[1]
    for block in range(len(rows)):
        count = 0
        for column in range(0, width, LANES):
            total, count = splat(0.0), 0
            for row in range(block * LANES, (block + 1) * LANES):
                if table[row, 0] < np.inf:
                    total = total + load(table, row * width + column)
                    count += 1
            store(means, rows[block] * width + column, total * splat(1 / count))
        squares = block_distances(table, block, means, rows[block] * width)
        if len(spreads):
            squares = squares + load(spreads, block * LANES) * load(spreads, block * LANES)
        radii[rows[block]] = np.sqrt(
            lane_sum(where_less(squares, splat(np.inf), squares, splat(0.0))) / count
        )


@inlined
def _score(
    tree: Tree, blocks: np.ndarray, count: int, samples: np.ndarray, row: int, scores: np.ndarray
) -> tuple[Any, Any]:
    """Fill in a sample's scores for some blocks. Return the score and the radius of the nearest entry.

    The entry with the least score is no yardstick: one far outlier gives a tile a vast radius.
    """
    least, radius = splat(np.inf), splat(0.0)
    for place in range(count):
        radii = load(tree.radii, blocks[place] * LANES)
        found = root(block_distances(tree.means, blocks[place], samples, row * samples.shape[1]))
        store(scores, place * LANES, found - splat(_REACH) * radii)
        radius, least = where_less(found, least, radii, radius), lesser(found, least)
    nearest = splat(lane_minimum(least))
    score = lane_minimum(where_less(nearest, least, splat(np.inf), least - splat(_REACH) * radius))
    return score, lane_minimum(where_less(nearest, least, splat(np.inf), radius))


@kernel
def route(tree: Tree, slack: np.ndarray, records: Records) -> None:
    """List each record's most promising tiles in its stops, the nearest first."""
    top = len(tree.starts) - 2
    scores = np.empty(_WIDEST_BEAM * LANES, np.float32)
    blocks, chosen = np.empty(_WIDEST_BEAM, np.int32), np.empty(_WIDEST_BEAM, np.int32)
    last_chosen = chosen[:MOST_STOPS]
    for row in range(len(records.heads)):
        count = tree.starts[top + 1] - tree.starts[top]
        for place in range(count):
            blocks[place] = tree.starts[top] + place
        for level in range(top, -1, -1):
            least, radius = _score(tree, blocks, count, records.vectors, row, scores)
            count = select(scores, count, least, slack[level] * radius, chosen if level else last_chosen)
            for place in range(count):
                chosen[place] = tree.below[blocks[chosen[place] >> 4] * LANES + (chosen[place] & 15)]
            for place in range(count):
                blocks[place] = chosen[place]
        for place in range(count):
            records.stops[row, place] = blocks[place]
        records.heads[row].progress = count


@kernel
def _needed_slack(tree: Tree, samples: np.ndarray, paths: np.ndarray) -> np.ndarray:
    needed = np.empty(paths.shape, np.float32)
    for level in range(len(paths)):
        blocks = np.arange(tree.starts[level], tree.starts[level + 1]).astype(np.int32)
        scores = np.empty(len(blocks) * LANES, np.float32)
        for row in range(len(samples)):
            least, radius = _score(tree, blocks, len(blocks), samples, row, scores)
            needed[level, row] = (scores[paths[level, row] - blocks[0] * LANES] - least) / max(radius, 1e-20)
    return needed

"""Routing: a sample's descent through the directory, to the tiles that it will visit.

A summary's score for a sample is the distance to its mean less a part of its radius, since a wide tile
reaches further. At each level the sample keeps every entry that scores within some radii, the *slack*, of the
nearest, so that an ambiguous sample looks at more tiles than a clear one.
"""

from typing import Any

import numpy as np

from afm_mpi.runtime.kernels import inlined, kernel
from afm_mpi.runtime.simd import (
    LANES,
    block_distances,
    lane_minimum,
    lesser,
    load,
    root,
    splat,
    store,
    where_less,
)
from afm_mpi.search.directory import Tree
from afm_mpi.search.selection import select, sorted_by
from afm_mpi.units.records import AHEAD, Layout, Record, address_of, fetch_record, record_at

MOST_STOPS = 24

_REACH = 0.33  # of the radius; measured to need the fewest tiles for a given search error
_CACHED_BLOCKS = 512  # a level with more is met in the order of its blocks


@inlined
def _score(
    tree: Tree, blocks: np.ndarray, count: int, sample: np.ndarray, scores: np.ndarray
) -> tuple[Any, Any]:
    """Fill in a sample's scores for some blocks. Return the score and the radius of the nearest entry.

    The entry with the least score is no yardstick: one far outlier gives a tile a vast radius.
    """
    least, radius = splat(np.inf), splat(0.0)
    for place in range(count):
        radii = load(tree.radii, blocks[place] * LANES)
        found = root(block_distances(tree.means, blocks[place], sample, 0))
        store(scores, place * LANES, found - splat(_REACH) * radii)
        radius, least = where_less(found, least, radii, radius), lesser(found, least)
    nearest = splat(lane_minimum(least))
    score = lane_minimum(where_less(nearest, least, splat(np.inf), least - splat(_REACH) * radius))
    return score, lane_minimum(where_less(nearest, least, splat(np.inf), radius))


@inlined
def _descend(
    tree: Tree, slack: np.float32, blocks: np.ndarray, record: Record, scores: np.ndarray, chosen: np.ndarray
) -> None:
    """Replace a record's stops by what lies below the best entries of the first `progress` blocks."""
    least, radius = _score(tree, blocks, record.head.progress, record.vector, scores)
    count = select(scores, record.head.progress, least, slack * radius, chosen)
    for place in range(count):
        chosen[place] = tree.below[blocks[chosen[place] >> 4] * LANES + (chosen[place] & 15)]
    for place in range(count):
        record.stops[place] = chosen[place]
    record.head.progress = count


@inlined
def next_owner(owners: np.ndarray, rank: int, record: Record) -> int:
    """The nearest owner of a record's stops. That of the first stop comes last, since it usually wins."""
    last = owners[record.stops[0]]
    nearest = -1
    for place in range(1, record.head.progress):
        owner = owners[record.stops[place]]
        if owner != last and (nearest < 0 or abs(owner - rank) < abs(nearest - rank)):
            nearest = owner
    return last if nearest < 0 else nearest


@kernel
def route(
    tree: Tree, slack: np.ndarray, owners: np.ndarray, rank: int, layout: Layout, table: np.ndarray
) -> None:
    """List each record's most promising tiles in its stops, the nearest first, and address it.

    The whole table goes down one level at a time, so that the levels do not push each other out of the cache.
    """
    top = len(tree.starts) - 2
    tops = np.arange(tree.starts[top], tree.starts[top + 1]).astype(np.int32)
    scores, chosen = np.empty(MOST_STOPS * LANES, np.float32), np.empty(MOST_STOPS, np.int32)
    addresses, firsts = np.empty(len(table), np.int64), np.empty(len(table), np.int32)
    for row in range(len(table)):
        addresses[row] = address_of(table, row)
    for level in range(top, -1, -1):
        if tree.starts[level + 1] - tree.starts[level] > _CACHED_BLOCKS:
            addresses = sorted_by(addresses, firsts, tree.starts[level + 1])
        for place in range(len(addresses)):
            fetch_record(layout, addresses, place + AHEAD)
            record = record_at(layout, addresses[place])
            if level == top:
                record.head.progress = len(tops)
            _descend(tree, slack[level], tops if level == top else record.stops, record, scores, chosen)
            firsts[place] = record.stops[0]
            if level == 0:
                record.head.to = next_owner(owners, rank, record) if owners[-1] else 0


@kernel
def needed_slack(tree: Tree, samples: np.ndarray, paths: np.ndarray) -> np.ndarray:
    """For each sample and level, the slack that would keep its row of `Directory.paths` open."""
    needed = np.empty(paths.shape, np.float32)
    for level in range(paths.shape[1]):
        blocks = np.arange(tree.starts[level], tree.starts[level + 1]).astype(np.int32)
        scores = np.empty(len(blocks) * LANES, np.float32)
        for row in range(len(samples)):
            least, radius = _score(tree, blocks, len(blocks), samples[row], scores)
            needed[row, level] = (scores[paths[row, level] - blocks[0] * LANES] - least) / max(radius, 1e-20)
    return needed

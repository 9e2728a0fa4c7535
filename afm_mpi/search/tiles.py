"""Search by tiles: far links, made informed.

A sample is compared with the directory where it enters, and relayed to the owners of its most promising
tiles. Each owner ranks its units there by their keys, compares the best few in full, and passes the
sample on with the best unit so far. The owner of the best tile comes last, since it usually wins.
Without a directory the sample visits every tile.
"""

import numpy as np

from afm_mpi.runtime.kernels import inlined, kernel, lean_kernel
from afm_mpi.runtime.simd import LANES, block_distances, lane_minimum, lesser, prefetch, splat, store
from afm_mpi.search.base import Search
from afm_mpi.search.directory import Directory
from afm_mpi.search.routing import MOST_STOPS, next_owner, route
from afm_mpi.search.selection import select, sorted_by
from afm_mpi.units.adaptation import Activity, apply, settle
from afm_mpi.units.records import AHEAD, SEARCH, WIN, Layout, Record, fetch_record, record_at
from afm_mpi.units.strip import Strip, Units, row_distance

CANDIDATES = 4  # units compared in full, at most
CANDIDATE_MARGIN = 0.15  # of the least squared distance between keys
_EVERYWHERE = -1  # in a record's progress, which otherwise counts its stops
_SORTED_BYTES = 1 << 19  # of keys; beyond this they outgrow a core's own cache
_CACHED_BYTES = 12 << 20  # and beyond this, the shared one


class TileSearch(Search):
    """The default recipe's search. `slack` has a value for each level of the directory, lowest first."""

    def __init__(self, strip: Strip, routed: bool, slack: np.ndarray) -> None:
        self.units = strip.units
        self.slack = slack
        self.stops = MOST_STOPS if routed else 0
        self._groups = np.empty(0, np.int32)
        if routed:
            self.directory = Directory(strip.partition, strip.widths[0])
            if strip.units.keys.nbytes > _SORTED_BYTES:
                groups = self.directory.groups(np.array(strip.partition.tiles_of(strip.units.rank)))
                self._groups = np.unique(groups, return_inverse=True)[1].astype(np.int32)
        blocks = MOST_STOPS if routed else len(strip.units.keys) // LANES
        self._scratch = (
            np.arange(blocks, dtype=np.int32),
            np.empty(blocks * LANES, np.float32),
            np.empty(CANDIDATES if strip.widths[1] else 1, np.int32),
        )

    def launch(self, table: np.ndarray, activity: Activity) -> None:
        if self.directory is None:
            heads = activity.layout.heads(table)
            heads["progress"], heads["to"] = _EVERYWHERE, 0
        else:
            owners, rank = self.units.tile_owners, self.units.rank
            route(self.directory.current(), self.slack, owners, rank, activity.layout, table)

    def arrange(self, addresses: np.ndarray, activity: Activity) -> np.ndarray:
        # Records that follow each other then look at the same tiles, and find them in the cache.
        return _by_group(activity.layout, addresses, self.units.first_slot // LANES, self._groups)

    def advance(self, addresses: np.ndarray, activity: Activity) -> int:
        return _advance(self.units, activity, addresses, *self._scratch)


@kernel
def _by_group(layout: Layout, addresses: np.ndarray, first_tile: int, groups: np.ndarray) -> np.ndarray:
    """Sort records by the group of the first of the strip's tiles that they will meet."""
    if not 0 < len(groups) < 4 * len(addresses):
        return addresses
    keys = np.empty(len(addresses), np.int32)
    for place in range(len(addresses)):
        prefetch(record_at(layout, addresses[min(place + 2 * AHEAD, len(addresses) - 1)]).stops, 0)
        record = record_at(layout, addresses[place])
        tile = record.head.slot // LANES - first_tile
        for stop in range(record.head.progress if record.head.kind == SEARCH else 0):
            tile = record.stops[stop] - first_tile
            if 0 <= tile < len(groups):
                break
        keys[place] = groups[tile]
    return sorted_by(addresses, keys, groups.max() + 1)


@inlined
def _take_own_stops(units: Units, record: Record, blocks: np.ndarray) -> int:
    own = left = 0
    for place in range(record.head.progress):
        tile = record.stops[place]
        block = tile - units.first_slot // LANES
        if 0 <= block < len(units.keys) // LANES:
            blocks[own] = block
            own += 1
        else:
            record.stops[left] = tile
            left += 1
    record.head.progress = left
    return own


@inlined
def _visit(
    units: Units, record: Record, blocks: np.ndarray, distances: np.ndarray, chosen: np.ndarray
) -> None:
    head = record.head
    if head.progress == _EVERYWHERE:
        count, last = len(blocks), units.rank == units.tile_owners[-1]
    else:
        count = _take_own_stops(units, record, blocks)
        last = head.progress == 0
    lanes = splat(np.inf)
    for place in range(count):
        found = block_distances(units.keys, blocks[place], record.vector, 0)
        store(distances, place * LANES, found)
        lanes = lesser(found, lanes)
    least = lane_minimum(lanes)
    in_full = units.rest.shape[1] > 0
    candidates = select(
        distances, count, least, least * np.float32(CANDIDATE_MARGIN if in_full else 0), chosen
    )
    unopposed = last and candidates == 1 and head.slot < 0
    for place in range(candidates):
        slot = blocks[chosen[place] // LANES] * LANES + chosen[place] % LANES
        distance = least
        if in_full and not unopposed:
            distance = row_distance(units.rest, slot, record.vector, units.keys.shape[1])
        if distance < head.distance or head.slot < 0:
            head.distance, head.slot = distance, units.first_slot + slot
    if last:
        head.kind, head.to = WIN, units.tile_owners[head.slot // LANES]
    elif head.progress == _EVERYWHERE:
        head.to = units.rank + 1
    else:
        head.to = next_owner(units.tile_owners, units.rank, record)


@inlined
def _fetch_tiles(units: Units, record: Record) -> None:
    size = LANES * units.keys.shape[1]
    for place in range(record.head.progress if record.head.kind == SEARCH else 0):
        start = (record.stops[place] - units.first_slot // LANES) * size
        if 0 <= start < units.keys.size:
            for line in range(start, start + size, LANES):
                prefetch(units.keys, line)


@lean_kernel
def _advance(
    units: Units,
    activity: Activity,
    addresses: np.ndarray,
    blocks: np.ndarray,
    distances: np.ndarray,
    chosen: np.ndarray,
) -> int:
    done, layout = 0, activity.layout
    while settle(units, activity) and done < len(addresses):
        fetch_record(layout, addresses, done + AHEAD)
        if 4 * units.keys.size > _CACHED_BYTES and done + 1 < len(addresses):
            _fetch_tiles(units, record_at(layout, addresses[done + 1]))
        record = record_at(layout, addresses[done])
        if record.head.kind == SEARCH:
            _visit(units, record, blocks, distances, chosen)
        if record.head.to == units.rank:
            apply(units, activity, record)
        done += 1
    return done

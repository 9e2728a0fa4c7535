"""Search by tiles: far links, made informed.

A sample is compared with the directory where it enters, and relayed to the owners of its most promising
tiles. Each owner ranks its units there by their keys, compares the best few in full, and passes the
sample on with the best unit so far. The owner of the best tile comes last, since it usually wins.
Without a directory the sample visits every tile.
"""

from typing import Any

import numpy as np

from afm_mpi.runtime.kernels import inlined, lean_kernel
from afm_mpi.runtime.simd import LANES, block_distances, lane_minimum, lesser, prefetch, splat, store
from afm_mpi.search.base import Search
from afm_mpi.search.directory import MOST_STOPS, Directory, route
from afm_mpi.search.selection import select
from afm_mpi.units.adaptation import Activity, apply, settle
from afm_mpi.units.records import SEARCH, WIN, Records, sort_records
from afm_mpi.units.strip import Strip, Units, row_distance

CANDIDATES = 4  # units compared in full, at most
CANDIDATE_MARGIN = 0.15  # of the least squared distance between keys
_EVERYWHERE = -1  # in a record's progress, which otherwise counts its stops
_CACHED_BYTES = 12 << 20


class TileSearch(Search):
    """The default recipe's search. `slack` has a value for each level of the directory, lowest first."""

    def __init__(self, strip: Strip, routed: bool, slack: np.ndarray) -> None:
        self.units = strip.units
        self.slack = slack
        self.stops = MOST_STOPS if routed else 0
        if routed:
            self.directory = Directory(strip.partition, strip.widths[0])
        self._groups = -(-strip.partition.tiles // LANES) if strip.units.keys.nbytes > _CACHED_BYTES else 0
        blocks = MOST_STOPS if routed else len(strip.units.keys) // LANES
        self._scratch = (
            np.arange(blocks, dtype=np.int32),
            np.empty(blocks * LANES, np.float32),
            np.empty(CANDIDATES if strip.widths[1] else 1, np.int32),
        )

    def launch(self, records: Records, activity: Activity) -> Records:
        if self.directory is None:
            records.heads["progress"] = _EVERYWHERE
            records.heads["to"] = 0
            return records
        route(self.directory.current(), self.slack, records)
        if self._groups and len(records.heads) > 4 * self._groups:
            # Samples that follow each other then look at the same tiles, and find them in the cache.
            records.heads["to"] = self.directory.groups(records.stops[:, 0])
            records, _ = sort_records([records], np.arange(self._groups), self._groups)
        _address(self.units, records)
        return records

    def advance(self, records: Records, activity: Activity) -> int:
        return _advance(self.units, activity, records, *self._scratch)


@inlined
def _next_owner(units: Units, records: Records, row: int) -> int:
    last = units.tile_owners[records.stops[row, 0]]
    nearest = -1
    for place in range(1, records.heads[row].progress):
        owner = units.tile_owners[records.stops[row, place]]
        if owner != last and (nearest < 0 or abs(owner - units.rank) < abs(nearest - units.rank)):
            nearest = owner
    return last if nearest < 0 else nearest


@lean_kernel
def _address(units: Units, records: Records) -> None:
    for row in range(len(records.heads)):
        records.heads[row].to = _next_owner(units, records, row)


@inlined
def _take_own_stops(units: Units, records: Records, row: int, blocks: np.ndarray) -> int:
    head = records.heads[row]
    own = left = 0
    for place in range(head.progress):
        tile = records.stops[row, place]
        block = tile - units.first_slot // LANES
        if 0 <= block < len(units.keys) // LANES:
            blocks[own] = block
            own += 1
        else:
            records.stops[row, left] = tile
            left += 1
    head.progress = left
    return own


@inlined
def _visit(
    units: Units, records: Records, row: int, blocks: np.ndarray, distances: np.ndarray, chosen: np.ndarray
) -> None:
    head: Any = records.heads[row]
    if head.progress == _EVERYWHERE:
        count, last = len(blocks), units.rank == units.tile_owners[-1]
    else:
        count = _take_own_stops(units, records, row, blocks)
        last = head.progress == 0
    lanes = splat(np.inf)
    for place in range(count):
        found = block_distances(units.keys, blocks[place], records.vectors, row * records.vectors.shape[1])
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
            distance = row_distance(
                units.rest, slot, records.vectors, row * records.vectors.shape[1] + units.keys.shape[1]
            )
        if distance < head.distance or head.slot < 0:
            head.distance, head.slot = distance, units.first_slot + slot
    if last:
        head.kind, head.to = WIN, units.tile_owners[head.slot // LANES]
    else:
        head.to = units.rank + 1 if head.progress == _EVERYWHERE else _next_owner(units, records, row)


@inlined
def _fetch_ahead(units: Units, records: Records, row: int) -> None:
    head = records.heads[row]
    size = LANES * units.keys.shape[1]
    if head.to == units.rank and head.kind == SEARCH:
        for place in range(head.progress):
            start = (records.stops[row, place] - units.first_slot // LANES) * size
            if 0 <= start < units.keys.size:
                for line in range(start, start + size, LANES):
                    prefetch(units.keys, line)


@lean_kernel
def _advance(
    units: Units,
    activity: Activity,
    records: Records,
    blocks: np.ndarray,
    distances: np.ndarray,
    chosen: np.ndarray,
) -> int:
    row = 0
    while settle(units, activity) and row < len(records.heads):
        head = records.heads[row]
        if 4 * units.keys.size > _CACHED_BYTES and row + 1 < len(records.heads):
            _fetch_ahead(units, records, row + 1)
        if head.to == units.rank and head.kind == SEARCH:
            _visit(units, records, row, blocks, distances, chosen)
        if head.to == units.rank:
            apply(units, activity, records, row)
        row += 1
    return row

"""The paper's search (its section 2.1): random exploration over far links, then greedy exploitation.

The walk's path depends on neither the sample nor the weights, so its result is the best of the units that it
visits. The rank where a sample enters therefore walks on the table of links alone, and marks those
units in the record's stops, a bit each. The record then goes from owner to owner until no mark is left.
Each greedy step marks the near and far neighbours of the best unit in the same way (equation 2).

Tiles are runs here, so a unit's slot is its number.
"""

import numpy as np

from afm_mpi.runtime.chance import random_below, random_bits
from afm_mpi.runtime.kernels import expanded, inlined, kernel, lean_kernel
from afm_mpi.runtime.simd import LANES, array_at, at_most, load, lowest_bit, splat
from afm_mpi.search.base import Search
from afm_mpi.search.far_links import draw_far_links
from afm_mpi.settings import Settings
from afm_mpi.units.adaptation import Activity, apply, settle
from afm_mpi.units.records import SEARCH, WIN, Layout, Record, address_of, record_at
from afm_mpi.units.strip import Strip, Units, row_distance

_EXPLORING = -1  # in a record's progress, which later names the unit whose neighbours are being compared
_WALKERS = 16  # walks taken side by side, since each hop must wait for the one before
_EXPLORED_AT_ONCE = 512


class WalkSearch(Search):
    """The search of `--preset paper`."""

    def __init__(self, strip: Strip, settings: Settings, seed: int) -> None:
        lattice = strip.partition.lattice
        self.units = strip.units
        self.stops = -(-lattice.units // 32)
        self._owned = len(strip.owned)
        self._hops = round(settings.exploration * lattice.units)
        self._far = draw_far_links(lattice, settings.far_links, seed)
        self._neighbours = np.hstack([lattice.neighbours(), self._far[:, :-1]])

    def launch(self, table: np.ndarray, activity: Activity) -> None:
        count, layout = len(table), activity.layout
        visited = np.zeros((count + -count % _WALKERS, 32 * self.stops), np.uint8)
        _walk(self._far, self._hops, activity.random, visited)
        layout.stops_of(table).view(np.uint8)[:] = np.packbits(visited[:count], axis=1, bitorder="little")
        _address(self.units, layout, table)

    def advance(self, addresses: np.ndarray, activity: Activity) -> int:
        for start in range(0, len(addresses), _EXPLORED_AT_ONCE):
            explorers, samples = _explorers(activity.layout, addresses[start : start + _EXPLORED_AT_ONCE])
            if len(explorers):
                _explore(self.units, activity.layout, explorers, self._scores(samples))
        return _advance(self.units, activity, addresses, self._neighbours)

    def _scores(self, samples: np.ndarray) -> np.ndarray:
        """Squared distances to all units of the strip, less each sample's own squared length."""
        weights = self.units.keys[: self._owned]
        missing = np.isnan(samples)
        if missing.any():
            samples[missing] = 0
            lengths = (~missing).astype(np.float32) @ np.square(weights).T
        else:
            lengths = np.vecdot(weights, weights)
        scores = np.full((len(samples), len(self.units.keys)), np.inf, np.float32)
        samples *= -2
        np.add(samples @ weights.T, lengths, out=scores[:, : self._owned])
        return scores


@kernel
def _walk(far: np.ndarray, hops: int, random: np.ndarray, visited: np.ndarray) -> None:
    links, choices = far.ravel(), np.uint64(far.shape[1])
    at = np.empty(_WALKERS, np.uint64)
    for first in range(0, len(visited), _WALKERS):
        seen = visited[first : first + _WALKERS]
        for walker in range(_WALKERS):
            at[walker] = random_below(random, len(far))
            seen[walker, at[walker]] = 1
        for _ in range(hops):
            for group in range(0, _WALKERS, 4):
                bits = random_bits(random) >> np.uint64(16)
                for walker in range(group, group + 4):
                    # The whole part of fraction × choices picks a link, and what is left is a new fraction.
                    bits *= choices
                    at[walker] = links[at[walker] * choices + (bits >> np.uint64(48))]
                    bits &= np.uint64((1 << 48) - 1)
                    seen[walker, at[walker]] = 1


@expanded
def _marked(layout: Layout, address: int) -> Record:
    """A record whose stops are seen as a number for each tile."""
    vector, head, stops = record_at(layout, address)
    return Record(vector, head, array_at(stops.ctypes.data, 2 * len(stops), np.uint16))


@inlined
def _next_owner(units: Units, marks: np.ndarray) -> int:
    """The owner of the next marked unit, going round from this strip; -1 if none is marked."""
    tiles, first = len(units.tile_owners), units.first_slot // LANES
    for step in range(first, first + tiles):
        tile = step - tiles if step >= tiles else step
        if marks[tile]:
            return units.tile_owners[tile]
    return -1


@lean_kernel
def _address(units: Units, layout: Layout, table: np.ndarray) -> None:
    for row in range(len(table)):
        record = _marked(layout, address_of(table, row))
        record.head.progress, record.head.to = _EXPLORING, _next_owner(units, record.stops)


@kernel
def _explorers(layout: Layout, addresses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of some records that still explore, and a copy of their samples."""
    found, samples = np.empty_like(addresses), np.empty((len(addresses), layout.width), np.float32)
    count = 0
    for address in addresses:
        record = record_at(layout, address)
        if record.head.kind == SEARCH and record.head.progress == _EXPLORING:
            found[count] = address
            for cell in range(layout.width):
                samples[count, cell] = record.vector[cell]
            count += 1
    return found[:count], samples[:count]


@lean_kernel
def _explore(units: Units, layout: Layout, addresses: np.ndarray, scores: np.ndarray) -> None:
    """Of the marked units in this strip, leave only the one with the best score marked."""
    first = units.first_slot // LANES
    for place in range(len(addresses)):
        marks = _marked(layout, addresses[place]).stops
        best, least = -1, np.float32(np.inf)
        for tile in range(len(units.keys) // LANES):
            found = load(scores, place * scores.shape[1] + tile * LANES)
            bits = np.int64(marks[first + tile]) & ~at_most(splat(least), found)
            marks[first + tile] = 0
            while bits:
                slot = tile * LANES + lowest_bit(bits)
                if scores[place, slot] < least or best < 0:
                    best, least = slot, scores[place, slot]
                bits &= bits - 1
        marks[first + best // LANES] = 1 << best % LANES


@inlined
def _visit(units: Units, record: Record, neighbours: np.ndarray) -> None:
    head, marks = record.head, record.stops
    first = units.first_slot // LANES
    for tile in range(len(units.keys) // LANES):
        bits = np.int64(marks[first + tile])
        marks[first + tile] = 0
        while bits:
            slot = tile * LANES + lowest_bit(bits)
            distance = row_distance(units.keys, slot, record.vector, 0)
            if distance < head.distance or head.slot < 0:
                head.distance, head.slot = distance, units.first_slot + slot
            bits &= bits - 1
    head.to = _next_owner(units, marks)
    if head.to < 0 and head.slot != head.progress:
        head.progress = head.slot
        for link in range(neighbours.shape[1]):
            other = neighbours[head.slot, link]
            if other >= 0:
                marks[other // LANES] |= 1 << other % LANES
        head.to = _next_owner(units, marks)
    if head.to < 0:
        head.kind, head.to = WIN, units.tile_owners[head.slot // LANES]


@lean_kernel
def _advance(units: Units, activity: Activity, addresses: np.ndarray, neighbours: np.ndarray) -> int:
    done = 0
    while settle(units, activity) and done < len(addresses):
        record = _marked(activity.layout, addresses[done])
        while record.head.to == units.rank and record.head.kind == SEARCH:
            _visit(units, record, neighbours)
        if record.head.to == units.rank:
            apply(units, activity, record)
        done += 1
    return done

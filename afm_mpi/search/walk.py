"""The paper's search (its section 2.1): random exploration over far links, then greedy exploitation.

The walk's path depends on neither the sample nor the weights, so its result is the best of the units that it
visits. The rank where a sample enters therefore walks on the table of links alone, and marks those
units in the record's stops, a bit each. The record then goes from owner to owner until no mark is left.
Each greedy step marks the near and far neighbours of the best unit in the same way (equation 2).

Tiles are runs here, so a unit's slot is its number.
"""

from typing import Any

import numpy as np

from afm_mpi.runtime.chance import random_below, random_bits
from afm_mpi.runtime.kernels import inlined, kernel, lean_kernel
from afm_mpi.runtime.simd import LANES, at_most, load, lowest_bit, splat
from afm_mpi.search.base import Search
from afm_mpi.search.far_links import draw_far_links
from afm_mpi.settings import Settings
from afm_mpi.units.adaptation import Activity, apply, settle
from afm_mpi.units.records import SEARCH, WIN, Records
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

    def launch(self, records: Records, activity: Activity) -> Records:
        count = len(records.heads)
        visited = np.zeros((count + -count % _WALKERS, 32 * self.stops), np.uint8)
        _walk(self._far, self._hops, activity.random, visited)
        records.stops.view(np.uint8)[:] = np.packbits(visited[:count], axis=1, bitorder="little")
        records.heads["progress"] = _EXPLORING
        _address(self.units, records.heads, records.stops.view(np.uint16))
        return records

    def advance(self, records: Records, activity: Activity) -> int:
        heads, marks = records.heads, records.stops.view(np.uint16)
        rows = np.flatnonzero(
            (heads["to"] == self.units.rank) & (heads["kind"] == SEARCH) & (heads["progress"] == _EXPLORING)
        )
        for start in range(0, len(rows), _EXPLORED_AT_ONCE):
            some = rows[start : start + _EXPLORED_AT_ONCE]
            _explore(self.units, records, marks, some, self._scores(records.vectors[some]))
        return _advance(self.units, activity, records, marks, self._neighbours)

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


@inlined
def _next_owner(units: Units, marks: np.ndarray, row: int) -> int:
    """The owner of the next marked unit, going round from this strip; -1 if none is marked."""
    tiles, first = len(units.tile_owners), units.first_slot // LANES
    for step in range(first, first + tiles):
        tile = step - tiles if step >= tiles else step
        if marks[row, tile]:
            return units.tile_owners[tile]
    return -1


@lean_kernel
def _address(units: Units, heads: np.ndarray, marks: np.ndarray) -> None:
    for row in range(len(heads)):
        heads[row].to = _next_owner(units, marks, row)


@lean_kernel
def _explore(units: Units, records: Records, marks: np.ndarray, rows: np.ndarray, scores: np.ndarray) -> None:
    """Of the marked units in this strip, leave only the one with the best score marked."""
    first = units.first_slot // LANES
    for place in range(len(rows)):
        best, least = -1, np.float32(np.inf)
        for tile in range(len(units.keys) // LANES):
            found = load(scores, place * scores.shape[1] + tile * LANES)
            bits = np.int64(marks[rows[place], first + tile]) & ~at_most(splat(least), found)
            marks[rows[place], first + tile] = 0
            while bits:
                slot = tile * LANES + lowest_bit(bits)
                if scores[place, slot] < least or best < 0:
                    best, least = slot, scores[place, slot]
                bits &= bits - 1
        marks[rows[place], first + best // LANES] = 1 << best % LANES


@inlined
def _visit(units: Units, records: Records, marks: np.ndarray, row: int, neighbours: np.ndarray) -> None:
    head: Any = records.heads[row]
    first = units.first_slot // LANES
    for tile in range(len(units.keys) // LANES):
        bits = np.int64(marks[row, first + tile])
        marks[row, first + tile] = 0
        while bits:
            slot = tile * LANES + lowest_bit(bits)
            distance = row_distance(units.keys, slot, records.vectors, row * records.vectors.shape[1])
            if distance < head.distance or head.slot < 0:
                head.distance, head.slot = distance, units.first_slot + slot
            bits &= bits - 1
    head.to = _next_owner(units, marks, row)
    if head.to < 0 and head.slot != head.progress:
        head.progress = head.slot
        for link in range(neighbours.shape[1]):
            other = neighbours[head.slot, link]
            if other >= 0:
                marks[row, other // LANES] |= 1 << other % LANES
        head.to = _next_owner(units, marks, row)
    if head.to < 0:
        head.kind, head.to = WIN, units.tile_owners[head.slot // LANES]


@lean_kernel
def _advance(
    units: Units, activity: Activity, records: Records, marks: np.ndarray, neighbours: np.ndarray
) -> int:
    row = 0
    while settle(units, activity) and row < len(records.heads):
        while records.heads[row].to == units.rank and records.heads[row].kind == SEARCH:
            _visit(units, records, marks, row, neighbours)
        if records.heads[row].to == units.rank:
            apply(units, activity, records, row)
        row += 1
    return row

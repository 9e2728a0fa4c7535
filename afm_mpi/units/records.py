"""Records: the samples and weight vectors that travel between units.

A record is one row of a float32 *table*: its vector, its head, and the stops that tell a search where it has
yet to look. Kernels work through lists of records' addresses, so that the tables of many messages can be
merged and sorted without being copied.

Invariants
----------
- A record is on exactly one rank or in exactly one message, until it is spent.
- Only the rank that a record is addressed `to` changes it. Others relay it.
- Whoever holds an address also holds the table that it points into.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from afm_mpi.runtime.kernels import expanded, inlined, lean_kernel
from afm_mpi.runtime.simd import LANES, aligned, array_at, load, padded, prefetch, store

SEARCH = 0  # a sample that looks for its unit; `slot` is the best so far
WIN = 1  # a sample for the unit that won it
SHARE = 2  # a sample, passed on by the winner to a near neighbour
FIRE = 3  # the weights of a unit that fired, for a near neighbour

SPENT = -1  # in `to`

HEAD = np.dtype(
    [
        ("index", np.int64),  # the sample's place in the run: it sets the rates, and names the cascade
        ("to", np.int32),
        ("kind", np.int32),
        ("slot", np.int32),
        ("distance", np.float32),  # squared, to the best unit so far
        ("progress", np.int32),  # the search's own note of how far it has come
        ("home", np.int32),  # the rank on which the cascade began
    ]
)
_HEAD_CELLS = HEAD.itemsize // 4
AHEAD = 8  # records; how early to fetch those that a loop does little with


class Layout(NamedTuple):
    """The cells of a record's vector, of its stops, and of its whole row."""

    width: int
    stops: int
    cells: int

    @classmethod
    def of(cls, width: int, stops: int) -> "Layout":
        return cls(width, stops, width + padded(_HEAD_CELLS + stops))

    def table(self, count: int) -> np.ndarray:
        """Room for some records."""
        return aligned(count, self.cells)

    def heads(self, table: np.ndarray) -> np.ndarray:
        return table[:, self.width : self.width + _HEAD_CELLS].view(HEAD)[:, 0]

    def stops_of(self, table: np.ndarray) -> np.ndarray:
        return table[:, self.width + _HEAD_CELLS :][:, : self.stops].view(np.int32)


class Record(NamedTuple):
    """Views of one record, inside a kernel."""

    vector: np.ndarray
    head: Any
    stops: np.ndarray


@expanded
def record_at(layout: Layout, address: int) -> Record:
    head = address + 4 * layout.width
    return Record(
        array_at(address, layout.width, np.float32),
        array_at(head, 1, HEAD)[0],
        array_at(head + 4 * _HEAD_CELLS, layout.stops, np.int32),
    )


@inlined
def address_of(table: np.ndarray, row: int) -> int:
    return np.int64(table.ctypes.data) + 4 * row * table.shape[1]


@inlined
def fetch_record(layout: Layout, addresses: np.ndarray, place: int) -> None:
    """Start fetching a listed record into the cache, if the list is that long; of a wide one, the ends."""
    if place < len(addresses):
        vector = record_at(layout, addresses[place]).vector
        for cell in range(0, min(layout.width, 4 * LANES), LANES):
            prefetch(vector, cell)
        for cell in range(layout.width, layout.cells, LANES):
            prefetch(vector, cell)


def addressed_to(rank: int, layout: Layout, tables: Sequence[np.ndarray]) -> np.ndarray:
    """The addresses of the records of some tables that a rank must deal with."""
    addresses, count = np.empty(sum(map(len, tables)), np.int64), 0
    for table in tables:
        count = _enlist(rank, layout.width, table, addresses, count)
    return addresses[:count]


def deal(layout: Layout, tables: Sequence[np.ndarray], bins: np.ndarray, count: int) -> list[np.ndarray]:
    """Copy the unspent records of some tables into `count` new ones, by `bins[to]`."""
    places = np.zeros(count + 1, np.int64)
    for table in tables:
        _count(layout.width, table, bins, places)
    places = places.cumsum()
    starts = places.tolist()
    dealt = layout.table(starts[-1])
    for table in tables:
        _scatter(layout.width, table, bins, places, dealt)
    return [dealt[starts[place] : starts[place + 1]] for place in range(count)]


@inlined
def _destination(width: int, table: np.ndarray, row: int) -> int:
    prefetch(table, (row + 2 * AHEAD) * table.shape[1] + width)
    return record_at(Layout(width, 0, 0), address_of(table, row)).head.to


@lean_kernel
def _enlist(rank: int, width: int, table: np.ndarray, addresses: np.ndarray, count: int) -> int:
    for row in range(len(table)):
        addresses[count] = address_of(table, row)
        count += _destination(width, table, row) == rank
    return count


@lean_kernel
def _count(width: int, table: np.ndarray, bins: np.ndarray, places: np.ndarray) -> None:
    for row in range(len(table)):
        to = _destination(width, table, row)
        places[bins[max(to, 0)] + 1] += to != SPENT


@lean_kernel
def _scatter(width: int, table: np.ndarray, bins: np.ndarray, places: np.ndarray, dealt: np.ndarray) -> None:
    cells = table.shape[1]
    for row in range(len(table)):
        to = _destination(width, table, row)
        if to != SPENT:
            place = places[bins[to]]
            places[bins[to]] += 1
            for cell in range(0, cells, LANES):
                store(dealt, place * cells + cell, load(table, row * cells + cell))

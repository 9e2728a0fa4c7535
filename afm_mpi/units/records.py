"""Records: the samples and weight vectors that travel between units, in batches.

Invariants
----------
- A record is on exactly one rank or in exactly one message, until it is spent.
- Only the rank that a record is addressed `to` changes it. Others relay it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from afm_mpi.runtime.kernels import lean_kernel
from afm_mpi.runtime.simd import aligned
from afm_mpi.units.strip import copy_row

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


class Records(NamedTuple):
    """A batch of records. `stops` tells a search where it has yet to look."""

    heads: np.ndarray
    stops: np.ndarray
    vectors: np.ndarray

    @classmethod
    def empty(cls, count: int, stops: int, width: int) -> "Records":
        return cls(np.empty(count, HEAD), np.empty((count, stops), np.int32), aligned(count, width))

    def part(self, start: int, stop: int) -> "Records":
        return Records(self.heads[start:stop], self.stops[start:stop], self.vectors[start:stop])


def sort_records(batches: Sequence[Records], bins: np.ndarray, count: int) -> tuple[Records, np.ndarray]:
    """Copy the unspent records of some batches into one, by `bins[to]`, and tell where each bin ends."""
    places = np.zeros(count + 1, np.int64)
    for batch in batches:
        _count(batch.heads, bins, places[1:])
    places = places.cumsum()
    merged = Records.empty(places[-1], batches[0].stops.shape[1], batches[0].vectors.shape[1])
    for batch in batches:
        _scatter(batch, bins, places, merged)
    return merged, places[:-1]


@lean_kernel
def _count(heads: np.ndarray, bins: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(heads)):
        if heads[row].to != SPENT:
            counts[bins[heads[row].to]] += 1


@lean_kernel
def _scatter(batch: Records, bins: np.ndarray, places: np.ndarray, merged: Records) -> None:
    for row in range(len(batch.heads)):
        if batch.heads[row].to != SPENT:
            which = bins[batch.heads[row].to]
            place = places[which]
            places[which] += 1
            merged.heads[place] = batch.heads[row]
            for stop in range(batch.stops.shape[1]):
                merged.stops[place, stop] = batch.stops[row, stop]
            copy_row(batch.vectors, row, merged.vectors, place * merged.vectors.shape[1])

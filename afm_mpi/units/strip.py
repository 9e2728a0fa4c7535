"""One rank's units, as kernels see them.

A vector, of a unit or a sample, is a *key* followed by a *rest*, each a whole number of SIMD vectors
wide. Searches rank units by their keys. With a sketch, the key holds the leading principal coordinates
and the rest all features, or nothing while the map trains on the sketch alone. Without one, the key holds
all features. Empty slots hold infinity, and so never win.
"""

from typing import NamedTuple

import numpy as np

from afm_mpi.runtime.kernels import inlined, lean_kernel
from afm_mpi.runtime.simd import LANES, aligned, gap, lane_sum, load, splat, store
from afm_mpi.units.partition import Partition


class Units(NamedTuple):
    """The arrays of a strip, by slot. Slots in `near` and in records count over the whole map."""

    rank: int
    first_slot: int
    degree: int
    keys: np.ndarray
    rest: np.ndarray
    grains: np.ndarray
    masses: np.ndarray
    near: np.ndarray
    tile_owners: np.ndarray


class Strip:
    """A rank's part of a partition. Weights are unset until `write`."""

    def __init__(
        self, partition: Partition, rank: int, key_width: int, rest_width: int, reach: float
    ) -> None:
        self.partition = partition
        self.reach = reach
        self.owned = partition.units_of(rank)
        tiles = partition.tiles_of(rank)
        first_slot, size = tiles.start * LANES, len(tiles) * LANES
        numbers = np.arange(self.owned.start, self.owned.stop, dtype=np.int32)
        self.slots = partition.slots(numbers) - np.int32(first_slot)
        neighbours = partition.lattice.neighbours(self.owned.start, self.owned.stop, reach)
        near = np.full((size, neighbours.shape[1]), -1, np.int32)
        near[self.slots] = np.where(neighbours < 0, -1, partition.slots(neighbours))
        keys, rest, grains = aligned(size, key_width), aligned(size, rest_width), np.zeros(size, np.int32)
        masses = np.ones(size, np.float32)
        empty = np.ones(size, bool)
        empty[self.slots] = False
        keys[empty] = rest[empty] = np.inf
        self.units = Units(
            rank,
            first_slot,
            partition.lattice.degree,
            keys,
            rest,
            grains,
            masses,
            near,
            partition.tile_owners,
        )

    @property
    def widths(self) -> tuple[int, int]:
        """Of the key and of the rest."""
        return self.units.keys.shape[1], self.units.rest.shape[1]

    def read(self, start: int, stop: int) -> np.ndarray:
        """A copy of the vectors of a range of this strip's units."""
        slots = self.slots[start - self.owned.start : stop - self.owned.start]
        vectors = np.empty((len(slots), sum(self.widths)), np.float32)
        _read(self.units, slots, vectors)
        return vectors

    def counters(self, start: int, stop: int) -> np.ndarray:
        """The grains and the mass of each of a range of this strip's units."""
        slots = self.slots[start - self.owned.start : stop - self.owned.start]
        return np.stack([self.units.grains[slots], self.units.masses[slots]], axis=1, dtype=np.float32)

    def write(self, start: int, vectors: np.ndarray, counters: np.ndarray | None = None) -> None:
        """Set the vectors and counters of the units from `start` on."""
        slots = self.slots[start - self.owned.start :][: len(vectors)]
        if counters is not None:
            self.units.grains[slots], self.units.masses[slots] = counters.T
        self.units.keys[slots] = vectors[:, : self.widths[0]]
        self.units.rest[slots] = vectors[:, self.widths[0] :]


@inlined
def copy_row(source: np.ndarray, row: int, target: np.ndarray, place: int) -> None:
    """Copy a row of a matrix to a place in another array."""
    width = source.shape[1]
    for column in range(0, width, LANES):
        store(target, place + column, load(source, row * width + column))


@inlined
def copy_unit(units: Units, slot: int, vector: np.ndarray) -> None:
    """Copy the vector in one of the strip's slots."""
    copy_row(units.keys, slot, vector, 0)
    copy_row(units.rest, slot, vector, units.keys.shape[1])


@inlined
def row_distance(table: np.ndarray, row: int, samples: np.ndarray, place: int) -> np.float32:
    """Squared distance from the sample at a place to a row, over the sample's present values."""
    width = table.shape[1]
    even = odd = splat(0.0)
    for column in range(0, width, LANES):
        difference = gap(load(samples, place + column), load(table, row * width + column))
        even, odd = odd, even + difference * difference  # two sums, so that additions overlap
    return lane_sum(even + odd)


@lean_kernel
def _read(units: Units, slots: np.ndarray, vectors: np.ndarray) -> None:
    for row in range(len(slots)):
        copy_unit(units, slots[row], vectors[row])

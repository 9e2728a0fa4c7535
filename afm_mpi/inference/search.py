"""The exact search of a whole map, which is read in slabs if a rank cannot hold it."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from afm_mpi.data.rows import ranges
from afm_mpi.data.source import Source
from afm_mpi.inference.frame import Frame
from afm_mpi.inference.tree import NOBODY, Nearest, Tree
from afm_mpi.lattice import Lattice
from afm_mpi.mapfile import Map
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import root_first
from afm_mpi.space import Space

SPARE_BYTES = 48 << 20  # for a slab and its index, beyond twice a rank's share of the weights
BLOCK_BYTES = 16 << 20

_MOST_BLOCK_ROWS = 1 << 17
_SOFTNESS = 0.3  # for votes and imputation; both change little from 0.2 to 0.4
_BAND_ROWS = 16  # the height of a tile of tiles


def own_range(node: Node, count: int) -> tuple[int, int]:
    """This rank's even part of so many things."""
    return count * node.rank // node.size, count * (node.rank + 1) // node.size


def share(node: Node, count: int, step: int) -> list[tuple[int, int]]:
    """This rank's part of so many things, in ranges of at most `step`."""
    first, last = own_range(node, count)
    return [(start, min(start + step, last)) for start in range(first, last, step)]


class Matches(NamedTuple):
    """The best units of some samples, nearest first, and their distances; -1 and NaN where there is none."""

    units: np.ndarray
    distances: np.ndarray

    def closeness(self) -> np.ndarray:
        """1 for the best unit, and less the more a unit's squared distance exceeds the best's."""
        least = self.distances[:, :1]
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            return np.where(
                self.distances == least, 1.0, np.exp((1 - (self.distances / least) ** 2) / _SOFTNESS)
            )


def whole_distances(samples: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Distances as they would be if each missing feature were as far off as the present ones."""
    if not np.isnan(np.vdot(samples, samples)):
        return distances
    present = np.count_nonzero(samples == samples, axis=1)
    return distances * np.sqrt(samples.shape[1] / np.maximum(present, 1))


class Searcher:
    """Finds best units as a float64 search of every unit would, with ties to the lowest unit.

    Parameters
    ----------
    shares
        Into how many shares the map counts as cut. A map in a file is read in slabs that take,
        with their index, at most two shares and `SPARE_BYTES`. A map in memory is one slab.
    """

    def __init__(self, som: Map, shares: int = 1) -> None:
        self.som = som
        self.dtype = np.dtype(np.float64) if som.space.cosine else som.weights.dtype
        lattice = som.lattice
        held = lattice.units
        if not isinstance(som.weights, np.ndarray):
            allowed = 2 * som.weights.nbytes // shares + SPARE_BYTES
            held = min(held, max(1, allowed // (som.features * (self.dtype.itemsize + 5) + 32)))
        band = held if held == lattice.units else min(held, _BAND_ROWS * lattice.columns)
        band = band // lattice.columns * lattice.columns or band
        bands = [(start, min(start + band, lattice.units)) for start in range(0, lattice.units, band)]
        count = math.ceil(len(bands) / (held // band))
        # Dealt out in turn, so that the first slab covers the map and gives good bounds for the rest.
        self._slabs = [bands[first::count] for first in range(count)]
        self._columns = min(band, lattice.columns)
        self._held: tuple[int, Tree] | None = None
        self._frame: Frame | None = None

    @property
    def frame(self) -> Frame:
        """The same on every rank."""
        return self._frame or self._tree(0).frame

    def points(self, rows: np.ndarray) -> np.ndarray:
        """Rows as the frame takes them. It can scale them itself, but not make them of unit length."""
        if not self.som.space.cosine:
            return rows
        points = np.empty(rows.shape)
        for start, stop in ranges(len(rows), 16 * rows.shape[1]):  # small enough for the cache
            points[start:stop] = self.som.space.enter(rows[start:stop])
        if np.isnan(np.vdot(points, points)):
            raise InputError("the cosine metric takes no missing values")
        return points

    def slabs(self) -> Iterator[Tree]:
        """Every slab, starting with the one that is held. Keep none while asking for the next."""
        first = self._held[0] if self._held else 0
        for step in range(len(self._slabs)):
            yield self._tree((first + step) % len(self._slabs))

    def release(self) -> None:
        """Free the slab that is held, and its index."""
        self._held = None

    def check_features(self, source: Source) -> None:
        if source.features != self.som.features:
            raise InputError(
                f"{source.name} has {source.features} features, but the map has {self.som.features}"
            )

    def blocks(self, node: Node, source: Source) -> list[tuple[int, int]]:
        """This rank's share of the rows, in ranges that are searched at once."""
        self.check_features(source)
        # A block draws the whole map through the cache, or from the file, so it grows with the map.
        allowed = min(len(self._slabs), 2) * min(max(self.som.weights.nbytes, BLOCK_BYTES // 4), BLOCK_BYTES)
        row_bytes = source.features * max(source.dtype.itemsize, self.dtype.itemsize)
        step = min(max(1, allowed // row_bytes), _MOST_BLOCK_ROWS)
        return share(node, source.rows, step)

    async def warm_up(self, node: Node, source: Source) -> None:
        """Have one rank compile the kernels, and the others load them. All ranks call this."""
        if node.size > 1:
            rows = np.ones((1, 1), source.dtype)
            tiny = Map(
                Lattice(1, 1),
                np.ones((1, 1, 1), self.som.weights.dtype),
                Space.plain(1, self.som.space.metric),
            )
            await root_first(node, lambda: Searcher(tiny).search(node, rows))

    async def search(self, node: Node, samples: np.ndarray, count: int = 1) -> Matches:
        """The `count` best units of each sample, or as many as the map has."""
        points = self.points(samples)
        points = points.astype(np.result_type(points, self.dtype), copy=False)  # one kernel fewer to compile
        nearest = Nearest.unknown(len(samples), min(count, self.som.lattice.units))
        for tree in self.slabs():
            await tree.search(node, points, nearest)
            del tree
        none = nearest.ids == NOBODY
        distances = np.sqrt(nearest.squares) * self.frame.unit
        return Matches(np.where(none, -1, nearest.ids), np.where(none, np.nan, distances))

    def _tree(self, slab: int) -> Tree:
        if self._held is None or self._held[0] != slab:
            self.release()
            ids = np.concatenate([np.arange(*band) for band in self._slabs[slab]])
            points = self._read(self._slabs[slab], len(ids))
            if self._frame is None:
                scale = np.ones(self.som.features) if self.som.space.cosine else self.som.space.scale
                self._frame = Frame.fit(points, scale, self.som.lattice.units)
            self._held = slab, Tree(self._frame, points, ids, self._columns)
        return self._held[1]

    def _read(self, bands: list[tuple[int, int]], units: int) -> np.ndarray:
        som = self.som
        if isinstance(som.weights, np.ndarray):
            return np.require(self.points(som.unit_weights(0, units)), requirements=["C", "A", "W"])
        points, filled = np.empty((units, som.features), self.dtype), 0
        for first, last in bands:
            for start, stop in ranges(last - first, som.features):
                points[filled + start : filled + stop] = self.points(
                    som.unit_weights(first + start, first + stop)
                )
            filled += last - first
        return points

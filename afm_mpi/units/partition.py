"""Which rank owns which units, and where in memory they lie.

Units are stored in tiles of 16 slots, so that one vector instruction serves a tile. A tile is a small
block of the lattice or, where strips are too thin for that, a run of units. Tiles are numbered like
units, in row-major order, and no tile crosses a strip. A tile on the edge may have empty slots.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from afm_mpi.lattice import Lattice
from afm_mpi.runtime.simd import LANES


@dataclass(frozen=True, eq=False)
class Partition:
    """A lattice, cut into strips for ranks 0 to `owners` − 1.

    Attributes
    ----------
    height
        Rows of a tile; 1 for runs, in which a unit's slot is its own number.
    tile_cuts
        Rank r owns the tiles from `tile_cuts[r]` up to `tile_cuts[r + 1]`; never none.
    """

    lattice: Lattice
    height: int
    tile_cuts: np.ndarray

    @classmethod
    def cut(cls, lattice: Lattice, shares: np.ndarray, runs: bool = False) -> "Partition":
        """Give the first ranks strips in proportion to their shares, as far as the map has tiles."""
        owners = min(len(shares), -(-lattice.units // LANES))
        height, pieces, tiles_a_piece = 1, -(-lattice.units // LANES), 1
        for tall in () if runs else (4, 2):
            bands, wide = -(-lattice.rows // tall), LANES // tall
            even = bands % owners == 0 or bands >= 2 * owners
            if even and lattice.rows >= tall and lattice.columns >= wide:
                height, pieces, tiles_a_piece = tall, bands, -(-lattice.columns // wide)
                break
        edges = np.append(0, np.cumsum(shares[:owners])) / shares[:owners].sum()
        order = np.arange(owners + 1)
        spare = np.clip(np.floor(edges * pieces + 0.499).astype(np.int64) - order, 0, pieces - owners)
        return cls(lattice, height, (np.maximum.accumulate(spare) + order) * tiles_a_piece)

    @property
    def owners(self) -> int:
        return len(self.tile_cuts) - 1

    @property
    def tiles(self) -> int:
        return int(self.tile_cuts[-1])

    @cached_property
    def tile_owners(self) -> np.ndarray:
        return np.repeat(np.arange(self.owners, dtype=np.int32), np.diff(self.tile_cuts))

    @cached_property
    def unit_cuts(self) -> np.ndarray:
        """Like `tile_cuts`, in units."""
        return np.minimum(self.corners(self.tile_cuts), self.lattice.units)

    def tiles_of(self, rank: int) -> range:
        return range(self.tile_cuts[min(rank, self.owners)], self.tile_cuts[min(rank + 1, self.owners)])

    def units_of(self, rank: int) -> range:
        return range(self.unit_cuts[min(rank, self.owners)], self.unit_cuts[min(rank + 1, self.owners)])

    def corners(self, tiles: np.ndarray) -> np.ndarray:
        """The first unit of each tile."""
        if self.height == 1:
            return tiles * LANES
        band, across = np.divmod(tiles, self._tiles_a_band)
        return band * self.height * self.lattice.columns + across * (LANES // self.height)

    def slots(self, units: np.ndarray) -> np.ndarray:
        """The slots of units, counted over the whole map."""
        if self.height == 1:
            return units
        wide = LANES // self.height
        row, column = np.divmod(units, self.lattice.columns)
        tile = row // self.height * self._tiles_a_band + column // wide
        return tile * LANES + row % self.height * wide + column % wide

    @property
    def _tiles_a_band(self) -> int:
        return -(-self.lattice.columns * self.height // LANES)

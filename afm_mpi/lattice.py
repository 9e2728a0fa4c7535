"""The geometry of a map. Units are numbered in row-major order, from 0."""

import math
from dataclasses import dataclass

import numpy as np

ROW_PITCH = math.sqrt(3) / 2  # of a hexagonal lattice, whose odd rows sit half a unit to the right


@dataclass(frozen=True)
class Lattice:
    """Rows and columns of units, square or hexagonal, with edges or on a torus."""

    rows: int
    columns: int
    hexagonal: bool = False
    toroidal: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def units(self) -> int:
        return self.rows * self.columns

    @property
    def degree(self) -> int:
        """Near links of a unit away from the edges."""
        return 6 if self.hexagonal else 4

    def neighbours(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """The near neighbours of a range of units: int32, (units, degree), and -1 where there is none."""
        units = np.arange(start, self.units if stop is None else stop, dtype=np.int32)
        row, column = np.divmod(units, np.int32(self.columns))
        steps: list[tuple[int, int | np.ndarray]] = [(0, -1), (0, 1), (-1, 0), (1, 0)]
        if self.hexagonal:
            aside = 2 * (row & 1) - 1
            steps += [(-1, aside), (1, aside)]
        table = np.empty((len(units), self.degree), np.int32)
        for link, (down, right) in enumerate(steps):
            to_row, to_column = row + down, column + right
            if self.toroidal:
                other = to_row % self.rows * self.columns + to_column % self.columns
                # Round a side of one or two units, a link would be a loop or a repeat.
                exists = (other != units) & (table[:, :link] != other[:, None]).all(axis=1)
            else:
                other = to_row * self.columns + to_column
                exists = (to_row >= 0) & (to_row < self.rows) & (to_column >= 0) & (to_column < self.columns)
            table[:, link] = np.where(exists, other, -1)
        return table

    def positions(self, units: np.ndarray | None = None) -> np.ndarray:
        """Where units lie in the plane, as (down, right). Near neighbours are 1 apart."""
        row, column = np.divmod(np.arange(self.units) if units is None else units, self.columns)
        if self.hexagonal:
            return np.stack([row * ROW_PITCH, column + 0.5 * (row & 1)], axis=-1)
        return np.stack([row, column], axis=-1).astype(np.float64)

    def separation(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The straight distance between pairs of units, by the shortest way round a torus."""
        offset = np.abs(self.positions(first) - self.positions(second))
        if self.toroidal:
            extent = np.array([self.rows * (ROW_PITCH if self.hexagonal else 1.0), self.columns])
            offset = np.minimum(offset, extent - offset)
        return np.hypot(offset[..., 0], offset[..., 1])

    def adjacent(self, first: np.ndarray, second: np.ndarray, diagonals: bool = False) -> np.ndarray:
        """Whether pairs of units are near neighbours, or the same. A hexagonal lattice has no diagonals."""
        return self.separation(first, second) < (1.5 if diagonals else 1.1)

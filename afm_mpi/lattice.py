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

    def neighbours(self, start: int = 0, stop: int | None = None, reach: float = 1.0) -> np.ndarray:
        """The units within `reach` of each of a range of units, by default its near neighbours.

        The table is int32, has a column for each of `steps(reach)`, and -1 where there is no unit.
        """
        units = np.arange(start, self.units if stop is None else stop, dtype=np.int32)
        row, column = np.divmod(units, np.int32(self.columns))
        steps = self.steps(reach)
        table = np.empty((len(units), len(steps)), np.int32)
        for link, (down, right) in enumerate(steps):
            to_row = row + int(down)
            to_column = column + (int(right - 0.5) + (row & 1) if right % 1 else int(right))
            if self.toroidal:
                other = to_row % self.rows * self.columns + to_column % self.columns
                # Round a short side, a link would be a loop or a repeat.
                exists = (other != units) & (table[:, :link] != other[:, None]).all(axis=1)
            else:
                other = to_row * self.columns + to_column
                exists = (to_row >= 0) & (to_row < self.rows) & (to_column >= 0) & (to_column < self.columns)
            table[:, link] = np.where(exists, other, -1)
        return table

    def steps(self, reach: float = 1.0) -> dict[tuple[int, float], float]:
        """The length of each step (rows down, units right) within `reach`, the shortest first."""
        pitch, shift = (ROW_PITCH, 0.5) if self.hexagonal else (1.0, 0.0)
        span = range(-int(reach) - 1, int(reach) + 2)
        steps = [(down, right + shift * (down & 1)) for down in span for right in span]
        lengths = {step: round(math.hypot(step[0] * pitch, step[1]), 9) for step in steps}
        order = sorted(steps, key=lambda step: (lengths[step], abs(step[0])))
        return {step: lengths[step] for step in order if 0 < lengths[step] <= reach}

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

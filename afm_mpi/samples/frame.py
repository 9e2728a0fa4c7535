"""The float32 coordinates in which the map trains.

Rows are centred and scaled in float64 before they are narrowed, so that neither a large offset nor
a tiny or huge scale costs accuracy. Under the cosine metric they have unit length instead.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from afm_mpi.runtime.kernels import lean_kernel
from afm_mpi.runtime.simd import LANES, aligned, padded, prefetch
from afm_mpi.space import Space

_PROJECTED_CELLS = 1 << 17  # at a time, so that they stay in the cache


@dataclass(frozen=True, eq=False)
class Frame:
    """A row x has the coordinates (x − centre) × factor, padded with zeros to whole SIMD vectors.

    Attributes
    ----------
    gaps
        Whether any value is missing.
    axes, base
        The sketch, if there is one: coordinates z have the key z · axes, and a key stands for the
        coordinates base + axes · key.
    """

    space: Space
    centre: np.ndarray
    factor: np.ndarray
    gaps: bool
    axes: np.ndarray | None = None
    base: np.ndarray | None = None

    @cached_property
    def width(self) -> int:
        return padded(len(self.centre))

    @property
    def unit(self) -> float:
        """The length, in coordinates, of a distance of 1 in the space."""
        return 1.0 if self.space.cosine else float(self.factor[0] * self.space.scale[0])

    def widths(self, whole: bool) -> tuple[int, int]:
        """Of key and rest, for vectors that are whole or else only a sketch."""
        return (self.width, 0) if self.axes is None else (self.axes.shape[1], self.width if whole else 0)

    def place(self, values: np.ndarray, rows: np.ndarray, vectors: np.ndarray, first: int = 0) -> None:
        """Write the coordinates of some rows into `vectors`, from column `first` on."""
        _place(values, rows, self.centre, self.factor, self.space.cosine, vectors, first)

    def coordinates(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The coordinates of some rows."""
        coordinates = aligned(len(rows), self.width)
        self.place(values, rows, coordinates)
        return coordinates

    def keys(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The sketches of some rows."""
        keys = aligned(len(rows), self.widths(False)[0])
        step = max(64, _PROJECTED_CELLS // self.width)
        buffer = aligned(step, self.width)
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            self.place(values, some, buffer)
            self.project(buffer[: len(some)], keys[start : start + step])
        return keys

    def project(self, coordinates: np.ndarray, keys: np.ndarray) -> None:
        """Write the sketches of coordinates, which may be changed, into `keys`."""
        assert self.axes is not None
        if self.gaps:
            fill_gaps(coordinates, len(self.centre))
        np.matmul(coordinates, self.axes, out=keys)

    def with_keys(self, coordinates: np.ndarray) -> np.ndarray:
        """Whole vectors for units with these coordinates."""
        return coordinates if self.axes is None else np.hstack([coordinates @ self.axes, coordinates])

    def lift(self, keys: np.ndarray, coordinates: np.ndarray) -> None:
        """Write the coordinates that sketches stand for."""
        assert self.axes is not None
        np.matmul(keys, self.axes.T, out=coordinates)
        coordinates += self.base

    def leave(self, coordinates: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> None:
        """Write some rows of coordinates into `weights`, in the data's own units."""
        _leave(coordinates, rows, self.centre, self.space.scale / self.unit, weights)


@lean_kernel
def _place(
    values: np.ndarray,
    rows: np.ndarray,
    centre: np.ndarray,
    factor: np.ndarray,
    cosine: bool,
    vectors: np.ndarray,
    first: int,
) -> None:
    features = values.shape[1]
    for row in range(len(rows)):
        ahead = rows[min(row + (2 if features > 128 else 12), len(rows) - 1)] * features
        for line in range(ahead, ahead + features, 64 // values.itemsize):
            prefetch(values, line)
        source, target = values[rows[row]], vectors[row, first:]
        shrink = 1.0
        if cosine:
            squares = 0.0
            for feature in range(features):
                squares += ((source[feature] - centre[feature]) * factor[feature]) ** 2
            shrink = 1 / np.sqrt(squares) if squares > 0 else 0.0
        for feature in range(features):
            target[feature] = (source[feature] - centre[feature]) * factor[feature] * shrink
        for feature in range(features, features + -features % LANES):
            target[feature] = 0


@lean_kernel
def fill_gaps(coordinates: np.ndarray, features: int) -> None:
    """Put missing values at the centre and stretch the others, so that projections are unbiased."""
    for row in range(len(coordinates)):
        present = 0
        for feature in range(features):
            present += not np.isnan(coordinates[row, feature])
        stretch = np.float32(features / max(present, 1))
        for feature in range(features):
            value = coordinates[row, feature]
            coordinates[row, feature] = np.float32(0) if np.isnan(value) else value * stretch


@lean_kernel
def _leave(
    coordinates: np.ndarray, rows: np.ndarray, centre: np.ndarray, scale: np.ndarray, weights: np.ndarray
) -> None:
    for row in range(len(rows)):
        source = coordinates[rows[row]]
        for feature in range(weights.shape[1]):
            weights[row, feature] = source[feature] * scale[feature] + centre[feature]

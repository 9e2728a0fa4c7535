"""An endless, well-shuffled stream of one rank's samples.

Rows come without replacement, window by window, each as often as its weight says. The order follows from
the seed, the rank and the number of the window, so that `position` is all that a checkpoint needs.
"""

import numpy as np

from afm_mpi.runtime.kernels import lean_kernel
from afm_mpi.runtime.simd import prefetch
from afm_mpi.samples.frame import Frame
from afm_mpi.samples.share import Share, Window
from afm_mpi.samples.survey import row_weights
from afm_mpi.units.strip import copy_row

_LEAST_DRAWS = 4096  # a tiny share is shuffled for several epochs at once


class Feed:
    """Draws from a share. `mass` is the sum of its sample weights."""

    def __init__(self, share: Share, frame: Frame, mass: float, position: tuple[int, int] = (0, 0)) -> None:
        self.share = share
        self.frame = frame
        self._row_mass = mass / max(1, int((share.block_owners == share.rank).sum()) * share.block_rows)
        self._number, self._drawn = position
        self._window: Window | None = None
        self._order: np.ndarray | None = None
        self._keys: np.ndarray | None = None

    @property
    def position(self) -> tuple[int, int]:
        """The number of the window, and how many of its draws are used."""
        return self._number, self._drawn

    def fill(self, vectors: np.ndarray, width: int) -> None:
        """Write the next samples into the first `width` columns, which tell if they are whole or sketches."""
        while len(vectors):
            if self._order is None:
                self._open()
            assert self._order is not None and self._window is not None
            chosen = self._order[self._drawn : self._drawn + len(vectors)]
            if self._keys is not None:
                _copy_rows(self._keys, chosen, vectors)
            if self._keys is None or width > self._keys.shape[1]:
                rows = self._window.places[chosen]
                self.frame.place(self._window.values, rows, vectors, width - self.frame.width)
            vectors = vectors[len(chosen) :]
            self._drawn += len(chosen)
            if self._drawn >= len(self._order):
                self._number, self._drawn, self._order = self._number + 1, 0, None

    def prepare(self) -> None:
        """Read and sketch the first window now, as the other ranks do, and not while they wait."""
        if self.share.windows:
            self._open()

    def _open(self) -> None:
        if self._window is None or self.share.windows > 1:
            self._window = self._keys = None
            self._window = self.share.window(self._number)
            if self.frame.axes is not None:
                self._keys = self.frame.keys(self._window.values, self._window.places)
        random = np.random.default_rng([self.share.seed, self.share.rank, self._number, 1])
        rows, weights = len(self._window.places), row_weights(self._window, self.frame)
        epochs = -(-_LEAST_DRAWS // rows) if self.share.windows == 1 else 1
        if weights is None:
            order = np.tile(np.arange(rows), (epochs, 1))
        else:
            # Evenly spaced draws along the summed weights: each row comes within one of its due.
            ends = np.cumsum(weights)
            due = ends[-1] / self._row_mass if self.share.windows > 1 else rows * epochs
            order = np.searchsorted(ends / (ends[-1] or 1) * due, np.arange(random.random(), due), "right")[
                None
            ]
        self._order = random.permuted(order, axis=1, out=order).ravel()


@lean_kernel
def _copy_rows(table: np.ndarray, rows: np.ndarray, vectors: np.ndarray) -> None:
    width = table.shape[1]
    for row in range(len(rows)):
        ahead = rows[min(row + 8, len(rows) - 1)] * width
        for line in range(ahead, ahead + width, 16):
            prefetch(table, line)
        copy_row(table, rows[row], vectors, row * vectors.shape[1])

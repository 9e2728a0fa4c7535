"""The rows that one rank draws its samples from.

The source is cut into small blocks, which are dealt out evenly along the file, so that every share is a
fair sample even of sorted rows. A share too large to hold is read in windows, each of which again takes
blocks from all over the file.
"""

from typing import NamedTuple

import numpy as np

from afm_mpi.data.source import Source

GOLDEN = (5**0.5 - 1) / 2  # its multiples, less their whole parts, spread more evenly than any others

_BLOCK_CELLS = 1 << 14
_LEAST_BLOCKS, _MOST_BLOCKS = 64, 1 << 20  # a rank; in all
_HELD_BYTES = 200 << 20  # a share up to this size is read once
_WINDOW_BYTES = 48 << 20


class Window(NamedTuple):
    """Some rows of a share: row i is `values[places[i]]`, and lies in block `blocks[i]` of the source."""

    values: np.ndarray
    places: np.ndarray
    blocks: np.ndarray
    weights: np.ndarray | None


def held_bytes(source: Source, fraction: float) -> int:
    """The most bytes of rows that a rank with this fraction of the source holds at a time."""
    size = int(source.rows * fraction) * _row_bytes(source)
    return size if size <= (_WINDOW_BYTES if source.sparse else _HELD_BYTES) else _WINDOW_BYTES


def _row_bytes(source: Source) -> int:
    # With its indices, which outweigh a narrow row; and a view costs only the keys made from it.
    return source.features * (4 if source.in_memory else source.dtype.itemsize) + 32


class Share:
    """One rank's blocks, when ranks take the given fractions of the source."""

    def __init__(self, source: Source, rank: int, fractions: np.ndarray, seed: int) -> None:
        self.source = source
        self.rank = rank
        self.seed = seed
        self.block_rows = max(
            min(_BLOCK_CELLS // source.features, source.rows // (_LEAST_BLOCKS * len(fractions))),
            -(-source.rows // _MOST_BLOCKS),
        )
        places = np.arange(-(-source.rows // self.block_rows)) * GOLDEN % 1
        self.block_owners = np.searchsorted(np.cumsum(fractions)[:-1], places, side="right")
        self._blocks = np.flatnonzero(self.block_owners == rank)
        held = max(1, held_bytes(source, fractions[rank]))
        wanted = -(-int(source.rows * fractions[rank]) * _row_bytes(source) // held)
        self.windows = min(max(1, wanted), len(self._blocks))
        self._held: tuple[tuple[int, int], Window] | None = None

    def window(self, number: int) -> Window:
        """The rows of a window. Each run of `windows` numbers covers the share once, dealt anew."""
        key = divmod(number, self.windows) if self.windows > 1 else (0, 0)
        if self._held is None or self._held[0] != key:
            self._held = None  # let go of the last before reading the next
            self._held = key, self._read(self._deal(*key))
        return self._held[1]

    def _deal(self, lap: int, turn: int) -> np.ndarray:
        if self.windows == 1:
            return self._blocks
        starts = np.arange(0, len(self._blocks), self.windows)
        shifts = np.random.default_rng([self.seed, self.rank, lap]).integers(self.windows, size=len(starts))
        chosen = starts + (shifts + turn) % self.windows
        return self._blocks[chosen[chosen < len(self._blocks)]]

    def _read(self, blocks: np.ndarray) -> Window:
        source = self.source
        rows = (blocks[:, None] * self.block_rows + np.arange(self.block_rows)).ravel()
        rows = rows[rows < source.rows]
        breaks = np.flatnonzero(np.diff(rows) != 1) + 1
        runs = list(zip(rows[np.append(0, breaks)], rows[np.append(breaks - 1, -1)] + 1, strict=True))
        weights = np.concatenate([source.sample_weights(*run) for run in runs]) if source.weighted else None
        if source.in_memory:
            return Window(source.read(0, source.rows, checked=False), rows, rows // self.block_rows, weights)
        values = np.empty((len(rows), source.features), source.dtype)
        filled, most = 0, 64 * self.block_rows
        for first, last in runs:
            for start in range(first, last, most):
                piece = source.read(start, min(start + most, last), checked=False)
                values[filled : filled + len(piece)] = piece
                filled += len(piece)
        return Window(values, np.arange(len(rows)), rows // self.block_rows, weights)

"""Arrays that are read by ranges of rows, wherever they are kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

BLOCK_BYTES = 4 << 20


class Rows(Protocol):
    """What an ndarray, an h5py dataset and a SciPy CSR matrix have in common."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, rows: slice, /) -> Any: ...


def ranges(rows: int, columns: int = 1) -> list[tuple[int, int]]:
    """Cut a table into ranges of rows that are small enough to hold."""
    step = max(1, BLOCK_BYTES // (8 * max(columns, 1)))
    return [(start, min(start + step, rows)) for start in range(0, rows, step)]


def float_type(*stored: np.dtype) -> np.dtype:
    """Return float32 if it holds every value of the stored types exactly, or else float64."""
    narrow = all(np.can_cast(dtype, np.float32) for dtype in stored)
    return np.dtype(np.float32 if narrow else np.float64)


@dataclass(frozen=True)
class Densified:
    """A CSR matrix, made dense only for the rows that are asked for."""

    matrix: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return self.matrix.shape

    @property
    def dtype(self) -> np.dtype:
        return self.matrix.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.matrix[rows].toarray()


class Stacked:
    """Arrays with the same columns, one below the other."""

    def __init__(self, parts: Sequence[Rows]) -> None:
        self.parts = parts
        self.edges = np.cumsum([0] + [part.shape[0] for part in parts])
        self.shape = (int(self.edges[-1]), *parts[0].shape[1:])
        self.dtype = np.result_type(*{part.dtype for part in parts})

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(self.shape[0])
        block = np.empty((max(stop - start, 0), *self.shape[1:]), self.dtype)
        position = start
        while position < stop:
            index = int(np.searchsorted(self.edges, position, side="right")) - 1
            first, end = int(self.edges[index]), min(stop, int(self.edges[index + 1]))
            piece = self.parts[index][position - first : end - first]
            if end - position == len(block):
                return np.asarray(piece, self.dtype)
            block[position - start : end - start] = piece
            position = end
        return block

"""Arrays that are read by ranges of rows, wherever they are kept."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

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

    def __init__(self, parts: Sequence[Rows], dtype: DTypeLike | None = None) -> None:
        self.parts = parts
        self.edges = [0, *accumulate(part.shape[0] for part in parts)]
        self.shape = (self.edges[-1], *parts[0].shape[1:])
        self.dtype = np.dtype(dtype) if dtype else np.result_type(*{part.dtype for part in parts})

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(self.shape[0])
        block = np.empty((max(stop - start, 0), *self.shape[1:]), self.dtype)
        position = start
        while position < stop:
            index = bisect_right(self.edges, position) - 1
            first, end = self.edges[index], min(stop, self.edges[index + 1])
            piece = self.parts[index][position - first : end - first]
            if end - position == len(block):
                return np.asarray(piece, self.dtype)
            block[position - start : end - start] = piece
            position = end
        return block


class Beside:
    """Arrays with the same rows, side by side."""

    def __init__(self, parts: Sequence[Rows]) -> None:
        self.parts = parts
        self.shape = (parts[0].shape[0], sum(part.shape[1] for part in parts))
        self.dtype = np.result_type(*{part.dtype for part in parts})

    def __getitem__(self, rows: slice) -> np.ndarray:
        blocks = [part[rows] for part in self.parts]
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)


class Selected:
    """Some columns of an array, or some fields of an array of records."""

    def __init__(self, whole: Rows, columns: Sequence[int]) -> None:
        self.whole = whole
        self.columns = np.array(columns, np.intp)
        self.shape = (whole.shape[0], len(columns))
        self.dtype = np.result_type(*(column_type(whole, column) for column in columns))

    def __getitem__(self, rows: slice) -> np.ndarray:
        block = self.whole[rows]
        if not block.dtype.names:
            return block.take(self.columns, axis=1)
        return np.hstack([block[block.dtype.names[column]] for column in self.columns], dtype=self.dtype)


def column_type(rows: Rows, column: int) -> np.dtype:
    return rows.dtype[column] if rows.dtype.names else rows.dtype

"""Arrays in files, read a range of rows at a time. Nothing is mapped, so no file counts as memory."""

import io
import math
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from afm_mpi.data.cells import unescaped
from afm_mpi.data.labels import codes_of
from afm_mpi.data.rows import Rows
from afm_mpi.runtime.errors import InputError

MOST_OPEN_FILES = 64


class Files:
    """The files that a rank has open. There may be thousands of shards, so the stalest is closed."""

    def __init__(self) -> None:
        self.unnamed: dict[str, Any] = {}
        self._handles: dict[tuple[str, Callable[[str], Any]], Any] = {}

    def get(self, path: str, opener: Callable[[str], Any]) -> Any:
        if path in self.unnamed:
            return self.unnamed[path]
        handle = self._handles.pop((path, opener), None) or opener(path)
        self._handles[path, opener] = handle
        if len(self._handles) > MOST_OPEN_FILES:
            self._handles.pop(next(iter(self._handles))).close()
        return handle

    def close(self) -> None:
        while self._handles:
            self._handles.popitem()[1].close()

    def pack(self, description: Any) -> np.ndarray:
        """Turn objects that read through these files into bytes, for the other ranks of this job."""
        buffer = io.BytesIO()
        pickler = pickle.Pickler(buffer)
        pickler.persistent_id = lambda value: "files" if value is self else None  # type: ignore[method-assign]
        pickler.dump(description)
        return np.frombuffer(buffer.getbuffer(), np.uint8)

    def unpack(self, packed: np.ndarray) -> Any:
        """Rebuild what another rank has packed, to read through these files."""
        unpickler = pickle.Unpickler(io.BytesIO(packed.tobytes()))
        unpickler.persistent_load = lambda name: self  # type: ignore[method-assign]
        return unpickler.load()


def _open_binary(path: str) -> io.BufferedReader:
    try:
        return open(path, "rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; every rank must be able to read it") from error


@dataclass(frozen=True)
class Binary:
    """A plain array at an offset in a file."""

    files: Files
    path: str
    offset: int
    dtype: np.dtype
    shape: tuple[int, ...]
    fortran: bool = False

    def __getitem__(self, rows: slice) -> np.ndarray:
        wanted = range(self.shape[0])[rows]
        if self.fortran:
            block = np.empty((math.prod(self.shape[1:]), len(wanted)), self.dtype)
            for column, values in enumerate(block):
                self._fill(values, column * self.shape[0] + wanted.start)
            return block.reshape(*self.shape[:0:-1], len(wanted)).T
        block = np.empty((len(wanted), *self.shape[1:]), self.dtype)
        self._fill(block, wanted.start * math.prod(self.shape[1:]))
        return block

    def _fill(self, block: np.ndarray, first_item: int) -> None:
        file = self.files.get(self.path, _open_binary)
        file.seek(self.offset + first_item * self.dtype.itemsize)
        if file.readinto(block.reshape(-1).view(np.uint8)) != block.nbytes:
            raise InputError(f"{self.path} has been cut short while in use")


class Flattened:
    """An array of any number of axes as a table: an image is one row, a vector one column."""

    def __init__(self, array: Rows) -> None:
        self.array = array
        self.shape = (array.shape[0], math.prod(array.shape[1:]))
        self.dtype = array.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.array[rows].reshape(-1, self.shape[1])


@dataclass(frozen=True)
class Sparse:
    """A matrix in compressed rows. `starts` has one entry more than there are rows."""

    name: str
    values: Rows
    indices: Rows
    starts: Rows
    width: int
    first_index: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.starts.shape[0] - 1, self.width)

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        wanted = range(self.shape[0])[rows]
        starts = self.starts[wanted.start : wanted.start + len(wanted) + 1].astype(np.int64)
        entries, lengths = slice(int(starts[0]), int(starts[-1])), np.diff(starts)
        columns = self.indices[entries].astype(np.int64) - self.first_index
        if (
            (lengths < 0).any()
            or lengths.sum() != len(columns)
            or ((columns < 0) | (columns >= self.width)).any()
        ):
            raise InputError(f"{self.name} is damaged: an entry lies outside the matrix")
        block = np.zeros(len(wanted) * self.width, self.dtype)
        places = np.repeat(np.arange(len(wanted)) * self.width, lengths) + columns
        np.add.at(block, places, self.values[entries])  # SciPy sums repeated entries too
        return block.reshape(-1, self.width)


class Texts:
    """A text a row, as UTF-8 end to end. `starts` has one entry more than there are rows."""

    dtype = np.dtype(object)

    def __init__(self, letters: Rows, starts: Rows) -> None:
        self.letters, self.starts = letters, starts
        self.shape = (starts.shape[0] - 1,)

    def __getitem__(self, rows: slice) -> np.ndarray:
        wanted = range(self.shape[0])[rows]
        starts = self.starts[wanted.start : wanted.start + len(wanted) + 1]
        letters = self.letters[int(starts[0]) : int(starts[-1])].tobytes()
        edges = (starts - starts[0]).tolist()
        return np.array(
            [unescaped(letters[edges[row] : edges[row + 1]].decode()) for row in range(len(wanted))], object
        )


class Recoded:
    """Labels that were numbered in the order of `names`, as places in `classes`."""

    dtype = np.dtype(np.int32)

    def __init__(self, codes: Rows, names: Sequence[str], classes: tuple[str, ...]) -> None:
        self.codes, self.shape = codes, codes.shape
        self.places = codes_of(names, classes)

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self.places[self.codes[rows]]

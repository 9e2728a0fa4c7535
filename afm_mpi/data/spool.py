"""Scratch files for input that cannot be read at random where it lies.

Invariants
----------
- A rank writes only its own files, and closes them before it tells the others of them.
- Each kind of content has one tape open at a time, so a tape's rows are contiguous.
- A lone rank's files have no names, and stay in memory while small.
"""

import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

from afm_mpi.data.rows import BLOCK_BYTES, Beside, Rows, ranges
from afm_mpi.data.stored import Binary, Files
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.node import Node

_IN_MEMORY_BYTES = 8 << 20


class Spool:
    """One rank's scratch files. Several ranks put them in `folder`, which is made when first needed."""

    def __init__(self, node: Node, folder: Path) -> None:
        self.node, self.folder = node, folder
        self.files = Files()
        self._written: dict[str, IO[bytes]] = {}

    def tape(self, content: str, dtype: DTypeLike, *row_shape: int) -> "Tape":
        path = self._path(content)
        if path not in self._written or self._written[path].closed:
            with self.writing():
                self._written[path] = self._create(path)
        return Tape(self, path, self._written[path], np.dtype(dtype), row_shape)

    async def copy(self, content: str, stream: IO[bytes]) -> Binary:
        """Store the rest of a stream, as bytes."""
        tape = self.tape(content, np.uint8)
        while piece := stream.read(BLOCK_BYTES):
            await tape.add(np.frombuffer(piece, np.uint8))
        return tape.rows()

    async def by_rows(self, table: Rows) -> Binary:
        """Store a table row after row. One that lies by columns costs a read a column for any range."""
        tape = self.tape("unpacked", table.dtype, table.shape[1])
        for start, stop in ranges(*table.shape):
            await tape.add(table[start:stop])
        return tape.rows()

    async def join_bands(self, bands: list[Rows]) -> Binary:
        """Store the bands of columns on the tapes called "bands" as one table, and free their room."""
        joined = await self.by_rows(Beside(bands))
        self.files.close()  # a reader may have buffered what is now overwritten
        self._written[self._path("bands")].truncate(0)
        return joined

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"cannot keep a working copy of the input in {self.folder.parent}: {error.strerror}"
            ) from error

    def share(self) -> None:
        """Make what has been written visible on other hosts, which NFS does on closing."""
        if self.node.size > 1:
            with self.writing():
                for file in self._written.values():
                    file.close()

    def remove(self) -> None:
        self.files.close()
        for path, file in self._written.items():
            with suppress(OSError):  # a full disk, already reported
                file.close()
            Path(path).unlink(missing_ok=True)
        with suppress(OSError):  # the last rank to leave succeeds
            self.folder.rmdir()

    def _path(self, content: str) -> str:
        return str(self.folder / f"{content}-{self.node.rank}")

    def _create(self, path: str) -> IO[bytes]:
        if self.node.size == 1:
            parent = str(self.folder.parent)
            self.files.unnamed[path] = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=parent)  # noqa: SIM115
            return self.files.unnamed[path]
        self.folder.mkdir(exist_ok=True)
        return open(path, "ab")


class Tape:
    """An array that grows at the end of a scratch file."""

    def __init__(
        self, spool: Spool, path: str, file: IO[bytes], dtype: np.dtype, row_shape: tuple[int, ...]
    ) -> None:
        self.spool, self.path, self.file = spool, path, file
        self.dtype, self.row_shape = dtype, row_shape
        self.offset = file.seek(0, io.SEEK_END)
        self.length = 0

    async def add(self, block: np.ndarray) -> None:
        with self.spool.writing():
            self.file.seek(0, io.SEEK_END)
            self.file.write(np.ascontiguousarray(block, self.dtype).reshape(-1).view(np.uint8).data)
            self.file.flush()
        self.length += len(block)
        await self.spool.node.poll()

    def rows(self) -> Binary:
        return Binary(self.spool.files, self.path, self.offset, self.dtype, (self.length, *self.row_shape))

"""One line of results for each row of the data, in its order, as CSV or HDF5.

Invariants
----------
- Each rank has one range of rows, and the ranges rise with the rank.
- Rank 0 writes into the draft. The others write parts at the same time, then append them in turn.
"""

import shutil
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from afm_mpi.data.rows import ranges
from afm_mpi.inference.csv_lines import header_line, lines, text_cells
from afm_mpi.inference.search import own_range
from afm_mpi.mapfile import fixed_length
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.hdf5 import create_file, extend_file, open_plain
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.output import Output
from afm_mpi.runtime.progress import Progress
from afm_mpi.runtime.together import in_turn

FORMAT_VERSION = 1

_HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
_CSV_SUFFIXES = (".csv", ".txt", ".out", "")


class Texts(NamedTuple):
    """A column of text, as places among `names` (-1 for none), or else as the names themselves."""

    names: Sequence[str]
    codes: np.ndarray | None = None


class Table(NamedTuple):
    """What to write.

    Attributes
    ----------
    kind
        The stamp of an HDF5 file.
    header
        The titles of the CSV columns, or None for no header.
    blocks
        This rank's rows. Each block maps the name of an HDF5 dataset to `Texts` or an array; the first is an
        array, and a matrix is several CSV columns. An integer of -1 means none.
    layout
        The CSV columns to write, if not all as they come: names, each with some columns if it is a matrix.
    """

    kind: str
    rows: int
    header: Sequence[str] | None
    blocks: AsyncIterator[dict[str, Any]]
    layout: Sequence[tuple[str, np.ndarray | None]] | None = None


def check_format(path: Path) -> None:
    if path.suffix.lower() not in _HDF5_SUFFIXES + _CSV_SUFFIXES:
        raise InputError(f"cannot write {path}: the output is CSV or HDF5, so end its name in .csv or .h5")


async def write_table(node: Node, output: Output, table: Table) -> None:
    """Write a table as an output's draft, in the format that its name ends in. All ranks call this."""
    path = output.folder / f"part-{node.rank}" if node.rank else output.draft
    write = _write_hdf5 if output.path.suffix.lower() in _HDF5_SUFFIXES else _write_csv
    await write(node, path, output.draft, table._replace(blocks=_shown(node, table)))


async def _shown(node: Node, table: Table) -> AsyncIterator[dict[str, Any]]:
    """The table's blocks, with progress as rank 0 sees it."""
    done = 0
    with Progress(node, table.kind, "rows") as progress:
        async for block in table.blocks:
            yield block
            done += len(next(iter(block.values())))
            progress(min(done * node.size, table.rows), table.rows)


async def _write_csv(node: Node, path: Path, draft: Path, table: Table) -> None:
    with path.open("wb") as file:
        if node.rank == 0 and table.header:
            file.write(header_line(table.header))
        async for block in table.blocks:
            layout = table.layout or [(name, None) for name in block]
            columns = [_cells(block[name], places) for name, places in layout]
            for start, stop in ranges(*next(iter(block.values())).shape):  # Text takes far more room.
                file.write(lines([column[start:stop] for column in columns]))

    def append() -> None:
        if node.rank:
            with path.open("rb") as part, draft.open("ab") as whole:
                shutil.copyfileobj(part, whole, 1 << 22)
            path.unlink()

    await in_turn(node, append)


def _cells(column: Any, places: np.ndarray | None) -> Any:
    if isinstance(column, Texts):
        return text_cells(*column)
    return column if places is None else column.take(places, axis=1)


async def _write_hdf5(node: Node, path: Path, draft: Path, table: Table) -> None:
    first, last = own_range(node, table.rows)
    with create_file(path, table.kind, FORMAT_VERSION) as file:
        start = 0
        async for block in table.blocks:
            for name, column in block.items():
                values = _text_array(column) if isinstance(column, Texts) else column
                _dataset(file, name, last - first if node.rank else table.rows, values)[
                    start : start + len(values)
                ] = values
            start += len(values)

    def append() -> None:
        if node.rank:
            with open_plain(path) as part, extend_file(draft) as whole:
                for name, stored in part.items():
                    target = _dataset(whole, name, table.rows, stored)
                    for start, stop in ranges(*stored.shape):
                        target[first + start : first + stop] = stored[start:stop]
            path.unlink()

    await in_turn(node, append)


def _dataset(file: h5py.File, name: str, rows: int, like: Any) -> h5py.Dataset:
    return file.require_dataset(name, (rows, *like.shape[1:]), like.dtype)


def _text_array(column: Texts) -> np.ndarray:
    if column.codes is None:
        return np.array(column.names, h5py.string_dtype())
    return fixed_length([*column.names, ""])[column.codes]

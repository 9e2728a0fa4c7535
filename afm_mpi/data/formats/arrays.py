"""Arrays as tables, and the two formats that are a header and an array: .npy and IDX."""

import io
import math
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import IO

import numpy as np

from afm_mpi.data.formats.table import Request, Share, open_stream
from afm_mpi.data.labels import as_text, distinct_labels
from afm_mpi.data.parts import Block, Part, PartWriter
from afm_mpi.data.paths import DataFile
from afm_mpi.data.plan import Heading, Plan, clean_name
from afm_mpi.data.rows import Rows, Selected, column_type, ranges
from afm_mpi.data.spool import Spool
from afm_mpi.data.stored import Binary, Flattened
from afm_mpi.runtime.errors import InputError

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


@dataclass(frozen=True)
class Layout:
    """What an array's header says."""

    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype

    def at(self, content: Binary) -> Binary:
        """The array whose bytes are `content`."""
        needed = math.prod(self.shape) * self.dtype.itemsize
        if content.shape[0] != needed:
            problem = "it is cut short" if content.shape[0] < needed else "more follows the array"
            raise InputError(
                f"{problem}: shape {self.shape} takes {needed:,} bytes, not {content.shape[0]:,}"
            )
        return replace(content, dtype=self.dtype, shape=self.shape, fortran=self.fortran)


@dataclass
class ArrayTable:
    """An array that one rank locates, or unpacks, whole."""

    heading: Heading
    spool: Spool
    load: Callable[[], Awaitable[Rows]]
    sparse: bool = False

    async def convert(self, plan: Plan, share: Share) -> list[Part]:
        if share.index:
            return []
        array = await self.load()
        table: Rows = Flattened(array)
        if isinstance(array, Binary) and array.fortran:
            table = await self.spool.by_rows(table)
        part = await array_part(table, self.heading, plan, self.spool)
        return [replace(part, sparse=self.sparse)]


def array_heading(shape: tuple[int, ...], dtype: np.dtype, members: frozenset[str] = frozenset()) -> Heading:
    if not shape or 0 in shape:
        raise InputError(f"an array of shape {shape} holds no samples")
    if not dtype.names:
        return Heading(math.prod(shape[1:]), members=members)
    if len(shape) > 1:
        raise InputError(f"an array of records must have one axis, not shape {shape}")
    return Heading(len(dtype.names), tuple(map(clean_name, dtype.names)), members=members)


async def array_part(array: Rows, heading: Heading, plan: Plan, spool: Spool, first_row: int = 0) -> Part:
    """Leave the features of a table where they are, and spool the other columns that are wanted."""
    numbers = [*plan.features, *(place for role, place in plan.roles.items() if role == "weight")]
    for place in numbers if array.dtype.names else numbers[:1]:
        if (dtype := column_type(array, place)).kind not in "biuf":
            hint = "; name it with --label, --id or --ignore" if array.dtype.names else ""
            raise InputError(f"column {heading.title(place)} is of type {dtype}, not real numbers{hint}")
    writer = PartWriter(spool, first_row=first_row)
    for start, stop in ranges(array.shape[0], heading.width) if plan.roles else ():
        rows = array[start:stop]
        columns = {
            role: rows[rows.dtype.names[place]][:, 0] if rows.dtype.names else rows[:, place]
            for role, place in plan.roles.items()
        }
        block = Block(stop - start, weights=columns.get("weight"))
        if "label" in columns:
            block.labels = distinct_labels(columns["label"])
        if "id" in columns:
            texts = [as_text(value).encode() for value in columns["id"]]
            block.ids = np.frombuffer(b"".join(texts), np.uint8), np.cumsum(list(map(len, texts)))
        await writer.add(block)
    part = replace(writer.finish(), rows=array.shape[0])
    if plan.features:
        whole = not array.dtype.names and list(plan.features) == list(range(heading.width))
        part.values = array if whole else Selected(array, plan.features)
    return part


def npy_layout(stream: IO[bytes]) -> Layout:
    major, _ = np.lib.format.read_magic(stream)
    read_header = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    return Layout(*read_header(stream, max_header_size=1 << 20))


def refuse_objects(layout: Layout) -> None:
    if layout.dtype.hasobject:
        raise InputError(
            "it holds pickled Python objects, which could run code; save it with astype(float) or astype(str)"
        )


def _idx_layout(stream: IO[bytes]) -> Layout:
    _, _, code, axes = stream.read(4)
    shape = np.frombuffer(stream.read(4 * axes), ">u4", axes)
    return Layout(tuple(shape.tolist()), False, np.dtype(_IDX_TYPES[code]))


def open_array(file: DataFile, request: Request, idx: bool) -> ArrayTable:
    with open_stream(file.path) as stream:
        layout = _idx_layout(stream) if idx else npy_layout(stream)
        offset, plain = stream.tell(), isinstance(stream, io.BufferedReader)
    refuse_objects(layout)

    async def load() -> Rows:
        if plain:
            size = os.path.getsize(file.path) - offset
            return layout.at(Binary(request.spool.files, file.path, offset, np.dtype(np.uint8), (size,)))
        with open_stream(file.path) as stream:
            stream.seek(offset)
            return layout.at(await request.spool.copy("unpacked", stream))

    return ArrayTable(array_heading(layout.shape, layout.dtype), request.spool, load)

"""Parquet files, converted a row group at a time by all ranks."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from afm_mpi.data.cells import MISSING, NUMBER, quoted
from afm_mpi.data.formats.arrow import numbers, role_block
from afm_mpi.data.formats.table import Request, Share
from afm_mpi.data.parts import Block, NarrowTapes, Part, PartWriter, narrowed
from afm_mpi.data.paths import DataFile
from afm_mpi.data.plan import Heading, Plan, clean_name
from afm_mpi.data.rows import BLOCK_BYTES, Rows, Stacked
from afm_mpi.runtime.errors import InputError

# The decoder holds a page and a dictionary for each column, so a large row group is read in bands.
_BAND_BYTES = 16 << 20
_PAGE_BYTES = 2 << 20
_EXACT_IN_FLOAT32 = {pa.bool_(), pa.int8(), pa.uint8(), pa.int16(), pa.uint16(), pa.float16(), pa.float32()}


class ParquetTable:
    def __init__(self, file: DataFile, request: Request) -> None:
        self.path, self.spool = file.path, request.spool
        with self._open() as parquet:
            self.schema = parquet.schema_arrow
        names = self.schema.names
        if len(set(names)) < len(names):
            raise InputError("several of its columns have the same name")
        index = (self.schema.pandas_metadata or {}).get("index_columns", [])
        places = [names.index(name) for name in index if name in names]
        shown = ["" if name.startswith("__index_level_") else clean_name(name) for name in names]
        self.heading = Heading(
            len(names), tuple(shown), {"id": places[0]} if places else {}, frozenset(places)
        )

    async def convert(self, plan: Plan, share: Share) -> list[Part]:
        parts = []
        with self._open() as parquet:
            sizes = [parquet.metadata.row_group(group).num_rows for group in range(parquet.num_row_groups)]
            firsts = [0, *itertools.accumulate(sizes)]
            for group in (group for group in share.of(len(sizes)) if sizes[group]):
                writer = PartWriter(self.spool, first_row=firsts[group])
                for batch in self._batches(parquet, group, list(plan.roles.values())):
                    await writer.add(self._roles(batch, plan, firsts[group] + writer.rows))
                values = await self._values(parquet, group, firsts[group], plan.features)
                parts.append(replace(writer.finish(), rows=sizes[group], values=values))
        return parts

    async def _values(
        self, parquet: pq.ParquetFile, group: int, first_row: int, features: Sequence[int]
    ) -> Rows | None:
        step = max(1, _BAND_BYTES // min(8 * parquet.metadata.row_group(group).num_rows, _PAGE_BYTES))
        bands: list[Rows] = []
        for left in range(0, len(features), step):
            places = features[left : left + step]
            tapes = NarrowTapes(self.spool, "bands" if step < len(features) else "values")
            row = first_row
            for batch in self._batches(parquet, group, places):
                await tapes.add(narrowed(numbers([self._numbers(batch, place, row) for place in places])))
                row += len(batch)
            bands.append(tapes.rows())
        if not bands:
            return None
        narrow = all(self.schema.field(place).type in _EXACT_IN_FLOAT32 for place in features)
        table = await self.spool.join_bands(bands) if bands[1:] else bands[0]
        return Stacked([table], np.float32 if narrow else np.float64)

    def _open(self) -> pq.ParquetFile:
        return pq.ParquetFile(
            self.path, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
        )

    def _batches(
        self, parquet: pq.ParquetFile, group: int, places: Sequence[int]
    ) -> Iterator[pa.RecordBatch]:
        if places:
            names = [self.schema.field(place).name for place in dict.fromkeys(places)]
            rows = min(max(1, BLOCK_BYTES // (8 * len(names))), 1 << 16)
            yield from parquet.iter_batches(rows, [group], names, use_threads=False)

    def _roles(self, batch: pa.RecordBatch, plan: Plan, first_row: int) -> Block:
        columns = {}
        for role, place in plan.roles.items():
            if role == "weight":
                columns[role] = self._numbers(batch, place, first_row)
                continue
            column = batch[self.schema.field(place).name]
            if pa.types.is_dictionary(column.type):
                column = column.dictionary_decode()
            if role == "label":
                columns[role] = pc.dictionary_encode(column, null_encoding="encode")
            else:
                columns[role] = column.cast(pa.string())
        return role_block(len(batch), columns)

    def _numbers(self, batch: pa.RecordBatch, place: int, first_row: int) -> pa.Array:
        column = batch[self.schema.field(place).name]
        try:
            return column if column.type == pa.float64() else column.cast(pa.float64(), safe=False)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            cells = ["" if value is None else str(value).strip() for value in column.to_pylist()]
        for row, cell in enumerate(cells, first_row):
            if cell not in MISSING and not NUMBER["."].fullmatch(cell):
                raise InputError(
                    f"column {self.heading.title(place)} holds {quoted(cell)} in row {row} (counted from 0), "
                    "which is not a number; if it is no feature, name it with --label, --id or --ignore"
                )
        return pa.array([None if cell in MISSING else float(cell) for cell in cells], pa.float64())

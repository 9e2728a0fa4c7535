"""Parsing one chunk of a text table with Arrow.

A chunk that Arrow refuses, or that has comments or empty rows, is tidied line by line and given to
Arrow again. That is many times slower, and is where a wrong cell is found and named.
"""

import csv
import io
import math
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.csv

from afm_mpi.data.cells import GROUPED, MISSING, NUMBER, Kind, count, kind, quoted
from afm_mpi.data.formats.arrow import numbers, role_block
from afm_mpi.data.formats.lines import SPACES, Record, decode, records
from afm_mpi.data.parts import Block, narrowed
from afm_mpi.data.plan import Heading, Plan

_ROLE_TYPES = {"label": pa.dictionary(pa.int32(), pa.string()), "id": pa.string(), "weight": pa.float64()}
_WIDE = 1000
_COMMENT = re.compile(rb"[\r\n][ \t]*#")


@dataclass(frozen=True)
class Dialect:
    """How a table is written.

    Attributes
    ----------
    sure
        The decimal mark is beyond doubt, so the other mark sets thousands apart.
    blank
        Columns with no name that are empty in the first rows, and must stay so.
    """

    delimiter: str
    decimal: str
    sure: bool
    starts_with_number: bool
    blank: frozenset[int]


class BadLine(Exception):
    """A fault at a line and a sample of the chunk, both from 0. Its place goes between two texts."""

    def __init__(self, line: int, row: int, before: str, after: str) -> None:
        self.line, self.row, self.before, self.after = line, row, before, after


class ChunkParser:
    """Turns chunks into blocks. It keeps no state, so threads can share it."""

    def __init__(self, heading: Heading, plan: Plan, dialect: Dialect) -> None:
        self.heading, self.plan, self.dialect = heading, plan, dialect
        self.delimiter = dialect.delimiter[0]
        self.column_names = [str(place) for place in range(heading.width)]
        types = dict.fromkeys(dialect.blank, pa.null()) | dict.fromkeys(plan.features, pa.float64())
        types |= {place: _ROLE_TYPES[role] for role, place in sorted(plan.roles.items(), reverse=True)}
        self.number_columns = sorted(place for place in types if types[place] == pa.float64())
        self.empty_row = re.compile(rb'[\r\n][ \t"%s]+[\r\n]' % re.escape(self.delimiter.encode()))
        missing = [*MISSING, *(" " + spelling for spelling in MISSING)]
        if (
            heading.width > _WIDE
        ):  # Arrow builds 14 kB of tables a column for them all; tidying finds the rest
            missing = ["", "NA", "NaN", "nan"]
        missing_but_empty = [spelling for spelling in missing if spelling]
        self.as_written, self.tidied = (
            pyarrow.csv.ConvertOptions(
                column_types={str(place): type for place, type in types.items()},
                include_columns=[str(place) for place in types],
                null_values=nulls,
                decimal_point=mark,
            )
            # Between runs of spaces an empty cell is padding, which must not pass for a missing value.
            for nulls, mark in (
                (missing_but_empty if dialect.delimiter == SPACES else missing, dialect.decimal),
                ([""], "."),
            )
        )
        self.order = {place: position for position, place in enumerate(types)}

    def parse(self, chunk: bytes) -> Block:
        block = self._as_written(chunk)
        if block is None and self.dialect.delimiter == SPACES and b'"' not in chunk:
            block = self._as_written(_squeezed(chunk))
        return block or self._block(self._read(self._tidy(chunk), ",", self.tidied))

    def _as_written(self, chunk: bytes) -> Block | None:
        if b"#" in chunk and _COMMENT.search(b"\n" + chunk) and not self._refuses_comments():
            return None
        try:
            table = self._read(chunk, self.delimiter, self.as_written)
        except pa.ArrowInvalid:
            return None
        if b'"' in chunk and len(table) != chunk.count(b"\n") + (not chunk.endswith(b"\n")):
            return None  # a quote that is never closed would swallow rows
        block = self._block(table)
        if block.values is not None and (block.values.dtype == np.uint8 or np.isfinite(block.values).all()):
            return block
        if block.values is not None and np.isinf(block.values).any():
            return None
        maybe_empty = block.values is None or np.isnan(block.values).all(axis=1).any()
        return None if maybe_empty and self.empty_row.search(b"\n" + chunk + b"\n") else block

    def _refuses_comments(self) -> bool:
        return self.number_columns[:1] == [0]

    def _read(self, chunk: bytes, delimiter: str, conversion: pyarrow.csv.ConvertOptions) -> pa.Table:
        reading = pyarrow.csv.ReadOptions(
            column_names=self.column_names, use_threads=False, block_size=len(chunk) + 2
        )
        parsing = pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in chunk)
        return pyarrow.csv.read_csv(pa.BufferReader(chunk or b"\n"), reading, parsing, conversion)

    def _block(self, table: pa.Table) -> Block:
        if not len(table):
            return Block(0)
        [batch] = table.combine_chunks().to_batches()
        columns = {role: batch.column(self.order[place]) for role, place in self.plan.roles.items()}
        if "label" in columns and columns["label"].type == pa.string():  # it is the id too
            columns["label"] = columns["label"].dictionary_encode()
        block = role_block(len(batch), columns)
        if self.plan.features:
            features = batch.select([self.order[place] for place in self.plan.features])
            block.values = narrowed(numbers(features))
        return block

    def _tidy(self, chunk: bytes) -> bytes:
        tidied = io.StringIO()
        writer = csv.writer(tidied, lineterminator="\n")
        width, dialect = self.heading.width, self.dialect
        rows = records(decode(chunk), dialect.delimiter)
        for row, record in enumerate(
            row for row in rows if not row.is_comment(width, dialect.starts_with_number)
        ):
            cells = self._cells(record, row)
            for place in self.number_columns:
                cells[place] = self._number(cells, place, record.line, row)
            writer.writerow(cells)
        return tidied.getvalue().encode()

    def _cells(self, record: Record, row: int) -> list[str]:
        """A record's cells, without a comment or spare delimiters at its end."""
        cells, width = record.cells, self.heading.width
        if record.unclosed:
            raise BadLine(record.line, row, "a quote that opens in", " is not closed")
        if len(cells) > width and cells[width].startswith("#"):
            cells = cells[:width]
        elif len(cells) >= width and self.number_columns[-1:] == [width - 1] and " #" in cells[width - 1]:
            cells = [*cells[: width - 1], cells[width - 1].partition(" #")[0].strip()]
        if any(cells[width:]) or not self.dialect.blank.issuperset(range(len(cells), width)):
            shown = quoted(self.delimiter.join(cells))
            raise BadLine(record.line, row, f"expected {width} cells, found {len(cells)}, in", f": {shown}")
        cells = (cells + [""] * (width - len(cells)))[:width]
        for place in self.dialect.blank:
            if cells[place]:
                raise BadLine(
                    record.line,
                    row,
                    f"column {self.heading.title(place)} holds {quoted(cells[place])} in",
                    ", but has no name and starts empty; name it in a header",
                )
        return cells

    def _number(self, cells: list[str], place: int, line: int, row: int) -> str:
        """Spell a cell of a number column with a decimal point, or refuse it."""
        if (cell := cells[place]) in MISSING:
            return ""
        mark, other = ".," if self.dialect.decimal == "." else ",."
        plain = cell.replace("−", "-")
        if not NUMBER[mark].fullmatch(plain):
            if not GROUPED[mark].fullmatch(plain) or (
                NUMBER[other].fullmatch(plain) and not self.dialect.sure
            ):
                hint = self._cure(cells, cell, row)
                before = f"column {self.heading.title(place)} holds {quoted(cell)} in"
                raise BadLine(line, row, before, f", which is not a number{hint}")
            plain = re.sub(rf"[^-0-9{mark}]", "", plain)
        plain = plain.replace(",", ".")
        if math.isinf(float(plain)):
            before = f"column {self.heading.title(place)} holds {quoted(cell)} in"
            raise BadLine(line, row, before, "; infinity cannot be a value")
        return plain

    def _cure(self, cells: list[str], cell: str, row: int) -> str:
        """What to say after "is not a number"."""
        if kind(cell) is Kind.NUMBER:
            return f" with the decimal mark '{self.dialect.decimal}'; give the file's mark with --decimal"
        if kind(cell.strip("%$€£¥()- \xa0")) is Kind.NUMBER:
            return "; save the numbers in a plain format, without signs of per cent, currency or accounting"
        if row:
            return ""
        cure = "; if it is no feature, name it with --label, --id or --ignore"
        if not count([cells[place] for place in self.number_columns], Kind.NUMBER):
            cure += "; if a title or a row of units is to blame, put '# ' before it"
        return cure


def _squeezed(chunk: bytes) -> bytes:
    """Leave one space between cells, and none at either end of a line."""
    letters = np.frombuffer(b"\n" + chunk.replace(b"\t", b" ") + b"\n", np.uint8)
    letters = letters[1:][(letters[1:] != ord(" ")) | (letters[:-1] > ord(" "))]
    return letters[:-1][(letters[:-1] != ord(" ")) | (letters[1:] > ord(" "))].tobytes()

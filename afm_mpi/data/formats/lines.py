"""Cutting a text file into chunks of whole records, and a chunk into cells."""

import codecs
import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from afm_mpi.data.cells import Kind, count
from afm_mpi.data.formats.table import open_stream
from afm_mpi.runtime.errors import InputError

CHUNK_BYTES = 1 << 20
LONGEST_LINE = 64 << 20

SPACES = "  "  # as a delimiter: any run of spaces and tabs
NO_DELIMITER = "\x1f"

_SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")


class Record(NamedTuple):
    """A row's stripped cells, and the line, from 0, on which it starts."""

    line: int
    cells: list[str]
    unclosed: bool = False

    def is_comment(self, width: int, starts_with_number: bool) -> bool:
        """A line that starts with # is a comment, unless it is a row whose first cell is such as #12."""
        first = self.cells[0]
        if not first.startswith("#") or _SPREADSHEET_ERROR.fullmatch(first):
            return False
        row = len(self.cells) == width and first[1:2].strip() and count(self.cells, Kind.NUMBER)
        return starts_with_number or not row


def chunks(path: str, encoding: str | None) -> Iterator[bytes]:
    """Yield a file as UTF-8, in pieces that end where a record does."""
    with open_stream(path) as stream:
        decoded = io.TextIOWrapper(stream, encoding, newline="") if encoding else None

        def read(size: int) -> bytes:
            return decoded.read(size).encode() if decoded else stream.read(size)

        size = CHUNK_BYTES
        text = read(size).removeprefix(codecs.BOM_UTF8)
        while len(text.splitlines()) < 32 and size < 16 * CHUNK_BYTES:  # a very wide table
            text += read(size)
            size *= 2
        while more := read(size):
            if end := _last_record_end(text):
                yield text[:end]
            elif len(text) > LONGEST_LINE:
                raise InputError(f"a line is longer than the limit of {LONGEST_LINE >> 20} MB")
            text = text[end:] + more
        yield text


def _last_record_end(text: bytes) -> int:
    newline = b"\n" if b"\n" in text else b"\r"
    last = end = text.rfind(newline, 0, len(text) - (newline == b"\r")) + 1
    quotes = text.count(b'"', 0, end) if b'"' in text else 0
    for _ in range(1000):
        if not end:
            break
        if quotes % 2 == 0:
            return end
        previous = text.rfind(newline, 0, end - 1) + 1
        quotes -= text.count(b'"', previous, end)
        end = previous
    return last  # the odd quote is an inch sign or the like


def decode(chunk: bytes) -> str:
    try:
        if chunk.count(0, 0, 64) < min(len(chunk), 64) / 4 or not chunk:  # UTF-16 can be valid UTF-8
            return chunk.decode()
    except UnicodeDecodeError:
        pass
    raise InputError(
        "it is neither UTF-8 text nor .npy, .npz, HDF5, IDX or Parquet; for other text, name the encoding, "
        "as in --encoding cp1252 or --encoding utf-16"
    )


def records(text: str, delimiter: str) -> Iterator[Record]:
    """Yield the records that hold anything, comments included."""
    lines = io.StringIO(text, newline=None)
    number = 0
    for line in lines:
        taken, unclosed = 1, False
        if delimiter == SPACES:
            line = line.strip(" \t\n").replace("\t", " ")
        if '"' in line and not line.startswith("# "):
            cells, taken, unclosed = _quoted_cells(line.rstrip("\n") + "\n", lines, delimiter[0])
        elif delimiter == SPACES:
            cells = [cell for cell in line.split(" ") if cell]
        else:
            cells = line.split(delimiter)
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield Record(number, cells, unclosed)
        number += taken


def _quoted_cells(line: str, following: io.StringIO, delimiter: str) -> tuple[list[str], int, bool]:
    """Return a record's cells, the number of its lines, and whether a quote is left open."""
    position = following.tell()
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        if not cells[-1].endswith("\n"):
            return cells, 1, False
        lines = itertools.chain([line], following)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        return next(reader), reader.line_num, False
    except csv.Error:
        following.seek(position)
        return [line], 1, True

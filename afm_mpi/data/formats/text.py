"""Text tables: CSV, TSV, space-separated and .lrn. One rank parses a file, once."""

import itertools
import os
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from afm_mpi.data.cells import Kind, kind, quoted
from afm_mpi.data.formats.delimiter import choose_decimal, choose_split
from afm_mpi.data.formats.header import Start, find_start
from afm_mpi.data.formats.lines import chunks, decode, records
from afm_mpi.data.formats.parser import BadLine, ChunkParser, Dialect
from afm_mpi.data.formats.table import Request, Share
from afm_mpi.data.parts import Block, Part, PartWriter
from afm_mpi.data.paths import DataFile
from afm_mpi.data.plan import Heading, Plan, clean_name
from afm_mpi.runtime.errors import InputError

_MOST_THREADS = 3
_COLUMNS_IN_FLIGHT = 8000  # Arrow holds some kilobytes for each
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?", re.I)


class TextTable:
    def __init__(self, file: DataFile, request: Request) -> None:
        self.path, self.request = file.path, request
        self.head = decode(next(chunks(file.path, request.columns.encoding)))
        one_column = request.rows is not None
        self.split = choose_split(self.head, "." if one_column else request.columns.decimal, one_column)
        self.start = self._one_column_start() if one_column else self._table_start()
        start, names = self.start, self.start.names
        width = len(names) if names else self.split.width
        self.columns = [
            [row.cells[j] if j < len(row.cells) else "" for row in start.rows] for j in range(width)
        ]
        empty = [not any(column) for column in self.columns]
        if names:
            self.blank = {j for j in range(width) if empty[j] and not names[j]}
        elif request.expected and width == request.expected.features:
            self.blank = set()
        else:
            self.blank = {j for j in range(width) if empty[j] and (all(empty[:j]) or all(empty[j:]))}
        # The index that pandas and R write; fractions there are more likely a feature that lost its name.
        fractions = any(kind(cell) is Kind.NUMBER and re.search("[.,]", cell) for cell in self.columns[0])
        if names and width > 1 and names[0] in ("", "Unnamed: 0") and not (empty[0] or fractions):
            start.roles.setdefault("id", 0)
        cleaned = tuple(map(clean_name, names)) if names else None
        self.heading = Heading(width, cleaned, start.roles, frozenset(start.unused | self.blank))

    def _table_start(self) -> Start:
        request, expected = self.request, self.request.expected
        known = [name for text in request.columns.ignore for name in text.split(",")] + request.role_names
        known = [name for name in known if kind(name) is Kind.TEXT]
        if expected:
            known += expected.feature_names or ()
            known += [name for _, _, name in expected.other_columns.get("columns", []) if name]
        return find_start(self.split, {clean_name(name).casefold() for name in known}, request.columns.header)

    def _one_column_start(self) -> Start:
        """Labels may be any text, so all is taken as values until their count shows a header."""
        rows = [row for row in self.split.records if not row.cells[0].startswith("# ")]
        if not rows or not self.split.width:
            raise InputError("it holds no values")
        kinds = [kind(row.cells[-1]) for row in rows]
        indexed = len(rows[0].cells) == 2 and not rows[0].cells[0]
        named = kinds[0] is Kind.TEXT and Kind.TEXT not in kinds[1:] and len(rows) != self.request.rows
        if len(rows) > 1 and (indexed or named):
            return Start(rows[1].line, rows[1:], [], rows[0].cells)
        return Start(rows[0].line, rows, [])

    async def convert(self, plan: Plan, share: Share) -> list[Part]:
        if share.index:
            return []
        start, delimiter, given = self.start, self.split.delimiter, self.request.columns.decimal
        places = [*plan.features, *(place for role, place in plan.roles.items() if role == "weight")]
        decimal = given or choose_decimal([self.columns[place] for place in places], delimiter, self.head)
        if decimal == delimiter and '"' not in self.head:
            decimal = "."
        sure = bool(given) or any(
            "." in cell and "," in cell for place in places for cell in self.columns[place]
        )
        blank = frozenset(self.blank - set(plan.roles.values()))
        parser = ChunkParser(self.heading, plan, Dialect(delimiter, decimal, sure, 0 in start.numeric, blank))
        part = await self._parse(parser, start.line)
        if self.request.rows == part.rows - 1 and start.names is None:
            first, *others = self.columns[-1]
            if kind(first) is Kind.TEXT and first not in others:
                part = await self._parse(parser, start.rows[1].line)
        if start.declared_rows not in (None, part.rows):
            raise InputError(f"it declares {start.declared_rows} rows, but holds {part.rows}")
        return [part]

    async def _parse(self, parser: ChunkParser, first_line: int) -> Part:
        writer = PartWriter(self.request.spool)
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else _MOST_THREADS
        threads = max(1, min(cores, _MOST_THREADS, _COLUMNS_IN_FLIGHT // self.heading.width))
        pending: deque[Future[Block]] = deque()
        done, last = 0, b""
        with ThreadPoolExecutor(threads) as pool:
            try:
                for chunk in itertools.chain(self._chunks(first_line), [None]):
                    if chunk is not None:
                        pending.append(pool.submit(parser.parse, chunk))
                        last = chunk
                    while len(pending) > (0 if chunk is None else threads):
                        await writer.add(pending.popleft().result())
                        done += 1
            except BadLine as bad:
                earlier = itertools.islice(self._chunks(first_line), done)
                line = first_line + sum(len(chunk.splitlines()) for chunk in earlier) + bad.line
                where = f"line {line + 1} (data row {writer.rows + bad.row + 1})"
                raise InputError(f"{bad.before} {where}{bad.after}") from None
        if self.request.rows is None:
            self._refuse_totals(last)
        return writer.finish()

    def _chunks(self, first_line: int) -> Iterator[bytes]:
        pieces = chunks(self.path, self.request.columns.encoding)
        yield b"".join(next(pieces).splitlines(keepends=True)[first_line:])
        yield from pieces

    def _refuse_totals(self, last_chunk: bytes) -> None:
        """A spreadsheet's last row of totals would pass for a sample, and pull the map far out."""
        tail = b"\n".join(last_chunk.splitlines()[-100:]).decode(errors="replace")
        rows = [record.cells for record in records(tail, self.split.delimiter)]
        word = next((cell for cell in rows[-1] if cell), "") if rows else ""
        if _TOTAL.fullmatch(word) and len(rows) > 2 and not any(word in cells for cells in rows[:-1]):
            raise InputError(f"its last row, {quoted(word)}, seems to sum up the others; delete or rename it")

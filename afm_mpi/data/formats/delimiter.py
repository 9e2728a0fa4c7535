"""Finding a text table's delimiter, width and decimal mark from its first rows."""

import re
from collections import Counter
from dataclasses import dataclass

from afm_mpi.data.cells import GROUPED, NUMBER, Kind, count, kind
from afm_mpi.data.formats.lines import NO_DELIMITER, SPACES, Record, records
from afm_mpi.runtime.errors import InputError

_SAMPLE_ROWS, _SAMPLE_CELLS, _LEAST_ROWS = 200, 20_000, 16


@dataclass(frozen=True)
class Split:
    """The first records, cut at one delimiter, and how well that makes a table of numbers.

    Attributes
    ----------
    body
        The records that have the usual width, and a number.
    quoted_index
        Rows start with a whole number in quotes, as R writes row names.
    """

    delimiter: str
    records: list[Record]
    width: int
    body: list[Record]
    numbers: int
    texts: int
    quoted_index: bool


def choose_split(text: str, decimal: str | None, one_column: bool) -> Split:
    """Try each delimiter. With `one_column`, the file holds labels, in which spaces are letters."""
    single = _split(text, NO_DELIMITER)
    marks = [mark for mark in "\t;|," if mark in text and (mark != "," or decimal != "," or '"' in text)]
    tables = [split for mark in marks if (split := _split(text, mark)).width > 1]
    best = max(tables, key=lambda split: (split.numbers, -split.texts), default=single)
    if not one_column and re.search(r"[ \t]", text):
        spaced = max(_split(text, SPACES), _split(text, " "), key=lambda split: len(split.body))
        if spaced.width > 1 and spaced.body and _spaces_win(spaced, best):
            best = spaced
    if len(single.body) > len(best.body):
        best = single
    if single.body and decimal is None and "," in "".join(record.cells[0] for record in single.body):
        first = next(record for record in best.records if not record.cells[0].startswith("#"))
        lone_name = len(first.cells) == 1 and kind(first.cells[0]) is Kind.TEXT
        if best is single or (best.width == 2 and lone_name and first.line + 1 == best.body[0].line):
            example = next(record.cells[0] for record in single.body if "," in record.cells[0])
            raise InputError(
                f"{example!r} may be one number or two: say which with --decimal , (one) or --decimal . (two)"
            )
    return best


def _spaces_win(spaced: Split, best: Split) -> bool:
    if len(spaced.body) > 2 * len(best.body):
        return True
    if best.delimiter == ",":
        return spaced.numbers >= best.numbers and spaced.texts < best.texts
    return best.delimiter in ("\t", NO_DELIMITER) and len(spaced.body) > len(best.body)


def _split(text: str, delimiter: str) -> Split:
    sample, rows = [], []
    cells = 0
    for record in records(text, delimiter):
        sample.append(record)
        if not record.is_comment(len(record.cells), starts_with_number=False):
            rows.append(record)
            cells += len(record.cells)
        if len(rows) >= _SAMPLE_ROWS or (len(rows) >= _LEAST_ROWS and cells >= _SAMPLE_CELLS):
            break
    numbers = [count(record.cells, Kind.NUMBER) for record in rows]
    votes: Counter[int] = Counter()
    for record, found in zip(rows, numbers, strict=True):
        votes[len(record.cells)] += found if any(numbers) else 1
    width = votes.most_common(1)[0][0] if rows else 0
    body = [
        record for record, found in zip(rows, numbers, strict=True) if found and len(record.cells) == width
    ]
    texts = sum(count(record.cells, Kind.TEXT) for record in body)
    quoted_index = bool(re.search(r'[\r\n]"[0-9]+"', text[:10_000]))
    return Split(delimiter, sample, width, body, votes[width] if body else 0, texts, quoted_index)


def choose_decimal(columns: list[list[str]], delimiter: str, text: str) -> str:
    """Find the decimal mark from the first cells of the number columns, or else from more `text`."""
    marked = {mark: [cell for column in columns for cell in column if mark in cell] for mark in ".,"}
    for mark, other in (".,", ",."):
        for cell in marked[mark]:
            readable = NUMBER[mark].fullmatch(cell) or GROUPED[mark].fullmatch(cell)
            if readable and cell != "." and not GROUPED[other].fullmatch(cell):
                return mark
    # What is left looks like 1,234 or 1.234. Semicolons go with decimal commas, other delimiters with points.
    usual, unusual = ",." if delimiter == ";" else ".,"
    for column in columns:
        doubtful = [cell for cell in column if unusual in cell and GROUPED[usual].fullmatch(cell)]
        if doubtful and (unusual == "," or any(cell.lstrip("-").isdigit() for cell in column)):
            raise InputError(
                f"{doubtful[0]!r} may have decimals or thousands: give the decimal mark, "
                "as --decimal . or --decimal ,"
            )
    if any(kind(cell) is Kind.NUMBER for cell in marked["."]):
        return "."
    return "," if delimiter == ";" and re.search(r"[0-9],[0-9]", text) else "."

"""Finding where a text table starts, and what its columns are called.

Invariants
----------
- A line that could be a sample is never skipped as a title or a header. If it could be either,
  the user is asked.
"""

import itertools
import re
from dataclasses import dataclass, field

import numpy as np

from afm_mpi.data.cells import Kind, count, kind, quoted
from afm_mpi.data.formats.delimiter import Split
from afm_mpi.data.formats.lines import Record
from afm_mpi.runtime.errors import InputError

_LRN_ROLES = {"9": "id", "3": "label"}


@dataclass
class Start:
    """The beginning of a table.

    Attributes
    ----------
    line
        The first line, from 0, that is left to the parser.
    rows
        The first samples.
    numeric
        The columns that hold mostly numbers.
    declared_rows
        The number of samples, if the file states it.
    """

    line: int
    rows: list[Record]
    numeric: list[int]
    names: list[str] | None = None
    roles: dict[str, int] = field(default_factory=dict)
    unused: set[int] = field(default_factory=set)
    declared_rows: int | None = None


def find_start(split: Split, known_names: set[str], header: bool | None) -> Start:
    """Tell titles, comments and the header from samples.

    Parameters
    ----------
    known_names
        Names that the user or the map gives to columns, case-folded.
    header
        The user's word on whether the first row names the columns.
    """
    below = [record.cells for record in split.body[1:] or split.body]
    columns = [list(column) for column in zip(*below, strict=True)]
    numeric = [j for j, cells in enumerate(columns) if count(cells, Kind.NUMBER) > count(cells, Kind.TEXT)]
    rows = [record for record in split.records if not record.is_comment(split.width, 0 in numeric)]
    if not rows:
        raise InputError("it holds no samples")
    if re.fullmatch(r"%\s*[0-9]+", "".join(rows[0].cells)):
        return _lrn_start(rows, numeric)
    finder = _Finder(split, rows, numeric, known_names)
    place = finder.header_place()
    if place is None:
        place = finder.first_sample_place()
        header = finder.first_row_is_header(rows[place], rows[place + 1 :]) if header is None else header
    if header is False:
        names = finder.commented_names(rows[place])
        return Start(rows[place].line, rows[place:], numeric, names)
    if place + 1 == len(rows):
        raise InputError(
            f"it holds no samples, only the line {quoted(split.delimiter[0].join(rows[place].cells))}"
        )
    names = [""] * finder.lacks_index(rows[place]) + rows[place].cells
    names = (names + [""] * len(rows[place + 1].cells))[: max(split.width, len(names))]
    return Start(rows[place + 1].line, rows[place + 1 :], numeric, names)


class _Finder:
    def __init__(self, split: Split, rows: list[Record], numeric: list[int], known_names: set[str]) -> None:
        self.split, self.rows, self.numeric, self.known_names = split, rows, numeric, known_names
        self.spaced = split.delimiter.startswith(" ")
        self.used = max(
            (j + 1 for record in split.body for j, cell in enumerate(record.cells) if cell), default=1
        )

    def fits(self, record: Record) -> bool:
        """Whether a record has the table's width, but for empty cells at its end."""
        return len(record.cells) >= self.used and not any(record.cells[self.split.width :])

    def number_cells(self, record: Record) -> list[str]:
        cells = [""] * self.lacks_index(record) + record.cells
        return [cells[j] for j in self.numeric if j < len(cells)]

    def lacks_index(self, record: Record) -> bool:
        """Whether this is a header as R writes it, with no cell above the row names."""
        if len(record.cells) != self.split.width - 1 or self.fits(record) or count(record.cells, Kind.NUMBER):
            return False
        index = [row.cells[0] for row in self.split.body]
        if 0 not in self.numeric:
            return len(set(index)) == len(index)
        whole = all(cell.isdecimal() for cell in index) and len(set(index)) == len(index)
        return whole and (self.split.quoted_index or _counts_up(index))

    def is_named(self, record: Record) -> bool:
        return any(cell.casefold() in self.known_names and kind(cell) is Kind.TEXT for cell in record.cells)

    def header_place(self) -> int | None:
        """The fullest row of names at or above the first row that is mostly numbers."""
        if not self.numeric:
            return next(
                (place for place, record in enumerate(self.rows) if len(record.cells) == self.split.width)
            )
        candidates = []
        for place, record in enumerate(self.rows):
            if not (self.fits(record) or self.lacks_index(record)):
                continue
            cells = self.number_cells(record)
            numbers, texts = count(cells, Kind.NUMBER), count(cells, Kind.TEXT)
            # An index has no name, but a title that a spreadsheet has padded is not half a header.
            least = len(cells) / 2 + (0.5 if record.cells[0] and len(cells) > 1 else 0)
            if self.is_named(record) or (texts > numbers and texts >= least):
                candidates.append(place)
            if numbers >= texts and 2 * numbers > len(cells):
                break
        return max(candidates, key=self.header_rank, default=None)

    def header_rank(self, place: int) -> tuple[bool, bool, int, int]:
        """Of two like rows the first wins, and the second is refused, unless the first may be a title."""
        record = self.rows[place]
        set_apart = place + 1 < len(self.rows) and self.rows[place + 1].line > record.line + 1
        prose = len(record.cells) == 1 and " " in record.cells[0]
        filled = sum(map(bool, record.cells))
        return self.is_named(record), not (set_apart or prose), filled, place if self.spaced else -place

    def first_sample_place(self) -> int:
        """Skip titles. A row of the wrong width that has numbers is left for the parser to refuse."""
        for place, record in enumerate(self.rows):
            numbers, texts = count(record.cells, Kind.NUMBER), count(record.cells, Kind.TEXT)
            if numbers > (texts if self.spaced else 0):
                return place
            cells = self.number_cells(record)
            if self.fits(record) and (numbers or all(cells) or not record.cells[0]):
                return place
            if not self.spaced and texts > 1 and 2 * texts > self.split.width:
                raise InputError(
                    f"line {record.line + 1} has {len(record.cells)} names, "
                    f"but the rows below have {self.split.width} cells"
                )
        return 0

    def first_row_is_header(self, first: Record, others: list[Record]) -> bool:
        """Judge a first row that has numbers where the others do."""
        others = [record for record in others if len(record.cells) == len(first.cells)]
        if not others or not self.fits(first):
            return False
        cells = self.number_cells(first)
        numbers = [cell for cell in cells if kind(cell) is Kind.NUMBER]
        below = [cell for record in others for cell in self.number_cells(record) if kind(cell) is Kind.NUMBER]
        if not first.cells[0] and all(first.cells[1:]):
            index = [record.cells[0] for record in others]
            if _counts_up(index) or (0 not in self.numeric and _counts_up(numbers) and all(index)):
                return True
        if len(numbers) > 1 and {cell.casefold() for cell in numbers} <= self.known_names:
            return True
        texts = [(j, first.cells[j]) for j in self.numeric if kind(first.cells[j]) is Kind.TEXT]
        # pandas numbers the columns that have no names, and never writes a float as a whole number.
        numbered = numbers == [str(number) for number in range(len(numbers))] and len(numbers) > 0
        floats = bool(below) and not any(cell.lstrip("-").isdigit() for cell in below)
        if numbered and (floats or (texts and len(numbers) > 1)):
            return True
        if texts:
            doubt = f"its column {texts[0][0]} (counted from 0) holds {quoted(texts[0][1])}, not a number"
        elif numbered and len(numbers) > 1:
            doubt = "it counts from 0, as the column names of pandas do"
        elif _looks_like_axis(numbers, others, below, floats):
            doubt = "its numbers rise steadily, unlike those below"
        else:
            return False
        raise InputError(
            f"line {first.line + 1} may be a sample or the header: {doubt}; "
            "say which with --no-header or --header"
        )

    def commented_names(self, first: Record) -> list[str] | None:
        """The names in a comment just above the samples, as numpy.savetxt writes them."""
        above = [record for record in self.split.records if record.line == first.line - 1]
        if not above or not above[0].cells[0].startswith("#"):
            return None
        names = [above[0].cells[0].lstrip("# "), *above[0].cells[1:]]
        if self.spaced and not names[0]:
            del names[0]
        if len(names) != self.split.width or count(names, Kind.NUMBER):
            return None
        # Any three words make three cells, so with spaces they count only if one is known.
        prose = self.spaced or self.split.width == 1
        return names if not prose or self.is_named(Record(0, names)) else None


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(first + row) for row in range(len(cells))] for first in (0, 1))


def _looks_like_axis(numbers: list[str], others: list[Record], below: list[str], floats: bool) -> bool:
    """Whether a row is such as years or wavelengths: monotonic, and written or sized unlike the rest."""
    try:
        first, rest = (
            np.array([cell.replace(",", ".") for cell in cells], float) for cells in (numbers, below)
        )
    except ValueError:
        return False
    if len(first) < 3 or len(others) < 4 or not len(rest) or not np.isfinite([*first, *rest]).all():
        return False
    steps = np.diff(first)
    if not ((steps > 0).all() or (steps < 0).all()):
        return False
    spread = np.ptp(rest)
    apart = first.min() > rest.max() + spread or first.max() < rest.min() - spread
    years = all(re.fullmatch(r"(19|20)[0-9][0-9]", cell) for cell in numbers) and np.ptp(steps) == 0
    return bool(apart or years or (floats and np.ptp(steps) == 0 and all(map(str.isdigit, numbers))))


def _lrn_start(rows: list[Record], numeric: list[int]) -> Start:
    """Read the % lines of an .lrn file: rows, columns, each column's type, and the names."""
    lines = list(itertools.takewhile(lambda record: record.cells[0].startswith("%"), rows))
    words = [" ".join(record.cells).lstrip("% ").split() for record in lines]
    samples = rows[len(lines) :]
    if len(lines) < 3 or not samples or words[1] != [str(len(words[2]))]:
        raise InputError(
            "an .lrn file needs % lines with its rows, its columns and each column's type, then samples"
        )
    start = Start(samples[0].line, samples, numeric, declared_rows=int(words[0][0]))
    if len(lines) > 3:
        cells = [cell for cell in (lines[3].cells[0].lstrip("% "), *lines[3].cells[1:]) if cell]
        start.names = next((names for names in (cells, words[3]) if len(names) == len(words[2])), None)
    for place, code in enumerate(words[2]):
        if code != "1":
            start.unused.add(place)
        if code in _LRN_ROLES:
            start.roles.setdefault(_LRN_ROLES[code], place)
    return start

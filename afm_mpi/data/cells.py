"""What the text of one cell is: a number, a missing value, or other text."""

import re
from enum import Enum
from functools import lru_cache

MISSING = frozenset(
    {"", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "None", "?", "."}
)

# By decimal mark: a number as the parser takes it, and one with its thousands set apart.
NUMBER = {
    mark: re.compile(rf"[+-]?(([0-9]+([{mark}][0-9]*)?|[{mark}][0-9]+)(e[+-]?[0-9]+)?|inf(inity)?|nan)", re.I)
    for mark in ".,"
}
GROUPED = {
    mark: re.compile(rf"[+-]?[1-9][0-9]{{0,2}}([{other}'\u00a0\u202f][0-9]{{3}})+([{mark}][0-9]*)?")
    for mark, other in (".,", ",.")
}


class Kind(Enum):
    MISSING = "missing"
    NUMBER = "number"
    TEXT = "text"


@lru_cache(maxsize=4096)
def kind(cell: str) -> Kind:
    """Classify a stripped cell, whichever its decimal mark."""
    if cell in MISSING:
        return Kind.MISSING
    patterns = (*NUMBER.values(), *GROUPED.values())
    return Kind.NUMBER if any(pattern.fullmatch(cell) for pattern in patterns) else Kind.TEXT


def count(cells: list[str], wanted: Kind) -> int:
    return sum(kind(cell) is wanted for cell in cells)


def unescaped(text: str) -> str:
    """Strip a text, and drop the apostrophe that keeps a spreadsheet from running it; our own CSV has it."""
    text = text.strip()
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text


def quoted(text: str) -> str:
    """Show a cell or a line in a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")

"""What the user, and a trained map, say about the columns of a table."""

from dataclasses import dataclass, field
from typing import Any

ROLES = ("label", "id", "weight")


@dataclass(frozen=True)
class Columns:
    """What the user says about a table. A column is given by its name, or by its number from 0.

    Attributes
    ----------
    label, id, weight
        A column, or a file with one value a row.
    ignore
        Columns that are not features.
    header, decimal, encoding, first_index
        Settle a file that can be read in two ways; None leaves it to the file.
    """

    label: str | None = None
    id: str | None = None
    weight: str | None = None
    ignore: tuple[str, ...] = ()
    header: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    first_index: int | None = None


@dataclass(frozen=True)
class Expected:
    """The table that a map was trained on: `Source.features`, `.feature_names` and `.other_columns`."""

    features: int
    feature_names: tuple[str, ...] | None = None
    other_columns: dict[str, Any] = field(default_factory=dict)

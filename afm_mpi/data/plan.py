"""Deciding what each column of a table is for.

Invariants
----------
- A column is left out only if the user, the file itself or the map says so, or if it has
  neither a name nor values.
- The user's word comes first, then the file's, then the map's.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from afm_mpi.data.cells import unescaped
from afm_mpi.data.columns import ROLES, Columns, Expected
from afm_mpi.runtime.errors import InputError


@dataclass(frozen=True)
class Heading:
    """What a file says of its own columns.

    Attributes
    ----------
    roles, unused
        Columns that the format marks as a label or an id, or as no feature.
    members
        The other arrays in the file, which may serve as labels, ids or weights.
    open_ended
        The features are not among these columns; their number is known only once all is read.
    """

    width: int
    names: tuple[str, ...] | None = None
    roles: dict[str, int] = field(default_factory=dict)
    unused: frozenset[int] = frozenset()
    members: frozenset[str] = frozenset()
    open_ended: bool = False

    def name(self, place: int) -> str:
        return (self.names[place] or f"Unnamed: {place}") if self.names else str(place)

    def title(self, place: int) -> str:
        """A column as messages show it."""
        return repr(self.names[place]) if self.names and self.names[place] else f"{place} (counted from 0)"

    def find(self, column: str) -> int | None:
        """Return the place of a column given by name or by number, if there is one."""
        [place] = self.places([column])
        if place is None and re.fullmatch(r"-?[0-9]+", column) and -self.width <= int(column) < self.width:
            return int(column) % self.width
        return place

    def places(self, wanted: Iterable[str]) -> list[int | None]:
        """Find columns by name; in another letter case too, if only one fits."""
        exact: dict[str, list[int]] = {}
        folded: dict[str, list[int]] = {}
        for place in range(len(self.names or ())):
            exact.setdefault(self.name(place), []).append(place)
            folded.setdefault(self.name(place).casefold(), []).append(place)
        found = []
        for name in map(clean_name, wanted):
            places = exact.get(name) or folded.get(name.casefold(), [])
            if len(places) > 1:
                raise InputError(f"{len(places)} columns are named {name!r}; rename them, or use numbers")
            found.append(places[0] if places else None)
        return found

    def describe(self) -> str:
        if self.names:
            return f"its columns are {listing(map(self.name, range(self.width)))}"
        return f"it has no header, so its columns are numbered from 0 to {self.width - 1}"


@dataclass(frozen=True)
class Plan:
    """Which columns to read, as places in the file: the features in order, and each role's column."""

    features: Sequence[int]
    roles: dict[str, int]
    feature_names: tuple[str, ...] | None = None
    other_columns: dict[str, Any] = field(default_factory=dict)


def clean_name(name: str) -> str:
    return unicodedata.normalize("NFC", unescaped(name))


def listing(names: Iterable[str], most: int = 12) -> str:
    shown = list(map(repr, names))
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def make_plan(
    heading: Heading, columns: Columns, expected: Expected | None, outside: Iterable[str], owner: str
) -> Plan:
    """Give each column its part.

    Parameters
    ----------
    outside
        The roles that other files fill.
    owner
        Whose features `expected` describes, for messages.
    """
    given = {role: name for role in ROLES if role not in outside and (name := getattr(columns, role))}
    roles = {role: _require(heading, name, role) for role, name in given.items()}
    if "weight" in roles and list(roles.values()).count(roles["weight"]) > 1:
        raise InputError(f"column {heading.title(roles['weight'])} cannot be the weight and a label or id")
    ignored = {_require(heading, name, "ignore") for name in _ignored_names(heading, columns.ignore)}
    taken = {*roles.values(), *ignored}

    def offer(role: str, place: int) -> None:
        if place not in taken:
            taken.add(place)
            if role in ("label", "id") and role not in roles and role not in outside:
                roles[role] = place
            else:
                ignored.add(place)

    for role, place in heading.roles.items():
        offer(role, place)
    taken |= heading.unused
    if heading.open_ended:
        return Plan((), roles, other_columns={role: heading.name(place) for role, place in roles.items()})
    if expected:
        for role, place in _remembered(heading, expected, heading.width - len(taken)):
            offer(role, place)
    features = [place for place in range(heading.width) if place not in taken]
    if expected:
        features = _matched(heading, features, expected, owner)
    elif not features:
        raise InputError("no column is left to be a feature")
    names = tuple(map(heading.name, features))
    others = [*roles.items(), *(("ignore", place) for place in sorted(ignored))]
    remembered: dict[str, Any] = {
        **{role: heading.name(place) for role, place in roles.items()},
        "columns": [[role, place, heading.names and heading.name(place)] for role, place in others],
        "width": heading.width,
    }
    if features != sorted(features):
        remembered["feature_places"] = features
    numbered = names == tuple(map(str, range(len(names))))  # as pandas calls columns without names
    return Plan(features, roles, names if heading.names and not numbered else None, remembered)


def _require(heading: Heading, column: str, option: str) -> int:
    if (place := heading.find(column)) is None:
        nor = "" if option == "ignore" else ", nor is it a file"
        raise InputError(f"--{option} {column!r} is not a column{nor}; {heading.describe()}")
    return place


def _ignored_names(heading: Heading, lists: Iterable[str]) -> list[str]:
    return [name for text in lists for name in (text.split(",") if heading.find(text) is None else [text])]


def _remembered(heading: Heading, expected: Expected, left: int) -> list[tuple[str, int]]:
    """Find the columns that were not features in training: by name, or else by place."""
    others = expected.other_columns.get("columns", [])
    found = []
    for role, _, name in others:
        if name and name not in (expected.feature_names or ()):
            found += [(role, place) for place, own in enumerate(heading.names or ()) if own == name]
            if name not in (heading.names or ()) and (place := heading.places([name])[0]) is not None:
                found.append((role, place))
    if found or (heading.names and expected.feature_names):
        return found
    if left > expected.features and heading.width == expected.other_columns.get("width"):
        return [(role, place) for role, place, _ in others]
    return []


def _matched(heading: Heading, features: list[int], expected: Expected, owner: str) -> list[int]:
    """Put the features in the expected order."""
    wanted = expected.feature_names
    names = tuple(map(heading.name, features))
    if not (heading.names and wanted) or names in (wanted, tuple(map(str, range(len(names))))):
        if len(features) != expected.features:
            hint = "; name other columns with --label, --id or --ignore" * (len(features) > expected.features)
            raise InputError(f"it has {len(features)} features, but {owner} has {expected.features}{hint}")
        return features
    places = Heading(len(names), names).places(wanted)
    uses = Counter(places)
    missing = [name for name, place in zip(wanted, places, strict=True) if place is None or uses[place] > 1]
    if missing:
        raise InputError(
            f"it lacks {len(missing)} of the {len(wanted)} features of {owner}: {listing(missing)}; "
            f"its {len(names)} features are {listing(names)}"
        )
    if extra := [name for place, name in enumerate(names) if place not in uses]:
        raise InputError(
            f"it has {len(names)} features, but {owner} has {len(wanted)}, without {listing(extra)}; "
            "name other columns with --label, --id or --ignore"
        )
    return [features[place] for place in places if place is not None]

"""Labels as text, and as codes into a sorted list of classes."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from afm_mpi.data.cells import MISSING, unescaped

MOST_CLASSES = 100_000

_WHOLE_NUMBER_AS_FLOAT = re.compile(r"[+-]?\d+[.,]0*|[+-]?\d\.\d+[eE]\+\d\d")


def as_text(value: Any) -> str:
    """Spell a label or an id. Nothing, or NaN, is the empty text."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else str(int(value)) if value.is_integer() else str(value)
    return "" if value is None else str(value)


def class_name(value: Any) -> str:
    """Spell a label so that 3, 3.0 and "3.0" are one class, whichever program saved them."""
    text = unicodedata.normalize("NFC", unescaped(as_text(value).replace("\0", "").replace("\xa0", " ")))
    if _WHOLE_NUMBER_AS_FLOAT.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
        return as_text(number)
    return text


def sorted_classes(names: Iterable[str]) -> tuple[str, ...]:
    """Sort the distinct names, by value if all are numbers; among numbers, NA is not a class."""
    classes = sorted(set(names) - {""})
    try:
        return tuple(sorted((name for name in classes if name not in MISSING), key=float))
    except ValueError:
        return tuple(classes)


def codes_of(names: Iterable[str], classes: tuple[str, ...]) -> np.ndarray:
    """Return each name's place among the classes, or -1 if it is none of them."""
    places = {name: code for code, name in enumerate(classes)}
    return np.array([places.get(name, -1) for name in names], np.int32)


def distinct_labels(labels: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Return the names of the distinct labels, and each label's place among them."""
    if labels.dtype == object:
        labels = np.array([as_text(label) for label in labels], str)
    values, places = np.unique(labels, return_inverse=True)
    return [class_name(value) for value in values], places

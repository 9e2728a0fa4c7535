"""A run of a table's rows in a form that every rank can read, and how it is written block by block."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from afm_mpi.data.labels import MOST_CLASSES, class_name
from afm_mpi.data.rows import Rows, Stacked
from afm_mpi.data.source import check_weights
from afm_mpi.data.spool import Spool, Tape
from afm_mpi.data.stored import Texts
from afm_mpi.runtime.errors import InputError


@dataclass
class Block:
    """Some parsed rows.

    Attributes
    ----------
    labels
        The distinct labels, and each row's place among them.
    ids
        The ids' UTF-8 end to end, and the end of each.
    """

    rows: int
    values: np.ndarray | None = None
    labels: tuple[list[Any], np.ndarray] | None = None
    ids: tuple[np.ndarray, np.ndarray] | None = None
    weights: np.ndarray | None = None


@dataclass
class Part:
    """Consecutive rows of one file.

    Attributes
    ----------
    roles
        The label, id and weight columns that were read. Labels are places in `label_names`.
    indices
        For libsvm, whose width is known only once all files are read: the least and greatest index.
    """

    rows: int
    values: Rows | None = None
    roles: dict[str, Rows] = field(default_factory=dict)
    label_names: list[str] = field(default_factory=list)
    sparse: bool = False
    indices: tuple[int, int] | None = None


def narrowed(values: np.ndarray) -> np.ndarray:
    """Return the numbers in the smallest type that holds them exactly, to save scratch space."""
    with np.errstate(all="ignore"):
        for dtype in (np.uint8, np.float32):
            for rows in (values[:1], values):  # the first row refutes most tables at no cost
                narrow = rows.astype(dtype)
                if not (np.array_equal(narrow, rows) or np.array_equal(narrow, rows, equal_nan=True)):
                    break
            else:
                return narrow
    return values


class NarrowTapes:
    """Spools narrowed blocks, on a new tape whenever one needs a wider type than those before."""

    def __init__(self, spool: Spool, content: str) -> None:
        self.spool, self.content = spool, content
        self.tapes: list[Tape] = []

    async def add(self, values: np.ndarray) -> None:
        if not self.tapes or values.itemsize > self.tapes[-1].dtype.itemsize:
            self.tapes.append(self.spool.tape(self.content, values.dtype, values.shape[1]))
        await self.tapes[-1].add(values)

    def rows(self, dtype: type | None = None) -> Rows:
        return Stacked([tape.rows() for tape in self.tapes], dtype)


class PartWriter:
    """Spools blocks as one part, whose values read back as float64."""

    def __init__(self, spool: Spool, first_row: int = 0) -> None:
        self.spool, self.first_row = spool, first_row
        self.rows = 0
        self._values = NarrowTapes(spool, "values")
        self._tapes: dict[str, Tape] = {}
        self._codes: dict[Any, int] = {}

    async def add(self, block: Block) -> None:
        if not block.rows:
            return
        if block.values is not None:
            await self._values.add(block.values)
        if block.labels is not None:
            await self._tape("label", np.int32).add(self._encode(*block.labels))
        if block.ids is not None:
            letters, starts = self._tape("letters", np.uint8), self._tape("id", np.int64)
            if not starts.length:
                await starts.add(np.zeros(1))
            await starts.add(block.ids[1].astype(np.int64) + letters.length)
            await letters.add(block.ids[0])
        if block.weights is not None:
            check_weights(block.weights, self.first_row + self.rows)
            await self._tape("weight", np.float64).add(block.weights)
        self.rows += block.rows

    def finish(self) -> Part:
        roles: dict[str, Rows] = {content: tape.rows() for content, tape in self._tapes.items()}
        if "id" in roles:
            roles["id"] = Texts(roles.pop("letters"), roles["id"])
        values = self._values.rows(np.float64) if self._values.tapes else None
        return Part(self.rows, values, roles, [class_name(label) for label in self._codes])

    def _tape(self, content: str, dtype: type) -> Tape:
        if content not in self._tapes:
            self._tapes[content] = self.spool.tape(content, dtype)
        return self._tapes[content]

    def _encode(self, labels: list[Any], places: np.ndarray) -> np.ndarray:
        codes = np.array([self._codes.setdefault(label, len(self._codes)) for label in labels], np.int32)
        if len(self._codes) > MOST_CLASSES:
            raise InputError(
                f"there are over {MOST_CLASSES:,} different labels; for a column of names use --id, "
                "and for one of measurements --ignore"
            )
        return codes[places]

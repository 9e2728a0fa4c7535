"""A checkpoint on disk: a folder of HDF5 files and their checksums.

::

    SHA256SUMS       as sha256sum writes it; covers every other file
    common.h5        /contents (JSON) and /arrays/<number>, the arrays that the JSON refers to
    rank-00003.h5    one dataset for each range that rank 3 held

No file is handed to HDF5 before its checksum has matched. Every later format keeps SHA256SUMS and
the stamp on common.h5, so that this release can tell a newer checkpoint from a damaged one.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from afm_mpi.runtime.hdf5 import create_file, open_file
from afm_mpi.runtime.workspace import make_durable

KIND = "checkpoint"
FORMAT_VERSION = 1
SUMS = "SHA256SUMS"
COMMON = "common.h5"


@dataclass(frozen=True)
class Snapshot:
    """One rank's state at a consistent cut. Nothing is copied, so views are welcome.

    Attributes
    ----------
    common
        JSON values and arrays, in nested lists and dicts with string keys. Only rank 0's is saved.
    ranges
        ``name: (start, array)``: this rank's rows of an array that is split along its first axis.
        State that belongs to a rank, such as its random state, is ``(rank, state[None])``.
    """

    common: Mapping[str, Any]
    ranges: Mapping[str, tuple[int, np.ndarray]] = field(default_factory=dict)


@dataclass(frozen=True)
class Checkpoint:
    """A verified checkpoint, which any rank can read any part of until its job saves another.

    Attributes
    ----------
    identity
        What its run gave to `Checkpoints.identify`.
    common
        Rank 0's `Snapshot.common`; tuples have become lists.
    spans
        For each rank that saved it, ``name: [start, stop]``.
    """

    folder: Path
    identity: dict[str, Any]
    common: dict[str, Any]
    spans: list[dict[str, list[int]]]

    @property
    def ranks(self) -> int:
        """How many ranks saved it."""
        return len(self.spans)

    def read(self, name: str, start: int, stop: int) -> np.ndarray:
        """Read rows `start` to `stop` of a split array, whichever ranks saved them."""
        holders = {rank: spans[name] for rank, spans in enumerate(self.spans) if name in spans}
        with self._open_piece(next(iter(holders))) as piece:
            rows = np.empty((stop - start, *piece[name].shape[1:]), piece[name].dtype)
        filled = 0
        for rank, (first, last) in holders.items():
            low, high = max(start, first), min(stop, last)
            if low < high:
                with self._open_piece(rank) as piece:
                    piece[name].read_direct(
                        rows, np.s_[low - first : high - first], np.s_[low - start : high - start]
                    )
                filled += high - low
        if filled != len(rows):
            raise IndexError(f"rows {start} to {stop} of {name} were not saved exactly once")
        return rows

    def _open_piece(self, rank: int) -> Any:
        return open_file(self.folder / _piece_name(rank), KIND, FORMAT_VERSION)


def write_piece(folder: Path, rank: int, snapshot: Snapshot) -> dict[str, Any]:
    """Write one rank's ranges, and return the receipt that `seal` needs."""
    if not snapshot.ranges:
        return {"spans": {}, "sums": {}}
    path = folder / _piece_name(rank)
    with create_file(path, KIND, FORMAT_VERSION) as file:
        for name, (start, rows) in snapshot.ranges.items():
            file.create_dataset(name, data=rows).attrs["start"] = start
    spans = {name: [int(start), int(start) + len(rows)] for name, (start, rows) in snapshot.ranges.items()}
    return {"spans": spans, "sums": {path.name: _digest(path)}}


def seal(
    folder: Path, identity: Mapping[str, Any], snapshot: Snapshot, receipts: list[dict[str, Any]]
) -> None:
    """Complete a folder in which every rank has written its piece."""
    with create_file(folder / COMMON, KIND, FORMAT_VERSION) as file:
        arrays = file.create_group("arrays")

        def store(value: np.ndarray | np.generic) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            return {"$array": arrays.create_dataset(str(len(arrays)), data=value).name}

        contents = {"identity": identity, "common": snapshot.common, "spans": [r["spans"] for r in receipts]}
        file["contents"] = json.dumps(contents, default=store)
    sums = {COMMON: _digest(folder / COMMON)}
    for receipt in receipts:
        sums |= receipt["sums"]
    (folder / SUMS).write_text("".join(f"{digest}  {name}\n" for name, digest in sums.items()))
    make_durable(folder / SUMS)
    make_durable(folder)


def find_damage(folder: Path, part: int = 0, parts: int = 1) -> str:
    """Check common.h5 and one of `parts` shares of the pieces; name the first fault, or return ""."""
    try:
        listed = set((folder / SUMS).read_bytes().splitlines())

        def fault(name: str) -> str:
            matches = f"{_digest(folder / name)}  {name}".encode() in listed
            return "" if matches else f"{name} does not match its checksum"

        if damage := fault(COMMON):
            return damage
        pieces = [_piece_name(rank) for rank, spans in enumerate(load_checkpoint(folder).spans) if spans]
        return next(filter(None, map(fault, pieces[part::parts])), "")
    except FileNotFoundError as error:
        return f"{Path(error.filename).name} is missing"


def load_checkpoint(folder: Path) -> Checkpoint:
    """Read the common part of a checkpoint in which no damage was found."""
    with open_file(folder / COMMON, KIND, FORMAT_VERSION) as file:

        def fetch(value: dict[str, Any]) -> Any:
            return file[value["$array"]][...] if "$array" in value else value

        return Checkpoint(folder, **json.loads(file["contents"][()], object_hook=fetch))


def _piece_name(rank: int) -> str:
    return f"rank-{rank:05}.h5"


def _digest(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

"""What every reader is given, and what it gives back."""

import bz2
import gzip
import lzma
from dataclasses import dataclass
from typing import IO, Any, Protocol

from afm_mpi.data.columns import ROLES, Columns, Expected
from afm_mpi.data.parts import Part
from afm_mpi.data.plan import Heading, Plan, listing
from afm_mpi.data.spool import Spool
from afm_mpi.runtime.errors import InputError

_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}


@dataclass(frozen=True)
class Request:
    """How a file is to be read.

    Attributes
    ----------
    rows
        Set for a file of labels, ids or weights: the number of samples that they belong to.
    """

    spool: Spool
    columns: Columns
    expected: Expected | None = None
    rows: int | None = None

    @property
    def role_names(self) -> list[str]:
        """The columns, members or files that the user has named for a role."""
        return [name for role in ROLES if (name := getattr(self.columns, role))]


@dataclass(frozen=True)
class Share:
    """A rank's place among those that read one file."""

    index: int
    count: int

    def of(self, length: int) -> range:
        return range(length * self.index // self.count, length * (self.index + 1) // self.count)


class Table(Protocol):
    """An input file, of which only the beginning has been read."""

    heading: Heading

    async def convert(self, plan: Plan, share: Share) -> list[Part]:
        """Make this rank's share of the rows readable. Share 0 takes all of a file that cannot be split."""


def open_stream(path: str) -> IO[bytes]:
    """Open a file that may be compressed."""
    with open(path, "rb") as file:
        start = file.read(8)
    return next((opener for mark, opener in _DECOMPRESSORS.items() if start.startswith(mark)), open)(
        path, "rb"
    )


def choose_array(
    arrays: dict[str, tuple[tuple[int, ...], Any]], member: str | None, request: Request, example: str
) -> str:
    """Return the array that the user named, or the only one that fits, given each one's shape and dtype."""
    if member is not None:
        if member.strip("/") not in arrays:
            raise InputError(f"there is no such array; the file holds {listing(arrays) or 'none'}")
        return member.strip("/")
    if request.rows is None:
        named = {name.rpartition(":")[2].strip("/") for name in request.role_names}
        free = {name: array for name, array in arrays.items() if array[0] and name not in named}
        tables = [name for name, (shape, dtype) in free.items() if dtype.names or len(shape) > 1]
        fitting = tables or [name for name, (_, dtype) in free.items() if dtype.kind in "biuf"]
    else:
        fitting = [name for name, (shape, _) in arrays.items() if len(shape) == 1 or shape[1:] == (1,)]
    if len(fitting) == 1:
        return fitting[0]
    if not fitting:
        raise InputError(f"no array in it is a table of numbers; it holds {listing(arrays) or 'none'}")
    raise InputError(f"several arrays fit ({listing(fitting)}); choose one, as in {example}{fitting[0]}")

"""Sharing out input files among the ranks, so that each row is converted once and all can read it."""

import lzma
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from afm_mpi.data.formats.detect import open_table
from afm_mpi.data.formats.table import Request, Share
from afm_mpi.data.parts import Part
from afm_mpi.data.paths import DataFile
from afm_mpi.data.plan import Heading, Plan
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.together import collect

_DAMAGE = (
    *(OSError, EOFError, ValueError, KeyError, RuntimeError),
    *(lzma.LZMAError, tokenize.TokenError, zipfile.BadZipFile, zlib.error),
)


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Name the file in whatever goes wrong with it; the libraries report damage in many ways."""
    try:
        yield
    except InputError as error:
        raise error if str(error).startswith(name) else InputError(f"{name}: {error}") from None
    except _DAMAGE as error:
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from error


async def read_files(
    files: Sequence[DataFile], request: Request, planner: Callable[[Heading], Plan]
) -> list[Part]:
    """Convert this rank's share of the files, and return the parts of all ranks, in order."""
    spool, node = request.spool, request.spool.node
    mine = []
    for number in range(node.rank % len(files), len(files), node.size):
        share = Share(node.rank // len(files), len(range(number % node.size, node.size, len(files))))
        with blamed_on(files[number].name):
            table = open_table(files[number], request)
            mine.append(((number, share.index), await table.convert(planner(table.heading), share)))
        await node.poll()
    spool.share()
    shares = [
        share
        for packed in await collect(node, spool.files.pack(mine))
        for share in spool.files.unpack(packed)
    ]
    return [part for _, parts in sorted(shares, key=lambda share: share[0]) for part in parts if part.rows]

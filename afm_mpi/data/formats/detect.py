"""Telling a file's format from its first bytes, whatever its name."""

import re

from afm_mpi.data.formats.table import Request, Table, open_stream
from afm_mpi.data.paths import DataFile
from afm_mpi.runtime.errors import InputError

_IDX = re.compile(rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x08]")
_LIBSVM = re.compile(
    rb"(\xef\xbb\xbf)?(\s*#[^\n]*\n|\s*[-+.0-9eE]+[ \t\r]*\n)*+\s*([-+.0-9eE]+[ \t]+)?(qid:\d+[ \t]+)?"
    rb"\d+:[-+.0-9eEnaif]+([ \t]+\d+:|[ \t]*[\r\n#]|\s*\Z)"
)


def open_table(file: DataFile, request: Request) -> Table:
    with open_stream(file.path) as stream:
        start = stream.read(1 << 16)
    if start.startswith(b"\x89HDF"):
        from afm_mpi.data.formats.hdf5 import Hdf5Table

        return Hdf5Table(file, request)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        from afm_mpi.data.formats.npz import open_npz

        return open_npz(file, request)
    if file.member is not None:
        raise InputError("only HDF5 and .npz files hold named arrays")
    if start.startswith(b"\x93NUMPY") or _IDX.match(start):
        from afm_mpi.data.formats.arrays import open_array

        return open_array(file, request, idx=start[0] == 0)
    if start.startswith(b"PAR1\x15"):
        from afm_mpi.data.formats.parquet import ParquetTable

        return ParquetTable(file, request)
    if request.rows is None and _LIBSVM.match(start):
        from afm_mpi.data.formats.libsvm import LibsvmTable

        return LibsvmTable(file, request)
    from afm_mpi.data.formats.text import TextTable

    return TextTable(file, request)

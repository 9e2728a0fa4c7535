"""NumPy's .npz archives, and the sparse matrices that SciPy saves in them."""

import struct
import zipfile

import numpy as np

from afm_mpi.data.formats.arrays import ArrayTable, Layout, array_heading, npy_layout, refuse_objects
from afm_mpi.data.formats.table import Request, choose_array
from afm_mpi.data.paths import DataFile
from afm_mpi.data.rows import Rows
from afm_mpi.data.spool import Spool
from afm_mpi.data.stored import Binary, Sparse
from afm_mpi.runtime.errors import InputError

_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra field


def open_npz(file: DataFile, request: Request) -> ArrayTable:
    layouts: dict[str, Layout] = {}
    with zipfile.ZipFile(file.path) as archive:
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as stream:
                    layouts[name.removesuffix(".npy")] = npy_layout(stream)
    if not layouts:
        raise InputError("it is a workbook or a ZIP archive without arrays; save or unpack the table as CSV")
    if file.member is None and {"format", "shape", "data"} <= layouts.keys():
        return _open_sparse(file, request.spool)
    arrays = {name: (layout.shape, layout.dtype) for name, layout in layouts.items()}
    member = choose_array(arrays, file.member, request, f"{file.path}:")
    heading = array_heading(*arrays[member], members=frozenset(arrays))
    return ArrayTable(heading, request.spool, lambda: _locate(file.path, member, request.spool))


async def _locate(path: str, member: str, spool: Spool) -> Binary:
    """Find an array in the archive, or unpack it if it is compressed."""
    with zipfile.ZipFile(path) as archive, archive.open(f"{member}.npy") as stream:
        entry, layout = archive.getinfo(f"{member}.npy"), npy_layout(stream)
        refuse_objects(layout)
        if entry.compress_type != zipfile.ZIP_STORED:
            return layout.at(await spool.copy("unpacked", stream))
        header = stream.tell()
    with open(path, "rb") as file:
        file.seek(entry.header_offset)
        lengths = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
        offset = file.tell() + sum(lengths) + header
    return layout.at(Binary(spool.files, path, offset, np.dtype(np.uint8), (entry.file_size - header,)))


def _open_sparse(file: DataFile, spool: Spool) -> ArrayTable:
    with np.load(file.path, allow_pickle=False) as archive:
        shape, by_rows = tuple(archive["shape"].tolist()), archive["format"].astype(str) == "csr"
    if len(shape) != 2:
        raise InputError(f"a sparse array must have two axes, not shape {shape}")

    async def load() -> Rows:
        if by_rows:
            values, indices, starts = [
                await _locate(file.path, name, spool) for name in ("data", "indices", "indptr")
            ]
        else:
            from scipy.sparse import load_npz

            matrix, stored = load_npz(file.path).tocsr(), []
            for array in (matrix.data, matrix.indices, matrix.indptr):
                tape = spool.tape("unpacked", array.dtype)
                await tape.add(array)
                stored.append(tape.rows())
            values, indices, starts = stored
        return Sparse(file.name, values, indices, starts, shape[1])

    return ArrayTable(array_heading(shape, np.dtype(float)), spool, load, sparse=True)

"""Datasets in HDF5 files: read in place, or unpacked once, by all ranks."""

import math
import os
from dataclasses import dataclass
from typing import Any

import h5py
import numpy as np

from afm_mpi.data.formats.arrays import array_heading, array_part
from afm_mpi.data.formats.table import Request, Share, choose_array
from afm_mpi.data.parts import Part
from afm_mpi.data.paths import DataFile
from afm_mpi.data.plan import Plan
from afm_mpi.data.rows import BLOCK_BYTES, Rows
from afm_mpi.data.stored import Binary, Files, Flattened
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.hdf5 import open_plain

# With a cache HDF5 reads whole chunks, however few of their rows are wanted.
_UNCACHED = h5py.h5p.create(h5py.h5p.DATASET_ACCESS)
_UNCACHED.set_chunk_cache(0, 0, 1.0)


@dataclass(frozen=True)
class DatasetRows:
    """A range of the rows of a dataset."""

    files: Files
    path: str
    member: str
    first: int
    shape: tuple[int, ...]
    dtype: np.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        wanted = range(self.first, self.first + self.shape[0])[rows]
        try:
            file = self.files.get(self.path, open_plain)
            dataset = h5py.Dataset(h5py.h5d.open(file.id, self.member.encode(), _UNCACHED))
            return dataset[wanted.start : wanted.stop]
        except OSError as error:
            raise InputError(f"{self.path} is damaged: {error}") from error


class Hdf5Table:
    def __init__(self, file: DataFile, request: Request) -> None:
        self.path, self.spool = file.path, request.spool
        with open_plain(file.path) as root:
            arrays = _datasets(root, [*request.role_names, file.member or "/"])
            self.member = choose_array(arrays, file.member, request, f"{file.path}:/")
            dataset = root[self.member]
            if file.member is None and dataset.parent.attrs.get("nblocks", 1) > 1:
                raise InputError("pandas has spread this table over several datasets; save it as Parquet")
            _require_sources(dataset)
        self.heading = array_heading(*arrays[self.member], members=frozenset(arrays))

    async def convert(self, plan: Plan, share: Share) -> list[Part]:
        with open_plain(self.path) as root:
            dataset = root[self.member]
            height = dataset.chunks[0] if dataset.chunks else 1
            chunk_rows = share.of(-(-len(dataset) // height))
            rows = range(len(dataset))[chunk_rows.start * height : chunk_rows.stop * height]
            if not rows:
                return []
            if _needs_unpacking(dataset):
                array = await self._unpack(dataset, rows)
            else:
                array = Flattened(self._in_place(dataset, rows))
        return [await array_part(array, self.heading, plan, self.spool, rows.start)]

    def _in_place(self, dataset: h5py.Dataset, rows: range) -> Rows:
        files, shape, dtype = self.spool.files, (len(rows), *dataset.shape[1:]), dataset.dtype
        offset = dataset.id.get_offset()
        if offset is not None and dtype.kind in "iuf" and dataset.id.get_type() == h5py.h5t.py_create(dtype):
            offset += rows.start * math.prod(shape[1:]) * dtype.itemsize
            return Binary(files, dataset.file.filename, offset, dtype, shape)  # spares h5py's cost a call
        return DatasetRows(files, self.path, self.member, rows.start, shape, dtype)

    async def _unpack(self, dataset: h5py.Dataset, rows: range) -> Rows:
        """Copy bands of whole chunks, so that each is decompressed once, however tall it is."""
        height, width = (*dataset.chunks, 1)[:2]
        columns = (*dataset.shape, 1)[1]
        column_bytes = height * math.prod(dataset.shape[2:]) * dataset.dtype.itemsize
        width = min(columns, width * max(1, BLOCK_BYTES // (column_bytes * width)))
        height *= max(1, BLOCK_BYTES // (column_bytes * width))
        content = "bands" if width < columns else "unpacked"
        bands: list[Rows] = []
        for left in range(0, columns, width):
            band = slice(left, min(left + width, columns))
            tape = self.spool.tape(content, dataset.dtype, band.stop - left, *dataset.shape[2:])
            for top in rows[::height]:
                await tape.add(dataset[(slice(top, min(top + height, rows.stop)), band)[: dataset.ndim]])
            bands.append(Flattened(tape.rows()))
        return await self.spool.join_bands(bands) if content == "bands" else bands[0]


def _needs_unpacking(dataset: h5py.Dataset) -> bool:
    """Whether a few rows would cost whole chunks: compressed ones, or ones that hold only some columns."""
    if not dataset.chunks or dataset.dtype.hasobject:
        return False
    return dataset.chunks[1:] != dataset.shape[1:] or dataset.id.get_create_plist().get_nfilters() > 0


def _datasets(root: h5py.File, named: list[str]) -> dict[str, tuple[tuple[int, ...], Any]]:
    """Each dataset's shape and dtype. A walk does not follow links, so the `named` ones are added."""
    names: list[str] = []
    root.visit(names.append)
    found = {name: root.get(name) for name in (*names, *(name.strip("/") for name in named)) if name}
    return {
        name: (item.shape or (), item.dtype) for name, item in found.items() if isinstance(item, h5py.Dataset)
    }


def _require_sources(dataset: h5py.Dataset) -> None:
    """A virtual dataset reads as zeros where a source file is gone."""
    folder = os.path.dirname(dataset.file.filename)
    for name in {source.file_name for source in dataset.virtual_sources()} if dataset.is_virtual else ():
        places = (name, os.path.join(folder, name), os.path.join(folder, os.path.basename(name)))
        if name != "." and not any(map(os.path.exists, places)):
            raise InputError(f"the virtual dataset {dataset.name} draws on {name}, which is not there")

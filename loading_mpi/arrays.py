"""Named arrays in a user's HDF5 or .npz file."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from afm_mpi.runtime.capacity import require_memory
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.hdf5 import open_file, open_plain


@contextmanager
def open_arrays(
    path: Path, required: Sequence[str], optional: Sequence[str] = (), stamp: tuple[str, int] | None = None
) -> Iterator[dict[str, Any]]:
    """Yield arrays, read whole, from a .npz file, or unread datasets from an HDF5 file.

    If the file bears the kind in `stamp`, a newer format version is refused.
    """
    names = [*required, *optional]
    if path.suffix.lower() == ".npz":
        yield _read_npz(path, required, names)
        return
    with open_plain(path) as file:
        if stamp and str(file.attrs.get("kind")) == stamp[0]:
            open_file(path, *stamp).close()
        _require(path, required, [name for name in file if isinstance(file.get(name), h5py.Dataset)])
        datasets = {name: file[name] for name in names if name in file}
        for dataset in datasets.values():
            _check_sources(path, dataset)
        yield datasets


def _require(path: Path, required: Sequence[str], found: list[str]) -> None:
    if missing := [name for name in required if name not in found]:
        raise InputError(f"{path} has no array named {missing[0]}; it has {', '.join(found[:10]) or 'none'}")


def _read_npz(path: Path, required: Sequence[str], names: list[str]) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive, np.load(path, allow_pickle=False) as file:
            _require(path, required, file.files)
            wanted = [entry for entry in archive.infolist() if entry.filename.removesuffix(".npy") in names]
            require_memory(sum(entry.file_size for entry in wanted), f"{path}, unlike an HDF5 file,")
            return {name: file[name] for name in names if name in file}
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        raise InputError(f"{path} is not a sound .npz file of numbers: {error}") from error


def _check_sources(path: Path, dataset: Any) -> None:
    """HDF5 reads zeros, silently, from a virtual dataset whose source has moved."""
    for source in dataset.virtual_sources() if getattr(dataset, "is_virtual", False) else ():
        places = (path.parent / source.file_name, Path(source.file_name))
        if not any(place.exists() for place in places):
            raise InputError(f"{path}: {dataset.name} is stored in {source.file_name}, which is missing")

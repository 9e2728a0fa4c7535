"""Opening HDF5 files: stamped when written, checked when read, with errors a user can act on.

Every file of ours has the root attributes ``kind``, ``format_version`` and ``versions``. HDF5's own
file locking stays off: it fails on some NFS and Lustre mounts, and `output` keeps writers apart.
"""

import io
import json
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from afm_mpi.runtime import __version__
from afm_mpi.runtime.errors import InputError

_LIBRARIES = ("numpy", "h5py", "numba", "mpi4py")


@contextmanager
def create_file(path: str | Path, kind: str, version: int) -> Iterator[h5py.File]:
    """Write a new stamped file, replacing any at `path`, which is normally an output's draft.

    A full disk raises `OSError` when the block ends.
    """
    with _writing(path, "w") as file:
        libraries = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
        file.attrs["kind"] = kind
        file.attrs["format_version"] = version
        file.attrs["versions"] = json.dumps(
            {"afm-mpi": __version__, "python": platform.python_version(), **libraries}
        )
        yield file


@contextmanager
def extend_file(path: str | Path) -> Iterator[h5py.File]:
    """Write more into a file made by `create_file`; one rank at a time."""
    with _writing(path, "r+") as file:
        yield file


def open_plain(path: str | Path) -> h5py.File:
    """Open anyone's HDF5 file for reading, or raise `InputError`."""
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        if error.errno:
            raise InputError(f"cannot read {path}: {os.strerror(error.errno)}") from error
        if not h5py.is_hdf5(path):
            raise InputError(f"{path} is not an HDF5 file") from error
        raise InputError(f"{path} is damaged or incomplete: {error}") from error


def open_file(path: str | Path, kind: str, version: int) -> h5py.File:
    """Open one of our files for reading; raise `InputError` unless it is a `kind` of at most `version`."""
    file = open_plain(path)
    try:
        _check_stamp(file, path, kind, version)
    except BaseException:
        file.close()
        raise
    return file


def _check_stamp(file: h5py.File, path: str | Path, kind: str, version: int) -> None:
    try:
        stamp = dict(file.attrs)
    except (OSError, KeyError, RuntimeError) as error:  # h5py's ways of reporting a failed checksum
        raise InputError(f"{path} is damaged or incomplete: {error}") from error
    found_kind, found_version = stamp.get("kind"), stamp.get("format_version")
    if not isinstance(found_kind, str) or not isinstance(found_version, np.integer):
        raise InputError(f"{path} is not a {kind} file: it lacks the attributes kind and format_version")
    if found_kind != kind:
        raise InputError(f"{path} is a {found_kind} file, not a {kind} file")
    if found_version > version:
        raise InputError(
            f"{path} has format version {found_version}, newer than this release reads "
            f"(up to {version}); upgrade afm-mpi"
        )


class _PatientFile(io.FileIO):
    """Keeps a write error to itself until HDF5 has closed.

    HDF5 does not recover from a write that fails while it closes an object: the process crashes.
    """

    error: OSError | None = None

    def write(self, data: Any) -> int:
        whole = rest = memoryview(data).cast("B")
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0


@contextmanager
def _writing(path: str | Path, mode: str) -> Iterator[h5py.File]:
    with _PatientFile(path, "w+" if mode == "w" else "r+") as disk:
        try:
            # From HDF5 1.10 on, all metadata carries checksums.
            with h5py.File(disk, mode, libver=("v110", "v110")) as file:
                yield file
        finally:
            if disk.error:
                raise OSError(disk.error.errno, disk.error.strerror, str(path))
        # The next rank to open the file may be on another host.
        os.fsync(disk.fileno())

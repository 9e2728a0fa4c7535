"""Reading a map from which training goes on."""

import itertools
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np

from afm_mpi.lattice import Lattice
from afm_mpi.mapfile import Map, open_map
from afm_mpi.runtime.errors import InputError


def open_start(path: str | Path) -> AbstractContextManager[Map]:
    """Open one of our maps, whose weights stay on disk, or a Somoclu codebook, which has only weights."""
    path = Path(path).expanduser()
    if path.suffix.lower() == ".h5" or h5py.is_hdf5(path):
        return open_map(path)
    return nullcontext(_read_codebook(path))


def read_start(path: str | Path) -> Map:
    """Read whole what `open_start` opens."""
    with open_start(path) as som:
        return replace(som, weights=som.weights[...])


def _read_codebook(path: str | Path) -> Map:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            lines = (line for line in map(str.strip, file) if line and not line.startswith("#"))
            rows, columns, features = _sizes(path, list(itertools.islice(lines, 2)))
            with warnings.catch_warnings(action="ignore"):  # an empty body gets the message below
                weights = np.loadtxt(lines, comments=("%", "#"), ndmin=2)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except InputError:
        raise
    except ValueError as error:
        fault = str(error).partition("; use `usecols`")[0]
        raise InputError(f"{path} is not a Somoclu codebook: among its weights, {fault}") from error
    if weights.shape != (rows * columns, features):
        found = f"{len(weights)} lines of {weights.shape[1]}" if weights.size else "none"
        raise InputError(f"{path} announces {rows}x{columns} units of {features} weights, but has {found}")
    if not np.isfinite(weights).all():
        row, column = divmod(int(np.isfinite(weights).all(axis=1).argmin()), columns)
        raise InputError(f"{path}: a weight of the unit in row {row}, column {column} is not a finite number")
    return Map(Lattice(rows, columns), weights.reshape(rows, columns, features))


def _sizes(path: str | Path, header: list[str]) -> tuple[int, int, int]:
    """Rows, columns and features."""
    words = [line[1:].split() for line in header if line.startswith("%")]
    sizes = words[0][:2] + words[1] if len(words) == 2 and len(words[1]) == 1 else []
    if len(sizes) != 3 or not all(size.isdecimal() and int(size) > 0 for size in sizes):
        raise InputError(
            f"{path} is neither a map file nor a Somoclu codebook (.wts), "
            "which is UTF-8 text that begins with the lines '%ROWS COLUMNS' and '%FEATURES'"
        )
    return int(sizes[0]), int(sizes[1]), int(sizes[2])

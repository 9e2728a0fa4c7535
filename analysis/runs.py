"""Read the HDF5 files that the drivers write; jobs/results.py describes them."""

from pathlib import Path
from typing import Any

import click
import h5py
import pandas as pd

FORMAT_VERSION = 1


def read_runs(folder: Path, name: str) -> pd.DataFrame:
    """One row for each finished run of this name, with its parameters, results and machine as columns.

    ``folder`` is one size's results, such as ``results/full``. Without such runs the table is empty.
    """
    return pd.DataFrame([_read_run(path) for path in sorted((folder / name).glob("*.h5"))])


def _read_run(path: Path) -> dict[str, Any]:
    with open_hdf5(path) as file:
        if not 1 <= file.attrs.get("format_version", 0) <= FORMAT_VERSION or "machine" not in file:
            raise click.UsageError(f"{path} is not a result file of format version {FORMAT_VERSION} or older")
        arrays = {key: item[()] for key, item in file.items() if isinstance(item, h5py.Dataset)}
        return {**file["machine"].attrs, **file.attrs, **arrays}


def open_hdf5(path: Path) -> h5py.File:
    """Open a file to read, or end the script with one plain message."""
    try:
        return h5py.File(path, "r")
    except OSError as error:
        raise click.UsageError(f"cannot read {path} as HDF5: {error}") from error

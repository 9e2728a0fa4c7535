"""Settings across a resume: those omitted come from the earlier run, and those given must match it."""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

import numpy as np

from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.hdf5 import open_file


def inherit(settings: Mapping[str, Any], given: Set[str], earlier: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, with the earlier run's value for each that the user did not give."""
    return {name: value if name in given else earlier.get(name, value) for name, value in settings.items()}


def recall(
    path: Path, kind: str, version: int, settings: Mapping[str, Any], given: Set[str]
) -> dict[str, Any]:
    """The results in a finished file; refused if they are of a run with other settings."""
    with open_file(path, kind, version) as file:
        stored = {name: np.asarray(value).tolist() for name, value in file.attrs.items()}
    for name, value in inherit(settings, given, stored).items():
        if value != stored.get(name):
            raise InputError(f"{path} is of another run: {name} is {value}, but was {stored.get(name)}")
    results = {
        name: value for name, value in stored.items() if name not in ("kind", "format_version", "versions")
    }
    return results | {"output": str(path)}

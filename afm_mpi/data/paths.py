"""From the DATA that a user types to the files that it stands for."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.workspace import SUFFIX

EXAMPLES = {f"example:letter-{split}": f"letter/{split}.csv" for split in ("train", "test")}
DEFAULT_EXAMPLE, EXAMPLE_LABEL = "example:letter-train", "letter"


class DataFile(NamedTuple):
    """A file, and perhaps one array in it. Messages call it by `name`."""

    name: str
    path: str
    member: str | None = None

    def with_member(self, member: str) -> "DataFile":
        return DataFile(f"{self.path}:{member}", self.path, member)


def find_files(arguments: Iterable[str | Path]) -> list[DataFile]:
    """Expand files, folders and patterns, each with an optional ``:member``."""
    files = []
    for argument in map(str, arguments):
        if not (found := matching_files(argument)):
            problem = "the folder holds no files" if os.path.isdir(argument) else "no such file"
            raise InputError(f"{argument}: {problem}")
        files += found
    return files


def matching_files(argument: str) -> list[DataFile]:
    if argument in EXAMPLES:
        return [DataFile(argument, str(Path(__file__).parent / EXAMPLES[argument]))]
    # Paths and members may hold colons too, so the longest path that exists wins.
    for cut in [len(argument), *reversed([colon.start() for colon in re.finditer(":", argument)])]:
        if paths := _paths(os.path.expanduser(argument[:cut])):
            files, member = [DataFile(path, path) for path in paths], argument[cut + 1 :]
            return [file.with_member(member) for file in files] if member else files
    return []


def _paths(pattern: str) -> list[str]:
    if os.path.isdir(pattern):
        # Spark and its kin leave marks such as _SUCCESS beside the shards.
        paths = [entry.path for entry in os.scandir(pattern) if not entry.name.startswith(("_", "."))]
    else:
        paths = [pattern] if os.path.exists(pattern) else glob.glob(pattern)
    paths = [path for path in paths if not path.endswith(SUFFIX)]  # our own output, in the making
    for path in paths:
        if not os.path.isfile(path):
            raise InputError(f"{path} is a folder, a pipe or a device; give regular files")
    return sorted(paths, key=_natural_order)


def _natural_order(path: str) -> list[str | int]:
    return [int(run) if place % 2 else run for place, run in enumerate(re.split(r"([0-9]+)", path))]

"""Keeping a command from writing over what it reads."""

from collections.abc import Iterable
from pathlib import Path

from afm_mpi.runtime.workspace import refuse_same_file


def refuse_input_as_output(output: Path | None, inputs: Iterable[str | Path | None]) -> None:
    """Refuse an output that is among the files, folders or patterns named, even with ``--overwrite``."""
    from afm_mpi.data.paths import matching_files

    refuse_same_file(output, (file.path for name in inputs if name for file in matching_files(str(name))))

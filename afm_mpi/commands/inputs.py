"""Keeping a command from writing over what it reads."""

from collections.abc import Iterable
from pathlib import Path

from afm_mpi.runtime.errors import InputError


def refuse_input_as_output(output: Path | None, inputs: Iterable[str | Path | None]) -> None:
    """Refuse an output that is among the files, folders or patterns named, even with ``--overwrite``."""
    from afm_mpi.data.paths import matching_files

    if output is None or not (target := output.expanduser()).exists():
        return
    if any(target.samefile(file.path) for name in inputs if name for file in matching_files(str(name))):
        raise InputError(f"the output {output} is also an input, which would be lost; choose another output")

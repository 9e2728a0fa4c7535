"""What the commands that turn a map into another file have in common. Rank 0 does their work."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from afm_mpi.commands.inputs import refuse_input_as_output
from afm_mpi.commands.scoring import map_and_data
from afm_mpi.runtime.command import report, run
from afm_mpi.runtime.errors import InputError

if TYPE_CHECKING:
    from afm_mpi.data.columns import Columns
    from afm_mpi.runtime.node import Node

feature_option = click.option(
    "--feature",
    "features",
    multiple=True,
    metavar="NAME",
    help="Show this feature's weights; by name or number from 0, and repeated for more.  "
    "[default: all, or of too many those that vary most]",
)


def check_suffix(output: Path | None, *suffixes: str) -> None:
    if output is not None and output.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {output}: its name must end in {' or '.join(suffixes)}")


def write_from_map(
    write: Callable[..., None],
    ending: str,
    map_path: Path,
    output: Path | None,
    overwrite: bool,
    as_json: bool,
    samples: "tuple[tuple[str, ...], Columns] | None" = None,
) -> None:
    """Run ``write(som, path)``, or with `samples` ``write(som, path, source)``, and publish the file.

    Without an `output`, the file is named after the map, followed by `ending`.
    """
    from afm_mpi.mapfile import open_map
    from afm_mpi.runtime.output import claim_output

    async def program(node: "Node") -> Path:
        if node.rank == 0:
            refuse_input_as_output(output, [map_path, *(samples[0] if samples else ())])
        name = Path(map_path.stem + ending)
        async with claim_output(node, output, name.stem, name.suffix, overwrite) as claimed:
            async with AsyncExitStack() as held:
                if samples:
                    opening = map_and_data(node, map_path, *samples, claimed.folder)
                    searcher, source = await held.enter_async_context(opening)
                    if node.rank == 0:
                        write(searcher.som, claimed.draft, source)
                elif node.rank == 0:
                    write(held.enter_context(open_map(map_path)), claimed.draft)
            await claimed.publish()
        return claimed.path

    path = run(program)
    report({"output": str(path)}, f"Wrote {path}", as_json)

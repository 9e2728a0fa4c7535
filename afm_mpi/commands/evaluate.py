"""``afm-mpi evaluate``."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from afm_mpi.commands.data_options import data_options
from afm_mpi.commands.scoring import aligned_lines, map_and_data, map_argument
from afm_mpi.runtime.command import report, run
from afm_mpi.runtime.options import job_options

if TYPE_CHECKING:
    from afm_mpi.data.columns import Columns
    from afm_mpi.runtime.node import Node


@click.command()
@map_argument
@data_options()
@job_options
def evaluate(map_path: Path, data: tuple[str, ...], columns: "Columns", as_json: bool) -> None:
    """Measure how well a map fits some data, and how well it classifies it."""
    from afm_mpi.inference.measures import measure
    from afm_mpi.runtime.progress import say

    async def program(node: "Node") -> dict[str, Any]:
        async with map_and_data(node, map_path, data, columns) as (searcher, source):
            known = searcher.som.classes
            if source.classes and not known:
                say(node, f"{map_path} was trained without labels, so it has no accuracy.")
            if source.classes and known and set(known).isdisjoint(source.classes):
                say(
                    node,
                    f"No class of the data ({source.classes[0]!r}...) is the map's ({known[0]!r}...).",
                )
            return await measure(node, searcher, source)

    results = run(program)
    report(results, aligned_lines(results), as_json)

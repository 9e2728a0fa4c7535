"""What the commands that apply a map to data have in common."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from afm_mpi.commands.inputs import refuse_input_as_output
from afm_mpi.runtime.command import report, run

if TYPE_CHECKING:
    from afm_mpi.data.columns import Columns
    from afm_mpi.data.source import Source
    from afm_mpi.inference.search import Searcher
    from afm_mpi.inference.tables import Table
    from afm_mpi.runtime.node import Node

map_argument = click.argument("map_path", metavar="MAP.h5", type=click.Path(path_type=Path))
table_option = click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="OUT.csv|OUT.h5",
    help="The file to write.  [default: a free .csv name]",
)


@asynccontextmanager
async def map_and_data(
    node: "Node", map_path: Path, data: tuple[str, ...], columns: "Columns", scratch: Path | None = None
) -> AsyncIterator[tuple["Searcher", "Source"]]:
    """Open a map, and data whose columns are matched to it, with the search ready on every rank."""
    from afm_mpi.data.columns import Expected
    from afm_mpi.data.opening import open_source
    from afm_mpi.inference.search import Searcher
    from afm_mpi.mapfile import open_map

    with open_map(map_path) as som:
        expected = Expected(som.features, som.feature_names, som.other_columns)
        async with open_source(node, data, columns, scratch, expected) as source:
            searcher = Searcher(som, node.size)
            await searcher.warm_up(node, source)
            yield searcher, source


def write_rows(
    make_table: Callable[["Node", "Searcher", "Source"], "Table"],
    stem: str,
    map_path: Path,
    data: tuple[str, ...],
    columns: "Columns",
    output: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Run a command that writes a line for each row of the data."""
    from afm_mpi.inference.tables import check_format, write_table
    from afm_mpi.runtime.output import claim_output

    async def program(node: "Node") -> dict[str, Any]:
        if output and node.rank == 0:
            check_format(output)
            refuse_input_as_output(output, [map_path, *data, columns.label, columns.id, columns.weight])
        async with claim_output(node, output, stem, ".csv", overwrite) as claimed:
            async with map_and_data(node, map_path, data, columns, claimed.folder) as (searcher, source):
                await write_table(node, claimed, make_table(node, searcher, source))
            await claimed.publish()
        return {"output": str(claimed.path), "samples": source.rows}

    results = run(program)
    report(results, f"Wrote {results['samples']:,} rows to {results['output']}", as_json)


def aligned_lines(results: dict[str, Any]) -> str:
    """Names and values in two columns."""

    def spelt(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.5g}"
        return "undefined" if value is None else f"{value:,}" if isinstance(value, int) else str(value)

    width = max(map(len, results)) + 2
    return "\n".join(f"{name.replace('_', ' '):{width}}{spelt(value)}" for name, value in results.items())

"""``afm-mpi export``."""

from pathlib import Path
from typing import Any

import click

from afm_mpi.commands.data_options import data_options
from afm_mpi.commands.from_map import write_from_map
from afm_mpi.commands.scoring import map_argument
from afm_mpi.exchange import UNITS, check_export
from afm_mpi.runtime.options import job_options, overwrite_option


@click.command()
@map_argument
@data_options(required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="OUT.csv|.wts|.umx|.bm",
    help="The file to write; its ending chooses the format.  [default: a free .csv name, or .bm with DATA]",
)
@click.option(
    "--units",
    type=click.Choice(UNITS),
    help="Write weights in the data's own units, or scaled as the map scales its data. "
    "Needed for the .wts of a map trained with --scale.",
)
@overwrite_option
@job_options
def export(data: tuple[str, ...], columns: Any, units: str | None, **options: Any) -> None:
    """Write a map as CSV, or in Somoclu's formats.

    A .csv file has a line for each unit. Somoclu's .wts holds the weights, .umx the U-matrix, and .bm
    the best unit of each sample of DATA.
    """
    ending = ".bm" if data else "-units.csv"
    check_export((options["output"] or Path(f"map{ending}")).suffix, bool(data), units)

    def write(som: Any, path: Path, source: Any = None) -> None:
        from afm_mpi.exchange.export import export

        export(som, path, source, units)

    write_from_map(write, ending, samples=(data, columns) if data else None, **options)

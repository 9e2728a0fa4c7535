"""``afm-mpi report``."""

from pathlib import Path
from typing import Any

import click

from afm_mpi.commands.from_map import check_suffix, feature_option, write_from_map
from afm_mpi.commands.scoring import map_argument
from afm_mpi.runtime.options import job_options, overwrite_option


@click.command()
@map_argument
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="OUT.html",
    help="The page to write.  [default: a free name]",
)
@feature_option
@overwrite_option
@job_options
def report(features: tuple[str, ...], **options: Any) -> None:
    """Write a web page for exploring a map.

    Pointing at a unit shows its weights, hits and label. The page is one file, and works offline.
    """
    check_suffix(options["output"], ".html", ".htm")

    def write(som: Any, path: Path) -> None:
        from afm_mpi.pictures.report import write_report

        write_report(som, path, options["map_path"].name, features)

    write_from_map(write, ".html", **options)

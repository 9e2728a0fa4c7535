"""``afm-mpi plot``."""

import warnings
from pathlib import Path
from typing import Any

import click

from afm_mpi.commands.from_map import check_suffix, feature_option, write_from_map
from afm_mpi.commands.scoring import map_argument
from afm_mpi.commands.setting_options import Shape
from afm_mpi.pictures import KINDS
from afm_mpi.runtime.options import job_options, overwrite_option

_NO_FONT = "Some characters are drawn as boxes: install a font such as Noto Sans CJK, or use report."


@click.command()
@map_argument
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="OUT.png|.svg|.pdf",
    help="The picture to write.  [default: a free .png name]",
)
@click.option(
    "--kind",
    type=click.Choice(KINDS),
    default="overview",
    show_default=True,
    help="What to draw. The overview has the U-matrix, hits, labels and clusters.",
)
@feature_option
@click.option(
    "--tile",
    type=Shape(),
    metavar="ROWSxCOLUMNS",
    help="The pixels of an image, for tiles.  [default: as nearly square as the features allow]",
)
@overwrite_option
@job_options
def plot(kind: str, features: tuple[str, ...], tile: tuple[int, int] | None, **options: Any) -> None:
    """Draw a picture of a map."""
    check_suffix(options["output"], ".png", ".svg", ".pdf")

    def write(som: Any, path: Path) -> None:
        from afm_mpi.pictures import plots

        with warnings.catch_warnings(record=True) as caught:
            plots.save_plot(plots.plot(som, kind, features, tile), path)
        # matplotlib warns once for each character that it cannot draw.
        for message in {_NO_FONT if "Glyph" in str(each.message) else each.message for each in caught}:
            click.echo(message, err=True)

    write_from_map(write, f"-{kind}.png", **options)

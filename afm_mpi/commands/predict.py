"""``afm-mpi predict``."""

from functools import partial
from typing import Any

import click

from afm_mpi.commands.data_options import data_options
from afm_mpi.commands.scoring import map_argument, table_option, write_rows
from afm_mpi.runtime.options import job_options, overwrite_option


@click.command()
@map_argument
@data_options()
@table_option
@click.option(
    "--unusualness",
    is_flag=True,
    help="Add a column: the share of the training samples that lay nearer to the map.",
)
@overwrite_option
@job_options
def predict(unusualness: bool, **options: Any) -> None:
    """Write each sample's best unit, in input order.

    The columns are row, column and distance; then label and cluster if the map has them, and id if
    the data has one. The search is exact, and a tie goes to the lowest unit.
    """
    from afm_mpi.inference.predictions import prediction_table

    write_rows(partial(prediction_table, unusualness=unusualness), "predictions", **options)

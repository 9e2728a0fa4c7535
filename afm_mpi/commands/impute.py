"""``afm-mpi impute``."""

from typing import Any

import click

from afm_mpi.commands.data_options import data_options
from afm_mpi.commands.scoring import map_argument, table_option, write_rows
from afm_mpi.runtime.options import job_options, overwrite_option


@click.command()
@map_argument
@data_options()
@table_option
@overwrite_option
@job_options
def impute(**options: Any) -> None:
    """Write the data with its missing values filled in from the map.

    The id, the features, the label and, with --weight, the weight are written; ignored columns are not.
    """
    from afm_mpi.inference.predictions import imputed_table

    write_rows(imputed_table, "imputed", **options)

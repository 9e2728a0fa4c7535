"""``afm-mpi train``."""

from pathlib import Path
from typing import Any

import click

from afm_mpi.commands.data_options import data_options
from afm_mpi.commands.setting_options import given, setting_options
from afm_mpi.data.columns import Columns
from afm_mpi.runtime.command import report, run
from afm_mpi.runtime.options import checkpoint_options, dry_run_option, job_options, overwrite_option


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    metavar="MAP.h5",
    help="The map file to write.  [default: a free name in the current folder]",
)
@data_options(required=False)
@click.option(
    "--start", metavar="MAP.h5|CODEBOOK.wts", help="Go on training an existing map, at gentle rates."
)
@setting_options
@checkpoint_options
@overwrite_option
@dry_run_option
@job_options
def train(
    output: Path | None,
    data: tuple[str, ...],
    columns: Columns,
    start: str | None,
    resume: bool,
    checkpoint_every: float,
    time_limit: float | None,
    overwrite: bool,
    dry_run: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Train a map on DATA: files, or FILE.h5:/dataset. Without DATA, on the bundled Letter set."""
    from afm_mpi.commands.train_job import Order, plan_only, train_to_file

    if dry_run and resume:
        raise click.UsageError("--dry-run plans a new run: give its data and options, without --resume")
    order = Order(data, columns, start, given(settings))
    if dry_run:
        results, text = run(lambda node: plan_only(node, order))
    else:
        results, text = run(
            lambda node: train_to_file(node, order, output, overwrite, resume, checkpoint_every, time_limit)
        )
    report(results, text, as_json)

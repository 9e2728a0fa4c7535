"""The ``afm-mpi`` command line. Modules here import little until a command runs, so that help is quick."""

import click

from afm_mpi.commands import evaluate, export, impute, info, plot, predict, report, train
from afm_mpi.runtime import __version__, command
from afm_mpi.runtime.links import Chords


@click.group(
    "afm-mpi",
    commands=[
        train.train,
        evaluate.evaluate,
        predict.predict,
        impute.impute,
        info.info,
        plot.plot,
        report.report,
        export.export,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__)
def commands() -> None:
    """Train and use topographic maps (SOMs), alone or under mpirun or srun."""


def main() -> None:
    command.main(commands, Chords)

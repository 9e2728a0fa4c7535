"""The ``loading-mpi`` command line. These modules import numpy and numba only once a command runs."""

from typing import NoReturn

import click

from afm_mpi.runtime import __version__, command
from afm_mpi.runtime.links import Chain
from loading_mpi.commands.domination import domination
from loading_mpi.commands.export import export
from loading_mpi.commands.generate import generate
from loading_mpi.commands.path import path
from loading_mpi.commands.solve import solve
from loading_mpi.commands.verify import verify


@click.group(
    "loading-mpi",
    commands=[solve, generate, verify, export, domination, path],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def commands() -> None:
    """Load shallow one-dimensional networks of logic gates, exactly. Runs alone or under mpirun or srun."""


def main() -> NoReturn:
    command.main(commands, Chain)

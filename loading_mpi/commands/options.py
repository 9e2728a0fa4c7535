"""What several commands share."""

from pathlib import Path

import click
from click.core import ParameterSource

from afm_mpi.runtime.options import Command

NO_SOLUTION = 3  # exit status
FILE = click.Path(dir_okay=False, path_type=Path)

seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**63 - 1),
    metavar="S",
    help="Fixes the random numbers.  [default: drawn]",
)


def given_options() -> set[str]:
    """The names of the running command's parameters that the user set."""
    context = click.get_current_context()
    return {
        name for name in context.params if context.get_parameter_source(name) is not ParameterSource.DEFAULT
    }


def output_option(metavar: str, name: str) -> Command:
    return click.option(
        "-o",
        "--output",
        "target",
        type=FILE,
        metavar=metavar,
        help=f"Where to write.  [default: a free name such as {name}]",
    )


def shape_options(command: Command) -> Command:
    """Add the `width`, `depth` and `size` of a task that is to be made up."""
    for name, metavar, default, text in (
        ("--size", "T", 16, "Examples"),
        ("--depth", "D", 3, "Layers, 1 to 4,"),
        ("--width", "N", 1000, "Outputs"),
    ):
        command = click.option(
            name,
            type=click.IntRange(1, 2**40),
            metavar=metavar,
            default=default,
            help=f"{text} of the made-up task.  [default: {default}]",
        )(command)
    return command

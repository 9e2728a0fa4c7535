"""The DATA argument, and the options that say how to read it."""

import dataclasses
import functools
import io
from collections.abc import Callable
from typing import Any

import click

from afm_mpi.data.columns import Columns
from afm_mpi.runtime.options import Command


def _known_encoding(_: click.Context, __: click.Parameter, name: str | None) -> str | None:
    try:
        io.TextIOWrapper(io.BytesIO(), name or "utf-8")
    except LookupError:
        raise click.BadParameter(f"{name!r} is not a text encoding") from None
    return name


_OPTIONS = [
    click.option(
        "--label",
        metavar="COLUMN|FILE",
        help="The samples' classes. A column is given by its name, or by its number from 0 (-1 is the last).",
    ),
    click.option("--id", metavar="COLUMN|FILE", help="The samples' names, carried into the output."),
    click.option("--weight", metavar="COLUMN|FILE", help="How much each sample counts."),
    click.option(
        "--ignore", metavar="COLUMNS", multiple=True, help="Columns to leave out, with commas between."
    ),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether a text file's first row names the columns, if in doubt.",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="A text file's decimal mark, if in doubt."),
    click.option(
        "--encoding", metavar="NAME", callback=_known_encoding, help="A text file's encoding, if not UTF-8."
    ),
    click.option(
        "--first-index",
        type=click.IntRange(0, 1),
        metavar="0|1",
        help="The index of a libsvm file's first feature, if in doubt.",
    ),
]


def data_options(required: bool = True) -> Callable[[Command], Command]:
    """Add DATA and its options to a command, which gets them as `data` and `columns`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_columns(**arguments: Any) -> Any:
            said = {field.name: arguments.pop(field.name) for field in dataclasses.fields(Columns)}
            return command(columns=Columns(**said), **arguments)

        decorated: Command = with_columns
        for option in reversed(_OPTIONS):
            decorated = option(decorated)
        return click.argument("data", nargs=-1, required=required)(decorated)

    return decorate

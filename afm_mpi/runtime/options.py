"""Click options that the commands of both programs share."""

import math
from collections.abc import Callable
from typing import Any

import click

from afm_mpi.runtime.stops import SILENCE_SECONDS, catch_stop_signals

Command = Callable[..., Any]

CHECKPOINT_SECONDS = 300.0


class Seconds(click.FloatRange):
    """A length of time that is not negative; ``inf`` means never."""

    name = "number of seconds"

    def __init__(self, allow_zero: bool = True) -> None:
        super().__init__(min=0, min_open=not allow_zero)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        seconds = super().convert(value, param, ctx)
        if math.isnan(seconds):
            self.fail(f"{value!r} is not a {self.name}.", param, ctx)
        return seconds


def _keep_silence(context: click.Context, _: click.Parameter, seconds: float) -> None:
    context.obj.silence = seconds


def _catch_signals(_: click.Context, __: click.Parameter, seconds: float | None) -> float | None:
    # Here, and not when work begins, so that a signal during the slow imports is not fatal.
    catch_stop_signals()
    return seconds


overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace an existing output, or drop an unfinished run of it."
)
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Print the plan and the memory a rank needs, and write nothing."
)


def job_options(command: Command) -> Command:
    """Add ``--json`` (passed as `as_json`) and ``--silence-limit`` (which `run` picks up itself)."""
    command = click.option(
        "--silence-limit",
        type=Seconds(allow_zero=False),
        metavar="SECONDS",
        default=SILENCE_SECONDS,
        show_default=True,
        callback=_keep_silence,
        expose_value=False,
        help="End the job, naming the rank, if one stays silent this long.",
    )(command)
    return click.option("--json", "as_json", is_flag=True, help="Print the results as one JSON object.")(
        command
    )


def checkpoint_options(command: Command) -> Command:
    """Add `resume`, `checkpoint_every` and `time_limit`, and turn stop signals into requests to stop."""
    command = click.option(
        "--time-limit",
        type=Seconds(),
        metavar="SECONDS",
        callback=_catch_signals,
        help="Take a checkpoint and exit with status 75 after this long.  [default: just before SLURM's]",
    )(command)
    command = click.option(
        "--checkpoint-every",
        type=Seconds(),
        metavar="SECONDS",
        default=CHECKPOINT_SECONDS,
        show_default=True,
        help="Time between checkpoints.",
    )(command)
    return click.option(
        "--resume", is_flag=True, help="Go on from the last checkpoint, if any, on any number of ranks."
    )(command)

"""What every command of both programs goes through, from launch to exit status.

A command does all its work in one ``async def program(node)`` that it hands to `run`::

    @click.command()
    @job_options
    def count(as_json):
        async def program(node):
            ...
        total = run(program)
        report({"total": total}, f"{total} in all", as_json)

Invariants
----------
- Every rank of a job calls `run` exactly once; `main` does so for a command that ends before
  it (a usage error, ``--help``). So an error that only one rank meets still ends them all.
- Only rank 0 has a standard output, and only it prints the error.
- Output is flushed before MPI_Finalize, and no rank exits before all have reached that call.

Importing this module must stay cheap: no numpy, h5py or mpi4py at the top.
"""

import json
import os
import signal
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import click

from afm_mpi.runtime.errors import Failure, InputError, Stopped
from afm_mpi.runtime.launch import detect_launch, join_world, limit_threads
from afm_mpi.runtime.stops import SILENCE_SECONDS

if TYPE_CHECKING:
    from afm_mpi.runtime.node import Node, Program

Result = TypeVar("Result")

INTERRUPTED = 130


@dataclass
class Job:
    """This process's part in the running command; click carries it as the context's object."""

    links: Any
    world: Any = None
    silence: float = SILENCE_SECONDS
    has_run: bool = False

    def run(self, program: "Program[Result]") -> Result:
        """Run this rank's part of `program` on the transport that the launch calls for."""
        self.has_run = True
        if self.world is None:
            from afm_mpi.runtime.memory import run_alone

            return run_alone(partial(_with_plain_errors, program))
        from afm_mpi.runtime.mpi import run_mpi

        return run_mpi(partial(_with_plain_errors, program), self.world, self.links, silence=self.silence)


def run(program: "Program[Result]") -> Result:
    """Run ``program(node)`` on every rank of the job, and return this rank's result.

    Call it once in a command, on all ranks. A `Failure`, `OSError` or `MemoryError` on any
    rank becomes one message and the same exit status on all.
    """
    return click.get_current_context().obj.run(program)


def report(results: Mapping[str, Any], text: str, as_json: bool) -> None:
    """Print a command's results once: `text`, or `results` as one JSON object.

    Values may be numpy's. NaN and infinity, which JSON lacks, become null.
    """
    if as_json:
        loose = json.dumps(results, default=lambda value: value.tolist())
        text = json.dumps(json.loads(loose, parse_constant=lambda name: None))
    click.echo(text)


def main(commands: click.Command, links: Any) -> NoReturn:
    """Be the entry point of a program, alone or under a launcher.

    Parameters
    ----------
    commands
        The program's click group, whose name prefixes messages. A command chooses a status other
        than 0 with ``click.get_current_context().exit(status)`` on all ranks, after `run`.
    links
        `Chain` or `Chords`.
    """
    launch = detect_launch()
    job = Job(links)
    rank = launch.rank
    try:
        if launch.size != 1:
            # As an exception, Ctrl-C would bring a traceback from every rank.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            limit_threads()
            job.world = join_world(launch)
            rank = job.world.rank
        if rank != 0:
            sys.stdout = open(os.devnull, "w")  # noqa: SIM115
        status = _invoke(commands, job)
    except Failure as failure:
        status = failure.status
        if rank == 0:
            prefix = "" if isinstance(failure, Stopped) else "error: "
            click.echo(f"{commands.name}: {prefix}{failure}", err=True)
        elif job.world is None:
            time.sleep(3)  # without MPI nothing else keeps the launcher from killing rank 0 mid-sentence
    except click.Abort:
        status = INTERRUPTED
    sys.stdout.flush()
    sys.stderr.flush()
    sys.exit(status)


def _invoke(commands: click.Command, job: Job) -> int:
    """Run the command line; if it ends before `run`, meet the other ranks in an empty program."""
    status = 0
    failure: Failure | None = None
    try:
        status = commands.main(prog_name=commands.name, obj=job, standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        status = error.exit_code
    except click.ClickException as error:
        failure = InputError(error.format_message())
    except (Failure, OSError, MemoryError) as error:
        failure = _plain(error)

    async def leave(node: "Node") -> None:
        if failure:
            raise failure

    if job.world is not None and not job.has_run:
        job.run(leave)
    if failure:
        raise failure
    return status


async def _with_plain_errors(program: "Program[Result]", node: "Node") -> Result:
    try:
        return await program(node)
    except (OSError, MemoryError) as error:
        raise _plain(error) from error


def _plain(error: Exception) -> Failure:
    """Word a refusal by the machine, which is no fault in the program, as bad input."""
    if isinstance(error, Failure):
        return error
    if isinstance(error, OSError) and error.filename:
        return InputError(f"{error.filename}: {error.strerror}")
    if isinstance(error, MemoryError):
        return InputError(f"out of memory; use more ranks or more memory a rank ({error})")
    return InputError(str(error))

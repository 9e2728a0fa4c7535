"""A small program on the real runtime, whose ranks misbehave on request."""

import os
import signal
import time

import click

from afm_mpi.runtime.command import main, report, run
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.links import Chords
from afm_mpi.runtime.options import checkpoint_options, job_options, overwrite_option

CELLS = 1000


@click.group("toy")
def toy():
    """Does little."""


@toy.command()
@click.argument("action")
@click.option("--rank", type=int, default=0)
@click.option("--status", type=int, default=0)
@job_options
def act(action, rank, status, as_json):
    from afm_mpi.runtime.together import total

    async def program(node):
        if node.rank == rank:
            if action == "refuse":
                raise InputError(f"rank {rank} refuses")
            if action == "crash":
                raise ZeroDivisionError("a fault")
            if action == "freeze":
                time.sleep(600)
            if action == "read":
                open("absent.csv").close()
        return await total(node, 1)

    ranks = run(program)
    report({"ranks": ranks, "threads": os.environ.get("OPENBLAS_NUM_THREADS")}, f"{ranks} ranks", as_json)
    click.get_current_context().exit(status)


async def count_up(node, output, steps, every, time_limit=None, after_step=lambda step: None, cells=CELLS):
    """Add the numbers below `steps` to each cell's own number, and publish the sum of all cells."""
    import numpy as np

    from afm_mpi.runtime.checkpoints import Checkpoints, Snapshot
    from afm_mpi.runtime.together import total

    start, stop = cells * node.rank // node.size, cells * (node.rank + 1) // node.size
    checkpoints = Checkpoints(output, every, time_limit)
    saved = await checkpoints.restore()
    checkpoints.identify({"steps": steps})
    first, mine = (
        (saved.common["done"], saved.read("cells", start, stop)) if saved else (0, np.arange(start, stop))
    )
    for step in range(first, steps):
        mine[:] += step
        after_step(step)
        await checkpoints.offer(lambda done=step + 1: Snapshot({"done": done}, {"cells": (start, mine)}))
    result = await total(node, int(mine.sum()))
    if node.rank == 0:
        output.draft.write_text(str(result))
    await output.publish()
    return first


def expected_count(steps, cells=CELLS):
    return str(sum(range(cells)) + cells * sum(range(steps)))


@toy.command()
@click.option("-o", "path")
@click.option("--steps", type=int, default=10)
@click.option("--signal", "name", help="The last rank gets this signal in step 4.")
@overwrite_option
@checkpoint_options
def count(path, steps, name, overwrite, resume, checkpoint_every, time_limit):
    from afm_mpi.runtime.output import claim_output

    async def program(node):
        def after_step(step):
            if name and step == 4 and node.rank == node.size - 1:
                signal.raise_signal(signal.Signals[name])

        async with claim_output(node, path, "count", ".txt", overwrite, resume) as output:
            return await count_up(node, output, steps, checkpoint_every, time_limit, after_step)

    click.echo(f"from step {run(program)}")


if __name__ == "__main__":
    main(toy, Chords)

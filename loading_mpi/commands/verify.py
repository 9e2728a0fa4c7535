"""``loading-mpi verify``."""

from pathlib import Path
from typing import Any

import click

from afm_mpi.runtime.command import report, run
from afm_mpi.runtime.options import job_options
from loading_mpi.commands.options import FILE

WRONG = 1  # exit status, as with cmp and diff


@click.command()
@click.argument("network", metavar="NET.h5", type=FILE)
@click.argument("task", type=FILE)
@job_options
@click.pass_context
def verify(context: click.Context, network: Path, task: Path, as_json: bool) -> None:
    """Run a network on a task, and count the wrong response bits (status 1 if there are any)."""

    async def program(node: Any) -> tuple[int, list[int] | None]:
        from loading_mpi.netfile import open_network
        from loading_mpi.network import count_errors
        from loading_mpi.tasks.files import open_task

        with open_network(network) as layers, open_task(task) as opened:
            return await count_errors(node, layers, opened)

    errors, first = run(program)
    results: dict[str, Any] = {"correct": not errors, "errors": errors}
    text = "The network gives every response."
    if first:
        results["first_error"] = {"output": first[0], "example": first[1]}
        text = f"Wrong response bits: {errors:,}. The leftmost: output {first[0]}, example {first[1]}."
    report(results, text, as_json)
    if errors:
        context.exit(WRONG)

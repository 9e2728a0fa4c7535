"""``loading-mpi solve``."""

from typing import Any

import click

from afm_mpi.runtime.command import report, run
from afm_mpi.runtime.options import checkpoint_options, dry_run_option, job_options, overwrite_option
from loading_mpi.commands.options import (
    FILE,
    NO_SOLUTION,
    given_options,
    output_option,
    seed_option,
    shape_options,
)


@click.command()
@click.argument("task", type=FILE, required=False)
@output_option("NET.h5", "network.h5")
@click.option(
    "--gates",
    metavar="SET",
    default="all",
    show_default=True,
    help="all, separable, or a list such as nand,xor or 7,6.",
)
@click.option("--min-errors", is_flag=True, help="Find the fewest wrong response bits; up to depth 3.")
@click.option("--rounds", is_flag=True, help="Give each column a processor, and record its rounds (slow).")
@shape_options
@seed_option
@overwrite_option
@checkpoint_options
@dry_run_option
@job_options
@click.pass_context
def solve(context: click.Context, as_json: bool, **options: Any) -> None:
    """Find gates that give a task's responses, or prove that there are none (status 3).

    TASK is an HDF5 or .npz file with `stimuli` (t, n + d), `responses` (t, n) and perhaps `care`
    (t, n), or a .pla file. Without it, a task is planted.
    """
    given = given_options()
    if options["task"] and (idle := given & {"width", "depth", "size", "seed"}):
        raise click.UsageError(f"--{min(idle)} is for a planted task, but {options['task']} was given")

    async def program(node: Any) -> dict[str, Any]:
        from loading_mpi.runs.solve import Request, solve_to_file

        return await solve_to_file(node, Request(**options, given=given))

    results = run(program)
    report(results, _describe(results), as_json)
    if results.get("window"):
        context.exit(NO_SOLUTION)


def _describe(results: dict[str, Any]) -> str:
    shape = "Depth {depth}, width {width:,}, {size:,} examples, gates {gates}".format(**results)
    if "memory_bytes" in results:
        from afm_mpi.runtime.capacity import format_bytes

        needed, allowed = (format_bytes(results[name]) for name in ("memory_bytes", "memory_allowed"))
        plan = "Ranks: {ranks}, with up to {columns_a_rank:,} columns each".format(**results)
        return f"{shape}.\n{plan}. A rank needs about {needed} of memory, and has {allowed}."
    lines = [f"{shape}: {'loadable' if results['loadable'] else 'not loadable'}."]
    if results.get("window"):
        first, last = results["window"]
        outputs = f"Outputs {first} to {last}" if first < last else f"Output {first}"
        examples = ", ".join(map(str, results["examples"]))
        lines.append(f"{outputs} cannot give the responses of examples {examples} (all counted from 0).")
    if "errors" in results:
        lines.append(f"The fewest wrong response bits: {results['errors']:,}.")
    if "mean_rounds" in results:
        lines.append("Rounds a processor: mean {mean_rounds:.2f}, most {max_rounds}.".format(**results))
    if results["output"]:
        lines.append(f"The network is in {results['output']}.")
    return "\n".join(lines)

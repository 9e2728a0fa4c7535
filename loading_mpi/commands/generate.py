"""``loading-mpi generate``."""

from pathlib import Path
from typing import Any

import click

from afm_mpi.runtime.command import report, run
from afm_mpi.runtime.options import job_options, overwrite_option
from loading_mpi.commands.options import output_option, seed_option, shape_options
from loading_mpi.gates import describe_gates, parse_gates

_NOISE = 0.05


@click.command()
@click.argument("kind", type=click.Choice(["planted", "noisy", "uniform", "random"]), default="planted")
@output_option("TASK.h5|.npz|.pla", "task.h5")
@shape_options
@click.option(
    "--gates",
    metavar="SET",
    help="The hidden network's gates, as for solve; of these, the ones that use both inputs, if any.  "
    "[default: all; nor for a uniform task]",
)
@click.option(
    "--noise", type=float, metavar="P", help=f"A noisy task's chance of a flip.  [default: {_NOISE}]"
)
@seed_option
@overwrite_option
@job_options
def generate(
    kind: str,
    target: Path | None,
    width: int,
    depth: int,
    size: int,
    gates: str | None,
    noise: float | None,
    seed: int | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Make a task with random stimuli.

    Its responses are those of a hidden random network (planted), the same with some flipped (noisy),
    those of a network with one gate everywhere (uniform), or random.
    """
    allowed = parse_gates(gates if gates is not None else "nor" if kind == "uniform" else "all")
    if kind == "uniform" and len(allowed) > 1:
        raise click.UsageError("a uniform task takes one gate, such as --gates nand")
    if kind == "random" and gates is not None:
        raise click.UsageError("a random task has no hidden network, and takes no --gates")
    if noise is not None and not (kind == "noisy" and 0 <= noise <= 1):
        raise click.UsageError("--noise is a chance from 0 to 1, and is for `generate noisy` only")
    flips = _NOISE * (kind == "noisy") if noise is None else noise

    async def program(node: Any) -> dict[str, Any]:
        from afm_mpi.runtime.output import claim_output
        from afm_mpi.runtime.together import agree_on_seed
        from loading_mpi.tasks.files import write_task
        from loading_mpi.tasks.generated import GeneratedTask, plantable

        hidden = None if kind == "random" else plantable(allowed)
        task = GeneratedTask(size, width, depth, await agree_on_seed(node, seed), hidden, flips)
        origin = {
            "responses": kind,
            "seed": task.seed,
            "noise": flips,
            "hidden_gates": describe_gates(hidden or ()),
        }
        async with claim_output(node, target, "task", ".h5", overwrite) as output:
            await write_task(node, output.draft, task, origin)
            await output.publish()
        return origin | {"width": width, "depth": depth, "size": size, "output": str(output.path)}

    results = run(program)
    shape = f"depth {depth} and width {width:,}, with {size:,} examples (seed {results['seed']})"
    report(results, f"A {kind} task of {shape}, is in {results['output']}.", as_json)

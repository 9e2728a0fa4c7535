"""``loading-mpi domination``."""

from typing import Any

import click

from afm_mpi.runtime.command import report, run
from afm_mpi.runtime.options import checkpoint_options, job_options, overwrite_option
from loading_mpi.commands.options import given_options, output_option, seed_option


@click.command()
@click.option(
    "--node",
    type=click.Choice(["A", "B"], case_sensitive=False),
    default="A",
    metavar="A|B",
    help="The leftmost node of the first layer, or of the second.  [default: A]",
)
@click.option("--gates", type=click.Choice(["all", "separable"]), default="all", show_default=True)
@click.option("--size", type=click.IntRange(1), metavar="T", required=True, help="Examples in a task.")
@click.option("--depth", type=click.IntRange(2, 4), default=3, show_default=True, help="Node B needs 3.")
@click.option(
    "--trials",
    type=click.IntRange(1, 10**8),
    metavar="K",
    default=2000,
    show_default=True,
    help="Kept trials.",
)
@seed_option
@output_option("TRIALS.h5", "domination.h5")
@overwrite_option
@checkpoint_options
@job_options
def domination(as_json: bool, **options: Any) -> None:
    """Measure how many support cones must be read before a node's function is safe (Judd's Figure 2)."""
    given = given_options()

    async def program(node: Any) -> dict[str, Any]:
        from loading_mpi.runs.domination import measure

        return await measure(node, given, **options)

    results = run(program)
    text = (
        "Node {node}, gates {gates}, depth {depth}, {size} examples: mean domination distance "
        "{mean:.4f} ± {standard_error:.4f} over {trials:,} trials (seed {seed}).\nThe trials are in {output}."
    )
    report(results, text.format(**results), as_json)

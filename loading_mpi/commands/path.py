"""``loading-mpi path``."""

from pathlib import Path
from typing import Any

import click

from afm_mpi.runtime.command import report, run
from afm_mpi.runtime.options import job_options, overwrite_option
from afm_mpi.runtime.workspace import refuse_same_file
from loading_mpi.commands.options import FILE, NO_SOLUTION, output_option


@click.command()
@click.argument("source", metavar="MATRICES", type=FILE)
@output_option("PATH.h5", "path.h5")
@overwrite_option
@job_options
@click.pass_context
def path(context: click.Context, source: Path, target: Path | None, overwrite: bool, as_json: bool) -> None:
    """Find the first path through a chain of K × K matrices, or prove that there is none (status 3).

    MATRICES is an HDF5 or .npz file with `matrices` (n − 1, K, K), in which [i, j, k] is 1 if node j
    of part i may come before node k of part i + 1.
    """
    refuse_same_file(target, [source])

    async def program(node: Any) -> dict[str, Any]:
        from afm_mpi.runtime.output import claim_output
        from loading_mpi.arrays import open_arrays
        from loading_mpi.paths import check_matrices, find_share, write_path

        async with claim_output(node, target, "path", ".h5", overwrite) as output:
            with open_arrays(source, ["matrices"]) as arrays:
                share, result = await find_share(node, check_matrices(arrays["matrices"]))
            if result.nodes is None:
                return {"found": False, "window": result.window, "output": None}
            await write_path(node, output.draft, share, result.nodes)
            await output.publish()
        return {"found": True, "output": str(output.path)}

    results = run(program)
    if results["found"]:
        report(results, f"The path is in {results['output']}.", as_json)
    else:
        report(
            results, "No path leads through matrices {} to {} (from 0).".format(*results["window"]), as_json
        )
        context.exit(NO_SOLUTION)

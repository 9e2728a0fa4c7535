"""``loading-mpi export``."""

from pathlib import Path
from typing import Any

import click

from afm_mpi.runtime.command import report, run
from afm_mpi.runtime.options import job_options, overwrite_option
from loading_mpi.commands.options import FILE


@click.command()
@click.argument("network", metavar="NET.h5", type=FILE)
@click.option(
    "-o", "--output", "target", type=FILE, required=True, help="Ends in .blif, or in .v for Verilog."
)
@overwrite_option
@job_options
def export(network: Path, target: Path, overwrite: bool, as_json: bool) -> None:
    """Write a network as BLIF or Verilog, with inputs x and outputs y."""
    suffix = target.suffix.lower()
    if suffix not in (".blif", ".v", ".sv"):
        raise click.UsageError(f"the output must end in .blif or .v, unlike {target}")

    def write() -> None:
        from afm_mpi.runtime.output import write_output
        from loading_mpi.export import blif, verilog
        from loading_mpi.netfile import open_network

        with (
            open_network(network) as layers,
            write_output(target, overwrite) as draft,
            draft.open("w") as file,
        ):
            file.writelines((blif if suffix == ".blif" else verilog)(layers))

    async def program(node: Any) -> None:
        from afm_mpi.runtime.together import on_root

        await on_root(node, write)

    run(program)
    report({"output": str(target)}, f"The network is in {target}.", as_json)

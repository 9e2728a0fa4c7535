"""Several ranks against one, taking turns in one launch, so that a machine's drift hits both alike.

Ranks that share a cache and a memory bus slow each other down even if they never talk. So each round also
times independent one-rank jobs side by side, which bounds the speed-up that this machine allows. The
small costs of latency and of reproducibility are timed in the same rounds.
Run as a module, this is the program that the launcher starts on each rank.
"""

import gc
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
import numpy as np

from afm_mpi.data.source import from_memory
from afm_mpi.runtime import command
from afm_mpi.runtime.links import Chords
from afm_mpi.runtime.memory import Network, run_alone
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import total
from afm_mpi.settings import Settings
from afm_mpi.training import train, warm_up
from jobs.hindrance import hinder


@click.command("speed-up")
@click.argument("samples", type=Path)
@click.argument("side", type=int)
@click.argument("rounds", type=int)
def _rank(samples: Path, side: int, rounds: int) -> None:
    """Print the seconds of each round: alone, side by side, and together in three ways."""

    async def program(node: Node) -> dict[str, list[float]]:
        source, seconds = from_memory(np.load(samples)), defaultdict(list)
        await warm_up(node, source, Settings())
        gc.freeze()  # as the command does
        for seed in range(rounds):
            settings = Settings(shape=(side, side), seed=seed)
            job = partial(train, source=source, settings=settings)
            seconds["alone"].append(await total(node, 0 if node.rank else run_alone(job).seconds))
            seconds["side_by_side"].append(await total(node, run_alone(job).seconds) / node.size)
            seconds["delayed"].append((await hinder(node, job, Network(latency=1e-3))).seconds)
            seconds["together"].append((await job(node)).seconds)
            seconds["ordered"].append(
                (await job(node, settings=replace(settings, reproducible=True))).seconds
            )
        return seconds

    command.report(command.run(program), "", as_json=True)


if __name__ == "__main__":
    command.main(_rank, Chords)

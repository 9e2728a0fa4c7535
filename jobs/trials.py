"""Train from an array in memory, with no map file or scoring: alone, under MPI, or simulated.

Run as a module, this is the program that the launcher starts on each rank.
"""

import gc
import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import numpy as np
from threadpoolctl import threadpool_limits

from afm_mpi.data.source import from_memory
from afm_mpi.runtime import command
from afm_mpi.runtime.links import Chords
from afm_mpi.runtime.memory import Network, run_alone, simulate
from afm_mpi.runtime.node import Node
from afm_mpi.settings import Settings
from afm_mpi.trained import Trained
from afm_mpi.training import train, warm_up
from jobs.hindrance import hinder
from jobs.launch import run_module

if TYPE_CHECKING:
    from jobs.results import Study


@dataclass(frozen=True)
class Trial:
    """One training run. A network hinders real ranks, and is the whole machine of simulated ones."""

    settings: Settings
    network: Network | None = None


@dataclass(frozen=True)
class Outcome:
    """A trial's whole map, as (rows, columns, features), and the record of its run."""

    weights: np.ndarray
    record: dict[str, Any]


def run_trials(study: "Study", samples: Path, trials: Sequence[Trial], ranks: int = 1) -> list[Outcome]:
    """Run trials on real ranks of one core each, in one launch."""
    if ranks == 1:
        with threadpool_limits(1):
            return [_join([strip]) for strip in run_alone(partial(_train_each, samples, trials))]
    with study.scratch() as folder:
        (folder / "trials").write_bytes(pickle.dumps((samples, trials)))
        run_module("jobs.trials", [folder], ranks, study.launcher)
        by_rank = [pickle.loads((folder / str(rank)).read_bytes()) for rank in range(ranks)]
    return [_join(strips) for strips in zip(*by_rank, strict=True)]


def simulate_trial(samples: Path, trial: Trial, ranks: int) -> Outcome:
    """Run a trial on simulated ranks; its seconds are those of the virtual clock."""
    source = from_memory(np.load(samples))
    with threadpool_limits(1):
        simulate(lambda node: warm_up(node, source, trial.settings), min(ranks, 2), Chords)
        gc.disable()  # a collection would look over all ranks' objects, and be charged to one of them
        try:
            strips = simulate(lambda node: train(node, source, trial.settings), ranks, Chords, trial.network)
        finally:
            gc.enable()
    return _join(strips)


def _join(strips: Sequence[Trained]) -> Outcome:
    first = strips[0]
    weights = np.concatenate([strip.weights for strip in strips]).reshape(*first.lattice.shape, -1)
    seconds = max(strip.seconds for strip in strips)
    record = {**first.history, "trained_samples": first.samples, "seconds": seconds}
    del record["quantization_error"]  # of audits on training samples; the name is for the held-out figure
    return Outcome(weights, record)


async def _train_each(samples: Path, trials: Sequence[Trial], node: Node) -> list[Trained]:
    source = from_memory(np.load(samples))
    await warm_up(node, source, trials[0].settings)
    gc.freeze()  # as the command does
    strips = []
    for trial in trials:
        program = partial(train, source=source, settings=trial.settings)
        strips.append(await (hinder(node, program, trial.network) if trial.network else program(node)))
    return strips


@click.command("trials")
@click.argument("folder", type=Path)
def _rank(folder: Path) -> None:
    """Run the trials that `run_trials` left in FOLDER, and leave this rank's strips there."""

    async def program(node: Node) -> None:
        samples, trials = pickle.loads((folder / "trials").read_bytes())
        (folder / str(node.rank)).write_bytes(pickle.dumps(await _train_each(samples, trials, node)))

    command.run(program)


if __name__ == "__main__":
    command.main(_rank, Chords)

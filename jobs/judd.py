"""The experiments of Judd's paper, and the question of depth that it leaves open.

    python -m jobs.judd --size full && python -m analysis.judd results/full

Nothing here is timed, so the machine need not be quiet.
"""

import itertools
from collections.abc import Callable
from typing import Any

import click
import numpy as np

from afm_mpi.runtime.memory import run_alone
from jobs.results import Study, parts_argument, study_options
from loading_mpi.api import load
from loading_mpi.domination import Experiment, estimate
from loading_mpi.gates import SETS, USING_BOTH, parse_gates
from loading_mpi.tasks.generated import GeneratedTask
from loading_mpi.trials import run_trials

_HIDDEN = {"planted": USING_BOTH, "random": None, "all-NOR": parse_gates("nor")}


def measure_domination(node: str, gates: str, examples: int, depth: int, trials: int) -> dict[str, Any]:
    experiment = Experiment(node, SETS[gates], examples, depth, seed=0)
    distances, log_weights = run_alone(lambda rank: run_trials(rank, experiment, trials)).T
    mean, error = estimate(distances, log_weights)
    return {"distance": mean, "standard_error": error, "distances": distances, "log2_weights": log_weights}


def measure_rounds(task: str, examples: int, width: int, seed: int) -> dict[str, Any]:
    slab = GeneratedTask(examples, width, 3, seed, _HIDDEN[task]).read(0, width)
    result = load(slab.stimuli, slab.responses, rounds=True)
    assert result.rounds is not None
    return {
        "loadable": result.loadable,
        "mean_rounds": result.rounds.mean(),
        "max_rounds": result.rounds.max(),
        "processors_by_rounds": np.bincount(result.rounds),
    }


def figure_two(study: Study) -> None:
    """Domination distance against task size, for nodes A and B and both gate sets."""
    sizes = study.pick(tiny=range(4, 9, 4), quick=range(1, 21), full=range(1, 21))
    trials = study.pick(tiny=10, quick=500, full=6000)
    for node, gates, size in itertools.product("AB", SETS, sizes):
        study.run(
            "domination", measure_domination, node=node, gates=gates, examples=size, depth=3, trials=trials
        )


def depths(study: Study) -> None:
    """The curve of node A with all gates, at depths 2, 3 and 4."""
    for depth, sizes, trials in study.pick(
        tiny=[(2, range(3, 5), 10)],
        quick=[(2, range(1, 21), 500), (3, range(1, 21), 500), (4, range(4, 25, 4), 100)],
        full=[(2, range(1, 21), 6000), (3, range(1, 21), 6000), (4, range(2, 25, 2), 400)],
    ):
        for size in sizes:
            study.run(
                "domination",
                measure_domination,
                node="A",
                gates="all",
                examples=size,
                depth=depth,
                trials=trials,
            )


def rounds(study: Study) -> None:
    """Rounds against width, to load planted and all-NOR tasks and to refute random ones."""
    seeds_by_width = study.pick(
        tiny={20: 1, 40: 1},
        quick={100: 5, 1000: 3, 10_000: 1},
        full={100: 20, 1000: 10, 10_000: 3, 100_000: 1},
    )
    cases = [
        ("planted", 8),
        ("planted", 16),
        ("planted", 64),
        ("random", 4),
        ("random", 16),
        ("all-NOR", 256),
    ]
    for (task, size), (width, seeds) in itertools.product(cases, seeds_by_width.items()):
        for seed in range(1 if task == "all-NOR" else seeds):
            study.run("rounds", measure_rounds, task=task, examples=size, width=width, seed=seed)


@click.command()
@parts_argument({"figure-2": figure_two, "rounds": rounds, "depth": depths})
@study_options
def main(parts: list[Callable[[Study], None]], study: Study) -> None:
    """Reproduce Judd's paper, or the named parts."""
    for part in parts:
        part(study)


if __name__ == "__main__":
    main()

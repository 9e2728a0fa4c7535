"""The experiments of Siddiqui and Georgiadis, with the paper's preset. analysis/paper_afm.py draws them."""

import itertools
from functools import partial
from typing import Any

import click
import numpy as np

from afm_mpi.runtime.memory import Network
from afm_mpi.settings import Settings
from jobs.classification import classify
from jobs.datasets import PAPER_SETS, Datasets, data_option
from jobs.judge import judge
from jobs.results import Study, parts_argument, study_options
from jobs.trials import Trial, run_trials, simulate_trial

_PAPER = ("--preset", "paper")


def _measure(data: Datasets, dataset: str, side: int, **settings: Any) -> dict[str, Any]:
    # One simulated rank is charged processor time, so its seconds hold on a node shared with other tasks.
    trial = Trial(Settings(preset="paper", shape=(side, side), **settings), Network(measured=True))
    outcome = simulate_trial(data.path(dataset, "train"), trial, 1)
    return {**outcome.record, **judge(outcome.weights, data.load(dataset, "test"))}


def _seeds(study: Study, quick: int, full: int = 5) -> range:
    return range(study.pick(tiny=1, quick=quick, full=full))


def _sides(study: Study) -> tuple[int, ...]:
    return study.pick(tiny=(5, 7), quick=(10, 15, 20, 25, 30, 40), full=(10, 15, 20, 25, 30, 40, 50, 60, 80))


def tables(study: Study, data: Datasets) -> None:
    """Tables 2 and 3."""
    side = study.pick(tiny=6, quick=34, full=34)
    measure = partial(classify, study, data, [*_PAPER, "--cascade-decay", 1000])
    sets = study.pick(tiny=("letter",), quick=PAPER_SETS, full=PAPER_SETS)
    for seed, ranks, dataset in itertools.product(
        _seeds(study, 1), study.pick(tiny=(2,), quick=(1,), full=(1, 4)), sets
    ):
        study.run("afm-tables", measure, dataset=dataset, side=side, ranks=ranks, seed=seed)


def larger_cascades(study: Study, data: Datasets) -> None:
    """Table 3 with c_m = 1, which comes nearer to it than the stated 0.1 does."""
    settings = {"side": study.pick(tiny=6, quick=34, full=34), "cascade_size": 1.0, "cascade_decay": 1000.0}
    sets = study.pick(tiny=("letter",), quick=PAPER_SETS, full=PAPER_SETS)
    for seed, dataset in itertools.product(_seeds(study, 1), sets):
        study.run("afm-larger-cascades", partial(_measure, data), dataset=dataset, seed=seed, **settings)


def exploration(study: Study, data: Datasets) -> None:
    """Figure 2."""
    side = study.pick(tiny=6, quick=30, full=30)
    quick = (0.01, 0.1, 0.3, 1.0, 2.0, 3.0, 5.0)
    full = (0.01, 0.05, 0.1, 0.2, 0.3, 0.5, 1.0, 2.0, 3.0, 4.0, 5.0)
    for seed, hops in itertools.product(
        _seeds(study, 2), study.pick(tiny=(0.1, 3.0), quick=quick, full=full)
    ):
        study.run(
            "afm-exploration",
            partial(_measure, data),
            dataset="mnist",
            side=side,
            exploration=hops,
            seed=seed,
        )


def sizes(study: Study, data: Datasets) -> None:
    """Figures 3, 6 and 8, and the exponent of cost."""
    for seed, side in itertools.product(_seeds(study, 2, 10), _sides(study)):
        study.run("afm-sizes", partial(_measure, data), dataset="mnist", side=side, seed=seed)


def cascades(study: Study, data: Datasets) -> None:
    """Figures 4 and 5."""
    for seed, side, size, decay in itertools.product(
        _seeds(study, 2),
        study.pick(tiny=(6,), quick=(20,), full=(20, 30)),
        study.pick(tiny=(0.1, 1.0), quick=(0.01, 0.1, 1.0), full=(0.01, 0.05, 0.1, 0.5, 1.0)),
        study.pick(tiny=(10.0, 1e3), quick=(10.0, 1e2, 1e3, 1e4), full=(10.0, 1e2, 1e3, 1e4)),
    ):
        settings = {"cascade_size": size, "cascade_decay": decay, "seed": seed}
        study.run("afm-cascades", partial(_measure, data), dataset="mnist", side=side, **settings)


def precision(study: Study, data: Datasets) -> None:
    """Figure 7."""
    measure = partial(classify, study, data, _PAPER)
    for seed, side in itertools.product(
        _seeds(study, 1), _sides(study)[: study.pick(tiny=1, quick=9, full=9)]
    ):
        study.run("afm-precision", measure, dataset="mnist", side=side, seed=seed)


def topple(side: int, grains: int, seed: int) -> dict[str, np.ndarray]:
    """Avalanche sizes of the Bak–Tang–Wiesenfeld sandpile with open edges, once it has filled."""
    filling = 4 * side * side
    heights = [[0] * side for _ in range(side)]
    avalanches = []
    for place in np.random.default_rng(seed).integers(side, size=(filling + grains, 2)).tolist():
        falling, topplings = [place], 0
        while falling:
            row, column = falling.pop()
            if 0 <= row < side and 0 <= column < side:
                heights[row][column] = (heights[row][column] + 1) % 4
                if not heights[row][column]:
                    topplings += 1
                    falling += (row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)
        avalanches.append(topplings)
    return {"avalanches": np.array(avalanches[filling:])}


def sandpile(study: Study, data: Datasets) -> None:
    """Cascade sizes at p = 1 (c_d = 0 and a vast c_m), beside a plain sandpile's."""
    side = study.pick(tiny=8, quick=34, full=64)
    grains = 100 * side * side
    settings: dict[str, Any] = {"cascade_size": 1e24, "cascade_decay": 0.0, "samples": grains}

    def evenly(side: int, seed: int, dataset: str) -> dict[str, Any]:
        # If all samples are alike, a search that does not explore stays at its random first unit.
        with study.scratch() as folder:
            np.save(folder / "alike.npy", np.zeros((100, 2), np.float32))
            trial = Trial(Settings(preset="paper", shape=(side, side), seed=seed, exploration=0, **settings))
            return run_trials(study, folder / "alike.npy", [trial])[0].record

    study.run("afm-sandpile", evenly, dataset="even winners", side=side, seed=0)
    study.run("afm-sandpile", partial(_measure, data, **settings), dataset="letter", side=side, seed=0)
    study.run("plain-sandpile", topple, side=side, grains=grains, seed=0)


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (tables, larger_cascades, exploration, sizes, cascades, precision, sandpile)
}


@click.command()
@parts_argument(PARTS)
@data_option
@study_options
def main(parts: list[Any], data: Datasets, study: Study) -> None:
    """Repeat the AFM paper's experiments, or the named parts."""
    for part in parts:
        part(study, data)


if __name__ == "__main__":
    main()

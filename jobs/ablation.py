"""The default recipe with each of its parts switched off in turn. analysis/ablation.py draws it."""

import itertools
from typing import Any

import click

from afm_mpi.settings import PARTS, Settings
from jobs.datasets import Datasets, data_option
from jobs.judge import judge
from jobs.results import Study, study_options
from jobs.trials import Trial, run_trials


@click.command()
@data_option
@study_options
def main(data: Datasets, study: Study) -> None:
    """Train with the whole recipe, and without each part, on one core."""

    def measure(dataset: str, side: int, without: str, seed: int) -> dict[str, Any]:
        settings = Settings(shape=(side, side), seed=seed, without=() if without == "nothing" else (without,))
        (outcome,) = run_trials(study, data.path(dataset, "train"), [Trial(settings)])
        return {**outcome.record, **judge(outcome.weights, data.load(dataset, "test"))}

    usual = [("fashion", 34), ("letter", 34), ("large", 96)]
    cases = study.pick(tiny=[("letter", 8)], quick=usual, full=[*usual, ("fashion", 128)])
    seeds = range(study.pick(tiny=1, quick=2, full=5))
    for (dataset, side), without, seed in itertools.product(cases, ("nothing", *PARTS), seeds):
        study.run("ablation", measure, dataset=dataset, side=side, without=without, seed=seed)


if __name__ == "__main__":
    main()

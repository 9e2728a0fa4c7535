"""The benchmark: us and four peers in one run. analysis/benchmark.py prints its tables."""

import itertools
from collections.abc import Callable
from functools import partial

import click

from jobs.catalogue import CATALOGUE
from jobs.classification import classify
from jobs.contest import SEEDS, Contest
from jobs.datasets import PAPER_SETS, Datasets, data_option
from jobs.interfaces import time_commands, time_methods, time_start
from jobs.peers import PEERS
from jobs.results import Study, parts_argument, study_options

_HEADLINE = ("fashion", "mnist", "letter")
_QUICK_SETS = ("fashion", "letter", "satimage", "shuttle", "dna", "iris")


def _large_map(contest: Contest, side: int) -> list[tuple[str, int]]:
    return contest.cases(["fashion"], side) if contest.study.size == "full" else []


def _reference(contest: Contest) -> None:
    contest.reference(contest.cases(), [0.5])
    contest.reference([*contest.cases(_HEADLINE)], [0.3, 1.0], [0])
    contest.reference(_large_map(contest, 128), [0.5], [0])


def _epochs(contest: Contest) -> None:
    contest.budgets(contest.cases(["fashion", "letter"]))
    contest.fewer_epochs(contest.cases(["fashion", "letter"]))


def _overheads(contest: Contest) -> None:
    contest.floor()
    contest.overheads([*contest.cases(_HEADLINE), *_large_map(contest, 128)])


def _classification(contest: Contest) -> None:
    measure = partial(classify, contest.study, contest.data, ["--smoothness", 0])
    seeds = contest.study.pick(tiny=range(1), quick=range(1), full=SEEDS)
    for seed, (dataset, side) in itertools.product(seeds, contest.cases(PAPER_SETS)):
        contest.study.run("classification", measure, dataset=dataset, side=side, seed=seed)


PARTS: dict[str, Callable[[Contest], None]] = {
    "ours": lambda contest: contest.ours([*contest.cases(), *_large_map(contest, 128)]),
    "peers": lambda contest: contest.time_peers(contest.cases()),
    "predict": lambda contest: contest.predict([*contest.cases(_HEADLINE), *_large_map(contest, 256)]),
    "start": lambda contest: time_start(contest.study),
    "overheads": _overheads,
    "epochs": _epochs,
    "peers-128": lambda contest: contest.time_peers(_large_map(contest, 128)),
    "commands": lambda contest: time_commands(contest.study, contest.data),
    "methods": lambda contest: time_methods(contest.study, contest.data),
    "reference": _reference,
    "smoothness": lambda contest: contest.smoothness(contest.cases(_HEADLINE)),
    "classification": _classification,
}


@click.command()
@parts_argument(PARTS)
@data_option
@click.option("--set", "sets", multiple=True, type=click.Choice(list(CATALOGUE)), help="Only these sets.")
@click.option("--cores", multiple=True, type=click.IntRange(1), default=(1, 2), show_default=True)
@click.option("--peer", "peers", multiple=True, type=click.Choice(list(PEERS)), help="Only these peers.")
@click.option(
    "--patience",
    default=5.0,
    show_default=True,
    help="Seconds beyond which a peer that is clearly not the fastest is estimated from part of an epoch.",
)
@study_options
def main(
    parts: list[Callable[[Contest], None]],
    data: Datasets,
    sets: tuple[str, ...],
    cores: tuple[int, ...],
    peers: tuple[str, ...],
    patience: float,
    study: Study,
) -> None:
    """Run the benchmark, or the named parts. All but the last three need a quiet machine."""
    usual = study.pick(tiny=("letter",), quick=_QUICK_SETS, full=tuple(CATALOGUE))
    contest = Contest(study, data, sets or usual, cores, peers or tuple(PEERS), patience)
    for part in parts:
        part(contest)


if __name__ == "__main__":
    main()

"""Scaling of both programs, on real and simulated ranks. analysis/scaling.py and targets.py read it."""

import itertools
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import click
import numpy as np

from afm_mpi.runtime.memory import Network
from afm_mpi.settings import Settings
from jobs import guarantees
from jobs.datasets import Datasets, data_option
from jobs.judge import judge
from jobs.launch import run_module, timing_kind
from jobs.loading_scaling import measure_loading
from jobs.results import Study, parts_argument, study_options
from jobs.trials import Trial, run_trials, simulate_trial

# An ordinary cluster. The cost of a message is that of mpi4py's calls, beyond what the rank logic is charged.
CLUSTER = Network(measured=True, latency=5e-6, bandwidth=5e9, message_cost=1e-5)

_MODES: dict[str, dict[str, Any]] = {
    "asynchronous": {},
    "lock-step": {"reproducible": True, "lag": 0},
}
_REPEATS = 3  # of short runs on real ranks; the median is kept
_JUDGED_ROWS = 2000  # an exhaustive search of a million units is slow


@dataclass(frozen=True)
class Scaling:
    """The timed runs. Parts that need the same run share it."""

    study: Study
    data: Datasets
    ranks: tuple[int, ...]

    def side(self, full: int) -> int:
        return self.study.pick(tiny=full // 32, quick=full // 4, full=full)

    def train(self, side: int, ranks: int, **changes: Any) -> None:
        usual = {
            "dataset": "large",
            "mode": "asynchronous",
            "simulated": False,
            "slowdown": 1,
            "latency": 0.0,
        }
        self.study.run("scaling", self._measure, side=side, ranks=ranks, **usual | changes)

    def _measure(
        self, dataset: str, side: int, ranks: int, mode: str, simulated: bool, slowdown: int, latency: float
    ) -> dict[str, Any]:
        settings, path = (
            Settings(shape=(side, side), seed=0, **_MODES[mode]),
            self.data.path(dataset, "train"),
        )
        if simulated:
            outcome = simulate_trial(path, Trial(settings, CLUSTER), ranks)
        else:
            hindrance = Network(latency=latency, slowdown={1: slowdown}) if latency or slowdown > 1 else None
            repeats = _REPEATS if side <= self.side(512) and slowdown == 1 else 1
            outcomes = run_trials(self.study, path, [Trial(settings, hindrance)] * repeats, ranks)
            outcome = sorted(outcomes, key=lambda outcome: outcome.record["seconds"])[repeats // 2]
        kind = "simulated" if simulated else timing_kind(ranks)
        quality = judge(outcome.weights, self.data.load(dataset, "test")[:_JUDGED_ROWS])
        return {**outcome.record, **quality, "kind": kind, "features": outcome.weights.shape[2]}

    def speed_up(self) -> None:
        """Two ranks against one, and the costs of latency and reproducibility, in turns."""

        def measure(dataset: str, side: int, ranks: int, rounds: int) -> dict[str, Any]:
            arguments = [self.data.path(dataset, "train"), side, rounds]
            printed = run_module("jobs.speed_up", arguments, ranks, self.study.launcher)
            return {name: np.array(seconds) for name, seconds in json.loads(printed).items()}

        for dataset, side, rounds in ("fashion", 128, 15), ("large", 512, 5):
            self.study.run("speed-up", measure, dataset=dataset, side=self.side(side), ranks=2, rounds=rounds)

    def pairs(self) -> None:
        """Cost and quality on one rank and on two."""
        for ranks in (1, 2):
            self.train(self.side(128), ranks, dataset="fashion")
            self.train(self.side(128), ranks)
            self.train(self.side(512), ranks)

    def million(self) -> None:
        """A million units on two ranks."""
        self.train(self.side(128), 2)
        self.train(self.side(1024), 2)

    def hindered(self) -> None:
        """A slow rank, against lock-step."""
        for mode, slowdown in itertools.product(_MODES, (1, 4)):
            self.train(self.side(512), 2, mode=mode, slowdown=slowdown)

    def sweeps(self) -> None:
        """More slowdowns and latencies, on a smaller map, for the plot."""
        for mode in _MODES:
            for slowdown in (1, 2, 4):
                self.train(self.side(256), 2, mode=mode, slowdown=slowdown)
            for latency in (1e-3, 3e-3):
                self.train(self.side(256), 2, mode=mode, latency=latency)

    def strong_and_weak(self) -> None:
        """One map on each number of real ranks, and a map that grows with them."""
        for ranks in self.ranks:
            self.train(self.side(512), ranks)
            self.train(round(self.side(128) * math.sqrt(ranks)), ranks)

    def simulated(self) -> None:
        """The simulator's check against two real ranks, then 64 ranks on a million units."""
        self.train(self.side(512), 2, simulated=True)
        for ranks in (1, self.study.pick(tiny=4, quick=16, full=64)):
            self.train(self.side(1024), ranks, simulated=True)

    def simulated_curves(self) -> None:
        """Strong and weak scaling on simulated ranks."""
        for ranks in self.study.pick(tiny=(1, 4), quick=(1, 4, 16), full=(1, 4, 16, 64)):
            self.train(self.side(512), ranks, simulated=True)
            self.train(round(self.side(128) * math.sqrt(ranks)), ranks, simulated=True)

    def simulated_thousand(self) -> None:
        """1,024 simulated ranks, whose copies of the directory take most of 20 GB in one process."""
        for ranks in (1, self.study.pick(tiny=8, quick=64, full=1024)):
            self.train(self.side(1024), ranks, simulated=True)

    def loading(self) -> None:
        """Strong and weak scaling of loading-mpi, on real and simulated ranks."""
        width = self.study.pick(tiny=2**10, quick=2**22, full=2**24)
        many = self.study.pick(tiny=(1, 4), quick=(1, 4, 16, 64), full=(1, 4, 16, 64, 256, 1024))
        measure = partial(measure_loading, self.study, CLUSTER)
        for simulated, counts in (False, self.ranks), (True, many):
            for ranks, weak in itertools.product(counts, (False, True)):
                columns = width // max(counts) * ranks if weak else width
                self.study.run("loading-scaling", measure, width=columns, ranks=ranks, simulated=simulated)


def _guarantee(part: Callable[[Study, Datasets], None]) -> Callable[[Scaling], None]:
    return lambda scaling: part(scaling.study, scaling.data)


PARTS: dict[str, Callable[[Scaling], None]] = {
    "speed-up": Scaling.speed_up,
    "pairs": Scaling.pairs,
    "million": Scaling.million,
    "hindered": Scaling.hindered,
    "bare-command": _guarantee(guarantees.bare_command),
    "strong-and-weak": Scaling.strong_and_weak,
    "sweeps": Scaling.sweeps,
    "loading": Scaling.loading,
    "simulated": Scaling.simulated,
    "simulated-curves": Scaling.simulated_curves,
    "simulated-thousand": Scaling.simulated_thousand,
    "rank-counts": _guarantee(guarantees.rank_counts),
    "sorted-rows": _guarantee(guarantees.sorted_rows),
    "repeats": _guarantee(guarantees.repeats),
    "memory": _guarantee(guarantees.memory),
}


@click.command()
@parts_argument(PARTS)
@data_option
@click.option(
    "--ranks",
    multiple=True,
    type=click.IntRange(1),
    default=(1, 2, 4),
    show_default=True,
    help="A number of real ranks for strong and weak scaling; repeat it for each.",
)
@study_options
def main(
    parts: list[Callable[[Scaling], None]], data: Datasets, ranks: tuple[int, ...], study: Study
) -> None:
    """Measure scaling, or the named parts. Those up to 'loading' need a quiet machine."""
    for part in parts:
        part(Scaling(study, data, ranks))


if __name__ == "__main__":
    main()

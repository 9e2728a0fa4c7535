"""What must hold however ranks are arranged: quality, reproducibility and the bound on memory.

None of these figures is a timing, apart from the bare command's, so they need no quiet machine.
"""

import itertools
from typing import Any

import numpy as np

from afm_mpi.runtime.memory import Network
from afm_mpi.settings import Settings
from jobs.datasets import Datasets
from jobs.judge import judge
from jobs.launch import run_json, run_module, seconds_of
from jobs.results import Study
from jobs.trials import Outcome, Trial, run_trials, simulate_trial

_SPARE_BYTES = 500_000_000


def _errors(outcomes: list[Outcome], samples: np.ndarray) -> dict[str, Any]:
    return {"quantization_errors": [judge(run.weights, samples)["quantization_error"] for run in outcomes]}


def _seeded(side: int, seeds: int, network: Network | None = None) -> list[Trial]:
    return [Trial(Settings(shape=(side, side), seed=seed), network) for seed in range(seeds)]


def rank_counts(study: Study, data: Datasets) -> None:
    """Q on real ranks; and on simulated ones that outnumber the map's rows, its units and the samples."""

    def real(dataset: str, side: int, ranks: int) -> dict[str, Any]:
        outcomes = run_trials(study, data.path(dataset, "train"), _seeded(side, 3), ranks)
        return {"kind": "real", **_errors(outcomes, data.load(dataset, "test"))}

    def simulated(dataset: str, rows: int, side: int, ranks: int) -> dict[str, Any]:
        with study.scratch() as folder:
            np.save(folder / "few.npy", data.load(dataset, "train")[:rows])
            trials = _seeded(side, study.pick(tiny=1, quick=5, full=10))
            outcomes = [simulate_trial(folder / "few.npy", trial, ranks) for trial in trials]
        return {"kind": "simulated", **_errors(outcomes, data.load(dataset, "test"))}

    side = study.pick(tiny=6, quick=34, full=34)
    for ranks in study.pick(tiny=(1,), quick=(1, 2, 3, 7), full=(1, 2, 3, 7, 64)):
        study.run("rank-counts", real, dataset="letter", side=side, ranks=ranks)
    for ranks in (1, study.pick(tiny=3, quick=64, full=64)):
        study.run("rank-counts", simulated, dataset="letter", rows=50, side=5, ranks=ranks)


def bare_command(study: Study, data: Datasets) -> None:
    """``mpirun -n 64 afm-mpi train`` with a cold numba cache."""

    def measure(ranks: int) -> dict[str, Any]:
        with study.scratch() as folder:
            words = ["afm-mpi", "train", "-o", folder / "map.h5", "--json"]
            cold = {"NUMBA_CACHE_DIR": str(folder / "cache")}
            return {"seconds": run_json(words, ranks, study.launcher, environment=cold)["command_seconds"]}

    for ranks in study.pick(tiny=(), quick=(4,), full=(64,)):
        study.run("bare-command", measure, ranks=ranks)


def sorted_rows(study: Study, data: Datasets) -> None:
    """Q on rows sorted by class, and on shuffled rows."""

    def measure(dataset: str, arrangement: str, side: int, ranks: int) -> dict[str, Any]:
        labels = data.load(dataset, "train-labels")
        shuffled = np.random.default_rng(0).permutation(len(labels))
        order = np.argsort(labels, kind="stable") if arrangement == "sorted" else shuffled
        with study.scratch() as folder:
            np.save(folder / "rows.npy", data.load(dataset, "train")[order])
            outcomes = run_trials(study, folder / "rows.npy", _seeded(side, 3), ranks)
        return _errors(outcomes, data.load(dataset, "test"))

    sets = study.pick(tiny=("letter",), quick=("letter",), full=("letter", "mnist"))
    side, ranks = study.pick(tiny=(6, 1), quick=(34, 4), full=(34, 4))
    for dataset, arrangement in itertools.product(sets, ("shuffled", "sorted")):
        study.run("sorted-rows", measure, dataset=dataset, arrangement=arrangement, side=side, ranks=ranks)


def repeats(study: Study, data: Datasets) -> None:
    """How many different maps one seed gives on real ranks whose messages are delayed at random."""

    def measure(dataset: str, side: int, ranks: int, runs: int, reproducible: bool) -> dict[str, Any]:
        settings = Settings(shape=(side, side), seed=0, reproducible=reproducible)
        trials = [Trial(settings, Network(seed=run, latency=0, jitter=5e-4)) for run in range(runs)]
        outcomes = run_trials(study, data.path(dataset, "train"), trials, ranks)
        return {"different_maps": len({run.weights.tobytes() for run in outcomes})}

    side, ranks, runs = study.pick(tiny=(24, 2, 2), quick=(64, 3, 5), full=(64, 3, 20))
    for reproducible in study.pick(tiny=(True,), quick=(True, False), full=(True, False)):
        study.run(
            "repeats", measure, dataset="letter", side=side, ranks=ranks, runs=runs, reproducible=reproducible
        )


def memory(study: Study, data: Datasets) -> None:
    """The whole ``train`` command, capped at twice a strip + 500 MB a rank, on ``excess`` times as much."""

    def measure(dataset: str, side: int, ranks: int, excess: float) -> dict[str, Any]:
        samples = data.load(dataset, "train")
        allowance = 2 * side * side * samples[0].nbytes // ranks + _SPARE_BYTES
        copies = int(excess * allowance // samples.nbytes) + 1
        with study.scratch() as folder:
            path = folder / "copies.npy"
            shape = (copies * len(samples), samples.shape[1])
            with path.open("wb") as file:
                header = {"descr": samples.dtype.str, "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
                for _ in range(copies):
                    samples.tofile(file)
            words = [allowance, folder, "train", path, "--map", f"{side}x{side}", "-o", folder / "map.h5"]
            seconds = seconds_of(run_module, "jobs.capped", words, ranks, study.launcher)
            peaks = [int(peak.read_text()) for peak in folder.glob("*.peak")]
            sizes = {"allowance_bytes": allowance, "input_bytes": path.stat().st_size}
        return {**sizes, "peak_bytes": max(peaks), "seconds": seconds}

    dataset, side, excess = study.pick(
        tiny=("letter", 6, 0.0), quick=("fashion", 64, 2.0), full=("fashion", 128, 10.0)
    )
    study.run("memory", measure, dataset=dataset, side=side, ranks=2, excess=excess)

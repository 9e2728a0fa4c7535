"""Us against the peers, on equal cores: training at equal quality, and exact prediction."""

import contextlib
import functools
import importlib
import io
import itertools
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import click
import numba
import numpy as np
from threadpoolctl import threadpool_limits

from afm_mpi import AFM
from afm_mpi.settings import Settings
from jobs.catalogue import CATALOGUE
from jobs.datasets import Datasets
from jobs.judge import judge
from jobs.launch import ONE_THREAD, run_timed, seconds_of, timing_kind
from jobs.peers import PEERS, Schedule, standard_epochs, train_peer
from jobs.results import Study
from jobs.trials import Trial, run_trials

Case = tuple[str, int]  # a data set and a map's side

SEEDS = range(3)
_FEW_ROWS, _MANY_SEEDS = 1000, range(20)  # on so few rows, Q varies by up to 3% from seed to seed
_CLOSE = 1.15  # a peer that is estimated within this factor of the fastest may really be the fastest


def _estimate(work: Callable[[np.ndarray], Any], samples: np.ndarray) -> float:
    """The seconds that ``work`` would take on all samples, from enough of them to outweigh its fixed cost."""
    work(samples[:8])
    fixed, rows = seconds_of(work, samples[:8]), min(64, len(samples))
    while (seconds := seconds_of(work, samples[:rows])) < max(0.25, 3 * fixed) and rows < len(samples):
        rows = min(4 * rows, len(samples))
    return fixed + (seconds - fixed) * len(samples) / rows


@dataclass(frozen=True, eq=False)
class Contest:
    """The runs. A peer that would lose, and take over ``patience`` seconds, is only estimated."""

    study: Study
    data: Datasets
    sets: tuple[str, ...]
    cores: tuple[int, ...]
    peers: tuple[str, ...]
    patience: float

    def cases(self, names: Sequence[str] | None = None, side: int | None = None) -> list[Case]:
        """The chosen sets among ``names``, each with its map."""
        chosen = [name for name in names or self.sets if name in self.sets]
        return [(name, 6 if self.study.size == "tiny" else side or CATALOGUE[name].side) for name in chosen]

    @contextlib.contextmanager
    def _peers_on(self, cores: int) -> Iterator[None]:
        for peer in self.peers:
            try:
                with contextlib.redirect_stdout(io.StringIO()):
                    importlib.import_module(PEERS[peer].module)
            except ImportError as error:
                raise click.UsageError(f"{error}; run: pip install -r jobs/requirements-peers.txt") from error
        if "torch" in sys.modules:
            sys.modules["torch"].set_num_threads(cores)
        numba.set_num_threads(min(cores, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
        with threadpool_limits(cores):
            yield

    def _judged(self, weights: np.ndarray, dataset: str) -> dict[str, float]:
        return judge(weights, self.data.load(dataset, "test"))

    def _rows(self, dataset: str) -> int:
        return len(np.load(self.data.path(dataset, "train"), mmap_mode="r"))

    def _epochs(self, dataset: str, side: int) -> int:
        return standard_epochs(side, self._rows(dataset))

    def _seeds(self, dataset: str) -> range:
        return _MANY_SEEDS if self._rows(dataset) < _FEW_ROWS and self.study.size == "full" else SEEDS

    def reference(self, cases: list[Case], final_sigmas: Sequence[float], seeds: Sequence[int] = ()) -> None:
        """The batch SOM's quality. From equal starts, the peers' maps differ only by rounding and ties."""

        def measure(dataset: str, side: int, final_sigma: float, seed: int) -> dict[str, float]:
            schedule = Schedule(side, self._epochs(dataset, side), final_sigma)
            with self._peers_on(max(self.cores)):
                weights = train_peer(self.peers[0], self.data.load(dataset, "train"), schedule, seed)
            return self._judged(weights, dataset)

        for (dataset, side), sigma in itertools.product(cases, final_sigmas):
            for seed in seeds or self._seeds(dataset):
                self.study.run("reference", measure, dataset=dataset, side=side, final_sigma=sigma, seed=seed)

    def _measure_ours(
        self, dataset: str, side: int, cores: int, seeds: Sequence[int] = (), **settings: Any
    ) -> dict[str, Any]:
        seeds = seeds or self._seeds(dataset)
        trials = [Trial(Settings(shape=(side, side), seed=seed, **settings)) for seed in seeds]
        outcomes = run_trials(self.study, self.data.path(dataset, "train"), trials, cores)
        results = [{**outcome.record, **self._judged(outcome.weights, dataset)} for outcome in outcomes]
        keys = ("seconds", "trained_samples", "quantization_error", "topographic_error_8", "order")
        return {"kind": timing_kind(cores), **{key: np.mean([run[key] for run in results]) for key in keys}}

    def ours(self, cases: list[Case]) -> None:
        """Our default recipe: means over several seeds."""
        for cores, (dataset, side) in itertools.product(self.cores, cases):
            self.study.run("ours", self._measure_ours, dataset=dataset, side=side, cores=cores)

    def budgets(self, cases: list[Case]) -> None:
        """Ours with fewer and more samples."""
        for (dataset, side), share in itertools.product(cases, (25, 50, 100, 200, 600)):
            measure = partial(self._measure_ours, seeds=[0])
            self.study.run("budgets", measure, dataset=dataset, side=side, cores=1, samples=share * side**2)

    def smoothness(self, cases: list[Case]) -> None:
        """Ours on the batch SOM's budget of 600 samples a unit, from the closest fit to the smoothest map."""
        values = self.study.pick(
            tiny=(0.0, 1.0), quick=(0.0, 0.3, 1.0), full=(0.0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.9, 1.0)
        )
        for (dataset, side), value in itertools.product(cases, values):
            measure = partial(self._measure_ours, seeds=[0], cores=1, samples=600 * side**2)
            self.study.run("smoothness", measure, dataset=dataset, side=side, smoothness=value)

    @functools.cache  # noqa: B019 (the one contest lives as long as the process)
    def _epoch_seconds(self, dataset: str, side: int) -> dict[str, float]:
        samples = self.data.load(dataset, "train")
        with self._peers_on(1):
            return {
                peer: _estimate(partial(train_peer, peer, schedule=Schedule(side, 1), seed=0), samples)
                for peer in self._entrants(dataset, side)
            }

    def _entrants(self, dataset: str, side: int) -> Sequence[str]:
        """On a large map, only the peers within 3× of the fastest on the usual one: the rest take hours."""
        if side < 128:
            return self.peers
        usual = self._epoch_seconds(dataset, CATALOGUE[dataset].side)
        return [peer for peer, seconds in usual.items() if seconds <= 3 * min(usual.values())]

    def _worth_running(self, peer: str, estimates: dict[str, float], epochs: int) -> bool:
        return estimates[peer] <= max(self.patience / epochs, _CLOSE * min(estimates.values()))

    def _measure_peer(self, peer: str, dataset: str, side: int, cores: int, epochs: int) -> dict[str, Any]:
        estimates = self._epoch_seconds(dataset, side)
        known = {"standard": epochs == self._epochs(dataset, side)}
        if peer not in estimates:
            return known
        if not self._worth_running(peer, estimates, epochs):
            return {**known, "estimated_seconds": estimates[peer] * epochs / cores}
        samples, times = self.data.load(dataset, "train"), list[float]()
        with self._peers_on(cores):
            # Short runs are repeated, and the peer keeps its best time.
            while len(times) < 3 and sum(times) < 0.5:
                started = time.perf_counter()
                weights = train_peer(peer, samples, Schedule(side, epochs), seed=0)
                times.append(time.perf_counter() - started)
        return {**known, "seconds": min(times), **self._judged(weights, dataset)}

    def time_peers(self, cases: list[Case]) -> None:
        """Each peer over the standard number of epochs."""
        for cores, (dataset, side), peer in itertools.product(self.cores, cases, self.peers):
            parameters = {"dataset": dataset, "side": side, "epochs": self._epochs(dataset, side)}
            self.study.run("peers", self._measure_peer, peer=peer, cores=cores, **parameters)

    def fewer_epochs(self, cases: list[Case]) -> None:
        """Each peer over a sixth and a third of its epochs, and over all."""
        for (dataset, side), peer, divisor in itertools.product(cases, self.peers, (6, 3, 1)):
            epochs = max(2, self._epochs(dataset, side) // divisor)
            self.study.run(
                "peers", self._measure_peer, peer=peer, dataset=dataset, side=side, cores=1, epochs=epochs
            )

    def overheads(self, cases: list[Case]) -> None:
        """What surrounds training: our whole command, and a peer's imports and reading."""

        def our_command(dataset: str, side: int) -> dict[str, float]:
            with self.study.scratch() as folder:
                words = ["afm-mpi", "train", self.data.path(dataset, "train"), "--map", f"{side}x{side}"]
                _, seconds = run_timed([*words, "-o", folder / "map.h5"], environment=ONE_THREAD)
            return {"seconds": seconds, "cells": self.data.load(dataset, "train").size}

        def peer_start(peer: str, dataset: str) -> dict[str, float]:
            script = f"import sys, numpy, {PEERS[peer].module}; numpy.load(sys.argv[1])"
            return {"seconds": run_timed([sys.executable, "-c", script, self.data.path(dataset, "train")])[1]}

        for dataset, side in cases:
            self.study.run("our-command", our_command, dataset=dataset, side=side)
            for peer in self.peers:
                self.study.run("peer-start", peer_start, peer=peer, dataset=dataset)

    def floor(self) -> None:
        """The rate of float32 matrix products on one core, which bounds any exhaustive search."""

        def measure(size: int) -> dict[str, float]:
            matrix = np.ones((size, size), np.float32)
            with threadpool_limits(1):
                return {"flops": 2 * size**3 / min(seconds_of(np.matmul, matrix, matrix) for _ in range(4))}

        self.study.run("floor", measure, size=self.study.pick(tiny=64, quick=2048, full=2048))

    def _measure_predict(self, dataset: str, side: int) -> dict[str, Any]:
        samples, entrants = self.data.load(dataset, "test"), self._entrants(dataset, side)
        with self._peers_on(1):
            training = self.data.load(dataset, "train")
            AFM(shape=(34, 34), random_state=0).fit(training[:500]).predict(samples[:500])
            som = AFM(shape=(side, side), random_state=0).fit(training)
            ours = [seconds_of(som.predict, samples) for _ in range(3)]
            predictors = {peer: PEERS[peer].predictor(np.array(som.weights_)) for peer in entrants}
            estimates = {peer: _estimate(predict, samples) for peer, predict in predictors.items()}
            times = {
                peer: min(seconds_of(predict, samples) for _ in range(1 if estimates[peer] > 1 else 3))
                for peer, predict in predictors.items()
                if estimates[peer] <= 1.5 * min(estimates.values())
            }
        fastest = min(times, key=times.__getitem__)
        found = {"rows": len(samples), "first_seconds": ours[0], "seconds": min(ours)}
        return {**found, "peer": fastest, "peer_seconds": times[fastest]}

    def predict(self, cases: list[Case]) -> None:
        """Exact best units of the held-out samples, on one core, with the same weights for all."""
        for dataset, side in cases:
            self.study.run("predict", self._measure_predict, dataset=dataset, side=side)

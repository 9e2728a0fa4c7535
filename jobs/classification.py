"""Train a labelled map and score it with the commands themselves."""

from collections.abc import Sequence
from typing import Any

from afm_mpi.mapfile import open_map
from jobs.datasets import Datasets
from jobs.launch import run_json
from jobs.results import Study

_SCORES = ("accuracy", "precision", "recall", "quantization_error")


def classify(
    study: Study,
    data: Datasets,
    options: Sequence[object],
    dataset: str,
    side: int,
    seed: int,
    ranks: int = 1,
) -> dict[str, Any]:
    """The run's history, and its scores as ``train_precision``, ``test_recall`` and so on."""

    def labelled(part: str) -> list[object]:
        return [data.path(dataset, part), "--label", data.path(dataset, f"{part}-labels"), "--json"]

    with study.scratch() as folder:
        path = folder / "map.h5"
        settings = ["--map", f"{side}x{side}", "--seed", seed, *options]
        trained = run_json(
            ["afm-mpi", "train", *labelled("train"), "-o", path, *settings], ranks, study.launcher
        )
        results = {key: trained[key] for key in ("train_seconds", "command_seconds")}
        for part in ("train", "test"):
            scores = run_json(["afm-mpi", "evaluate", path, *labelled(part)])
            results |= {f"{part}_{name}": scores[name] for name in _SCORES}
        with open_map(path) as som:
            return {**som.history, **results}

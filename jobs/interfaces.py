"""Start-up, and the time of every command and Python method at two sizes, ten times apart."""

import io
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from afm_mpi import AFM, AFMClassifier
from jobs.datasets import Datasets
from jobs.launch import ONE_THREAD, run_timed, seconds_of
from jobs.results import Study

Calls = Mapping[str, Callable[[], Any]]


def time_start(study: Study) -> None:
    """``--help``, and the bundled example on one rank: the best of three, so with a warm cache."""

    def measure(command: str) -> dict[str, float]:
        with study.scratch() as folder:
            output = [] if "--help" in command else ["-o", folder / "map.h5", "--overwrite"]
            repeats = study.pick(tiny=1, quick=3, full=3)
            return {"seconds": min(run_timed([*command.split(), *output])[1] for _ in range(repeats))}

    for command in ("afm-mpi --help", "loading-mpi --help", "afm-mpi train"):
        study.run("start", measure, command=command)


def _commands(folder: Path, side: int, samples: np.ndarray, labels: np.ndarray, holed: np.ndarray) -> Calls:
    for name, values in ("samples", samples), ("labels", labels), ("holed", holed):
        np.save(folder / f"{name}.npy", values)
    som, rows, label = folder / "map.h5", folder / "samples.npy", ["--label", folder / "labels.npy"]
    arguments: dict[str, list[object]] = {
        "train": [rows, *label, "--map", f"{side}x{side}", "--clusters", 8, "-o", som],
        "evaluate": [som, rows, *label],
        "predict": [som, rows, "-o", folder / "units.csv"],
        "impute": [som, folder / "holed.npy", "-o", folder / "filled.csv"],
        "info": [som],
        "plot": [som, "-o", folder / "map.png"],
        "report": [som, "-o", folder / "map.html"],
        "export": [som, "-o", folder / "map.csv"],
    }
    return {
        f"afm-mpi {name}": partial(run_timed, ["afm-mpi", name, *words], environment=ONE_THREAD)
        for name, words in arguments.items()
    }


def _methods(folder: Path, side: int, samples: np.ndarray, labels: np.ndarray, holed: np.ndarray) -> Calls:
    som = AFM(shape=(side, side), clusters=8, random_state=0)
    classifier = AFMClassifier(shape=(side, side), random_state=0)
    on_samples = ("fit", "predict", "best_units", "predict_cluster", "unusualness", "score", "evaluate")
    return {
        **{name: partial(getattr(som, name), samples) for name in on_samples},
        "transform (1,000 rows)": partial(som.transform, samples[:1000]),
        "impute": partial(som.impute, holed),
        "plot": lambda: som.plot().savefig(io.BytesIO()),
        "report": partial(som.report, folder / "map.html"),
        "export": partial(som.export, folder / "map.csv"),
        "save": partial(som.save, folder / "map.h5"),
        "load": partial(AFM.load, folder / "map.h5"),
        "partial_fit": partial(som.partial_fit, samples),
        "fit_predict": partial(som.fit_predict, samples),
        "AFMClassifier.fit": partial(classifier.fit, samples, labels),
        "AFMClassifier.predict": partial(classifier.predict, samples),
        "AFMClassifier.partial_fit": partial(classifier.partial_fit, samples, labels),
    }


def _time_calls(study: Study, data: Datasets, name: str, calls_for: Callable[..., Calls]) -> None:
    def measure(rows: int, side: int) -> dict[str, Any]:
        samples = data.load("large", "train")[:rows]
        labels = samples[:, :8].argmax(axis=1)
        holed = np.where(np.random.default_rng(0).random(samples.shape) < 0.05, np.nan, samples)
        with study.scratch() as folder, threadpool_limits(1):
            calls = calls_for(folder, side, samples, labels, holed)
            return {"calls": list(calls), "seconds": [seconds_of(call) for call in calls.values()]}

    usual = [(20_000, 32), (200_000, 100)]
    sizes = study.pick(tiny=[(50, 4), (500, 12)], quick=usual, full=usual)
    if study.size != "tiny":
        measure(*sizes[0])  # compiles or loads the kernels, and imports the libraries
    for rows, side in sizes:
        study.run(name, measure, rows=rows, side=side)


def time_commands(study: Study, data: Datasets) -> None:
    """Each afm-mpi command as a process on one core, start-up included."""
    _time_calls(study, data, "commands", _commands)


def time_methods(study: Study, data: Datasets) -> None:
    """Each method of the estimators on one core."""
    _time_calls(study, data, "methods", _methods)

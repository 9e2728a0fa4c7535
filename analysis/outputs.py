"""Read the record of a run from the programs' own files, MAP.h5 and NET.h5, with plain h5py."""

import json
from pathlib import Path
from typing import Any

import click

from analysis.runs import open_hdf5

TRAFFIC = ("rank_busy_seconds", "rank_waiting_seconds", "rank_messages", "rank_bytes")
_NEWEST_VERSIONS = {"map": 1, "network": 1}
_NOT_THE_PROBLEM = ("shape", "seed", "samples")


def read_output(path: Path) -> dict[str, Any]:
    """A run's ``extent`` (units or columns), ``work`` (samples or columns), seconds, ranks and traffic.

    Runs of one ``family`` differ in nothing but size and seed, so their speeds can be compared.
    """
    with open_hdf5(path) as file:
        stamp, kind = file.attrs, file.attrs.get("kind")
        if kind not in _NEWEST_VERSIONS or "history/rank_busy_seconds" not in file:
            raise click.UsageError(f"{path} is not a map or network with a record of its run")
        if stamp["format_version"] > _NEWEST_VERSIONS[kind]:
            raise click.UsageError(f"{path} has a newer format than this script reads")
        traffic = {name: file["history"][name][()] for name in TRAFFIC}
        if kind == "map":
            rows, columns, features = file["weights"].shape
            settings = json.loads(stamp["settings"])
            family = [features, *(value for name, value in settings.items() if name not in _NOT_THE_PROBLEM)]
            run = {"program": "afm", "extent": rows * columns, "work": stamp["trained_samples"]}
            seconds = stamp["train_seconds"]
        else:
            family = [stamp[name] for name in ("depth", "size", "gates", "min_errors", "rounds")]
            run = {"program": "loading", "extent": stamp["width"], "work": stamp["width"]}
            seconds = stamp["solve_seconds"]
    return {**run, **traffic, "family": str(family), "seconds": seconds, "ranks": len(traffic["rank_bytes"])}

"""The time of whole plot, report and export commands. The target is 15 s for 512×512 units of 32 features."""

from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
from scipy import ndimage

from afm_mpi.lattice import Lattice
from afm_mpi.mapfile import Map, save_map
from analysis.runs import read_runs
from jobs.launch import run_timed
from jobs.results import Study, study_options

FEATURES = 32
COMMANDS = {
    "plot": "plot -o out.png",
    "plot --kind planes": "plot --kind planes -o out.png",
    "plot --kind tiles": "plot --kind tiles -o out.png",
    "report": "report -o out.html",
    "export .csv": "export -o out.csv",
    "export .wts": "export -o out.wts",
}


def make_map(path: Path, side: int) -> None:
    """Smoothed noise stands in for a trained map: drawing does not depend on what the weights mean."""
    random = np.random.default_rng(0)
    weights = ndimage.gaussian_filter(random.normal(size=(side, side, FEATURES)), (4, 4, 0))
    som = Map(
        Lattice(side, side, hexagonal=True),
        weights,
        hits=random.poisson(3, (side, side)),
        umatrix=weights.std(axis=-1),
        classes=tuple(f"class {code}" for code in range(FEATURES)),
        labels=weights.argmax(axis=-1),
        clusters=weights[..., :8].argmin(axis=-1),
    )
    save_map(som, path)


def measure(study: Study, command: str, side: int) -> dict[str, Any]:
    with study.scratch() as folder:
        make_map(folder / "map.h5", side)
        *words, output = COMMANDS[command].split()
        _, seconds = run_timed(["afm-mpi", *words, folder / output, folder / "map.h5"], 1, study.launcher)
        return {"seconds": seconds, "megabytes": (folder / output).stat().st_size / 1e6}


@click.command()
@study_options
def main(study: Study) -> None:
    """Time each command on one rank, at two sizes."""
    for side in study.pick(tiny=[8], quick=[128, 512], full=[128, 512, 1024]):
        for command in COMMANDS:
            study.run("pictures", partial(measure, study), command=command, side=side)
    for run in read_runs(study.folder / study.size, "pictures").sort_values(["command", "side"]).itertuples():
        click.echo(f"{run.command}, {run.side}x{run.side}: {run.seconds:.1f} s, {run.megabytes:.1f} MB")


if __name__ == "__main__":
    main()

"""What checkpoints cost on a large map: the time that one takes, as a share of the default interval."""

from functools import partial
from typing import Any

import click

from afm_mpi.runtime.options import CHECKPOINT_SECONDS
from analysis.runs import read_runs
from jobs.datasets import Datasets, data_option
from jobs.launch import run_json
from jobs.results import Study, study_options


def measure(study: Study, data: Datasets, data_set: str, side: int, ranks: int) -> dict[str, Any]:
    """Time checkpoints of the whole map: without coarse levels, every one has the full size."""
    with study.scratch() as folder:
        command = ["afm-mpi", "train", data.path(data_set, "train"), "--map", f"{side}x{side}", "--seed", 0]
        command += ["--without", "levels", "--samples", 40_000, "--checkpoint-every", 0]
        results = run_json([*command, "-o", folder / "map.h5", "--json"], ranks, study.launcher)
    return {
        "checkpoints": results["checkpoints"],
        "seconds_each": results["checkpoint_seconds"] / results["checkpoints"],
    }


@click.command()
@data_option
@study_options
def main(data: Datasets, study: Study) -> None:
    """Measure on the file system of --results, with 16 features and, at the full size, with 784."""
    side = study.pick(tiny=24, quick=512, full=512)
    for data_set in study.pick(tiny=["letter"], quick=["letter"], full=["letter", "fashion"]):
        for ranks in (1, 2):
            study.run(
                "checkpoint-cost", partial(measure, study, data), data_set=data_set, side=side, ranks=ranks
            )
    for run in read_runs(study.folder / study.size, "checkpoint-cost").itertuples():
        share = run.seconds_each / (CHECKPOINT_SECONDS + run.seconds_each)
        click.echo(
            f"{run.data_set}, {run.side}x{run.side}, {run.ranks} ranks: "
            f"{run.seconds_each:.3f} s a checkpoint, {share:.2%} of the run at the default interval"
        )


if __name__ == "__main__":
    main()

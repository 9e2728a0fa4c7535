"""Kill training with SIGKILL again and again, resume it on other rank counts, and judge the map.

A kill strikes one rank or all, at a random time or while a checkpoint or the map file is being written.
After each kill, everything that a later run could accept must be sound.
"""

import random
import shlex
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import psutil

from afm_mpi.runtime.checkpoint_files import find_damage
from afm_mpi.runtime.workspace import Workspace
from analysis.runs import read_runs
from jobs.datasets import Datasets, data_option
from jobs.launch import run_json, start
from jobs.results import Study, study_options

RANK_COUNTS = (1, 2, 3, 5)
# What is in an output's scratch space while it is being written.
WRITES = {"checkpoint": "*/rank-*.h5", "map": "draft.h5"}


def campaign(study: Study, data: Datasets, run: int, kills: int, side: int, samples: int) -> dict[str, Any]:
    """Train one map unbroken, and another through `kills` kills; the last strikes while it is saved."""
    draw = random.Random(run)
    train = ["afm-mpi", "train", data.path("letter", "train"), "--map", f"{side}x{side}", "--seed", run]
    train += ["--samples", samples, "--json"]

    def error(path: Path) -> float:
        command = ["afm-mpi", "evaluate", path, data.path("letter", "test"), "--json"]
        return run_json(command)["quantization_error"]

    with study.scratch() as folder:
        unbroken = run_json([*train, "-o", folder / "unbroken.h5"])
        workspace = Workspace(folder / "broken.h5")
        resume = [*train, "-o", workspace.output, "--resume", "--checkpoint-every", 0]
        strikes = []
        for kill in range(kills):
            if kill == kills - 1:
                moment = "map"
            else:
                moment = draw.choice(["start-up", "training", "training", "checkpoint", "checkpoint"])
            ready = _trigger(workspace, moment, draw, unbroken, unbroken["train_seconds"] / kills)
            everyone = draw.random() < 0.5
            with start(resume, ranks := draw.choice(RANK_COUNTS), study.launcher) as job:
                if _strike(job, ready, None if everyone else draw):
                    writing = any(any(workspace.scratch.glob(pattern)) for pattern in WRITES.values())
                    strikes.append((ranks, everyone or ranks == 1, writing, bool(workspace.saved())))
            for checkpoint in workspace.saved():
                if damage := find_damage(checkpoint):
                    raise click.ClickException(f"run {run}: a kill left {checkpoint.name} damaged: {damage}")
            if workspace.output.exists():
                error(workspace.output)
        run_json(resume, draw.choice(RANK_COUNTS), study.launcher)
        if workspace.folder.exists():
            raise click.ClickException(f"run {run} finished, but left {workspace.folder.name} behind")
        columns = np.array(strikes, int).reshape(-1, 4).T
        return {
            **dict(zip(("ranks", "killed_all", "mid_write", "had_checkpoint"), columns, strict=True)),
            "error_ratio": error(workspace.output) / error(folder / "unbroken.h5"),
        }


def _trigger(
    workspace: Workspace, moment: str, draw: random.Random, unbroken: dict[str, Any], stretch: float
) -> Callable[[], bool]:
    """Return a test for the moment to strike a job that is about to start."""
    if moment in WRITES:
        left_over = {(path, path.stat().st_mtime_ns) for path in workspace.scratch.glob(WRITES[moment])}

        def writing() -> bool:
            with suppress(FileNotFoundError):
                found = workspace.scratch.glob(WRITES[moment])
                return any((path, path.stat().st_mtime_ns) not in left_over for path in found)
            return False

        return writing
    if moment == "start-up":
        due = time.monotonic() + draw.uniform(0, unbroken["command_seconds"] - unbroken["train_seconds"])
        return lambda: time.monotonic() >= due
    before, delay = workspace.saved(), draw.uniform(0, stretch)
    saved_at: list[float] = []

    def trained_a_while() -> bool:
        if not saved_at and workspace.saved() != before:
            saved_at.append(time.monotonic())
        return bool(saved_at) and time.monotonic() >= saved_at[0] + delay

    return trained_a_while


def _strike(job: subprocess.Popen[str], ready: Callable[[], bool], draw: random.Random | None) -> bool:
    """Kill one rank that `draw` picks, or else all; tell whether the job was still there to be hit."""
    launched, hit = psutil.Process(job.pid), False
    while job.poll() is None and not hit:
        time.sleep(0.0005)
        with suppress(psutil.NoSuchProcess):
            if ready():
                family = [launched, *launched.children(recursive=True)]
                ranks = [member for member in family if member.name() == "afm-mpi"]
                for rank in draw.sample(ranks, 1) if draw and ranks else ranks:
                    rank.kill()
                    hit = True
    messages = job.communicate()[1]
    if (job.returncode != 0 and not hit) or "damaged" in messages:
        raise click.ClickException(f"{shlex.join(map(str, job.args))} failed:\n{messages}")  # type: ignore[arg-type]
    return hit and job.returncode != 0


@click.command()
@data_option
@study_options
def main(data: Datasets, study: Study) -> None:
    """Run the campaign on the Letter set. The launcher must start its ranks on this host."""
    runs, kills, side, samples = study.pick(
        tiny=(1, 3, 32, 300_000), quick=(4, 5, 64, 3_000_000), full=(22, 5, 64, 3_000_000)
    )
    for run in range(runs):
        study.run("kills", partial(campaign, study, data), run=run, kills=kills, side=side, samples=samples)
    results = read_runs(study.folder / study.size, "kills")
    everyone, writing, saved = (
        np.concatenate(results[name]) for name in ("killed_all", "mid_write", "had_checkpoint")
    )
    change = results["error_ratio"] - 1
    click.echo(
        f"{len(results)} runs finished through {len(everyone)} kills: {everyone.sum()} of all ranks, "
        f"{writing.sum()} during a write, {saved.sum()} with a checkpoint to go back to.\n"
        f"Q against an unbroken run: {change.min():+.2%} to {change.max():+.2%}."
    )


if __name__ == "__main__":
    main()

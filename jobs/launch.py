"""Run a program as a user would, alone or on several ranks, and read the JSON that it prints."""

import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import joblib


def run_timed(
    command: Sequence[object],
    ranks: int = 1,
    launcher: str = "",
    environment: Mapping[str, str] | None = None,
    statuses: Collection[int] = (0,),
) -> tuple[str, float]:
    """Return the standard output and wall-clock seconds of a command; one rank needs no launcher.

    Programs are looked for beside this Python first.
    """
    words = [str(word) for word in command]
    if ranks > 1:
        words = [*shlex.split(launcher.replace("{ranks}", str(ranks))), *words]
    variables = {**os.environ, **(environment or {})}
    variables["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), variables.get("PATH", "")])
    started = time.perf_counter()
    try:
        ended = subprocess.run(words, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    except FileNotFoundError as error:
        raise click.ClickException(f"{words[0]} is not installed") from error
    seconds = time.perf_counter() - started
    if ended.returncode not in statuses:
        raise click.ClickException(
            f"{shlex.join(words)} ended with status {ended.returncode}:\n{ended.stderr[-4000:]}"
        )
    return ended.stdout, seconds


def run_json(command: Sequence[object], ranks: int = 1, launcher: str = "", **options: Any) -> dict[str, Any]:
    """The JSON object that a command prints, with its wall-clock time as ``command_seconds``."""
    printed, seconds = run_timed(command, ranks, launcher, **options)
    return {**json.loads(printed), "command_seconds": seconds}


def timing_kind(ranks: int) -> str:
    """Whether a real run had a core for each rank, on this machine or in this SLURM allocation."""
    cores = max(joblib.cpu_count(), int(os.environ.get("SLURM_NTASKS", 0)))
    return "measured" if ranks <= cores else "oversubscribed"

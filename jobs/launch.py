"""Run a program as a user would, alone or on several ranks, and read the JSON that it prints."""

import json
import os
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

import click
import joblib

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def seconds_of(function: Callable[..., Any], *arguments: Any) -> float:
    """The wall-clock seconds of one call."""
    started = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - started


def start(
    command: Sequence[object],
    ranks: int = 1,
    launcher: str = "",
    environment: Mapping[str, str] | None = None,
) -> subprocess.Popen[str]:
    """Start a command with its output piped. One rank needs no launcher; programs beside this Python win."""
    words = [str(word) for word in command]
    if ranks > 1:
        words = [*shlex.split(launcher.replace("{ranks}", str(ranks))), *words]
    variables = {**os.environ, **(environment or {})}
    variables["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), variables.get("PATH", "")])
    try:
        return subprocess.Popen(words, env=variables, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, text=True)
    except FileNotFoundError as error:
        raise click.ClickException(f"{words[0]} is not installed") from error


def run_timed(
    command: Sequence[object],
    ranks: int = 1,
    launcher: str = "",
    environment: Mapping[str, str] | None = None,
    statuses: Collection[int] = (0,),
) -> tuple[str, float]:
    """Return the standard output and wall-clock seconds of a command."""
    started = time.perf_counter()
    with start(command, ranks, launcher, environment) as process:
        printed, messages = process.communicate()
    seconds = time.perf_counter() - started
    if process.returncode not in statuses:
        typed = shlex.join(map(str, command))
        raise click.ClickException(f"{typed} ended with status {process.returncode}:\n{messages[-4000:]}")
    return printed, seconds


def run_json(command: Sequence[object], ranks: int = 1, launcher: str = "", **options: Any) -> dict[str, Any]:
    """The JSON object that a command prints, with its wall-clock time as ``command_seconds``."""
    printed, seconds = run_timed(command, ranks, launcher, **options)
    return {**json.loads(printed), "command_seconds": seconds}


def timing_kind(ranks: int) -> str:
    """Whether a real run had a core for each rank, on this machine or in this SLURM allocation."""
    cores = max(joblib.cpu_count(), int(os.environ.get("SLURM_NTASKS", 0)))
    return "measured" if ranks <= cores else "oversubscribed"


def run_module(module: str, arguments: Sequence[object], ranks: int = 1, launcher: str = "") -> str:
    """Run one of this checkout's modules in fresh processes of one thread, and return what it prints."""
    search = [str(Path(__file__).resolve().parent.parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {**ONE_THREAD, "PYTHONPATH": os.pathsep.join(search)}
    return run_timed([sys.executable, "-m", module, *arguments], ranks, launcher, environment)[0]

"""Reasons to stop early and cleanly: a signal, or a time limit. Both are polled, never thrown."""

import math
import os
import signal
import subprocess
import time
from types import FrameType

# Not SIGUSR1, which MPICH has used itself.
STOP_SIGNALS = (signal.SIGTERM, signal.SIGUSR2, signal.SIGINT)
SLURM_MARGIN_SECONDS = 120.0
SILENCE_SECONDS = 900.0  # after which a rank that sends nothing is taken for lost

_STARTED = time.monotonic()
_caught: list[signal.Signals] = []


def catch_stop_signals() -> None:
    """From now on only note stop signals; a second Ctrl-C ends the process at once."""
    for number in STOP_SIGNALS:
        signal.signal(number, _note)


def _note(number: int, _: FrameType | None) -> None:
    _caught.append(signal.Signals(number))
    if number == signal.SIGINT:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if os.isatty(2):
            os.write(2, b"\nStopping at the next checkpoint; Ctrl-C again quits at once.\n")


def caught_signal() -> str:
    """Name the first stop signal that this process caught, or return an empty string."""
    if not _caught:
        return ""
    return "Ctrl-C" if _caught[0] == signal.SIGINT else _caught[0].name


def seconds_until_stop(time_limit: float | None) -> float:
    """Say how long the job may still run.

    Parameters
    ----------
    time_limit
        Seconds from the start of the process. If None, the end of the SLURM job serves, less a
        margin for the last checkpoint: a tenth of the time left, and at most two minutes.
    """
    if time_limit is not None:
        return time_limit - (time.monotonic() - _STARTED)
    left = _slurm_seconds_left()
    return left - min(SLURM_MARGIN_SECONDS, left / 10)


def _slurm_seconds_left() -> float:
    if "SLURM_JOB_END_TIME" in os.environ:  # since SLURM 23.02
        return float(os.environ["SLURM_JOB_END_TIME"]) - time.time()
    if "SLURM_JOB_ID" not in os.environ:
        return math.inf
    job = os.environ["SLURM_JOB_ID"]
    try:
        listing = subprocess.run(
            ["squeue", "--noheader", f"--jobs={job}", "--format=%A %e"],
            env=os.environ | {"SLURM_TIME_FORMAT": "%s"},
            capture_output=True,
            text=True,
            timeout=10,
        ).stdout
        # The last task of an array shares its id with the array, so that its siblings are listed too.
        return float(dict(line.split() for line in listing.splitlines())[job]) - time.time()
    except (OSError, subprocess.TimeoutExpired, KeyError, ValueError):  # no squeue here, or no limit
        return math.inf

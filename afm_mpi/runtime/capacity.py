"""How much memory a rank may use, so that a job too large is refused before it starts."""

import os
import resource
from collections.abc import Iterator
from pathlib import Path

import psutil
from tqdm import tqdm

from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.launch import detect_launch

CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")


def format_bytes(count: float) -> str:
    """Write a size as ``1.23GB``."""
    return tqdm.format_sizeof(count, "B")


def memory_allowance() -> tuple[int, str]:
    """Return the bytes that this rank may hold, and the name of the tightest limit.

    Limits on a host or a job are shared evenly among the ranks on the host.
    """
    ranks = detect_launch().on_host
    sharing = f", shared by {ranks} ranks" if ranks > 1 else ""
    shared = [(psutil.virtual_memory().total, "this host's memory"), *_cgroup_limits(), *_slurm_limits()]
    return min([*((size // ranks, name + sharing) for size, name in shared), *_process_limits()])


def require_memory(needed: int, what: str) -> None:
    """Raise `InputError` if `what`, which takes `needed` bytes on this rank in all, cannot fit."""
    allowed, limit = memory_allowance()
    if needed > allowed:
        raise InputError(
            f"{what} needs {format_bytes(needed)} of memory a rank, but a rank has {format_bytes(allowed)} "
            f"({limit}); spread it over more hosts, ask for more memory, or make it smaller"
        )


def _cgroup_limits() -> Iterator[tuple[int, str]]:
    """Yield the limits of this process's control group and its ancestors, in versions 1 and 2."""
    if not CGROUP_MEMBERSHIP.exists():
        return
    for line in CGROUP_MEMBERSHIP.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            file = (
                CGROUP_ROOT / controllers / level / ("memory.limit_in_bytes" if controllers else "memory.max")
            )
            if os.access(file, os.R_OK) and (text := file.read_text().strip()).isdecimal():
                yield int(text), "the control group's limit"


def _slurm_limits() -> Iterator[tuple[int, str]]:
    per_node, per_cpu, cpus = (
        int(os.environ.get(f"SLURM_{name}", 0)) for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    if megabytes := per_node or per_cpu * cpus:  # --mem=0 means all there is
        yield megabytes << 20, "SLURM's allocation"


def _process_limits() -> Iterator[tuple[int, str]]:
    for kind, name in ((resource.RLIMIT_AS, "ulimit -v"), (resource.RLIMIT_DATA, "ulimit -d")):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield limit, name

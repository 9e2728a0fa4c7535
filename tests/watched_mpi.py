"""Run a program on an MPI that allows only nonblocking point-to-point calls, and only along links.

    mpirun -n 6 python -m watched_mpi chain|chords MODULE:FUNCTION ARGUMENTS...

Anything else ends the process with status 99. Each rank leaves the ranks it sent to in sent-RANK.json.
"""

import atexit
import json
import os
import pkgutil
import sys
import types
from pathlib import Path

VIOLATION = 99
ALLOWED = {
    "module": {"Init", "get_vendor", "Get_library_version", "COMM_WORLD", "Comm", "Status", "ANY_SOURCE"},
    "Comm": {"Create_keyval"},
    "communicator": {"rank", "size", "Get_rank", "Get_size", "Get_attr", "Set_attr", "Abort"}
    | {"Dup", "Isend", "Improbe"},
    "message": {"Irecv"},
    "request": {"Test"},
}
RESULTS = {"Dup": "communicator", "Isend": "request", "Improbe": "message", "Irecv": "request"}
destinations, duplicates = set(), []


def violation(text):
    print(f"violation: {text}", file=sys.stderr, flush=True)
    os._exit(VIOLATION)


def is_link(shape, rank, other, size):
    """Stated here afresh, so that a change to the program's own links is noticed."""
    if shape == "chain":
        return abs(rank - other) == 1
    return any((gap % size).bit_count() == 1 for gap in (rank - other, other - rank))


class Watched(types.ModuleType):
    """Stands in for one of mpi4py's objects, whose own types cannot be patched."""

    def __init__(self, role, real):
        super().__init__("mpi4py.MPI")
        self._role, self._real = role, real

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        if name not in ALLOWED[self._role]:
            violation(f"{name} on a {self._role}")
        value = getattr(self._real, name)
        if name in ("COMM_WORLD", "Comm"):
            return Watched("communicator" if name == "COMM_WORLD" else name, value)
        return (lambda *arguments: self._call(name, value, arguments)) if name in RESULTS else value

    def _call(self, name, method, arguments):
        if name == "Dup":
            duplicates.append(self)
            if len(duplicates) > 1 or destinations:
                violation("Dup after the start")
        if name == "Isend":
            destinations.add(arguments[1])
            if not is_link(SHAPE, self._real.rank, arguments[1], self._real.size):
                violation(f"rank {self._real.rank} sent to rank {arguments[1]}")
        result = method(*arguments)
        return None if result is None else Watched(RESULTS[name], result)


def _leave_record():
    Path(f"sent-{MPI.COMM_WORLD.rank}.json").write_text(json.dumps(sorted(destinations)))


if __name__ == "__main__":
    import mpi4py

    mpi4py.rc(initialize=False, finalize=True)
    from mpi4py import MPI

    SHAPE, entry = sys.argv.pop(1), sys.argv.pop(1)
    sys.modules["mpi4py.MPI"] = mpi4py.MPI = Watched("module", MPI)
    atexit.register(_leave_record)
    pkgutil.resolve_name(entry)()

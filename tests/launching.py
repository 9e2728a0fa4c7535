"""Starting commands under a real mpirun, as a user would.

The launcher is $MPIRUN, or else the mpirun beside this Python, or else the one on the PATH.
"""

import os
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parent.parent
SEARCH_PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
# Open MPI 4 and 5 must be told to run as root, on too few cores, and without their own commentary.
OPEN_MPI_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_orte_execute_quiet": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def launcher(ranks):
    """Return the words that put a command on `ranks` ranks; none if `ranks` is None."""
    if ranks is None:
        return []
    words = shlex.split(os.environ.get("MPIRUN", "mpirun"))
    if not shutil.which(words[0], path=SEARCH_PATH):
        pytest.fail(f'{words[0]} was not found; `pip install -e ".[mpich,test]"` brings one', pytrace=False)
    return [*words, "-n", str(ranks)]


@contextmanager
def started(ranks, *command, cwd, env=None, **options):
    """Start a command and yield its `Popen`; whatever is left of it is killed afterwards."""
    settings = {"PATH": SEARCH_PATH, "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")])}
    with subprocess.Popen(
        [*launcher(ranks), *map(str, command)],
        cwd=cwd,
        env=os.environ | OPEN_MPI_SETTINGS | settings | (env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    ) as process:
        try:
            yield process
        finally:
            kill(process)


def kill(process):
    """Kill a running process and all its descendants."""
    if process.poll() is None:
        for member in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


def finish(process, status=0, timeout=300):
    """Wait for a started command, and fail the test on a hang or, unless `status` is None, another status."""
    try:
        stdout, stderr = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        kill(process)
        stdout, stderr = process.communicate()
        pytest.fail(f"{shlex.join(process.args)} hung for {timeout} s\n{stdout}\n{stderr}", pytrace=False)
    if status not in (None, process.returncode):
        pytest.fail(
            f"{shlex.join(process.args)} exited {process.returncode}, not {status}\n{stdout}\n{stderr}"
        )
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def launch(ranks, *command, cwd, status=0, timeout=300, **options):
    """Run a command to its end; see `started` and `finish`."""
    with started(ranks, *command, cwd=cwd, **options) as process:
        return finish(process, status, timeout)

"""Who started this process, and does the MPI library at hand belong with them?

A launcher and a library that do not match give N worlds of one rank, or a crash inside MPI_Init.
Launchers say in the environment what they started, which is how both are caught.
"""

import os
import re
import warnings
from dataclasses import dataclass
from typing import Any

from afm_mpi.runtime.errors import InputError

OPEN_MPI, HYDRA, SRUN = "Open MPI's mpirun", "MPICH's mpirun", "srun"
THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@dataclass(frozen=True)
class Launch:
    """What the launcher says about this process.

    Attributes
    ----------
    size
        Ranks in the job; None if the launcher leaves that to MPI.
    on_host
        Ranks that share this host's memory.
    """

    launcher: str = "the shell"
    rank: int = 0
    size: int | None = 1
    on_host: int = 1


def detect_launch() -> Launch:
    """Read the launcher's account from the environment."""
    found = os.environ
    # An mpirun inside a SLURM job starts its daemons with srun, so its own variables come first.
    if "OMPI_COMM_WORLD_SIZE" in found:
        return Launch(OPEN_MPI, *(int(found[f"OMPI_COMM_WORLD_{x}"]) for x in ("RANK", "SIZE", "LOCAL_SIZE")))
    if "MPI_LOCALNRANKS" in found and "PMI_SIZE" in found:
        return Launch(HYDRA, int(found["PMI_RANK"]), int(found["PMI_SIZE"]), int(found["MPI_LOCALNRANKS"]))
    # A command typed into `srun --pty bash` inherits the step's variables, yet runs only once.
    if "SLURM_STEP_NUM_TASKS" in found and "SLURM_PTY_PORT" not in found:
        on_host = _tasks_by_node(found["SLURM_STEP_TASKS_PER_NODE"])[int(found["SLURM_NODEID"])]
        return Launch(SRUN, int(found["SLURM_PROCID"]), int(found["SLURM_STEP_NUM_TASKS"]), on_host)
    rank = found.get("PMIX_RANK") or found.get("PMI_RANK") or found.get("PALS_RANKID")
    if rank and "SLURM_PTY_PORT" not in found:
        return Launch("the launcher", int(rank), int(found["PMI_SIZE"]) if "PMI_SIZE" in found else None)
    return Launch()


def _tasks_by_node(text: str) -> list[int]:
    """Expand SLURM's ``4(x2),3`` to ``[4, 4, 3]``."""
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", text)
    return [int(tasks) for tasks, nodes in groups for _ in range(int(nodes or 1))]


def limit_threads() -> None:
    """Give each rank one BLAS thread, unless the user chose. Works only before numpy is imported."""
    for name in THREAD_VARIABLES:
        os.environ.setdefault(name, "1")


def join_world(launch: Launch) -> Any:
    """Start MPI and return its world, or raise `InputError` with the cure."""
    import mpi4py

    mpi4py.rc.initialize = False
    mpi4py.rc.finalize = True
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(
            f"{launch.launcher} started several ranks, but no MPI library can be loaded. Load your "
            "cluster's MPI module, or run `pip install mpich` and use the mpirun that it brings."
        ) from error

    vendor = MPI.get_vendor()[0]
    if _init_would_crash(launch, vendor, MPI.Get_library_version()):
        raise _mismatch(launch, vendor)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "suspicious MPI execution environment")  # said better below
        MPI.Init()
    if launch.size not in (None, MPI.COMM_WORLD.size):
        raise _mismatch(launch, vendor)
    return MPI.COMM_WORLD


def _init_would_crash(launch: Launch, vendor: str, build: str) -> bool:
    """Open MPI starts through PMIx; MPICH does only if configured so, which its version text tells."""
    offered = "PMIX_RANK" in os.environ
    if vendor == "Open MPI":
        return launch.launcher == SRUN and not offered
    return offered and "MPICH configure:" in build and "pmix" not in build


def _mismatch(launch: Launch, vendor: str) -> InputError:
    if launch.launcher == SRUN:
        plugin = "pmix" if vendor == "Open MPI" else "pmi2"
        cure = f"Use `srun --mpi={plugin}` (`srun --mpi=list` shows the choices), or {vendor}'s own mpirun."
    else:
        library = "libmpi.so.40" if launch.launcher == OPEN_MPI else "/path/to/libmpi.so"
        cure = f"Use {vendor}'s own mpirun, or name this launcher's library: MPI4PY_LIBMPI={library}."
    return InputError(
        f"{launch.launcher} started {launch.size} processes, but it does not match the MPI library in use "
        f"({vendor}), so they cannot form one job. {cure} "
        "An mpich package installed by pip hides the system's MPI: `pip uninstall mpich` uncovers it."
    )

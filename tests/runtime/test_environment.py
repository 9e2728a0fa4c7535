"""Reading launchers' and SLURM's variables, and the limits on memory."""

import math
import os
import resource
import time

import pytest

from afm_mpi.runtime import capacity
from afm_mpi.runtime.capacity import memory_allowance, require_memory
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.launch import HYDRA, SRUN, Launch, detect_launch
from afm_mpi.runtime.stops import seconds_until_stop

BATCH = {"SLURM_NTASKS": "11", "SLURM_PROCID": "0", "SLURM_NODEID": "0"}
STEP = {
    "SLURM_STEP_NUM_TASKS": "11",
    "SLURM_PROCID": "9",
    "SLURM_NODEID": "2",
    "SLURM_STEP_TASKS_PER_NODE": "4(x2),3",
}
MPICH = {"PMI_RANK": "1", "PMI_SIZE": "8", "MPI_LOCALNRANKS": "4"}


@pytest.fixture(autouse=True)
def environment(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"PATH": str(tmp_path)})
    monkeypatch.setattr(capacity, "CGROUP_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(capacity, "CGROUP_ROOT", tmp_path)
    return os.environ


@pytest.mark.parametrize(
    ("variables", "launch"),
    [
        ({}, Launch()),
        (BATCH, Launch()),
        (STEP, Launch(SRUN, 9, 11, 3)),
        (STEP | {"SLURM_PTY_PORT": "1", "PMIX_RANK": "0"}, Launch()),
        (STEP | MPICH, Launch(HYDRA, 1, 8, 4)),
        ({"PMIX_RANK": "0"}, Launch("the launcher", 0, None)),
    ],
)
def test_the_innermost_launcher_counts(environment, variables, launch):
    environment.update(variables)
    assert detect_launch() == launch


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/job/step", {"job/memory.max": "4000", "job/step/memory.max": "max"}),
        ("5:cpu:/other\n4:memory:/job", {"memory/job/memory.limit_in_bytes": "4000"}),
        ("4:memory:/hidden/in/a/container", {"memory/memory.limit_in_bytes": "4000"}),
    ],
)
def test_a_control_group_is_shared_by_the_ranks_on_the_host(environment, tmp_path, membership, limits):
    environment.update(MPICH)
    for name, text in {"cgroup": membership, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    require_memory(1000, "the map")
    with pytest.raises(InputError, match=r"the map needs .* control group's limit, shared by 4 ranks"):
        require_memory(1001, "the map")


@pytest.mark.parametrize(
    "asked", [{"SLURM_MEM_PER_NODE": "60"}, {"SLURM_MEM_PER_CPU": "10", "SLURM_CPUS_ON_NODE": "6"}]
)
def test_slurms_memory_counts(environment, asked):
    environment.update(STEP | asked)
    assert memory_allowance() == (20 << 20, "SLURM's allocation, shared by 3 ranks")


def test_ulimit_counts_for_each_rank(environment, monkeypatch):
    environment.update(MPICH)
    monkeypatch.setattr(
        resource, "getrlimit", lambda kind: (5000 if kind == resource.RLIMIT_AS else resource.RLIM_INFINITY,)
    )
    assert memory_allowance() == (5000, "ulimit -v")


@pytest.mark.parametrize(("left", "usable"), [(7200, 7080), (100, 90)])
def test_the_default_time_limit_leaves_a_margin_before_slurms(environment, left, usable):
    environment["SLURM_JOB_END_TIME"] = str(int(time.time()) + left)
    assert seconds_until_stop(None) == pytest.approx(usable, abs=5)


def test_an_unknown_end_is_no_limit(environment):
    assert seconds_until_stop(None) == math.inf
    environment["SLURM_JOB_ID"] = "7"  # but there is no squeue to ask
    assert seconds_until_stop(None) == math.inf

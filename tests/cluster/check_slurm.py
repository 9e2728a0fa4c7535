"""The job scripts and launch checks, on a real SLURM with MPICH and Debian's Open MPI.

Not among the default tests. Run: jobs/slurm/one-node.sh pytest tests/cluster/check_slurm.py
"""

import json
import os
import sys
import time

import h5py
import numpy as np
import pytest
from launching import ROOT, launch

SCRIPTS = ROOT / "jobs/slurm"
LONG_RUN = ("--map", "64x64", "--samples", 6_000_000, "--seed", 0, "--checkpoint-every", 0.5, "-o", "map.h5")
OPEN_MPI = {"MPI4PY_LIBMPI": "libmpi.so.40"}


@pytest.fixture
def shell(tmp_path):
    assert "SLURM_CONF" in os.environ, "run this under jobs/slurm/one-node.sh"
    return lambda *command, **options: launch(None, *command, cwd=tmp_path, **options)


@pytest.fixture
def sbatch(shell):
    def submit(*words, **options):
        script = 'source "$0" && sbatch --parsable "$@"'
        return shell("bash", "-c", script, SCRIPTS / "site.sh", *words, **options).stdout.strip()

    return submit


def wait_until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def outcome(shell, job):
    """Wait for a job to leave the queue, and return what SLURM says of it."""
    wait_until(lambda: not shell("squeue", "--noheader", f"--jobs={job}").stdout)
    return shell("scontrol", "show", "job", job).stdout


def wait_for_checkpoint(folder):
    wait_until(lambda: any(folder.glob("*.partial/checkpoints/*")))


@pytest.mark.parametrize("site", [{}, OPEN_MPI | {"SLURM_MPI_TYPE": "pmix"}], ids=["MPICH", "Open MPI"])
def test_a_job_is_signalled_requeued_and_finishes(shell, sbatch, tmp_path, site):
    job = sbatch("--ntasks=2", "--output=log", SCRIPTS / "train.sbatch", *LONG_RUN, env=site)
    wait_for_checkpoint(tmp_path)
    shell("scancel", "--signal=USR2", job)
    ending = outcome(shell, job)
    log = (tmp_path / "log").read_text()
    assert "JobState=COMPLETED" in ending and "Restarts=1" in ending, log
    assert "stopped by SIGUSR2" in log and "Resuming from" in log
    with h5py.File(tmp_path / "map.h5") as file:
        assert file["history/samples"][...].sum() == 6_000_000


def test_a_cancelled_job_is_not_requeued(shell, sbatch, tmp_path):
    job = sbatch("--ntasks=2", "--output=log", SCRIPTS / "train.sbatch", *LONG_RUN)
    wait_for_checkpoint(tmp_path)
    shell("scancel", job)
    ending = outcome(shell, job)
    assert "JobState=CANCELLED" in ending and "Restarts=0" in ending
    assert "stopped by SIGTERM" in (tmp_path / "log").read_text()


def test_slurms_time_limit_is_known(shell):
    script = "from afm_mpi.runtime.stops import seconds_until_stop; print(seconds_until_stop(None))"
    assert 400 < float(shell("srun", "--time=10", sys.executable, "-c", script).stdout) <= 540


@pytest.mark.parametrize("program", [("afm-mpi", "train"), ("loading-mpi", "solve")])
@pytest.mark.parametrize(
    ("launcher", "library", "cure"),
    [
        (["srun"], {}, "srun --mpi=pmi2"),
        (["srun", "--mpi=pmix"], {}, "srun --mpi=pmi2"),
        (["srun"], OPEN_MPI, "srun --mpi=pmix"),
        (["srun", "--mpi=pmi2"], OPEN_MPI, "srun --mpi=pmix"),
        (["mpirun.openmpi"], {}, "MPI4PY_LIBMPI=libmpi.so.40"),
        (["mpiexec.hydra"], OPEN_MPI, "Open MPI's own mpirun"),
    ],
)
def test_the_wrong_launcher_is_refused_with_the_cure(shell, tmp_path, program, launcher, library, cure):
    assert shell(*launcher, "-n", 2, *program, env=library, status=2).stderr.count(cure) == 1
    assert not any(tmp_path.iterdir())


def test_a_sweep(shell, sbatch, tmp_path):
    (tmp_path / "sweep.txt").write_text("--map 4x5\r\n--map 6x3 --smoothness 1")
    outcome(
        shell, sbatch("--array=1-2", "--ntasks=2", SCRIPTS / "sweep.sbatch", "sweep.txt", "maps", "--seed", 1)
    )
    for task, shape in (1, (4, 5)), (2, (6, 3)):
        with h5py.File(tmp_path / f"maps/{task}.h5") as file:
            assert file["weights"].shape[:2] == shape


def test_loading(shell, sbatch, tmp_path):
    job = sbatch(
        "--ntasks=3",
        "--output=out",
        "--error=log",
        SCRIPTS / "loading.sbatch",
        "solve",
        "-o",
        "net.h5",
        "--json",
    )
    assert "JobState=COMPLETED" in outcome(shell, job)
    assert json.loads((tmp_path / "out").read_text())["loadable"]


@pytest.fixture
def sets(tmp_path):
    samples = np.random.default_rng(0).random((3000, 8), np.float32)
    for name in ("letter", "large", "fashion"):
        np.save(tmp_path / f"{name}-train.npy", samples[:2000])
        np.save(tmp_path / f"{name}-test.npy", samples[2000:])
    return "--data", tmp_path, "--size", "tiny"


def test_scaling(shell, sbatch, tmp_path, sets):
    job = sbatch("--ntasks=3", "--output=log", SCRIPTS / "scaling.sbatch", *sets)
    assert "JobState=COMPLETED" in outcome(shell, job), (tmp_path / "log").read_text()
    assert {1, 2, 3} <= {h5py.File(path).attrs["ranks"] for path in tmp_path.glob("results/tiny/*/*.h5")}


def test_a_study_as_an_array(shell, sbatch, tmp_path, sets):
    outcome(shell, sbatch("--array=0-1", "--ntasks=2", SCRIPTS / "study.sbatch", "checkpoint_cost", *sets))
    assert len(list(tmp_path.glob("results/tiny/checkpoint-cost/*.h5"))) == 2

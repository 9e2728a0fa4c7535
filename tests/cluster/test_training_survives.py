"""afm-mpi train as a user meets it on a cluster: stopped, resumed, starved of disk, memory or rights."""

import json
import os
import resource
import shutil
import signal
import sys
import time

import h5py
import numpy as np
import pytest
from launching import ROOT, finish, started

TRAIN = ("afm-mpi", "train", "data.npy")
SETTINGS = ("--map", "40x30", "--seed", 3)
STOP = ("--time-limit", 0)


@pytest.fixture(autouse=True)
def data(tmp_path):
    places = np.random.default_rng(0).random((2000, 2))
    samples = np.sin(places @ np.random.default_rng(1).normal(0, 2, (2, 8))).astype(np.float32)
    np.save(tmp_path / "data.npy", samples)
    return samples


def weights(path):
    with h5py.File(path) as file:
        return file["weights"][...]


def checkpoints(folder):
    return {path: path.read_bytes() for path in folder.glob("*.partial/checkpoints/*/*")}


def test_stops_and_refusals_leave_a_one_rank_result_unchanged(mpirun, tmp_path, data):
    mpirun(None, *TRAIN, *SETTINGS, "-o", "unbroken.h5")
    mpirun(None, *TRAIN, *SETTINGS, "-o", "map.h5", *STOP, status=75)
    saved = checkpoints(tmp_path)
    data[1234, 5] += 0.5
    np.save(tmp_path / "other.npy", data)
    assert "--resume" in mpirun(None, *TRAIN, *SETTINGS, "-o", "map.h5", status=2).stderr
    assert (
        "seed is 4, but was 3"
        in mpirun(None, *TRAIN, "-o", "map.h5", "--resume", "--seed", 4, status=2).stderr
    )
    assert (
        "fingerprint"
        in mpirun(None, "afm-mpi", "train", "other.npy", "-o", "map.h5", "--resume", status=2).stderr
    )
    assert checkpoints(tmp_path) == saved
    mpirun(None, *TRAIN, "-o", "map.h5", "--resume", "--checkpoint-every", 0)
    assert np.array_equal(weights(tmp_path / "map.h5"), weights(tmp_path / "unbroken.h5"))
    written = (tmp_path / "map.h5").stat().st_mtime_ns
    mpirun(None, *TRAIN, "-o", "map.h5", "--resume")
    assert (tmp_path / "map.h5").stat().st_mtime_ns == written
    assert not any(tmp_path.glob("*.partial"))


def test_ctrl_c_without_an_output_name_says_how_to_go_on(tmp_path):
    with started(None, *TRAIN, *SETTINGS, "--samples", 10**9, "--checkpoint-every", 0, cwd=tmp_path) as job:
        while not any(tmp_path.glob("*.partial/checkpoints/*")) and job.poll() is None:
            time.sleep(0.05)
        job.send_signal(signal.SIGINT)
        message = finish(job, status=75).stderr
    (unfinished,) = tmp_path.glob("*.partial")
    assert f"--resume -o {unfinished.stem}" in message


def test_a_full_disk_spares_the_last_checkpoint(mpirun, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    resume = (*TRAIN, *SETTINGS, "-o", "map.h5", "--resume")
    mpirun(None, *resume, *STOP, status=75)
    saved = checkpoints(tmp_path)
    for occasion in STOP, ():  # a checkpoint cannot be written; the map cannot be written
        message = mpirun(None, *resume, *occasion, preexec_fn=limit_file_size, status=2).stderr
        assert "File too large" in message and "Traceback" not in message
        assert checkpoints(tmp_path) == saved
    mpirun(2, *resume)
    moved = shutil.move(tmp_path / "map.h5", tmp_path / "moved.h5")
    assert np.isfinite(weights(moved)).all()


def test_a_map_beyond_memory_is_refused_and_a_dry_run_writes_nothing(mpirun, tmp_path):
    before = sorted(tmp_path.iterdir())
    huge = (*TRAIN, "--map", "8000x8000")
    assert "SLURM's allocation" in mpirun(None, *huge, env={"SLURM_MEM_PER_NODE": "2000"}, status=2).stderr
    plan = json.loads(mpirun(2, *TRAIN, "--map", "2000x2000", "--dry-run", "--json").stdout)
    assert plan["memory_bytes"] > 2000 * 2000 * 8 * 4 / 2
    assert sorted(tmp_path.iterdir()) == before


def test_kernels_run_from_a_read_only_install_with_no_home(mpirun, tmp_path):
    # A file where each cache folder would be blocks root too, whom permissions do not.
    site = tmp_path / "site"
    shutil.copytree(ROOT / "afm_mpi", site / "afm_mpi", ignore=shutil.ignore_patterns("__pycache__"))
    (site / "afm_mpi/__pycache__").touch()
    (site / "afm_mpi/probe.py").write_text(
        "from afm_mpi.runtime.kernels import kernel\nprint(kernel(lambda x: x + 1)(1))"
    )
    nowhere = {
        "PYTHONPATH": str(site),
        "HOME": os.devnull,
        "XDG_CACHE_HOME": os.devnull,
        "NUMBA_CACHE_DIR": "",
    }
    assert mpirun(None, sys.executable, "-m", "afm_mpi.probe", env=nowhere).stdout == "2\n"


def test_a_short_kill_campaign(mpirun, tmp_path):
    for part in ("train", "test"):
        table = ROOT / f"afm_mpi/data/letter/{part}.csv"
        samples = np.loadtxt(table, np.float32, delimiter=",", skiprows=1, usecols=range(1, 17))
        np.save(tmp_path / f"letter-{part}.npy", samples)
    launcher = os.environ.get("MPIRUN", "mpirun") + " -n {ranks}"
    mpirun(None, sys.executable, "-m", "jobs.kills", "--data", ".", "--size", "tiny", "--launcher", launcher)
    (result,) = tmp_path.glob("results/tiny/kills/*.h5")
    with h5py.File(result) as file:
        assert file["had_checkpoint"][...].any()
        assert abs(file.attrs["error_ratio"] - 1) < 0.015

"""A signal to any one rank stops the whole job at a checkpoint; a kill loses only the last interval."""

import sys

import pytest
from toy_program import expected_count

COUNT = (sys.executable, "-m", "toy_program", "count")


@pytest.mark.parametrize(("name", "ranks"), [("SIGTERM", 3), ("SIGUSR2", 2), ("SIGINT", None)])
def test_a_signal_stops_with_a_checkpoint(mpirun, tmp_path, name, ranks):
    stopped = mpirun(ranks, *COUNT, "--signal", name, status=75)
    assert stopped.stderr.count("run the command again with `--resume -o count.txt`") == 1
    assert mpirun(None, *COUNT, "--resume").stdout == "from step 5\n"
    assert (tmp_path / "count.txt").read_text() == expected_count(10)


def test_a_killed_jobs_lock_does_not_block_a_resume(mpirun, tmp_path):
    mpirun(2, *COUNT, "--checkpoint-every", 0, "--signal", "SIGKILL", status=None)
    assert (tmp_path / "count.txt.partial/lock").exists()
    assert mpirun(3, *COUNT, "--resume").stdout == "from step 4\n"
    assert [path.name for path in tmp_path.iterdir()] == ["count.txt"]

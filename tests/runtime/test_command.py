"""A command speaks once and ends with one status, alone and under mpirun."""

import json
import os
import sys

import numpy as np
import pytest

from afm_mpi.runtime.command import report

TOY = (sys.executable, "-m", "toy_program")
EACH_STATUS = ("sh", "-c", '"$@"; echo $? >> statuses', "sh")


@pytest.mark.parametrize(
    ("arguments", "status", "stdout", "stderr"),
    [
        (["act", "nothing", "--status", 3], 3, "3 ranks\n", ""),
        (["act", "refuse", "--rank", 2], 2, "", "toy: error: rank 2 refuses\n"),
        (["act", "read", "--rank", 1], 2, "", "toy: error: absent.csv: No such file or directory\n"),
        (["act"], 2, "", "toy: error: Missing argument 'ACTION'.\n"),
    ],
)
def test_one_message_and_the_same_status_on_all_ranks(mpirun, tmp_path, arguments, status, stdout, stderr):
    result = mpirun(3, *EACH_STATUS, *TOY, *arguments)
    assert (result.stdout, result.stderr) == (stdout, stderr)
    assert (tmp_path / "statuses").read_text().split() == [str(status)] * 3


def test_help_is_printed_once(mpirun):
    assert mpirun(3, *TOY, "--help").stdout.count("Usage:") == 1


def test_a_usage_error_on_one_rank_ends_all(mpirun):
    only_rank_1_errs = '[ "${PMI_RANK:-$PMIX_RANK}" = 1 ] && exec "$@" --status x; exec "$@"'
    result = mpirun(3, "sh", "-c", only_rank_1_errs, "sh", *TOY, "act", "nothing", status=2)
    assert result.stderr.count("not a valid integer") == 1


def test_an_unexpected_exception_aborts_all_ranks(mpirun):
    result = mpirun(3, *TOY, "act", "crash", "--rank", 1, status=None, timeout=60)
    assert result.returncode != 0
    assert "Rank 1 failed" in result.stderr and "ZeroDivisionError: a fault" in result.stderr


def test_a_silent_rank_is_named(mpirun):
    result = mpirun(3, *TOY, "act", "freeze", "--rank", 2, "--silence-limit", 2, status=None, timeout=60)
    assert result.returncode != 0
    assert "rank 2 has been silent for 2 seconds" in result.stderr


def test_ranks_get_one_blas_thread(mpirun, monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    assert json.loads(mpirun(2, *TOY, "act", "nothing", "--json").stdout) == {"ranks": 2, "threads": "1"}


def test_one_process_needs_no_mpi_library_and_several_get_the_install_line(mpirun):
    no_library = {"MPI4PY_LIBMPI": os.devnull}
    assert mpirun(None, *TOY, "act", "nothing", env=no_library).stdout == "1 ranks\n"
    assert mpirun(2, *TOY, "act", "nothing", env=no_library, status=2).stderr.count("pip install mpich") == 1


@pytest.mark.parametrize("seconds", ["nan", "-1", "soon"])
def test_an_impossible_time_is_refused(mpirun, seconds):
    assert "--time-limit" in mpirun(None, *TOY, "count", "--time-limit", seconds, status=2).stderr


def test_json_is_strict(capsys):
    report({"error": np.float32("nan"), "window": np.arange(2), "samples": np.int64(5)}, "", as_json=True)
    assert capsys.readouterr().out == '{"error": null, "window": [0, 1], "samples": 5}\n'

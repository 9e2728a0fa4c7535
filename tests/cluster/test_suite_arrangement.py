"""Plain pytest fails when a multi-rank test fails on one rank, or is skipped."""

import shutil
import sys

import pytest
from launching import ROOT


@pytest.mark.parametrize(
    ("mark", "body", "report"),
    [
        ("mpi", "assert comm.rank != 1", "rank 1: test_it.py::test_it failed"),
        ("mpi(min_size=9)", "pass", "skipped"),
    ],
)
def test_the_suite_fails(mpirun, tmp_path, mark, body, report):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_it.py").write_text(
        f"import pytest\n@pytest.mark.{mark}\ndef test_it(comm):\n    {body}\n"
    )
    assert report in mpirun(None, sys.executable, "-m", "pytest", "-x", status=1).stdout

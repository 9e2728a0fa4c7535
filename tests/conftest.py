"""Fixtures for all tests, and the arrangement by which plain `pytest` runs the multi-rank ones.

pytest-mpi launches nothing: by itself it skips the tests marked `mpi`. Here the selected ones are
instead run by a second pytest under mpirun, once for each rank count, and a skip there is a failure.
"""

import sys
from functools import partial

import pytest
from launching import launch

RANK_COUNTS = (2, 5)


@pytest.fixture
def mpirun(tmp_path):
    """Run a command in `tmp_path` on some ranks, or with None for no launcher, and check its status.

    ``mpirun(3, "afm-mpi", "train", "-o", "map.h5", status=0, timeout=300, env={...})`` returns a
    `CompletedProcess` with text `stdout` and `stderr`. ``status=None`` accepts any status.
    """
    return partial(launch, cwd=tmp_path)


@pytest.fixture
def comm():
    """The world of a test marked `mpi`, for `run_mpi` or the estimator."""
    from mpi4py import MPI

    return MPI.COMM_WORLD


class UnderMpirun(pytest.Item):
    """The selected `mpi` tests, on one rank count."""

    def __init__(self, *, ranks, tests, **details):
        super().__init__(**details)
        self.ranks, self.tests = ranks, tests

    def runtest(self):
        command = [sys.executable, "-m", "pytest", "--only-mpi", "-q", "-p", "no:cacheprovider", *self.tests]
        result = launch(self.ranks, *command, cwd=self.config.rootpath, timeout=600)
        assert result.stdout.count(f"{len(self.tests)} passed") == self.ranks, result.stdout
        assert result.stdout.count(f"size: {self.ranks}") == self.ranks, "the ranks did not form one world"

    def reportinfo(self):
        return self.path, None, self.name


def _inside_mpirun(config):
    return config.getoption("--only-mpi") or config.getoption("--with-mpi")


def pytest_configure(config):
    config.addinivalue_line("markers", "multirank: set on all tests that start mpirun, to try another MPI")


def pytest_itemcollected(item):
    if item.get_closest_marker("mpi") or "mpirun" in item.fixturenames:
        item.add_marker("multirank")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(session, config, items):
    tests = [item.nodeid for item in items if item.get_closest_marker("mpi")]
    if tests and not _inside_mpirun(config):
        items[:] = [item for item in items if not item.get_closest_marker("mpi")]
        for ranks in RANK_COUNTS:
            name = f"{len(tests)} tests on {ranks} ranks"
            items.append(
                UnderMpirun.from_parent(
                    session, name=name, nodeid=f"tests/mpi::{name}", ranks=ranks, tests=tests
                )
            )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if _inside_mpirun(item.config) and item.get_closest_marker("mpi") and not report.passed:
        from mpi4py import MPI

        # The other ranks may be waiting for this one, and would never end.
        with item.config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
            print(
                f"\nrank {MPI.COMM_WORLD.rank}: {item.nodeid} {report.outcome}\n{report.longreprtext}",
                flush=True,
            )
        MPI.COMM_WORLD.Abort(1)
    return report

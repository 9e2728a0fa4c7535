"""A log gets few lines, and only from rank 0."""

import sys
from types import SimpleNamespace

import pytest

from afm_mpi.runtime import progress
from afm_mpi.runtime.progress import Progress


@pytest.mark.parametrize(
    ("rank", "seconds", "lines"), [(0, 1, 0), (0, 100, 10), (0, 60_000, 100), (1, 100, 0)]
)
def test_a_log_gets_a_line_each_tenth_or_each_ten_minutes(monkeypatch, capsys, rank, seconds, lines):
    done = 0
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: seconds * done / 1000))
    with Progress(SimpleNamespace(rank=rank), "training", "samples") as show:
        for done in range(1001):
            show(done, 1000)
    written = capsys.readouterr().err
    assert written.count("training: ") == written.count("\n") == lines


def test_a_terminal_gets_a_bar(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with Progress(SimpleNamespace(rank=0), "training", "samples") as show:
        show(500, 1000)
    assert "\rtraining:  50%|" in capsys.readouterr().err

"""Real runs of both programs make only nonblocking point-to-point calls, and only along links."""

import json
import sys

import pytest

WATCHED = (sys.executable, "-m", "watched_mpi")
AFM = (*WATCHED, "chords", "afm_mpi.commands:main")
LOADING = (*WATCHED, "chain", "loading_mpi.commands:main")
RANKS = 6  # the fewest among which chords leave a pair unlinked


def destinations(folder, ranks):
    return [json.loads((folder / f"sent-{rank}.json").read_text()) for rank in range(ranks)]


@pytest.mark.parametrize(
    "options", [["--map", "48x48"], ["--map", "40x40", "--preset", "paper", "--samples", 600]]
)
def test_training_with_checkpoints(mpirun, tmp_path, options):
    mpirun(RANKS, *AFM, "train", *options, "--checkpoint-every", 0)
    assert all(destinations(tmp_path, RANKS))


def test_loading(mpirun, tmp_path):
    mpirun(3, *LOADING, "solve", "--checkpoint-every", 0)
    assert destinations(tmp_path, 3) == [[1], [0, 2], [1]]


@pytest.mark.parametrize(
    ("offence", "report"),
    [
        ("world.Barrier()", "Barrier on a communicator"),
        ("world.Dup().Isend(b'', 1, 0).Wait() if world.rank != 1 else world.Dup()", "Wait on a request"),
        ("world.Isend(b'', 2 - world.rank, 0)", "sent to rank"),
    ],
)
def test_the_watch_catches_an_offence(mpirun, tmp_path, offence, report):
    (tmp_path / "offender.py").write_text(
        f"from mpi4py import MPI\ndef main():\n    MPI.Init()\n    world = MPI.COMM_WORLD\n    {offence}"
    )
    result = mpirun(3, *WATCHED, "chain", "offender:main", status=None, timeout=60)
    assert result.returncode != 0 and report in result.stderr

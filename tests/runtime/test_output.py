"""Nothing is overwritten or lost unasked, and a finished run leaves one file."""

import errno
import fcntl
import os
from pathlib import Path

import pytest
from toy_program import count_up, expected_count

from afm_mpi.runtime import output
from afm_mpi.runtime.errors import InputError, Stopped
from afm_mpi.runtime.links import Chords
from afm_mpi.runtime.memory import simulate
from afm_mpi.runtime.output import claim_output, write_output


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(output, "LOCK_PATIENCE_SECONDS", 0)


def count(path, time_limit=None, overwrite=False, resume=False):
    """Return the output's name and the step at which the run began, or None if it had finished."""

    async def program(node):
        async with claim_output(node, path, "count", ".txt", overwrite, resume) as claimed:
            return str(claimed.path), None if claimed.finished else await count_up(
                node, claimed, 5, 300, time_limit
            )

    return simulate(program, 3, Chords)[0]


def leave_unfinished(path, **options):
    with pytest.raises(Stopped) as stopped:
        count(path, time_limit=0, **options)
    return str(stopped.value)


def test_a_finished_run_leaves_only_its_file():
    assert count("out.txt", resume=True) == ("out.txt", 0)
    assert os.listdir() == ["out.txt"]
    assert Path("out.txt").read_text() == expected_count(5)


def test_an_existing_file_is_kept_unless_overwrite_is_asked():
    Path("out.txt").write_text("old")
    Path("out.txt").chmod(0o600)
    with pytest.raises(InputError, match="--overwrite"):
        count("out.txt")
    assert count("out.txt", resume=True) == ("out.txt", None)
    assert os.listdir() == ["out.txt"]
    leave_unfinished("out.txt", overwrite=True)
    assert Path("out.txt").read_text() == "old"
    assert count("out.txt", overwrite=True, resume=True) == ("out.txt", 1)
    assert Path("out.txt").read_text() == expected_count(5)
    assert Path("out.txt").stat().st_mode & 0o777 == 0o600


def test_a_rerun_is_told_how_to_resume_and_the_checkpoint_stays():
    assert "`--resume -o 'my map.txt'`" in leave_unfinished("my map.txt")
    with pytest.raises(InputError, match="add --resume"):
        count("my map.txt")
    with pytest.raises(InputError, match="unfinished"), write_output("my map.txt"):
        pass
    assert count("my map.txt", resume=True) == ("my map.txt", 1)


def test_overwrite_drops_a_checkpoint():
    leave_unfinished("out.txt")
    assert count("out.txt", overwrite=True) == ("out.txt", 0)


def test_without_a_name_earlier_runs_are_left_alone(capsys):
    assert count(None) == ("count.txt", 0)
    assert "--resume -o count-2.txt" in leave_unfinished(None)
    assert count(None, overwrite=True) == ("count-3.txt", 0)
    assert capsys.readouterr().err.count("--resume -o count-2.txt") == 1
    assert count(None, resume=True) == ("count-2.txt", 1)
    assert sorted(os.listdir()) == ["count-2.txt", "count-3.txt", "count.txt"]


def test_resume_does_not_guess_among_unfinished_runs():
    leave_unfinished(None)
    leave_unfinished(None)
    with pytest.raises(InputError, match=r"count-2.txt, count.txt\): choose one with -o"):
        count(None, resume=True)


def test_two_jobs_cannot_write_one_output():
    with write_output("count.txt") as draft:
        draft.write_text("first")
        with pytest.raises(InputError, match="another job"):
            count("count.txt", overwrite=True)
        assert count(None) == ("count-2.txt", 0)
    assert Path("count.txt").read_text() == "first"


def test_a_file_system_without_locks_gets_a_warning(monkeypatch, capsys):
    def no_locks(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", no_locks)
    assert count("out.txt") == ("out.txt", 0)
    assert "cannot lock" in capsys.readouterr().err


@pytest.mark.parametrize("path", ["absent/out.txt", ".", "", "pipe", "pipe/out.txt", "x" * 300])
def test_an_unwritable_output_is_refused_at_once(path):
    os.mkfifo("pipe")
    with pytest.raises(InputError, match="cannot write"):
        count(path, overwrite=True)
    assert os.listdir() == ["pipe"]


def test_a_file_with_the_working_folders_name_is_named_and_kept():
    Path("out.txt.partial").write_text("theirs")
    with pytest.raises(InputError, match=r"out.txt.partial is in the way"):
        count("out.txt", overwrite=True)
    assert Path("out.txt.partial").read_text() == "theirs"


def test_a_failed_job_leaves_the_old_file_and_nothing_else():
    Path("out.txt").write_text("old")
    with pytest.raises(KeyError), write_output("out.txt", overwrite=True) as draft:
        draft.write_text("half")
        raise KeyError
    assert os.listdir() == ["out.txt"]
    assert Path("out.txt").read_text() == "old"


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_result():
    with (
        pytest.raises(InputError, match=r"left in out.txt.partial/out.txt"),
        write_output("out.txt") as draft,
    ):
        draft.write_text("ours")
        Path("out.txt").write_text("theirs")
    assert (Path("out.txt").read_text(), Path("out.txt.partial/out.txt").read_text()) == ("theirs", "ours")


def test_a_link_is_written_through():
    Path("scratch").mkdir()
    Path("out.txt").symlink_to("scratch/real.txt")
    count("out.txt")
    assert Path("out.txt").is_symlink()
    assert Path("scratch/real.txt").read_text() == expected_count(5)


def test_a_rank_on_another_file_system_is_named(monkeypatch):
    seen = iter([True, False, False])
    with monkeypatch.context() as patch, pytest.raises(InputError, match="must share its file system"):
        patch.setattr(
            Path, "is_dir", lambda path: next(seen) if path.name == "scratch" else os.path.isdir(path)
        )
        count("out.txt")

"""The command line, alone and under a real mpirun."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from click.testing import CliRunner
from loading_reference import planted, run

from afm_mpi.runtime import options
from afm_mpi.runtime.command import Job
from afm_mpi.runtime.errors import InputError, Stopped
from afm_mpi.runtime.links import Chain
from loading_mpi import load
from loading_mpi.commands import commands

FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run a command in this process, in `tmp_path`, and return its JSON."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(options, "catch_stop_signals", lambda: None)

    def invoke(line, status=0):
        result = CliRunner().invoke(
            commands, [*line.split(), "--json"], obj=Job(Chain), catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if result.stdout else result.stderr

    return invoke


def gates_in(path):
    with h5py.File(path) as file:
        return [file[f"gates/{layer}"][()] for layer in range(len(file["gates"]))]


def test_under_mpirun(mpirun, tmp_path):
    stimuli, responses = planted(np.random.default_rng(0), 500, 3, 16)
    np.savez(tmp_path / "task.npz", stimuli=stimuli, responses=responses)
    results = json.loads(mpirun(5, "loading-mpi", "solve", "task.npz", "--json").stdout)
    assert (results["loadable"], results["output"], results["ranks"]) == (True, "network.h5", 5)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["network.h5", "task.npz"]
    assert np.array_equal(
        *(np.concatenate(g) for g in (gates_in(tmp_path / "network.h5"), load(stimuli, responses).gates))
    )
    with h5py.File(tmp_path / "network.h5") as file:
        assert file["history/rank_columns"][()].tolist() == [100] * 5
        assert file["history/rank_messages"][()].min() > 0

    stimuli[1], responses[1] = stimuli[0], responses[0]
    responses[1, 333] ^= 1
    np.savez(tmp_path / "task.npz", stimuli=stimuli, responses=responses)
    results = json.loads(mpirun(2, "loading-mpi", "solve", "task.npz", "--json", status=3).stdout)
    assert (results["loadable"], results["window"], results["examples"]) == (False, [333, 333], [0, 1])

    stimuli[3, 450] = 7  # which only the last rank reads
    np.savez(tmp_path / "task.npz", stimuli=stimuli, responses=responses)
    failed = mpirun(2, "loading-mpi", "solve", "task.npz", status=2)
    assert failed.stderr == "loading-mpi: error: stimuli[3, 450] is 7, but must be 0 or 1\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["network.h5", "task.npz"]


def test_domination_stops_and_resumes_on_other_ranks(mpirun, command):
    line = "domination --node A --depth 2 --size 4 --trials 2500"
    whole = command(f"{line} --seed 1 -o whole.h5")
    with pytest.raises(Stopped):
        command(f"{line} --seed 1 -o cut.h5 --time-limit 0")
    with pytest.raises(InputError, match="seed is 2, but was 1"):
        command(f"{line} --seed 2 -o cut.h5 --resume")
    resumed = json.loads(mpirun(2, "loading-mpi", *line.split(), "-o", "cut.h5", "--resume", "--json").stdout)
    assert resumed == whole | {"ranks": 2, "output": "cut.h5"} == command(f"{line} -o cut.h5 --resume")


def test_solve_resumes_with_the_checkpoints_settings(command, short_steps):
    line = "solve --width 200 --gates nand,xor --min-errors"
    with pytest.raises(Stopped):
        command(f"{line} -o cut.h5 --time-limit 0")
    with pytest.raises(InputError, match="gates is all, but was xor,nand"):
        command("solve -o cut.h5 --resume --gates all")
    results = command("solve -o cut.h5 --resume")
    command(f"{line} -o whole.h5 --seed {results['seed']}")
    assert np.array_equal(np.concatenate(gates_in("cut.h5")), np.concatenate(gates_in("whole.h5")))
    assert command("solve -o cut.h5 --resume") == results
    with pytest.raises(InputError, match="of another run: width is 300"):
        command("solve -o cut.h5 --resume --width 300")


def test_a_refutation_leaves_no_checkpoint(command, short_steps, tmp_path):
    stimuli, responses = planted(np.random.default_rng(0), 100, 2, 50)
    responses[::2, -1] ^= 1
    np.savez("task.npz", stimuli=stimuli, responses=responses)
    assert command("solve task.npz --checkpoint-every 0", status=3)["window"] == [99, 99]
    assert [path.name for path in tmp_path.iterdir()] == ["task.npz"]


def test_from_noisy_task_to_export(command):
    command("generate noisy --width 60 --seed 1 -o task.pla")
    solved = command("solve task.pla --min-errors --rounds -o net.h5")
    assert not solved["loadable"]
    assert command("verify net.h5 task.pla", status=1)["errors"] == solved["errors"] > 0
    with h5py.File("net.h5") as file:
        assert file["rounds"][()].mean() == pytest.approx(solved["mean_rounds"])
    command("export net.h5 -o net.blif")
    assert Path("net.blif").read_text().count(".names") == 62 + 61 + 60


def test_verify_finds_the_leftmost_error_in_anyones_network(command):
    layers, stimuli = [np.array([6, 8, 14]), np.array([7, 6])], np.indices([2] * 4).reshape(4, -1).T
    responses, care = run(layers, stimuli), np.ones((16, 2))
    responses[[2, 5, 9], [0, 1, 0]] ^= 1
    care[2, 0] = 0
    np.savez("task.npz", stimuli=stimuli, responses=responses, care=care)
    with h5py.File("net.h5", "w") as file:
        file["gates/0"], file["gates/1"] = layers
    assert command("verify net.h5 task.npz", status=1) == {
        "correct": False, "errors": 2, "first_error": {"output": 0, "example": 9},
    }  # fmt: skip


def test_path(command):
    matrices = np.array([[[0, 0], [1, 1]], [[0, 0], [1, 0]]])
    np.savez("chain.npz", matrices=matrices)
    with h5py.File(command("path chain.npz")["output"]) as file:
        assert file["path"][()].tolist() == [1, 1, 0]
    np.savez("chain.npz", matrices=matrices[::-1])
    assert command("path chain.npz", status=3)["window"] == [0, 1]


def test_dry_run_and_memory_refusal(command, tmp_path):
    plan = command("solve --width 100000000 --dry-run")
    assert plan["columns_a_rank"] == 10**8
    assert 10**9 < plan["memory_bytes"] < 2 * 10**9
    with pytest.raises(InputError, match="of memory a rank"):
        command(f"solve --width {2**40}")
    assert not list(tmp_path.iterdir())


def test_refusals(command):
    for line in ("generate -o a.h5 --seed 1", "generate -o b.h5 --seed 2", "generate -o c.h5 --width 9"):
        command(line)
    command("solve a.h5 -o net.h5")
    causes = {
        "solve a.h5 -o net.h5": "exists",
        "solve a.h5 -o a.h5 --overwrite": "also an input",
        "solve b.h5 -o net.h5 --resume": "another task",
        "solve net.h5": "no array named stimuli",
        "solve --depth 5": "the depth is 5",
        "verify net.h5 c.h5": "width 1000, but the task has depth 3 and width 9",
        "verify a.h5 net.h5": "is a task file, not a network file",
        "generate -o task.csv": "must end in",
        "domination --node B --depth 2 --size 3": "depth 3 only",
        "domination --depth 4 --size 25": "at most 24",
    }
    for line, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            command(line)
    for line in (
        "solve a.h5 --width 5",
        "generate --noise 0.1",
        "generate uniform --gates all",
        "export net.h5 -o x",
    ):
        command(line, status=2)


def test_files_of_format_version_one_still_open(command):
    for path in FIXTURES.glob("loading-*-v1.h5"):
        shutil.copy(path, path.name.split("-")[1] + ".h5")
    assert command("verify network.h5 task.h5")["correct"]
    assert command("domination --size 7 -o domination.h5 --resume")["trials"] == 20
    with h5py.File("path.h5") as file:
        assert file["path"][()].tolist() == [1, 1, 0]

"""`afm-mpi train`, alone and under mpirun."""

import json
import shutil
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from training_runs import blobs, quantization_error

FIXTURES = Path(__file__).parents[1] / "fixtures"
ROWS = blobs(1500)[0]


def weights_in(path):
    with h5py.File(path) as file:
        return file["weights"][...]


def test_the_bare_command_trains_on_the_bundled_set(mpirun, tmp_path):
    result = json.loads(mpirun(3, "afm-mpi", "train", "--json").stdout)
    assert [path.name for path in tmp_path.iterdir()] == [result["output"]]
    assert result["ranks"] == 3
    assert weights_in(tmp_path / result["output"]).shape == (25, 25, 16)
    scores = mpirun(2, "afm-mpi", "evaluate", result["output"], "example:letter-test", "--json")
    assert json.loads(scores.stdout)["accuracy"] > 0.7


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_real_ranks_match_one_rank_and_can_be_reproduced(mpirun, tmp_path, preset):
    np.save(tmp_path / "rows.npy", ROWS)
    train = [
        "afm-mpi",
        "train",
        "rows.npy",
        "--map",
        "19x43",
        "--seed",
        "4",
        "--samples",
        "60000",
        "--preset",
        preset,
    ]
    mpirun(None, *train, "-o", "alone.h5")
    mpirun(3, *train, "-o", "free.h5")
    mpirun(3, *train, "-o", "fixed.h5", "--reproducible")
    stopped = [*train, "-o", "resumed.h5", "--reproducible", "--time-limit", "0"]
    mpirun(3, *stopped, status=75)
    mpirun(3, "afm-mpi", "train", "--resume", "-o", "resumed.h5")
    alone, free, fixed, resumed = (
        weights_in(tmp_path / f"{name}.h5") for name in ("alone", "free", "fixed", "resumed")
    )
    assert np.array_equal(fixed, resumed)
    errors = [
        quantization_error(weights.reshape(-1, 6), blobs(3000, seed=1)[0]) for weights in (alone, free, fixed)
    ]
    assert errors == pytest.approx([errors[0]] * 3, rel=0.02)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["nowhere.csv"], "nowhere.csv"),
        (["--map", "0x4"], "positive integers"),
        (["--map", "big"], "ROWSxCOLUMNS"),
        (["--dry-run", "--resume"], "without --resume"),
        (["--smoothness", "nan"], "finite"),
        (["--cascade-decay", "5"], "preset 'paper'"),
        (["--preset", "paper", "--cascade-threshold", "1"], "never end"),
    ],
)
def test_an_impossible_request_gets_one_message(mpirun, tmp_path, options, cause):
    result = mpirun(2, "afm-mpi", "train", *options, status=2)
    assert result.stderr.count("error:") == 1
    assert cause in result.stderr
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_of_format_1_resumes(mpirun, tmp_path):
    shutil.copytree(FIXTURES / "training-v1", tmp_path, dirs_exist_ok=True)
    result = mpirun(None, "afm-mpi", "train", "--resume", "-o", "map.h5")
    assert "Resuming" in result.stderr
    rows = np.load(tmp_path / "rows.npy")
    with h5py.File(tmp_path / "map.h5") as file:
        assert file["history/samples"][...].sum() == 3000
        assert quantization_error(file["weights"][...].reshape(-1, 2), rows) < 0.06


def test_a_named_option_that_the_start_contradicts_is_refused(mpirun):
    mpirun(None, "afm-mpi", "train", "--map", "4x4", "--lattice", "hexagonal", "-o", "start.h5")
    result = mpirun(None, "afm-mpi", "train", "--start", "start.h5", "--lattice", "square", status=2)
    assert "lattice is square" in result.stderr


@pytest.mark.parametrize("options", ["", "metric='cosine'", "preset='paper'"])
def test_the_warm_up_loads_every_kernel_that_training_needs(mpirun, options):
    script = f"""
import numpy as np
from numba.core import event
from afm_mpi.data.source import from_memory
from afm_mpi.runtime.links import Chords
from afm_mpi.runtime.memory import simulate
from afm_mpi.settings import Settings
from afm_mpi.training import train, warm_up
random = np.random.default_rng(0)
source = from_memory(random.random((2000, 5), "f") @ random.random((5, 300), "f"))
settings = Settings(shape=(24, 24), samples=5000, {options})
simulate(lambda node: warm_up(node, source, settings), 2, Chords)
with event.install_recorder("numba:compiler_lock") as loads:
    simulate(lambda node: train(node, source, settings), 2, Chords)
print(len(loads.buffer))
"""
    assert mpirun(None, sys.executable, "-c", script).stdout == "0\n"


def test_a_folder_of_shards_can_take_the_output(mpirun, tmp_path):
    for name, rows in ("a", ROWS[:700]), ("b", ROWS[700:]):
        np.save(tmp_path / f"{name}.npy", rows)
    assert "1,500 rows" in mpirun(None, "afm-mpi", "train", ".", "--map", "3x3").stderr

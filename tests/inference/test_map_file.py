"""The map file keeps everything, opens with plain h5py, and never passes damage on."""

import re
from dataclasses import fields, replace
from pathlib import Path

import h5py
import numpy as np
import pytest
from plain_inference import bare, described, sheet

from afm_mpi.data.source import from_memory
from afm_mpi.exchange.start import read_start
from afm_mpi.inference import plain
from afm_mpi.mapfile import FORMAT_VERSION, open_map, save_map
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.hdf5 import create_file
from afm_mpi.space import Space

ROOT = Path(__file__).parents[2]


@pytest.fixture
def som():
    weights, samples = sheet((6, 5), 3)
    space = Space("euclidean", np.arange(3.0), np.arange(1.0, 4))
    som = bare(weights, space, True, True, seed=2**63 - 1, clusters=2)
    som = described(som, from_memory(samples, np.where(samples[:, 0] > 0, "größe", "=1+1")))
    return replace(
        som,
        feature_names=("a", "", "温度"),
        other_columns={"label": "kind"},
        estimator={"classes": "int64"},
        history={"samples": np.arange(4), "search_error": np.empty(0)},
        trained_samples=10**12,
        train_seconds=1.5,
    )


@pytest.fixture
def path(som, tmp_path):
    save_map(som, tmp_path / "map.h5")
    return tmp_path / "map.h5"


def contents(som):
    return {field.name: getattr(som, field.name) for field in fields(som)} | {"space": vars(som.space)}


def test_everything_comes_back(som, path):
    np.testing.assert_equal(contents(read_start(path)), contents(som))


def test_lattice_and_weights_are_enough(path):
    save_map(bare([[[1, 2]]]), path)
    np.testing.assert_equal(contents(read_start(path)), contents(bare([[[1, 2]]])))


def test_any_range_of_units_can_be_read(som, path):
    with open_map(path) as stored:
        for start, stop in [(0, 30), (3, 4), (3, 27), (5, 10), (4, 6), (7, 15)]:
            np.testing.assert_array_equal(
                stored.unit_weights(start, stop), som.weights.reshape(-1, 3)[start:stop]
            )


def test_the_manuals_examples_run(som, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/map-file.md").read_text(), re.DOTALL)
    names = {}
    exec("\n".join(examples), names)
    unit = plain.best_units(som, from_memory(names["sample"][None])).units[0]
    assert (names["row"], names["column"]) == divmod(unit, 5)
    assert names["label"] == som.classes[som.labels.ravel()[unit]]
    assert names["settings"]["seed"] == som.settings.seed


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_released_format_opens(version):
    som = read_start(ROOT / f"tests/fixtures/map-v{version}.h5")
    units, distances = plain.best_units(som, from_memory([[1.0, 2.5]]))
    assert (units[0], distances[0], som.feature_names) == (5, 0.25, ("down", "across"))
    assert som.classes[som.labels[1, 2]] == "low" and som.hits.sum() == 6 and som.settings.seed == 7


def test_foreign_files_are_named(path):
    with create_file(path, "map", FORMAT_VERSION + 1):
        pass
    with pytest.raises(InputError, match="newer"):
        read_start(path)
    with h5py.File(path, "w") as file:
        file["weights"] = np.ones((2, 2, 2))
    with pytest.raises(InputError, match="not a map file"):
        read_start(path)
    path.write_text("1,2\n")
    with pytest.raises(InputError, match="not an HDF5 file"):
        read_start(path)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("weights", None),
        ("weights", np.ones((30, 3))),
        ("weights", np.full((6, 5, 3), np.nan)),
        ("scale", np.zeros(3)),
        ("offset", np.zeros(4)),
        ("hits", np.zeros((5, 6), int)),
        ("labels", np.full((6, 5), 2)),
        ("classes", None),
        ("feature_names", np.arange(3)),
    ],
)
def test_parts_that_do_not_fit_are_refused(path, name, values):
    with h5py.File(path, "r+") as file:
        del file[name]
        if values is not None:
            file[name] = values
    with pytest.raises(InputError, match=r"map\.h5 is damaged"):
        read_start(path)


def test_a_cut_file_is_refused(path):
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        read_start(path)


def test_a_flipped_bit_is_refused_or_changes_nothing(som, path):
    whole, refused = path.read_bytes(), 0
    for place in range(0, len(whole), 61):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        try:
            found = read_start(path)
        except InputError:
            refused += 1
        else:
            np.testing.assert_equal(contents(found), contents(som), f"byte {place}")
    assert refused > 40

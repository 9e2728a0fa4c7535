"""From files to weights: the form of the input and the number of ranks must not matter."""

import json
import os

import h5py
import numpy as np
import pytest
from table_forms import FORMATS, TEXT_FORMS, make_table, write_text

from afm_mpi.data.columns import Columns
from afm_mpi.data.opening import open_source
from afm_mpi.inference.finish import finish_in_memory
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.links import Chords
from afm_mpi.runtime.memory import simulate
from afm_mpi.settings import Settings
from afm_mpi.training import train


def trained(paths, label=None, ranks=1, **settings):
    async def program(node):
        async with open_source(node, paths, Columns(label=label)) as source:
            chosen = Settings(
                **{"shape": (3, 4), "seed": 0, "samples": 300, "reproducible": True, **settings}
            )
            return await finish_in_memory(node, await train(node, source, chosen), source)

    return simulate(program, ranks, Chords)[0]


def test_each_form_of_text_gives_the_clean_weights(tmp_path):
    values, _ = make_table(60)
    clean = trained([write_text(tmp_path, TEXT_FORMS["clean"](values))]).weights
    for form, write in TEXT_FORMS.items():
        weights = trained([write_text(tmp_path, write(values))]).weights
        np.testing.assert_array_equal(weights, clean, form, strict=True)


@pytest.mark.parametrize("rows", [5, 90])
@pytest.mark.parametrize("ranks", [1, 2, 3, 7])
def test_each_format_gives_the_same_map(tmp_path, rows, ranks):
    maps = {}
    for form, write in FORMATS.items():
        (tmp_path / form).mkdir()
        maps[form] = trained(*write(tmp_path / form, *make_table(rows)), ranks)
    assert np.isfinite(maps["csv"].weights).all()
    for form, som in maps.items():
        np.testing.assert_array_equal(som.weights, maps["csv"].weights, form, strict=True)
        np.testing.assert_array_equal(som.labels, maps["csv"].labels, form)
        assert som.hits.sum() == rows


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    "settings", [{}, {"scale": "standard"}, {"scale": "minmax"}, {"preset": "paper"}], ids=str
)
@pytest.mark.parametrize(
    ("text", "hits"),
    [
        pytest.param("a,b\n1,2\n", 1, id="one row"),
        pytest.param("a,b\n" + "1,2\n" * 20, 20, id="identical rows"),
        pytest.param("a\n1\n2\n1.5\n", 3, id="one column"),
        pytest.param("a,b\n1,2\n1.5,2\n2,2\n", 3, id="constant column"),
        pytest.param("a,b\n1,2\n,\n2,1\n", 2, id="empty row"),
        pytest.param("a,b\n1,2\nNA,NA\n2,1\n", 2, id="row of missing values"),
    ],
)
def test_degenerate_tables_give_a_map_within_the_data(tmp_path, text, hits, settings, ranks):
    som = trained([write_text(tmp_path, text)], ranks=ranks, **settings)
    assert (np.abs(som.weights - 1.5) < 1.5).all()
    assert np.isfinite(som.umatrix).all()
    assert som.hits.sum() == hits


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,\n2,\n", "column 'b' holds no value"),
        ("a,b\n,\n,\n", "no samples"),
        ("a,b\nNA,NA\n", "no (value|samples)"),
    ],
)
def test_tables_with_nothing_to_learn_name_the_cause(tmp_path, text, message, ranks):
    with pytest.raises(InputError, match=message):
        trained([write_text(tmp_path, text)], ranks=ranks)


@pytest.mark.parametrize(
    ("form", "ranks", "rows"), [("shards", 2, 90), ("parquet", 3, 5), ("hdf5 compressed", 7, 5)]
)
def test_formats_under_mpirun(tmp_path, mpirun, form, ranks, rows):
    paths, label = FORMATS[form](tmp_path, *make_table(rows))
    before = os.listdir()
    options = ["--map", "3x4", "--seed", "0", "--samples", "300", "--reproducible", "--label", label]
    mpirun(ranks, "afm-mpi", "train", *map(str, paths), "-o", "map.h5", *options)
    assert set(os.listdir()) == {*before, "map.h5"}
    with h5py.File("map.h5") as file:
        np.testing.assert_array_equal(file["weights"], trained(paths, label, ranks).weights)


def test_a_map_scores_the_file_that_it_was_trained_on(tmp_path, mpirun):
    write_text(tmp_path, "Trees\nname;x;note;kind\n" + "Anna;0,5;hm;oak\nBob;9,5;;elm\n" * 4)
    mpirun(None, "afm-mpi", "train", "table.csv", "--label", "kind", "--id", "name", "--ignore", "note")
    scores = json.loads(mpirun(2, "afm-mpi", "evaluate", "map.h5", "table.csv", "--json").stdout)
    assert scores["accuracy"] == 1
    assert sorted(os.listdir()) == ["map.h5", "table.csv"]


def test_a_bad_cell_ends_all_ranks_with_one_message(tmp_path, mpirun):
    write_text(tmp_path, "a,b\n1,2\n", "1.csv")
    write_text(tmp_path, "a,b\n1,2\n3,oops\n", "2.csv")
    ended = mpirun(3, "afm-mpi", "train", "1.csv", "2.csv", status=2)
    assert ended.stderr.count("2.csv: column 'b' holds 'oops' in line 3") == 1
    assert sorted(os.listdir()) == ["1.csv", "2.csv"]

"""predict, impute, evaluate and info, as users run them."""

import csv
import io
import json
from dataclasses import replace

import h5py
import numpy as np
import pytest
from click.testing import CliRunner
from plain_inference import bare, described

from afm_mpi.commands.evaluate import evaluate
from afm_mpi.commands.impute import impute
from afm_mpi.commands.info import info
from afm_mpi.commands.predict import predict
from afm_mpi.data.source import from_memory
from afm_mpi.inference.csv_lines import header_line, lines, text_cells
from afm_mpi.mapfile import save_map
from afm_mpi.runtime.command import Job
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.links import Chords

GRID = np.indices((2, 3)).transpose(1, 2, 0).astype(float)
LABELS = ["=1+1", "-1", 'say "a, b"', "<script>", "$x$", "é"]
TABLE = "name,x,kind,y\nfirst,2,é,1\n@second,0.25,=1+1,0\nthird,1,$x$,\nfourth,,-1,\nfifth,1,-1,0\n"
PREDICTIONS = """row,column,distance,label,cluster,id
1,2,0,é,1,first
0,0,0.25,'=1+1,0,'@second
0,1,0,-1,0,third
,,,,,fourth
0,1,0,-1,0,fifth
"""


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """A 2×3 map whose unit (r, c) is [r, c], bare and with all parts, and a table in another column order."""
    monkeypatch.chdir(tmp_path)
    save_map(bare(GRID), "bare.h5")
    som = described(bare(GRID), from_memory(GRID.reshape(-1, 2), LABELS))
    clusters = GRID[..., 0].astype(np.int32)
    save_map(replace(som, feature_names=("y", "x"), clusters=clusters), "map.h5")
    (tmp_path / "data.csv").write_text(TABLE, encoding="utf-8")
    np.save("data.npy", [[1.0, 2.0], [0.0, np.nan]])


DATA = ("map.h5", "data.csv", "--id", "name", "--label", "kind")


def call(command, *arguments):
    result = CliRunner().invoke(command, arguments, catch_exceptions=False, obj=Job(Chords))
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_default_columns(tmp_path):
    assert json.loads(call(predict, "bare.h5", "data.npy", "--json")) == {
        "output": "predictions.csv",
        "samples": 2,
    }
    assert (tmp_path / "predictions.csv").read_text() == "row,column,distance\n1,2,0\n0,0,0\n"


def test_a_block_is_written_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr("afm_mpi.data.rows.BLOCK_BYTES", 16)
    call(predict, *DATA, "-o", "out.csv")
    assert (tmp_path / "out.csv").read_text(encoding="utf-8") == PREDICTIONS


def test_unusualness(tmp_path):
    call(predict, *DATA, "--unusualness", "-o", "out.csv")
    rows = csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text(encoding="utf-8")))
    assert [row["unusualness"] for row in rows] == ["0", "1", "0", "", "0"]


def test_predictions_as_csv_on_more_ranks_than_rows(mpirun, tmp_path):
    mpirun(6, "afm-mpi", "predict", *DATA, "-o", "out.csv")
    assert (tmp_path / "out.csv").read_text(encoding="utf-8") == PREDICTIONS
    assert len(list(tmp_path.iterdir())) == 5


def test_predictions_as_hdf5(mpirun):
    mpirun(3, "afm-mpi", "predict", *DATA, "-o", "out.h5")
    with h5py.File("out.h5") as file:
        assert file["row"][:].tolist() == [1, 0, 0, -1, 0]
        assert file["column"][:].tolist() == [2, 0, 1, -1, 1]
        np.testing.assert_array_equal(file["distance"], [0, 0.25, 0, np.nan, 0])
        assert file["label"].asstr()[:].tolist() == ["é", "=1+1", "-1", "", "-1"]
        assert file["id"].asstr()[:].tolist() == ["first", "@second", "third", "fourth", "fifth"]


def test_impute_keeps_the_other_columns(mpirun, tmp_path):
    mpirun(2, "afm-mpi", "impute", *DATA, "-o", "out.csv")
    assert (tmp_path / "out.csv").read_text(encoding="utf-8").splitlines() == [
        "name,x,kind,y",
        "first,2,é,1",
        "'@second,0.25,'=1+1,0",
        "third,1,$x$,0.5",
        "fourth,1,-1,0.5",
        "fifth,1,-1,0",
    ]


def test_impute_keeps_the_places_of_a_table_without_a_header(tmp_path):
    (tmp_path / "bare.csv").write_text("9,7,1,2\n9,8,,1\n")
    call(impute, "bare.h5", "bare.csv", "--label", "1", "--ignore", "0", "-o", "out.csv")
    assert (tmp_path / "out.csv").read_text() == "7,1,2\n8,0.5,1\n"


def test_imputed_hdf5_is_data_again():
    call(impute, "bare.h5", "data.npy", "-o", "out.h5")
    with h5py.File("out.h5") as file:
        assert file["samples"][:].tolist() == [[1, 2], [0, 1]]
    assert json.loads(call(evaluate, "bare.h5", "out.h5", "--json"))["quantization_error"] == 0


def test_evaluate_on_ranks(mpirun):
    found = json.loads(mpirun(2, "afm-mpi", "evaluate", *DATA, "--json").stdout)
    assert found == pytest.approx(json.loads(call(evaluate, *DATA, "--json")))
    assert (found["samples"], found["quantization_error"], found["accuracy"]) == (4, 0.0625, 0.75)
    assert "quantization error   0.0625" in call(evaluate, *DATA)


def test_info():
    found = json.loads(call(info, "map.h5", "--json"))
    assert (found["rows"], found["columns"], found["feature_names"], found["hits"]) == (2, 3, ["y", "x"], 6)
    assert "2x3, square" in call(info, "bare.h5") and "'=1+1'" in call(info, "map.h5")


def test_damaged_weights_end_every_rank(mpirun, tmp_path):
    whole = bytearray((tmp_path / "map.h5").read_bytes())
    whole[whole.index(GRID.tobytes()) + 40] ^= 1
    (tmp_path / "map.h5").write_bytes(whole)
    result = mpirun(2, "afm-mpi", "predict", *DATA, "-o", "out.csv", status=2)
    assert result.stderr.count("map.h5 is damaged") == 1 and not list(tmp_path.glob("*out*"))
    with pytest.raises(InputError, match="damaged"):
        call(info, "map.h5")


@pytest.mark.parametrize("command", [predict, impute])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["bare.h5"], "exists"),
        (["out.xlsx"], "CSV or HDF5"),
        (["./data.csv", "--overwrite"], "also an input"),
        (["map.h5", "--overwrite"], "also an input"),
    ],
)
def test_bad_outputs_are_refused(tmp_path, command, options, cause):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=cause):
        call(command, *DATA, "-o", *options)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_text_stays_text_and_numbers_read_back():
    formulas = ["=1+1", " =A1", "+A1", "-2+3", "@SUM(A1)", '=a,"b"']
    others = ["-1", "+1.5e3", "-", "a=b", "two\nlines", 'a "b", c', "", "é"]
    numbers = np.random.default_rng(0).normal(size=14) * 10.0 ** np.linspace(-300, 300, 14)
    text = header_line(["=x", "a,b"]) + lines([text_cells(formulas + others), numbers])
    header, *rows = csv.reader(io.StringIO(text.decode()))
    assert header == ["'=x", "a,b"]
    assert [row[0] for row in rows] == [f"'{formula}" for formula in formulas] + others
    assert [float(row[1]) for row in rows] == numbers.tolist()

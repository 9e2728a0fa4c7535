"""Files for and from other programs. check_with_somoclu.py tries them on Somoclu itself."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from sample_maps import AWKWARD, addressed_map, awkward_map, wavy_map

from afm_mpi.data.source import from_memory
from afm_mpi.exchange.export import export
from afm_mpi.exchange.start import read_start
from afm_mpi.inference.plain import best_units
from afm_mpi.mapfile import save_map
from afm_mpi.runtime.errors import InputError
from afm_mpi.space import Space

CODEBOOK = "%2 3\n%2\n0 0\n0 1\n0 2\n1 0\n1 1\n1 2\n"


def exported(som, path, *arguments, **options):
    export(som, path, *arguments, **options)
    return path.read_text(encoding="utf-8")


def test_row_1_column_2_in_every_format(tmp_path):
    som = addressed_map(2, 3)
    assert exported(som, tmp_path / "a.wts") == CODEBOOK
    assert exported(som, tmp_path / "a.umx") == "%2 3\n0.5 0.5 0.5\n0.5 0.5 1.5\n"
    samples = from_memory(np.array([[1.0, 2.0], [0.0, 1.0]]))
    assert exported(som, tmp_path / "a.bm", samples) == "%2 3\n%2\n0 1 2\n1 0 1\n"
    header, *units = exported(som, tmp_path / "a.csv").splitlines()
    assert header == "row,column,hits,umatrix,cluster,label,down,across"
    assert units[5:] == ["1,2,7,1.5,1,here,1,2"]


@pytest.mark.parametrize("shape", [(11, 7, 3), (7, 11, 1), (1, 5, 2), (1, 1, 1), (40, 40, 400)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_weights_come_back_exactly(tmp_path, shape, dtype):
    random = np.random.default_rng(0)
    weights = (random.normal(size=shape) * 10.0 ** random.integers(-30, 30, shape)).astype(dtype)
    som = replace(wavy_map(*shape, classes=1), weights=weights)
    export(som, tmp_path / "a.wts")
    np.testing.assert_array_equal(read_start(tmp_path / "a.wts").weights.astype(dtype), weights)
    export(som, tmp_path / "a.csv")
    table = np.loadtxt(tmp_path / "a.csv", str, delimiter=",", skiprows=1, ndmin=2)
    row, column = table[:, :2].astype(int).T
    np.testing.assert_array_equal(table[:, 6:].astype(dtype), weights[row, column])


def test_users_text_stays_text_in_csv(tmp_path):
    header, *units = csv.reader(exported(awkward_map(), tmp_path / "a.csv").splitlines())
    expected = [text.replace("=1+1", "'=1+1") for text in AWKWARD]
    assert header[6:] == [unit[5] for unit in units] == expected


def test_a_feature_keeps_a_name_that_the_table_also_wants(tmp_path):
    som = replace(addressed_map(2, 3), feature_names=("row", "unit_row"))
    assert exported(som, tmp_path / "a.csv").startswith("unit_unit_row,column,hits,")


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("scaled", [False, True])
def test_a_euclidean_search_of_the_codebook_finds_our_best_units(tmp_path, metric, scaled):
    random = np.random.default_rng(1)
    space = (
        Space(metric, random.normal(size=4), random.uniform(0.1, 9, 4)) if scaled else Space.plain(4, metric)
    )
    som = replace(wavy_map(7, 11, 4), weights=random.normal(size=(7, 11, 4)), space=space)
    samples = random.normal(size=(200, 4))
    if scaled:
        with pytest.raises(InputError, match="--units scaled"):
            export(som, tmp_path / "a.wts")
    export(som, tmp_path / "a.wts", units="scaled" if scaled else None)
    codebook = np.loadtxt(tmp_path / "a.wts", comments="%")
    distances = np.linalg.norm(((samples - space.offset) / space.scale)[:, None] - codebook, axis=-1)
    np.testing.assert_array_equal(distances.argmin(axis=1), best_units(som, from_memory(samples)).units)
    export(som, tmp_path / "a.wts", units="original")
    np.testing.assert_array_equal(read_start(tmp_path / "a.wts").weights, som.weights)


@pytest.mark.parametrize(
    ("name", "samples", "units", "cause"),
    [
        ("a.xlsx", None, None, "must end in"),
        ("a.bm", None, None, "give the data"),
        ("a.csv", [[1.0, 2.0]], None, "only for a .bm"),
        ("a.umx", None, "scaled", "holds no weights"),
        ("a.bm", [[1.0, 2.0], [np.nan, np.nan]], None, "sample 2 .* no values"),
    ],
)
def test_what_cannot_be_exported_is_named(tmp_path, name, samples, units, cause):
    with pytest.raises(InputError, match=cause):
        export(addressed_map(2, 3), tmp_path / name, samples and from_memory(np.array(samples)), units)


@pytest.mark.parametrize(
    "text",
    [
        "%2 3\n%2\n" + "".join(f"{row:.10f} {column:.10f} \n" for row, column in np.ndindex(2, 3)),
        "\ufeff" + CODEBOOK.replace("\n", "\r\n"),
        CODEBOOK.replace(" ", "\t").replace("%", "% ").rstrip(),
        "# saved on Monday\n\n" + CODEBOOK.replace("\n", "\n\n"),
        CODEBOOK.replace("%2 3", "%2 3 0").replace("%2\n", "%2\n%1 1\n"),
    ],
)
def test_a_codebook_is_read_as_people_save_it(tmp_path, text):
    (tmp_path / "a.wts").write_bytes(text.encode())
    np.testing.assert_array_equal(read_start(tmp_path / "a.wts").weights, addressed_map(2, 3).weights)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "neither a map file nor"),
        ("a,b\n1,2\n", "neither a map file nor"),
        ("%6\n%2\n0 0\n", "neither a map file nor"),
        ("%2 3\n%2\n", "but has none"),
        (CODEBOOK[:-4], "2x3 units of 2 weights, but has 5 lines of 2"),
        (CODEBOOK[:-2], "number of columns changed"),
        (CODEBOOK.replace("1 1", "1 1,5"), "1,5"),
        (CODEBOOK.replace("1 2", "1 nan"), "row 1, column 2"),
    ],
)
def test_a_bad_codebook_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "a.wts").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_start(tmp_path / "a.wts")


def test_a_map_of_ours_is_read_under_any_name(tmp_path):
    save_map(addressed_map(4, 3, hexagonal=True), tmp_path / "mine")
    som = read_start(tmp_path / "mine")
    assert som.lattice.hexagonal and som.feature_names == ("down", "across")
    assert som.weights[1, 2].tolist() == [1, 2]
    with pytest.raises(InputError, match="No such file"):
        read_start(tmp_path / "absent.wts")

"""Labels, ids, weights and ignored columns, and matching a table with a map's features."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from table_forms import read, write_text

from afm_mpi.data.columns import Expected
from afm_mpi.data.source import from_memory
from afm_mpi.runtime.errors import InputError

TABLE = "name,x,note,y,kind,w\nAnna,1,hm,2,oak,0.5\nBob,3,,4,,2\n007,5,so,6,elm,0\n"
ROLES = {"id": "name", "label": "kind", "weight": "w", "ignore": ("note",)}
VALUES = [[1, 2], [3, 4], [5, 6]]


def expected_after(path, **options):
    source = read(path, **options).source
    return Expected(source.features, source.feature_names, json.loads(json.dumps(source.other_columns)))


@pytest.mark.parametrize("roles", [ROLES, {"id": "0", "label": "-2", "weight": "W", "ignore": ("2",)}])
def test_roles_by_name_or_number(tmp_path, roles):
    table = read(write_text(tmp_path, TABLE), ranks=2, **roles)
    assert (table.names, table.values.tolist()) == (("x", "y"), VALUES)
    assert (table.ids, table.labels, table.weights) == (
        ["Anna", "Bob", "007"],
        ["oak", None, "elm"],
        [0.5, 2, 0],
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "sort"}, "--label 'sort' is not a column, nor is it a file; its columns are 'name', 'x'"),
        ({"ignore": ("note,nope",)}, "--ignore 'nope' is not a column"),
        ({"ignore": ("note,x", "y")}, "no column is left"),
        ({"label": "w"}, "cannot be the weight and a label"),
        ({"weight": "kind", "label": "w"}, "column 'kind' holds 'oak'"),
    ],
)
def test_wrong_roles(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        read(write_text(tmp_path, TABLE), **ROLES | options)


@pytest.mark.parametrize(
    ("weights", "message"), [("1,-1", "row 1 .* is -1"), (",1", "row 0 .* is nan"), ("0,0", "zero")]
)
def test_wrong_weights(tmp_path, weights, message):
    with pytest.raises(InputError, match=message):
        read(write_text(tmp_path, "x,w\n1,{}\n2,{}\n".format(*weights.split(","))), weight="w")


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("10\n2\n10\n", ["10", "2", "10"]),
        ("kind\n1.0\n2.0\nNA\n", ["1", "2", None]),
        ("1.000000000000000000e+00\n2.5\n0\n", ["1", "2.5", "0"]),
        ("ankle boot\nclass 1\nbag\n", ["ankle boot", "class 1", "bag"]),
        ("kind\r\noak\r\nNA\r\noak\r\n\r\n", ["oak", "NA", "oak"]),
        (",0\n0,oak\n1,elm\n2,oak\n", ["oak", "elm", "oak"]),
        ("none\n1\n2\n", ["none", "1", "2"]),
    ],
)
def test_labels_from_a_text_file(tmp_path, text, labels):
    np.save("x.npy", VALUES)
    assert read("x.npy", label=str(write_text(tmp_path, text)), ranks=2).labels == labels


@pytest.mark.parametrize("text", ["1\n2\n", "1\n2\n3\n4\n", "a\nb\na\nb\n"])
def test_labels_must_be_as_many_as_samples(tmp_path, text):
    np.save("x.npy", VALUES)
    with pytest.raises(InputError, match=r"holds \d labels, but x.npy has 3 samples"):
        read("x.npy", label=str(write_text(tmp_path, text)))


def test_ids_and_weights_from_files(tmp_path):
    np.savez("x.npz", x=VALUES, names=["a", "é", "c"])
    table = read("x.npz", id="names", weight=str(write_text(tmp_path, "w\n1.5\n2\n0\n")), ranks=3)
    assert (table.ids, table.weights) == (["a", "é", "c"], [1.5, 2, 0])


@pytest.mark.parametrize(
    ("text", "labels", "ids"),
    [
        (TABLE, ["oak", None, "elm"], ["Anna", "Bob", "007"]),
        ("y,x\n2,1\n4,3\n6,5\n", None, None),
        ("Y ,KIND,X\n2,a,1\n4,b,3\n6,a,5\n", ["a", "b", "a"], None),
        (",y,w,x\n0,2,,1\n1,4,,3\n2,6,,5\n", None, ["0", "1", "2"]),
        ("1,2\n3,4\n5,6\n", None, None),
        (TABLE.partition("\n")[2], ["oak", None, "elm"], ["Anna", "Bob", "007"]),
    ],
)
def test_a_map_knows_its_columns_again(tmp_path, text, labels, ids):
    expected = expected_after(write_text(tmp_path, TABLE), **ROLES)
    table = read(write_text(tmp_path, text), expected=expected)
    assert (table.values.tolist(), table.labels, table.ids) == (VALUES, labels, ids)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,z\n1,2\n", "lacks 1 of the 2 features of the map: 'y'"),
        ("x,y,z\n1,2,3\n", "3 features, but the map has 2, without 'z'"),
        ("5,2,3\n", "3 features, but the map has 2"),
        ("x,x,y\n1,2,3\n", "2 columns are named 'x'"),
    ],
)
def test_other_features_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(write_text(tmp_path, text), expected=Expected(2, ("x", "y")))


def test_a_map_with_numeric_names_knows_its_header(tmp_path):
    expected = expected_after(write_text(tmp_path, "400,410\n1,2\n"), header=True)
    assert read(write_text(tmp_path, "410,400\n2,1\n"), expected=expected).values.tolist() == [[1, 2]]


def test_text_that_was_guarded_against_spreadsheets_reads_back(tmp_path):
    table = read(write_text(tmp_path, "name,'-log p,kind\n'@a,1,'=1+1\n't,2,=1+1\n"), id="name", label="kind")
    assert (table.ids, table.names, table.labels) == (["@a", "'t"], ("-log p",), ["=1+1", "=1+1"])


def test_an_array_in_memory_is_not_copied():
    array = np.ones((4, 3), np.float32)
    source = from_memory(array)
    assert source.in_memory
    assert np.shares_memory(source.read(1, 3), array)


@pytest.mark.parametrize("wrap", [list, np.asfortranarray, pd.DataFrame, scipy.sparse.coo_array])
def test_tables_in_memory(wrap):
    source = from_memory(wrap(VALUES), labels=[10, 2.0, None])
    block = source.read(1, 3)
    np.testing.assert_array_equal(block, np.array(VALUES[1:], float), strict=True)
    assert block.flags.c_contiguous
    assert (source.classes, source.labels(0, 3).tolist()) == (("2", "10"), [1, 0, -1])


def test_text_in_a_frame_is_named():
    with pytest.raises(InputError, match="column 'b' holds 'x' in row 1"):
        from_memory(pd.DataFrame({"a": [1, 2], "b": ["3", "x"]}))

"""Every format gives the same table on any number of ranks, and leaves nothing behind."""

import os
import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from table_forms import FORMATS, idx_bytes, make_table, read, write_text

from afm_mpi.data import opening, stored
from afm_mpi.data.columns import Expected
from afm_mpi.data.formats import hdf5, parquet, parser
from afm_mpi.runtime.errors import InputError


@pytest.mark.parametrize("rows", [5, 90])
@pytest.mark.parametrize("form", FORMATS)
def test_each_format_on_any_ranks(tmp_path, form, rows):
    values, labels = make_table(rows)
    paths, label = FORMATS[form](tmp_path, values, labels)
    before = sorted(os.listdir())
    for ranks in (1, 2, 3, 7):
        table = read(*paths, label=label, ranks=ranks)
        np.testing.assert_array_equal(table.values, values, strict=True)
        assert table.labels == list(map(str, labels))
        assert table.source.sparse == form.startswith(("sparse", "libsvm"))
        assert sorted(os.listdir()) == before


@pytest.mark.parametrize("form", FORMATS)
def test_large_input_is_read_in_pieces(tmp_path, monkeypatch, form):
    monkeypatch.setattr(opening, "SMALL_BYTES", 0)
    monkeypatch.setattr("afm_mpi.data.spool._IN_MEMORY_BYTES", 1)
    monkeypatch.setattr("afm_mpi.data.rows.BLOCK_BYTES", 200)
    monkeypatch.setattr(hdf5, "BLOCK_BYTES", 20)
    monkeypatch.setattr(parquet, "BLOCK_BYTES", 100)
    monkeypatch.setattr(parquet, "_BAND_BYTES", 500)
    values, labels = make_table(90)
    paths, label = FORMATS[form](tmp_path, values, labels)
    table = read(*paths, label=label)
    np.testing.assert_array_equal(table.values, values, strict=True)
    assert table.labels == list(map(str, labels))
    assert not table.source.in_memory


@pytest.mark.parametrize("form", sorted(set(FORMATS) - {"csv", "libsvm", "libsvm from 0", "shards"}))
def test_a_file_cut_short_is_refused(tmp_path, form):
    [path], label = FORMATS[form](tmp_path, *make_table(90))
    whole = path.read_bytes()
    for size in (6, len(whole) // 2, len(whole) - 40):
        path.write_bytes(whole[:size])
        before = sorted(os.listdir())
        with pytest.raises(InputError, match=path.name):
            read(path, label=label, ranks=3)
        assert sorted(os.listdir()) == before


@pytest.mark.parametrize("form", ["npy", "npz compressed", "sparse rows", "parquet"])
def test_a_flipped_byte_gives_no_traceback(tmp_path, form):
    [path], label = FORMATS[form](tmp_path, *make_table(5))
    whole, refused = path.read_bytes(), 0
    for place in range(0, len(whole), len(whole) // 60):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x61]) + whole[place + 1 :])
        try:
            read(path, label=label)
        except InputError:
            refused += 1
    assert refused > 10


def test_text_is_parsed_once(tmp_path, monkeypatch):
    parsed, parse = [], parser.ChunkParser.parse
    monkeypatch.setattr(
        parser.ChunkParser, "parse", lambda self, chunk: parsed.append(chunk) or parse(self, chunk)
    )
    read(write_text(tmp_path, "a,b\n1,2\n3,4\n"), ranks=7)
    assert parsed == [b"1,2\n3,4\n"]


def test_the_bundled_set_is_the_default():
    train, test = read(), read("example:letter-test", ranks=2)
    assert (train.values.shape, test.values.shape) == ((15000, 16), (5000, 16))
    assert train.labels[:2] == ["T", "I"]
    assert len(test.source.classes) == 26


def test_many_shards_need_few_open_files(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "MOST_OPEN_FILES", 3)
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "_SUCCESS").touch()
    for shard in range(25):
        np.save(tmp_path / "set" / f"{shard}.npy", np.full((2, 2), shard, np.float32))
    for ranks in (1, 4):
        table = read("set", ranks=ranks)
        np.testing.assert_array_equal(table.values[::2, 0], np.arange(25, dtype=np.float32), strict=True)


def test_shards_must_agree(tmp_path):
    with pytest.raises(InputError, match=r"b\.csv: it lacks 1 of the 2 features of a\.csv: 'y'"):
        read(
            write_text(tmp_path, "x,y\n1,2\n", "a.csv").name, write_text(tmp_path, "x,z\n1,2\n", "b.csv").name
        )


@pytest.mark.parametrize("order", "CF")
def test_images_are_flattened(tmp_path, order):
    images = np.arange(120, dtype=np.uint8).reshape(5, 2, 3, 4)
    np.save("images.npy", np.asarray(images, order=order))
    for path in ("images.npy", write_text(tmp_path, idx_bytes(images, 0x08), "images")):
        np.testing.assert_array_equal(
            read(path, ranks=2).values, images.reshape(5, 24).astype("f4"), strict=True
        )


def test_an_hdf5_dataset_is_named_or_the_only_one_that_fits():
    with h5py.File("a:b.h5", "w") as file:
        file["train/x"], file["test/x"], file["y"] = np.ones((3, 2)), np.zeros((1, 2), ">i2"), [1, 2, 3]
        file["link"] = h5py.SoftLink("/test/x")
    assert read("a:b.h5:/train/x", label="a:b.h5:/y").labels == ["1", "2", "3"]
    assert read("a:b.h5:/link").values.tolist() == [[0, 0]]
    with pytest.raises(InputError, match=r"several arrays fit .*'test/x', 'train/x'"):
        read("a:b.h5")
    with pytest.raises(InputError, match="no such array"):
        read("a:b.h5:/x")


def test_a_virtual_dataset_without_its_source_is_refused():
    layout = h5py.VirtualLayout((2, 2), float)
    layout[:] = h5py.VirtualSource("part.h5", "x", (2, 2))
    with h5py.File("whole.h5", "w") as whole, h5py.File("part.h5", "w") as part:
        part["x"] = np.eye(2)
        whole.create_virtual_dataset("x", layout)
    assert read("whole.h5").values.tolist() == [[1, 0], [0, 1]]
    os.remove("part.h5")
    with pytest.raises(InputError, match=r"draws on part\.h5"):
        read("whole.h5")


def test_pickles_are_never_loaded(tmp_path):
    np.save("objects.npy", np.array([[1, None]]))
    np.savez("objects.npz", x=np.array([[1, None]]))
    for path in ("objects.npy", "objects.npz"):
        with pytest.raises(InputError, match="pickled"):
            read(path)
    with pytest.raises(InputError, match="neither UTF-8 text nor"):
        read(write_text(tmp_path, pickle.dumps(np.eye(2))))


def test_parquet_types_nulls_and_index():
    frame = pd.DataFrame(
        {
            "whole": pd.array([1, None, 3], "Int64"),
            "flag": [True, False, True],
            "spelled": ["1.5", "NA", None],
            "kind": pd.Categorical(["b", None, "a"]),
        },
        index=["p", "q", "r"],
    )
    frame.to_parquet("t.parquet")
    table = read("t.parquet", label="kind")
    np.testing.assert_array_equal(table.values, [[1, 1, 1.5], [np.nan, 0, np.nan], [3, 1, np.nan]])
    assert (table.labels, table.ids) == (["b", None, "a"], ["p", "q", "r"])
    with pytest.raises(InputError, match="column 'kind' holds 'b' in row 0"):
        read("t.parquet")


def test_infinity_in_an_array_is_named():
    np.save("t.npy", [[1, 2], [3, 4], [5, -np.inf]])
    with pytest.raises(InputError, match="column 1 holds infinity in row 2"):
        read("t.npy", ranks=2)


def test_libsvm_follows_the_map(tmp_path):
    trained = read(write_text(tmp_path, "1 1:5 4:6\n-1\n+1 2:7\n")).source
    assert (trained.features, trained.classes) == (4, ("-1", "1"))
    short = write_text(tmp_path, "1 2:7\n")
    assert read(short, expected=Expected(4, None, trained.other_columns)).values.tolist() == [[0, 7, 0, 0]]
    with pytest.raises(InputError, match="--first-index"):
        read(short, expected=Expected(4))
    assert read(short, expected=Expected(4), first_index=0).values.tolist() == [[0, 0, 7, 0]]
    with pytest.raises(InputError, match="it has 2 features, but the map has 1"):
        read(short, expected=Expected(1))


def test_libsvm_without_classes(tmp_path):
    for text in ("0:1.5 2:3\n1:4\n", "0.25 0:1.5 2:3\r7.5 1:4\r"):
        table = read(write_text(tmp_path, text))
        assert (table.values.tolist(), table.labels) == ([[1.5, 0, 3], [0, 4, 0]], None)


def test_a_bad_libsvm_line_is_named(tmp_path):
    with pytest.raises(InputError, match="line 4, '1 2:x'"):
        read(write_text(tmp_path, "1 1:5\n" * 3 + "1 2:x\n" + "1 1:5\n" * 3))


def test_a_sparse_entry_outside_the_matrix_is_refused():
    matrix = scipy.sparse.csr_array(np.eye(3))
    matrix.indices[0] = 4
    scipy.sparse.save_npz("t.npz", matrix)
    with pytest.raises(InputError, match="outside the matrix"):
        read("t.npz")


def test_missing_and_unusable_paths(tmp_path):
    os.mkfifo("pipe")
    (tmp_path / "empty").mkdir()
    for path, message in [("gone.csv", "no such file"), ("pipe", "regular files"), ("empty", "no files")]:
        with pytest.raises(InputError, match=message):
            read(path, ranks=2)
    with pytest.raises(InputError, match="cannot keep a working copy"):
        read(write_text(tmp_path, "5,2\n"), ranks=2, scratch=tmp_path / "gone")

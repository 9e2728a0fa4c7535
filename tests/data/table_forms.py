"""One small table in every form that people save it in, and a way to read any file whole."""

import gzip
import io
import struct
from types import SimpleNamespace

import h5py
import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.datasets import dump_svmlight_file

from afm_mpi.data.columns import Columns
from afm_mpi.data.opening import open_source
from afm_mpi.runtime.links import Chords
from afm_mpi.runtime.memory import Network, simulate

NAMES = ("height", "mass", "count")


def make_table(rows):
    """Values that float32 cannot hold, with some zeros, and labels."""
    random = np.random.default_rng(rows)
    values = np.round(random.normal(size=(rows, 3)) * [1, 50, 9], 2)
    values[:, 2] = np.round(values[:, 2])
    values[1::4, 1] = 0
    return values + 0.0, np.arange(rows) % 3


def read(*paths, ranks=1, expected=None, scratch=None, **options):
    """Read files whole on simulated ranks, which must all agree."""

    async def program(node):
        async with open_source(node, paths, Columns(**options), scratch, expected) as source:
            rows = source.rows
            return SimpleNamespace(
                source=source,
                values=np.vstack([source.read(0, rows // 2), source.read(rows // 2, rows)]),
                names=source.feature_names,
                labels=source.classes and [(*source.classes, None)[code] for code in source.labels(0, rows)],
                ids=None if source.id_texts is None else source.ids(0, rows),
                weights=source.sample_weights(0, rows).tolist(),
            )

    first, *others = simulate(program, ranks, Chords, Network(seed=ranks, jitter=1e-3))
    for other in others:
        np.testing.assert_array_equal(other.values, first.values, strict=True)
        assert (other.labels, other.ids, other.weights) == (first.labels, first.ids, first.weights)
    return first


def _csv(values, **options):
    return pd.DataFrame(values, columns=NAMES).to_csv(**{"index": False, **options})


def _savetxt(values, **options):
    np.savetxt(text := io.StringIO(), values, **options)
    return text.getvalue()


def _with_line(text, line, place=3):
    lines = text.splitlines(keepends=True)
    return "".join([*lines[:place], line, *lines[place:]])


def _r_table(values):
    rows = (f'"{row + 1}" ' + " ".join(map(str, cells)) for row, cells in enumerate(values))
    return "\n".join([" ".join(f'"{name}"' for name in NAMES), *rows])


TEXT_FORMS = {
    "clean": _csv,
    "no header": lambda v: _csv(v, header=False),
    "tabs": lambda v: _csv(v, sep="\t"),
    "bars": lambda v: _csv(v, sep="|"),
    "spaces": lambda v: _csv(v, sep=" "),
    "spaces, no header": lambda v: _csv(v, sep=" ", header=False),
    "aligned": lambda v: pd.DataFrame(v, columns=NAMES).to_string(index=False),
    "aligned with tabs": lambda v: _csv(v, sep=" ").replace(" ", " \t", 5),
    "savetxt": _savetxt,
    "savetxt header": lambda v: _savetxt(v, delimiter=",", header=",".join(NAMES)),
    "savetxt remark": lambda v: _savetxt(v, header="three plain words", footer="the end"),
    "byte-order mark": lambda v: "\ufeff" + _csv(v),
    "byte-order mark, no header": lambda v: "\ufeff" + _csv(v, header=False),
    "CRLF": lambda v: _csv(v, lineterminator="\r\n"),
    "CR": lambda v: _csv(v, lineterminator="\r"),
    "no last line end": lambda v: _csv(v).rstrip(),
    "semicolons": lambda v: _csv(v, sep=";"),
    "decimal commas": lambda v: _csv(v, sep=";", decimal=","),
    "decimal commas, no header": lambda v: _csv(v, sep=";", decimal=",", header=False),
    "decimal commas, tabs": lambda v: _csv(v, sep="\t", decimal=","),
    "decimal commas, spaces": lambda v: _csv(v, sep=" ", decimal=",", header=False),
    "decimal commas, quoted": lambda v: _csv(v, decimal=","),
    "quoted": lambda v: _csv(v, quoting=1),
    "space after comma": lambda v: _csv(v).replace(",", ", "),
    "space before quote": lambda v: _csv(v, quoting=1).replace(",", ", "),
    "trailing delimiter": lambda v: _csv(v).replace("\n", ",\n"),
    "trailing delimiter, no header": lambda v: _csv(v, header=False).replace("\n", ",\n"),
    "trailing delimiter below header": lambda v: _csv(v).replace("\n", ",\n").replace(",\n", "\n", 1),
    "comments": lambda v: '# made by "hand, 2024\n' + _with_line(_csv(v), "# a, b, c\n#1,2,3\n"),
    "comment after cells": lambda v: _csv(v).rstrip() + " # the last\n",
    "title": lambda v: "Trees of plot 7, 2024\n\n" + _csv(v),
    "title, no header": lambda v: "Trees\n" + _csv(v, header=False),
    "title, spaces": lambda v: "Survey 2024\n" + _csv(v, sep=" "),
    "title as wide as the table": lambda v: "Trees, north, young\n\n" + _csv(v),
    "title of as many words": lambda v: "Three plain words\n" + _csv(v, sep=" "),
    "padded title": lambda v: "Trees;;\n;;\n" + _csv(v, sep=";", decimal=","),
    "padded title, no header": lambda v: "Trees;;\n" + _csv(v, sep=";", header=False),
    "export details": lambda v: "Exported,2024-05-01,\nRows,5,\n,,\n" + _csv(v),
    "sep line": lambda v: "sep=;\n" + _csv(v, sep=";"),
    "empty rows": lambda v: _with_line(_csv(v, sep=";"), ";;\n\n") + ";;\n",
    "short empty rows": lambda v: _with_line(_csv(v, sep=";"), ";\n   \n"),
    "quoted empty row": lambda v: _with_line(_csv(v, quoting=1), '"","",""\n'),
    "pandas index": lambda v: _csv(v, index=True),
    "pandas index, spaces": lambda v: _csv(v, index=True, sep=" "),
    "pandas numbered columns": lambda v: pd.DataFrame(v).to_csv(index=False),
    "pandas numbered columns and index": lambda v: pd.DataFrame(v).to_csv(),
    "R write.csv": lambda v: pd.DataFrame(v, map(str, range(1, len(v) + 1)), NAMES).to_csv(quoting=2),
    "R write.table": _r_table,
}


def _write(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_text(folder, text, name="table.csv"):
    return _write(folder / name, text)


def _labelled(values, labels):
    return pd.DataFrame(values, columns=NAMES).assign(kind=labels)


def _saved(folder, name, save, label="kind"):
    save(folder / name)
    return [folder / name], label and str(label)


def _label_file(folder, labels):
    np.save(folder / "labels.npy", labels)
    return folder / "labels.npy"


def _hdf5(path, values, labels, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("set/x", data=values, **options)
        file["kind"] = labels.astype(str).astype(object)


def idx_bytes(array, code):
    return struct.pack(f">xxBB{array.ndim}I", code, array.ndim, *array.shape) + array.tobytes()


def _lrn(path, values, labels):
    rows = np.column_stack([np.arange(len(values)), values, labels])
    head = f"# trees\n% {len(values)}\n% 5\n% 9\t1\t1\t1\t3\n% Key\t" + "\t".join(NAMES) + "\tkind\n"
    _write(path, head + _savetxt(rows, delimiter="\t", fmt="%.10g"))


def _shards(folder, values, labels):
    """Three formats, with the columns in three orders."""
    frame, cut = _labelled(values, labels), len(values) // 2
    frame[:cut].to_csv(folder / "part-2.csv", index=False)
    frame[cut:-1].iloc[:, ::-1].to_parquet(folder / "part-9.parquet")
    np.save(folder / "part-10.npy", frame[-1:].iloc[:, [1, 3, 0, 2]].to_records(index=False))
    return [folder / "part-*"], "kind"


def _sparse(kind, **options):
    return lambda f, v, y: _saved(
        f, "t.npz", lambda p: scipy.sparse.save_npz(p, kind(v), **options), _label_file(f, y)
    )


# Each writes values and labels into a folder, and returns DATA and the argument of --label.
FORMATS = {
    "csv": lambda f, v, y: _saved(f, "t.csv", lambda p: _labelled(v, y).to_csv(p, index=False)),
    "csv.gz": lambda f, v, y: _saved(f, "t.csv.gz", lambda p: _labelled(v, y).to_csv(p, index=False)),
    "npy": lambda f, v, y: _saved(f, "t.npy", lambda p: np.save(p, np.column_stack([y, v])), "0"),
    "npy by columns": lambda f, v, y: _saved(
        f, "t.npy", lambda p: np.save(p, np.asfortranarray(v)), _label_file(f, y)
    ),
    "npz": lambda f, v, y: _saved(f, "t.npz", lambda p: np.savez(p, kind=y, x=v)),
    "npz compressed": lambda f, v, y: _saved(
        f, "t.npz", lambda p: np.savez_compressed(p, x=np.asfortranarray(v), kind=y)
    ),
    "hdf5": lambda f, v, y: _saved(f, "t.h5", lambda p: _hdf5(p, v, y)),
    "hdf5 chunked": lambda f, v, y: _saved(f, "t.h5", lambda p: _hdf5(p, v, y, chunks=(2, 2))),
    "hdf5 chunks of rows": lambda f, v, y: _saved(f, "t.h5", lambda p: _hdf5(p, v, y, chunks=(2, 3))),
    "hdf5 compressed": lambda f, v, y: _saved(
        f, "t.h5", lambda p: _hdf5(p, v, y, chunks=(2, 1), compression="gzip")
    ),
    "idx.gz": lambda f, v, y: _saved(
        f,
        "t-idx3.gz",
        lambda p: _write(p, gzip.compress(idx_bytes(v.astype(">f8").reshape(-1, 1, 3), 0x0E))),
        _write(f / "t-idx1", idx_bytes(y.astype("u1"), 0x08)),
    ),
    "parquet": lambda f, v, y: _saved(
        f, "t.parquet", lambda p: _labelled(v, y).to_parquet(p, row_group_size=len(v) // 3 + 1)
    ),
    "libsvm": lambda f, v, y: _saved(
        f, "t.svm", lambda p: dump_svmlight_file(v, y, str(p), zero_based=False), None
    ),
    "libsvm from 0": lambda f, v, y: _saved(
        f, "t.txt", lambda p: dump_svmlight_file(v, y, str(p), comment="x"), None
    ),
    "sparse rows": _sparse(scipy.sparse.csr_array),
    "sparse rows, plain": _sparse(scipy.sparse.csr_matrix, compressed=False),
    "sparse columns": _sparse(scipy.sparse.csc_array),
    "lrn": lambda f, v, y: _saved(f, "t.lrn", lambda p: _lrn(p, v, y), None),
    "shards": _shards,
}

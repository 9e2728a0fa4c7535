"""A file that cannot be used gets a message that says why."""

import json
import os

import h5py
import numpy as np
import pytest

from afm_mpi.runtime import __version__
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.hdf5 import create_file, extend_file, open_file


@pytest.fixture
def path(tmp_path):
    with create_file(tmp_path / "file.h5", "map", 2) as file:
        file.create_dataset("weights", (2, 1000), np.float32)[0] = 1
    return tmp_path / "file.h5"


def test_plain_h5py_reads_what_was_written_in_turns(path):
    with extend_file(path) as file:
        file["weights"][1] = 2
    with h5py.File(path) as file:
        assert file["weights"][...].sum() == 3000
        assert (file.attrs["kind"], file.attrs["format_version"]) == ("map", 2)
        assert json.loads(file.attrs["versions"])["afm-mpi"] == __version__


def test_older_versions_open_and_newer_do_not(path):
    open_file(path, "map", 3).close()
    with pytest.raises(InputError, match="format version 2, newer"):
        open_file(path, "map", 1)


def test_another_kind_is_named(path):
    with pytest.raises(InputError, match="is a map file, not a network file"):
        open_file(path, "network", 2)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (os.remove, "No such file"),
        (lambda path: path.write_text("1,2,3"), "not an HDF5 file"),
        (lambda path: os.truncate(path, 3000), "damaged or incomplete"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"kind", b"kine")), "damaged"),
        (lambda path: h5py.File(path, "w").close(), "not a map file"),
    ],
)
def test_the_cause_is_named(path, harm, message):
    harm(path)
    with pytest.raises(InputError, match=message):
        open_file(path, "map", 2)

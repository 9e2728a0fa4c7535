"""Our files in the real Somoclu, and its files here. Not among the default tests.

Needs Somoclu's Python package with its compiled core, and its program `somoclu` on the PATH;
docs/exchange.md says how to get both.

    pytest tests/pictures/check_with_somoclu.py
"""

import json
import subprocess
from functools import partial

import h5py
import numpy as np
import pytest
import somoclu
from launching import ROOT, launch

from afm_mpi.exchange.start import read_start

ROWS, COLUMNS = 7, 11


@pytest.fixture
def samples(tmp_path, monkeypatch):
    """Letter's test set, also as data.txt in the current folder."""
    monkeypatch.chdir(tmp_path)
    table = np.genfromtxt(ROOT / "afm_mpi/data/letter/test.csv", np.float32, delimiter=",", skip_header=1)
    table = table[:, ~np.isnan(table[0])]
    np.savetxt("data.txt", table, "%g")
    return np.ascontiguousarray(table)


@pytest.fixture
def ours(tmp_path):
    return partial(launch, None, "afm-mpi", cwd=tmp_path)


def theirs(*options):
    command = ["somoclu", "--rows", str(ROWS), "--columns", str(COLUMNS), *options, "data.txt", "theirs"]
    subprocess.run(command, check=True, capture_output=True)


@pytest.mark.parametrize(
    "options", [[], ["--lattice", "hexagonal"], ["--metric", "cosine"], ["--scale", "standard"]], ids=str
)
def test_its_package_loads_our_files_and_finds_our_best_units(samples, ours, options):
    ours("train", "data.txt", "--map", f"{ROWS}x{COLUMNS}", "--seed", 0, "-o", "map.h5", *options)
    ours("export", "map.h5", "-o", "ours.wts", *(["--units", "scaled"] if "--scale" in options else []))
    ours("export", "map.h5", "-o", "ours.umx")
    ours("export", "map.h5", "data.txt", "-o", "ours.bm")
    peer = somoclu.Somoclu(COLUMNS, ROWS)
    peer.load_codebook("ours.wts")
    peer.load_umatrix("ours.umx")
    peer.load_bmus("ours.bm")
    with h5py.File("map.h5") as file:
        np.testing.assert_array_equal(peer.umatrix, file["umatrix"])
        scaled = ((samples - file["offset"]) / file["scale"]).astype(np.float32)
    np.testing.assert_array_equal(peer.get_bmus(peer.get_surface_state(scaled)), peer.bmus)

    core = somoclu.Somoclu(COLUMNS, ROWS, initialcodebook=peer.codebook.astype(np.float32))
    core.train(scaled, epochs=0)
    # Its core works in float32, and so may choose the other of two units that float32 cannot tell apart.
    chosen = (peer.codebook[row, column] for column, row in (core.bmus.T, peer.bmus.T.astype(int)))
    np.testing.assert_allclose(*(np.linalg.norm(scaled - units, axis=1) for units in chosen), rtol=2e-7)
    assert (core.bmus != peer.bmus).any(axis=1).sum() <= 5


def test_its_program_starts_from_our_codebook_and_finds_our_best_units(samples, ours):
    ours("train", "data.txt", "--map", f"{ROWS}x{COLUMNS}", "--seed", 0, "-o", "map.h5")
    ours("export", "map.h5", "-o", "ours.wts")
    ours("export", "map.h5", "data.txt", "-o", "ours.bm")
    theirs("-c", "ours.wts", "-e", "1")  # it lists the best units from before the epoch
    with open("ours.bm") as our_file, open("theirs.bm") as their_file:
        assert our_file.readlines() == their_file.readlines()


def test_we_train_on_from_its_codebook(samples, ours):
    theirs("-e", "10")
    start = read_start("theirs.wts").weights
    assert start.shape == (ROWS, COLUMNS, 16)
    ours("train", "data.txt", "--start", "theirs.wts", "--seed", 0, "-o", "map.h5")
    before = np.linalg.norm(samples[:, None, None] - start, axis=-1).min(axis=(1, 2)).mean()
    assert json.loads(ours("evaluate", "map.h5", "data.txt", "--json").stdout)["quantization_error"] < before
    # The map keeps Somoclu's layout: each unit stays nearer to its start than to most other starts.
    gaps = np.linalg.norm(read_start("map.h5").weights.reshape(-1, 1, 16) - start.reshape(-1, 16), axis=-1)
    assert (gaps.diagonal() < np.median(gaps, axis=1)).all()

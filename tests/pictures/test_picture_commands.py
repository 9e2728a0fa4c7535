"""plot, report and export as commands, alone and under mpirun."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sample_maps import addressed_map

from afm_mpi import AFM
from afm_mpi.mapfile import save_map
from afm_mpi.pictures.plots import plot, save_plot
from afm_mpi.pictures.report import write_report


@pytest.fixture
def folder(tmp_path):
    save_map(addressed_map(2, 3), tmp_path / "map.h5")
    (tmp_path / "data.csv").write_text("across,down\n2,1\n1,0\n")
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "name", "beginning"),
    [
        (["plot", "map.h5", "--kind", "planes", "--feature", "across"], "map-planes.png", b"\x89PNG"),
        (["report", "map.h5"], "map.html", b"<!doctype html>"),
        (["export", "map.h5", "data.csv"], "map.bm", b"%2 3\n%2\n0 1 2\n1 0 1\n"),
    ],
)
def test_three_ranks_write_one_file(mpirun, folder, arguments, name, beginning):
    assert json.loads(mpirun(3, "afm-mpi", *arguments, "--json").stdout) == {"output": name}
    assert (folder / name).read_bytes().startswith(beginning)
    assert {path.name for path in folder.iterdir()} == {"map.h5", "data.csv", name}


@pytest.mark.parametrize(
    ("ranks", "arguments", "cause"),
    [
        (2, ["plot", "map.h5", "--kind", "history"], "no training history"),
        (None, ["plot", "map.h5", "-o", "map.h5", "--overwrite"], "must end in .png"),
        (None, ["report", "data.csv"], "not an HDF5 file"),
        (None, ["export", "map.h5", "-o", "data.csv"], "--overwrite"),
    ],
)
def test_a_refusal_is_one_message_and_changes_nothing(mpirun, folder, ranks, arguments, cause):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = mpirun(ranks, "afm-mpi", *arguments, status=2)
    assert result.stderr.count(cause) == 1 and "Traceback" not in result.stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_characters_that_no_font_has_get_one_line(mpirun, tmp_path):
    save_map(replace(addressed_map(2, 3), classes=("\U00012000", "\U00012001")), tmp_path / "map.h5")
    (line,) = mpirun(None, "afm-mpi", "plot", "map.h5").stderr.splitlines()
    assert "install a font" in line


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize(
    "settings",
    [{"shape": (11, 7)}, {"shape": (1, 1), "samples": 1}, {"shape": (1, 5), "lattice": "hexagonal"}],
)
def test_the_history_of_a_real_run_is_drawn(tmp_path, settings):
    som = AFM(random_state=0, **settings).fit(np.random.default_rng(0).normal(size=(200, 3))).map_
    figure = plot(som, "history")
    samples, errors = figure.axes[0].lines[0].get_data()
    np.testing.assert_array_equal(errors, som.history["quantization_error"])
    assert samples[-1] == figure.axes[2].lines[0].get_xdata()[-1] == som.trained_samples
    save_plot(figure, tmp_path / "history.pdf")
    assert (tmp_path / "history.pdf").read_bytes().startswith(b"%PDF")
    write_report(replace(som, hits=None), tmp_path / "page.html")
    assert "<dt>seed</dt><dd>0</dd>" in (tmp_path / "page.html").read_text(encoding="utf-8")

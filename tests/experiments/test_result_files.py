"""The store of runs, and the data sets' folder."""

import gzip
import hashlib
from pathlib import Path

import click
import h5py
import numpy as np
import pytest
from click.testing import CliRunner

from analysis.runs import read_runs
from jobs import catalogue, datasets
from jobs.results import Study


def square(number):
    return {"square": number**2, "steps": np.arange(number + 1)}


def test_finished_runs_are_skipped_unless_asked_again(tmp_path):
    done = []
    for again in (False, False, True):
        Study(tmp_path, again=again).run(
            "run", lambda number: done.append(number) or square(number), number=3
        )
    assert done == [3, 3]
    (run,) = read_runs(tmp_path / "quick", "run").itertuples()
    assert (run.number, run.square, list(run.steps)) == (3, 9, [0, 1, 2, 3])
    assert "numba" in run.packages


def test_tasks_of_an_array_do_each_run_once(tmp_path):
    done = []
    for task in (2, 0, 1):
        study = Study(tmp_path, task=task, tasks=3, again=True)
        for number in range(7):
            study.run("run", lambda number: done.append(number) or {}, number=number)
    assert done == [2, 5, 0, 3, 6, 1, 4]


def test_a_run_that_fails_is_not_finished(tmp_path):
    with pytest.raises(TypeError):
        Study(tmp_path).run("run", lambda: {"unstorable": object()})
    assert read_runs(tmp_path / "quick", "run").empty


def test_parameters_that_read_alike_do_not_share_a_file(tmp_path):
    for name in ("a/b", "a b", "../a-b"):
        Study(tmp_path).run("run", lambda name: {}, name=name)
    assert len(read_runs(tmp_path / "quick", "run")) == 3


def test_the_first_format_opens_and_a_newer_one_is_refused(tmp_path):
    assert list(read_runs(Path(__file__).parent.parent / "fixtures", "results-v1").square) == [9]
    Study(tmp_path).run("run", square, number=1)
    with h5py.File(next(tmp_path.rglob("*.h5")), "r+") as file:
        file.attrs["format_version"] += 1
    with pytest.raises(click.UsageError, match="format version"):
        read_runs(tmp_path / "quick", "run")


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A mirror of a three-image MNIST."""
    (tmp_path / "mirror/mnist").mkdir(parents=True)
    for part, values in ("train", [0, 51]), ("t10k", [255]):
        images, labels = bytes(16) + bytes(np.repeat(values, 784).tolist()), bytes(8) + bytes(values)
        for kind, contents in ("images-idx3", images), ("labels-idx1", labels):
            name = f"mnist/{part}-{kind}-ubyte.gz"
            (tmp_path / "mirror" / name).write_bytes(gzip.compress(contents))
            monkeypatch.setitem(catalogue.CHECKSUMS, name, hashlib.sha256(contents).hexdigest())
    return tmp_path / "mirror"


def download(mirror, *names):
    return CliRunner().invoke(
        datasets.main, [str(mirror.parent / "sets"), *names, "--mirror", mirror.as_uri()]
    )


def test_a_set_is_downloaded_once(mirror):
    assert download(mirror, "mnist").exit_code == 0
    data = datasets.Datasets(mirror.parent / "sets")
    assert data.load("mnist", "train")[:, 0] == pytest.approx([0, 0.2])
    assert list(data.load("mnist", "test-labels")) == [255]
    for path in mirror.rglob("*.gz"):
        path.unlink()
    assert download(mirror, "mnist").exit_code == 0


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda path: path.write_bytes(gzip.compress(b"other")), "checksum"),
        (lambda path: path.write_bytes(path.read_bytes()[:20]), "cannot read"),
        (Path.unlink, "cannot read"),
    ],
)
def test_a_bad_download_is_named_and_not_kept(mirror, damage, complaint):
    damage(mirror / "mnist/train-images-idx3-ubyte.gz")
    result = download(mirror, "mnist")
    assert result.exit_code == 2
    assert complaint in result.output and "train-images" in result.output
    assert not (mirror.parent / "sets").exists()


def test_a_missing_set_names_the_command_that_makes_it(tmp_path):
    with pytest.raises(click.UsageError, match=r"python -m jobs\.datasets"):
        datasets.Datasets(tmp_path).path("letter", "train")

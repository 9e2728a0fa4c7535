"""docs/tutorial.md is run from top to bottom, as a reader would run it."""

import csv
import re
import shlex
import sys

import h5py
import numpy as np
from launching import ROOT
from sklearn.datasets import load_wine

PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")


def outline(text):
    """Output without its figures, which follow the training recipe."""
    return re.sub(r"-?\d[\d.e-]*", "#", text).split()


def test_the_tutorial_works_and_what_it_says_is_so(mpirun, tmp_path):
    printed = {}
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL):
        if language == "python":
            last = mpirun(None, sys.executable, "-c", block).stdout
        elif language == "sh":
            for line in block.replace("\\\n", " ").splitlines():
                words = shlex.split(line)
                ranks, words = (int(words[2]), words[3:]) if words[0] == "mpirun" else (None, words)
                last = printed[words[1], words[2]] = mpirun(ranks, *words).stdout
                assert "-o" not in words or (tmp_path / words[-1]).stat().st_size
        elif language == "csv":
            assert outline((tmp_path / words[-1]).read_text())[:3] == outline(block)
        else:
            assert outline(last) == outline(block)

    assert float(re.search(r"accuracy +(\S+)", printed["evaluate", "wine.h5"])[1]) > 0.85
    with h5py.File(tmp_path / "wine.h5") as file:
        weights, labels, clusters = (file[name][...] for name in ("weights", "labels", "clusters"))
    assert sum(np.bincount(labels[clusters == cluster]).max() for cluster in range(3)) > 0.8 * labels.size
    wine = load_wine()
    means = dict(
        zip(wine.feature_names, np.transpose([weights[labels == n].mean(0) for n in range(3)]), strict=True)
    )
    assert means["proline"].argmax() == 0 and means["flavanoids"].argmin() == 2
    assert means["alcohol"].argmin() == means["color_intensity"].argmin() == 1
    with open(tmp_path / "filled.csv") as file:
        alcohol = np.array([float(row["alcohol"]) for row in csv.DictReader(file)])
    assert np.abs(alcohol - wine.data[::4, 0])[::2].mean() < 0.7


def test_its_pictures_and_links_exist():
    for target in re.findall(r"\]\((.*?)\)", PAGE):
        assert (ROOT / "docs" / target).exists(), target

"""What the report's file holds. check_in_chromium.py tries the page itself."""

import base64
import hashlib
import json
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from sample_maps import AWKWARD, addressed_map, awkward_map, wavy_map

from afm_mpi.pictures import report
from afm_mpi.runtime.errors import InputError


class Page(HTMLParser):
    """A report, taken apart."""

    def __init__(self, som, folder, **options):
        super().__init__()
        self.elements = []
        report.write_report(som, folder / "page.html", **options)
        self.feed((folder / "page.html").read_text(encoding="utf-8"))
        self.description = json.loads(self.find(id="description")[0]["text"])

    def handle_starttag(self, tag, attributes):
        self.elements.append({"tag": tag, "text": "", **dict(attributes)})

    def handle_data(self, data):
        if self.elements and data != "\n":
            self.elements[-1]["text"] += data

    def find(self, **wanted):
        return [each for each in self.elements if all(each.get(key) == wanted[key] for key in wanted)]

    def values(self, layer):
        stored = base64.b64decode(self.find(id=f"array-{layer['array']}")[0]["text"])
        values = layer["origin"] + layer["step"] * np.frombuffer(stored, "<f4").astype(float)
        return values.reshape(self.description["rows"], self.description["columns"])


def test_row_1_column_2_holds_its_own_values(tmp_path):
    page = Page(addressed_map(2, 3), tmp_path)
    assert [page.values(layer)[1, 2] for layer in page.description["features"]] == [1, 2]
    facts = {layer["fact"]: page.values(layer)[1, 2] for layer in page.description["layers"]}
    assert facts == {"U-matrix": 1.5, "Hits": 7, "Label": 1, "Cluster": 1}
    assert page.description["layers"][2]["names"] == ["elsewhere", "here"]


def test_users_text_stays_text_and_the_page_loads_nothing(tmp_path):
    page = Page(awkward_map(), tmp_path, title=AWKWARD[0] + "$arrays")
    assert page.find(tag="h1")[0]["text"].strip() == AWKWARD[0] + "$arrays"
    assert tuple(layer["title"] for layer in page.description["features"]) == AWKWARD
    assert tuple(page.description["layers"][2]["names"]) == AWKWARD
    (script,) = page.find(tag="script", type=None)
    assert "innerHTML" not in script["text"]
    policy = page.find(**{"http-equiv": "Content-Security-Policy"})[0]["content"]
    assert "default-src 'none'" in policy
    assert base64.b64encode(hashlib.sha256(script["text"].encode()).digest()).decode() in policy
    assert not [each for each in page.elements if "src" in each or "href" in each]


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e9, 1), (-1e9, 1), (0, 1e-200), (0, 1e200), (3, 0)])
def test_weights_keep_their_digits_and_their_differences(tmp_path, offset, scale):
    pattern = np.random.default_rng(0).standard_cauchy((11, 7, 2)) ** 3
    weights = offset + scale * pattern / np.abs(pattern).max()
    page = Page(replace(addressed_map(11, 7), weights=weights), tmp_path)
    shown = np.stack([page.values(layer) for layer in page.description["features"]], axis=-1)
    np.testing.assert_allclose(shown, weights, rtol=1e-6)
    np.testing.assert_allclose(shown - offset, weights - offset, atol=1e-6 * scale)


def test_past_the_limit_the_features_that_vary_most_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "MOST_WEIGHTS", 2 * 30)
    som = wavy_map(5, 6, 10)
    som.weights[..., [3, 8]] *= 100
    page = Page(som, tmp_path)
    assert [layer["title"] for layer in page.description["features"]] == ["wave 3", "wave 8"]
    assert any("2 of 10 features, those that vary most" in span["text"] for span in page.find(tag="span"))
    with pytest.raises(InputError, match="at most 2 features"):
        Page(som, tmp_path, features=[0, 1, 2])

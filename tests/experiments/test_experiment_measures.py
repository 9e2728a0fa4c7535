"""The arithmetic behind the published figures, against cases worked by hand."""

import numpy as np
import pandas as pd
import pytest

from analysis.benchmark import error_at, shortfalls
from analysis.cascades import density, power_law_exponent, top_mean
from jobs.judge import judge
from jobs.paper_afm import topple
from jobs.peers import Schedule


def test_judge_on_a_flat_map_and_a_twisted_one():
    weights = np.stack(np.mgrid[:3, :4], axis=-1).astype(float)
    samples = weights.reshape(-1, 2) + np.array([0.0, 0.25])
    samples[3::4, 1] -= 0.5
    flat = {"quantization_error": 0.25, "topographic_error": 0, "topographic_error_8": 0, "order": 1}
    assert judge(weights, samples) == pytest.approx(flat, abs=0.05)
    # With columns in the order 0, 2, 1, 3, only the samples between columns 1 and 2 keep adjacent units.
    assert judge(weights[:, [0, 2, 1, 3]], samples)["topographic_error_8"] == 0.75


def test_peers_reach_the_final_sigma_in_the_last_epoch():
    schedule = Schedule(side=32, epochs=5)
    aim = schedule.sigma(schedule.epochs)
    assert [8 * (aim / 8) ** (epoch / 5) for epoch in range(5)] == pytest.approx([8, 4, 2, 1, 0.5])


def test_equal_quality_has_three_margins():
    names = ["quantization_error", "topographic_error_8", "order"]
    peer = pd.Series([10, 0.2, 0.5], names)
    assert shortfalls(pd.Series([10.04, 0.219, 0.41], names), peer) == []
    assert shortfalls(pd.Series([10.06, 0.221, 0.39], names), peer) == ["Q", "T8", "order"]


def test_error_at_a_smoothness_is_never_extrapolated():
    curve = pd.DataFrame({"topographic_error_8": [0.3, 0.1], "quantization_error": [4.0, 5.0]})
    assert error_at(curve, 0.2) == pytest.approx(4.5)
    assert error_at(curve, 0.9) == 4.0
    assert np.isnan(error_at(curve, 0.05))


def test_the_top_thousandth_from_a_histogram():
    sizes = np.random.default_rng(0).geometric(0.1, 20_000)
    edges = np.arange(sizes.max() + 2)
    assert top_mean(np.bincount(sizes)[None], edges) == pytest.approx([np.sort(sizes)[-20:].mean()])


def test_a_power_law_is_recovered_from_growing_bins():
    edges = np.unique(np.round(2 ** np.arange(0, 12, 1 / 8)))
    counts, _ = np.histogram(np.random.default_rng(0).zipf(1.5, 200_000), edges)
    assert power_law_exponent(*density(counts, edges), units=2000) == pytest.approx(1.5, abs=0.02)


def test_the_plain_sandpile_topples_as_often_as_theory_says():
    # Dhar: the mean number of topplings is the mean row sum of the inverse of the toppling matrix.
    line = 2 * np.eye(6) - np.eye(6, k=1) - np.eye(6, k=-1)
    expected = np.linalg.inv(np.kron(line, np.eye(6)) + np.kron(np.eye(6), line)).sum() / 36
    assert topple(6, 20_000, seed=0)["avalanches"].mean() == pytest.approx(expected, rel=0.02)

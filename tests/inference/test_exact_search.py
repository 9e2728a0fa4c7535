"""The pruned search gives what a float64 search of every unit gives."""

import gc
from dataclasses import replace

import numpy as np
import plain_inference as reference
import pytest
from plain_inference import bare, sheet, with_gaps

from afm_mpi.data.source import from_memory
from afm_mpi.inference import plain, search, tree
from afm_mpi.inference.search import Searcher
from afm_mpi.mapfile import open_map, save_map
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.memory import run_alone
from afm_mpi.space import Space


def find(som, samples, count=2, shares=1):
    return run_alone(lambda node: Searcher(som, shares).search(node, samples, count))


def assert_exact(som, samples, count=2, shares=1):
    found, distances = find(som, samples, count, shares), reference.distances(som, samples)
    expected = np.argsort(distances, axis=1, kind="stable")[:, :count]
    np.testing.assert_array_equal(found.units, expected)
    np.testing.assert_allclose(found.distances, np.take_along_axis(distances, expected, 1), rtol=1e-12)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(
    ("shape", "features"),
    [
        ((1, 1), 1),
        ((1, 5), 2),
        ((2, 3), 2),
        ((11, 7), 3),
        ((7, 11), 17),
        ((70, 1), 4),
        ((45, 2), 5),
        ((2, 90), 33),
        ((34, 34), 100),
        ((70, 66), 300),
    ],
)
def test_any_shape(shape, features, gaps):
    weights, samples = sheet(shape, features, samples=75)
    assert_exact(bare(weights), with_gaps(samples) if gaps else samples, count=3)


def test_wide_maps_are_projected_in_stages():
    assert len(Searcher(bare(sheet((70, 66), 300)[0])).frame.layout.edges) > 3


@pytest.mark.parametrize("gaps", [False, True])
def test_a_deep_tree_and_many_chunks(monkeypatch, gaps):
    monkeypatch.setattr(tree, "_MOST_TOPS", 2)
    monkeypatch.setattr(tree, "_CHUNK", 50)
    weights, samples = sheet((130, 97), 6)
    assert_exact(bare(weights), with_gaps(samples) if gaps else samples)


@pytest.mark.parametrize("seed", range(12))
def test_disordered_maps_with_heavy_tails(seed):
    random = np.random.default_rng(seed)
    rows, columns, features = random.integers(1, [40, 40, 130])
    spread = 10.0 ** random.uniform(-2, 2, features)
    values = random.standard_t(random.choice([1, 3, 30]), (rows * columns + 60, features)) * spread
    values = values.astype(random.choice([np.float32, np.float64]))
    assert_exact(bare(values[60:].reshape(rows, columns, features)), values[:60], count=8)


@pytest.mark.parametrize("features", [2, 96])
def test_ties_go_to_the_lowest_unit(features):
    random = np.random.default_rng(0)
    mixing = random.integers(-2, 3, (3, features))
    weights, samples = (random.integers(0, 4, (*shape, 3)) @ mixing for shape in [(30, 25), (150,)])
    assert_exact(bare(weights.astype(np.float32)), samples.astype(np.float32), count=4)


@pytest.mark.parametrize("features", [3, 96])
@pytest.mark.parametrize("gaps", [False, True])
def test_differences_far_below_float32_precision(features, gaps):
    weights, samples = sheet((20, 20), features, dtype=np.float64, noise=1e-9)
    twins = weights[:, :, None] + 1e-9 * np.random.default_rng(0).normal(size=(20, 20, 3, features))
    samples[:100] = weights.reshape(-1, features)[::4]
    assert_exact(bare(twins.reshape(20, 60, features)), with_gaps(samples) if gaps else samples)


@pytest.mark.parametrize("features", [3, 96])
@pytest.mark.parametrize("power", [-800, -100, 100, 800])
def test_tiny_and_huge_scales(features, power):
    weights, samples = sheet((20, 20), features, dtype=np.float64)
    usual, scaled = find(bare(weights), samples), find(bare(weights * 2.0**power), samples * 2.0**power)
    np.testing.assert_array_equal(scaled.units, usual.units)
    np.testing.assert_array_equal(scaled.distances, usual.distances * 2.0**power)


@pytest.mark.parametrize("features", [3, 96])
def test_huge_offsets_and_outliers(features):
    weights, samples = sheet((40, 40), features, dtype=np.float64)
    assert_exact(bare(weights + 1e12), samples + 1e12)
    weights[20:] += 1e7
    samples[::2] += 1e7
    assert_exact(bare(weights), samples)
    weights, samples = sheet((40, 40), features, dtype=np.float64)
    samples[0], weights[3, 3], weights[30, 1] = 0.9e60, 1e60, -1e60
    assert_exact(bare(weights), samples, count=1)


def test_a_sample_beyond_the_range_of_float32():
    som = bare(np.array([[[0.0], [1.0], [1e-3]]]))
    assert find(som, np.array([[1e14], [-1e100]]), 1).distances[:, 0].tolist() == [1e14 - 1, 1e100]


def test_float64_samples_on_a_float32_map():
    weights, samples = sheet((20, 20), 5)
    assert_exact(bare(weights), samples.astype(np.float64) + 1e-10)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("features", [4, 96])
def test_scaled_features(metric, features):
    weights, samples = sheet((20, 20), features, dtype=np.float64)
    scale = 10.0 ** np.linspace(-6, 6, features)
    som = bare(weights * scale + 3 * scale, Space(metric, 3 * scale, scale))
    assert_exact(som, samples * scale + 3 * scale)


def test_the_metric_decides():
    weights, sample = np.array([[[10.0, 0], [1, 1]]]), from_memory([[1.0, 0]])
    assert plain.best_units(bare(weights, Space.plain(2, "cosine")), sample).units == [0]
    assert plain.best_units(bare(weights), sample).units == [1]
    with pytest.raises(InputError, match="cosine"):
        plain.best_units(bare(weights, Space.plain(2, "cosine")), from_memory([[1.0, np.nan]]))


def test_a_row_with_no_values_has_no_unit():
    units, distances = plain.best_units(bare([[[0, 0], [3, 4]]]), from_memory([[np.nan] * 2, [np.nan, 5]]))
    assert units.tolist() == [-1, 1]
    np.testing.assert_array_equal(distances, [np.nan, 1])


def test_a_wrong_feature_count_is_named():
    for function in (plain.best_units, plain.all_distances, plain.imputed, plain.measures):
        with pytest.raises(InputError, match="has 3 features, but the map has 2"):
            function(bare([[[0, 0]]]), from_memory([[1.0, 2, 3]]))


@pytest.mark.parametrize(("shape", "shares"), [((100, 30), 5), ((40, 30), 40), ((3, 500), 50)])
def test_a_map_read_in_slabs(monkeypatch, tmp_path, shape, shares):
    monkeypatch.setattr(search, "SPARE_BYTES", 0)
    weights, samples = sheet(shape, 64, samples=60)
    weights[-1] = weights[0]
    samples[:30] = with_gaps(samples[:30])
    save_map(bare(weights), tmp_path / "map.h5")
    with open_map(tmp_path / "map.h5") as som:
        sizes = [slab.points.nbytes for slab in Searcher(som, shares).slabs()]
        assert sum(sizes) == weights.nbytes and max(sizes) <= weights.nbytes / shares
        assert_exact(som, samples, shares=shares)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_all_distances(metric):
    weights, samples = sheet((50, 45), 7, dtype=np.float64)
    samples[:20] = weights[0, :20] + 1e-7
    samples = samples if metric == "cosine" else with_gaps(samples)
    som = bare(weights + 1e6, Space(metric, np.full(7, 1e6), np.arange(1.0, 8)))
    found = plain.all_distances(som, from_memory(samples + 1e6))
    np.testing.assert_allclose(found, reference.distances(som, samples + 1e6), rtol=1e-10)


def test_the_index_is_built_once_and_dies_with_its_map(monkeypatch):
    weights, samples = sheet((9, 9), 3)
    som, source = bare(weights), from_memory(samples[:1])
    first = plain.best_units(som, source)
    with monkeypatch.context() as patch:
        patch.delattr(tree.Tree, "_grow")
        assert plain.best_units(som, source).units == first.units
    assert plain.best_units(replace(som, weights=weights[::-1, ::-1]), source).units == 80 - first.units
    gc.collect()
    before = len(plain._searchers)
    del som
    assert len(plain._searchers) == before - 1

"""Hits, labels, U-matrix, clusters and unusualness, on any number of ranks."""

import numpy as np
import plain_inference as reference
import pytest
from plain_inference import bare, described, sheet, with_gaps

from afm_mpi.data.source import from_memory
from afm_mpi.exchange.start import read_start
from afm_mpi.inference import labelling, plain, search, umatrix
from afm_mpi.inference.finish import finish_in_memory, finish_to_file
from afm_mpi.inference.tally import Tally
from afm_mpi.runtime.links import Chords
from afm_mpi.runtime.memory import Network, run_alone, simulate
from afm_mpi.space import Space
from afm_mpi.trained import Trained


def names(som):
    return [som.classes[code] for code in som.labels.ravel()]


def line(*values, **settings):
    return bare(np.array(values, float).reshape(1, -1, 1), **settings)


def column(*values):
    return np.array(values, float)[:, None]


def test_hits_count_the_rows_that_have_values_and_weight():
    source = from_memory(column(0, 0.1, 1, np.nan, 2), sample_weight=[1, 5, 0, 1, 0.5])
    assert described(line(0, 1, 2), source).hits.tolist() == [[2, 0, 1]]


def test_the_vote_counts_sample_weights():
    samples, labels = column(0, 0.1, 0.2, 9), list("aabc")
    assert names(described(line(0, 9), from_memory(samples, labels))) == ["a", "c"]
    assert names(described(line(0, 9), from_memory(samples, labels, [1, 1, 3, 1]))) == ["b", "c"]


@pytest.mark.parametrize("labels", ["ab", "ba"])
def test_a_tied_vote_goes_to_the_nearer_samples(labels):
    assert names(described(line(0), from_memory(column(0.4, 0.1), list(labels)))) == [labels[1]]


def test_near_misses_settle_a_thin_vote_but_far_ones_do_not():
    labels = ["a"] * 50 + ["b"]
    assert names(described(line(0, 1), from_memory(column(*[0.48] * 50, 1), labels))) == ["a", "a"]
    assert names(described(line(0, 1), from_memory(column(*[0.3] * 50, 1), labels))) == ["a", "b"]


def test_a_unit_without_votes_takes_the_label_that_is_near():
    som = described(line(0, 1, 2, 3, 9, 10), from_memory(column(0, 10, 2), ["a", "b", ""]))
    assert names(som) == list("aaaabb")


@pytest.mark.parametrize("rule", ["vote", "nearest"])
def test_no_usable_label_gives_a_map_without_labels(rule):
    som = described(line(0, 1, labelling=rule), from_memory(column(0, np.nan), ["", "a"]))
    assert som.labels is None and som.classes is None


@pytest.mark.parametrize(("features", "sorted_from"), [(3, 1000), (100, 1000), (3, 0)])
def test_labels_by_nearest_sample(monkeypatch, features, sorted_from):
    monkeypatch.setattr(labelling, "_SORTED_FROM", sorted_from)
    monkeypatch.setattr(search, "_MOST_BLOCK_ROWS", 70)
    weights, samples = sheet((15, 17), features)
    samples[100:] = samples[:100]
    som = bare(weights, preset="paper")
    found = described(som, from_memory(samples, np.arange(200))).labels
    np.testing.assert_array_equal(found.ravel(), reference.distances(som, samples).argmin(axis=0))


def test_a_sample_with_gaps_is_not_nearest_to_every_unit():
    som = bare([[[0, 0], [1, 9]]], labelling="nearest")
    assert names(described(som, from_memory([[0.1, np.nan], [1, 8]], ["a", "b"]))) == ["a", "b"]


@pytest.mark.parametrize("toroidal", [False, True])
@pytest.mark.parametrize("hexagonal", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (2, 2), (11, 7), (7, 11), (6, 1), (8, 5)])
def test_umatrix(monkeypatch, shape, hexagonal, toroidal):
    monkeypatch.setattr(umatrix, "BLOCK_BYTES", 8000)
    toroidal = toroidal and not (hexagonal and shape[0] % 2)
    som = bare(sheet(shape, 3)[0], Space("euclidean", np.zeros(3), np.arange(1.0, 4)), hexagonal, toroidal)
    between = reference.distances(som, som.weights.reshape(-1, 3))
    units = np.arange(som.lattice.units)
    near = som.lattice.adjacent(units[:, None], units) & (units[:, None] != units)
    expected = (between * near).sum(axis=1) / np.maximum(near.sum(axis=1), 1)
    np.testing.assert_allclose(plain.umatrix(som).ravel(), expected, rtol=1e-12)


@pytest.mark.parametrize("offset", [0, 1e12])
def test_clusters_are_the_groups_in_the_data_by_falling_size(offset):
    random = np.random.default_rng(0)
    groups = np.repeat([1, 0, 2], [3000, 6000, 1000]).reshape(100, 100)
    weights = 20 * np.eye(3)[groups] + random.normal(size=(100, 100, 3)) + offset
    som = described(bare(weights, clusters=3), from_memory(weights.reshape(-1, 3)))
    np.testing.assert_array_equal(som.clusters, groups)


def test_more_clusters_than_distinct_units():
    assert described(line(1, 1, 1, clusters=3), from_memory(column(1))).clusters.tolist() == [[0, 0, 0]]


def test_unusualness_is_the_share_of_nearer_training_samples():
    som = described(line(0), from_memory(column(*np.linspace(0, 1e-30, 5001))))
    scores = som.unusualness(np.array([0, 0.25e-30, 0.9e-30, 1e-30, 1.1e-30, np.nan]))
    np.testing.assert_allclose(scores, [0, 0.25, 0.9, 0.999, 1, np.nan], atol=0.0021)
    assert scores[3] < scores[4]


def test_missing_values_do_not_make_a_sample_look_usual():
    samples = np.random.default_rng(0).normal(size=(2000, 40))
    som = described(bare(np.zeros((1, 1, 40))), from_memory(with_gaps(samples, 0.1)))
    for share in (0, 0.5):
        assert plain.unusualness(som, from_memory(with_gaps(samples, share))).mean() == pytest.approx(
            0.5, abs=0.03
        )


def test_a_long_tally_keeps_only_its_keys():
    tally = Tally()
    for _ in range(9):
        tally.add(np.arange(100_000) % 3, np.ones(100_000))
    assert sum(len(keys) for keys, _ in tally._parts) < 400_000
    keys, sums = run_alone(tally.total)
    assert keys.tolist() == [0, 1, 2] and sums.tolist() == [300_006, 299_997, 299_997]


@pytest.mark.parametrize("rule", ["vote", "nearest"])
@pytest.mark.parametrize(("ranks", "shape", "rows"), [(1, (9, 7), 90), (3, (40, 9), 400), (7, (2, 2), 5)])
def test_any_rank_count_writes_the_same_map(monkeypatch, tmp_path, rule, ranks, shape, rows):
    monkeypatch.setattr(search, "SPARE_BYTES", 0)
    weights, samples = sheet(shape, 5, samples=rows)
    source = from_memory(with_gaps(samples), np.arange(rows) % 4)
    whole = bare(weights, labelling=rule, clusters=2)
    expected = described(whole, source)

    async def program(node):
        first, last = search.own_range(node, whole.lattice.units)
        strip = weights.reshape(-1, 5)[first:last]
        history = {"samples": np.arange(3)}
        trained = Trained(whole.settings, whole.lattice, whole.space, first, strip, history, 7, 0.5)
        await finish_to_file(node, trained, source, tmp_path / "map.h5")
        return await finish_in_memory(node, trained, source)

    in_memory = simulate(program, ranks, Chords, Network(jitter=1e-3, rendezvous=True))
    for som in [read_start(tmp_path / "map.h5"), *in_memory]:
        for name in ("weights", "hits", "labels", "umatrix", "clusters", "distance_quantiles"):
            np.testing.assert_array_equal(getattr(som, name), getattr(expected, name), name)
        assert som.trained_samples == 7 and som.history["samples"].tolist() == [0, 1, 2]

"""The measures, against their definitions."""

import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import plain_inference as reference
import pytest
from plain_inference import bare, described, sheet, with_gaps
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn import metrics

import afm_mpi
from afm_mpi.data.source import from_memory
from afm_mpi.inference import plain
from afm_mpi.inference.measures import measure
from afm_mpi.inference.search import Searcher
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.links import Chords
from afm_mpi.runtime.memory import simulate


def test_one_unit_and_one_sample():
    found = plain.measures(bare([[[0, 0]]]), from_memory([[3.0, 4]]))
    assert (found["quantization_error"], found["topographic_error"], found["order"]) == (5, 0, None)


@pytest.mark.parametrize("hexagonal", [False, True])
@pytest.mark.parametrize(
    ("shape", "toroidal"), [((11, 7), False), ((7, 11), False), ((1, 5), False), ((6, 5), True)]
)
def test_the_definitions(shape, toroidal, hexagonal):
    weights, samples = sheet(shape, 4, noise=0.5)
    som = bare(weights, None, hexagonal, toroidal)
    best, second = reference.best(som, samples, 2).T
    near = som.lattice.neighbours()[best] == second[:, None]
    steps = np.abs(np.subtract(np.divmod(best, shape[1]), np.divmod(second, shape[1]))).T
    steps = np.minimum(steps, shape - steps) if toroidal else steps
    first, other = np.triu_indices(len(samples), 1)
    expected = {
        "samples": 200,
        "quantization_error": reference.distances(som, samples).min(axis=1).mean(),
        "topographic_error": 1 - near.any(axis=1).mean(),
        "topographic_error_8": 1 - (near.any(axis=1) if hexagonal else steps.max(axis=1) == 1).mean(),
        "order": np.corrcoef(pdist(samples), som.lattice.separation(best[first], best[other]))[0, 1],
    }
    assert plain.measures(som, from_memory(samples)) == pytest.approx(expected)


def test_order_from_a_draw_of_pairs_and_with_gaps():
    weights = np.indices((30, 30)).transpose(1, 2, 0).repeat(10, axis=2).astype(float)
    samples = weights.reshape(-1, 20)
    assert plain.measures(bare(weights), from_memory(samples))["order"] == pytest.approx(1)
    assert 0.98 < plain.measures(bare(weights), from_memory(with_gaps(samples)))["order"] < 1


def test_class_scores_match_classes_by_name():
    random = np.random.default_rng(0)
    weights, samples = sheet((6, 6), 3)
    som = replace(bare(weights), classes=tuple("abcz"), labels=random.integers(0, 3, (6, 6), np.int32))
    actual, shares = random.choice(["b", "c", "d", ""], 200), random.random(200)
    found = plain.measures(som, from_memory(samples, actual, shares))
    predicted = np.array(som.classes)[som.labels.ravel()[reference.best(som, samples)[:, 0]]]
    actual, predicted, shares = (values[actual != ""] for values in (actual, predicted, shares))
    precision, recall, *_ = metrics.precision_recall_fscore_support(
        actual, predicted, average="macro", sample_weight=shares, zero_division=0
    )
    accuracy = metrics.accuracy_score(actual, predicted, sample_weight=shares)
    assert [found["accuracy"], found["precision"], found["recall"]] == pytest.approx(
        [accuracy, precision, recall]
    )


def test_rows_with_no_values_are_left_out():
    som = bare([[[0, 0], [9, 9]]])
    found = plain.measures(som, from_memory([[3.0, 4], [np.nan, np.nan]]))
    assert (found["samples"], found["quantization_error"]) == (1, 5)
    with pytest.raises(InputError, match="no row with a value"):
        plain.measures(som, from_memory([[np.nan, np.nan]]))


@pytest.mark.parametrize(("ranks", "rows"), [(3, 9000), (7, 5)])
def test_the_rank_count_changes_nothing(ranks, rows):
    weights, samples = sheet((9, 8), 4, samples=rows)
    source = from_memory(samples, samples[:, 0] > 0)
    som = described(bare(weights), source)
    for found in simulate(lambda node: measure(node, Searcher(som), source), ranks, Chords):
        assert found == pytest.approx(plain.measures(som, source), rel=1e-13)


def test_scoring_holds_neither_all_distances_nor_dense_sparse_input():
    som = bare(sheet((50, 50), 2000)[0])
    source = from_memory(sparse.eye(30_000, 2000, dtype=np.float32) + 0)
    plain.best_units(som, from_memory(np.ones((1, 2000), np.float32)))
    tracemalloc.start()
    plain.best_units(som, source)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6 < 4 * 30_000 * 2000


def test_imputation_beats_column_means_and_keeps_what_is_there():
    weights, samples = sheet((40, 40), 12)
    gappy = with_gaps(samples)
    gappy[0] = np.nan
    som = described(bare(weights), from_memory(gappy))
    filled, missing = plain.imputed(som, from_memory(gappy)), np.isnan(gappy)
    np.testing.assert_array_equal(filled[~missing], samples[~missing])
    np.testing.assert_allclose(filled[0], np.average(weights.reshape(-1, 12), 0, som.hits.ravel()), atol=1e-6)
    by_means = np.broadcast_to(np.nanmean(gappy, axis=0), samples.shape)
    assert np.std((filled - samples)[missing]) < 0.4 * np.std((by_means - samples)[missing])


def test_imputation_of_the_letter_set():
    samples = np.loadtxt(
        Path(afm_mpi.__file__).parent / "data/letter/test.csv",
        delimiter=",",
        skiprows=1,
        usecols=range(1, 17),
    )
    gappy = with_gaps(samples)
    filled, missing = afm_mpi.AFM(random_state=0).fit(gappy).impute(gappy), np.isnan(gappy)
    errors = [
        np.sqrt(np.mean((guess - samples)[missing] ** 2)) for guess in (filled, np.nanmean(gappy, axis=0))
    ]
    assert errors[0] < 0.65 * errors[1]


def test_imputation_from_units_that_fit_exactly():
    som = bare([[[1, 10], [1, 20], [2, 99]]])
    assert plain.imputed(som, from_memory([[1, np.nan]])).tolist() == [[1, 15]]

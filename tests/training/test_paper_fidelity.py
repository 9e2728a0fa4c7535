"""The batched, distributed engine against a literal reading of the paper."""

import numpy as np
import pytest
from literal_afm import literal_afm
from training_runs import blobs, fit, quantization_error, topographic_error

from afm_mpi.lattice import Lattice
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.memory import Network
from afm_mpi.search.far_links import draw_far_links
from afm_mpi.settings import Settings
from afm_mpi.training import paper
from afm_mpi.training.plan import Plan

SIDE, SAMPLES, SEEDS = 12, 20_000, range(4)
RULES = {"exploration": 0.3, "cascade_size": 0.5, "cascade_decay": 100.0}
TRAIN, TEST = blobs(3000)[0], blobs(2000, seed=1)[0]


def measures(weights, **more):
    return {
        "Q": quantization_error(weights, TEST),
        "T": topographic_error(weights, TEST, Lattice(SIDE, SIDE)),
        **more,
    }


def means(runs):
    return {name: np.mean([run[name] for run in runs]) for name in runs[0]}


@pytest.fixture(scope="module")
def reference():
    runs = []
    for seed in SEEDS:
        weights, firings, updates, missed = literal_afm(TRAIN, SIDE, SAMPLES, far_count=4, seed=seed, **RULES)
        shares = {"some": (firings > 0).mean(), "large": (firings >= 5).mean()}
        runs.append(
            measures(
                weights, F=missed[-1000:].mean(), firings=firings.mean(), updates=updates.mean(), **shares
            )
        )
    return means(runs)


@pytest.mark.parametrize("ranks", [1, 4])
def test_engine_agrees_with_the_literal_algorithm(reference, ranks, monkeypatch):
    monkeypatch.setattr(Plan, "owners", lambda plan, level, ranks: ranks)
    runs = []
    for seed in SEEDS:
        settings = {"preset": "paper", "shape": (SIDE, SIDE), "samples": SAMPLES, "far_links": 4, **RULES}
        weights, trained = fit(TRAIN, ranks, Network(seed=seed, jitter=1e-4), seed=seed, **settings)
        history = trained.history
        sizes, edges = history["cascade_counts"].sum(axis=0) / SAMPLES, history["cascade_edges"][:-1]
        counts = {name: history[name].sum() / SAMPLES for name in ("firings", "updates")}
        shares = {"some": sizes[edges >= 1].sum(), "large": sizes[edges >= 5].sum()}
        runs.append(measures(weights, F=history["search_error"][-1], **counts, **shares))
    engine = means(runs)
    assert reference["F"] > 0.1, "the search must be poor enough to tell two searches apart"
    assert engine["F"] == pytest.approx(reference["F"], abs=0.04)
    assert engine["Q"] == pytest.approx(reference["Q"], rel=0.02)
    assert engine["T"] == pytest.approx(reference["T"], abs=0.05)
    # Grains on their way between strips are missing from the map, so slightly fewer cascades begin.
    some = 0.03 if ranks == 1 else 0.07
    for name, tolerance in {"firings": 0.03, "updates": 0.03, "some": some, "large": 0.08}.items():
        assert engine[name] == pytest.approx(reference[name], rel=tolerance), name


def test_equations_5_and_6():
    settings = Settings(preset="paper", cascade_decay=900)
    assert paper.cascade_rate(settings, np.array([0, 0.5, 1])) == pytest.approx(
        [0.880797, 0.5, 0.119203], 1e-5
    )
    assert paper.cascade_probability(settings, 900, np.array([0, 0.75])) == pytest.approx(
        [0.894591, 0.223648], 1e-5
    )
    assert paper.cascade_probability(settings, 9, np.array([0.0])) == 0
    assert paper.cascade_rate(Settings(preset="paper", cascade_slope=0), np.array([0.4, 0.6])).tolist() == [
        1,
        0,
    ]


@pytest.mark.parametrize("lattice", [Lattice(30, 20), Lattice(1, 300), Lattice(20, 24, toroidal=True)])
def test_far_links_fall_off_as_one_over_distance(lattice):
    places = np.array(np.divmod(np.arange(lattice.units), lattice.columns)).T
    steps = np.abs(places[:, None] - places)
    apart = (np.minimum(steps, lattice.shape - steps) if lattice.toroidal else steps).sum(axis=2)
    odds = (apart > 0) / np.maximum(apart, 1)
    expected = np.bincount(apart.ravel(), (odds / odds.sum(axis=1, keepdims=True)).ravel()) / lattice.units
    drawn = [apart[np.arange(lattice.units), draw_far_links(lattice, 1, seed)[:, 0]] for seed in range(40)]
    found = np.bincount(np.concatenate(drawn), minlength=len(expected)) / (40 * lattice.units)
    assert np.abs(np.cumsum(found - expected)).max() < 0.015


def test_far_links_are_distinct_and_clamped():
    links = draw_far_links(Lattice(2, 3), 20, seed=0)
    assert (np.sort(links) == np.arange(6)).all()
    assert links[:, -1].tolist() == list(range(6))


@pytest.mark.parametrize(
    "settings",
    [{"cascade_threshold": 2}, {"toroidal": True, "cascade_size": 1e30}],
    ids=["gaining", "conserving"],
)
def test_endless_cascades_are_refused(settings):
    with pytest.raises(InputError, match="never end"):
        fit(TRAIN, preset="paper", shape=(10, 10), **settings)

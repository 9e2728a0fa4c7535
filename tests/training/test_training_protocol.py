"""The flow of samples and firings, under many simulated schedules."""

from collections import defaultdict

import numpy as np
import pytest
from training_runs import blobs, fit, low_rank, quantization_error

from afm_mpi.runtime.memory import Network
from afm_mpi.search import news
from afm_mpi.training import balance, flow, run, stage
from afm_mpi.training.plan import Plan

ROWS, LABELS = blobs(4000)
TEST = blobs(3000, seed=1)[0]


def network(seed, **more):
    return Network(seed=seed, jitter=10.0 ** -(2 + seed % 4), rendezvous=bool(seed & 1), **more)


@pytest.fixture
def thin_strips(monkeypatch):
    monkeypatch.setattr(Plan, "owners", lambda plan, level, ranks: ranks)


@pytest.mark.parametrize("first_seed", range(0, 240, 40))
def test_every_sample_and_firing_is_applied_exactly_once(first_seed, thin_strips, monkeypatch):
    """On a torus each unit has all its neighbours, so the number of updates is known exactly."""
    monkeypatch.setattr(stage, "_OUTBOX_CELLS", 0)  # the outbox fills up in mid-cascade
    for seed in range(first_seed, first_seed + 40):
        random = np.random.default_rng(seed)
        paper, hexagonal, ordered = (bool(flag) for flag in random.random(3) < (0.5, 0.3, 0.25))
        recipe = {"preset": "paper", "cascade_size": 3.0} if paper else {"without": ["levels"]}
        samples, ranks = int(random.integers(1, 1200)), int(random.integers(2, 8))
        _, trained = fit(
            ROWS[: random.choice([3, 500])],
            ranks,
            network(seed, slowdown={seed % ranks: 5.0}),
            shape=(2 * int(random.integers(2, 12)), int(random.integers(3, 20))),
            lattice="hexagonal" if hexagonal else "square",
            toroidal=True,
            samples=samples,
            lag=seed % 5,
            reproducible=ordered,
            **recipe,
        )
        history, degree = trained.history, trained.lattice.degree
        windows = ((np.arange(samples) + 0.5) * (100 / samples)).astype(int)
        assert history["samples"].tolist() == np.bincount(windows, minlength=100).tolist(), seed
        expected = history["samples"] * (1 if paper else 1 + degree) + degree * history["firings"]
        assert history["updates"].tolist() == expected.tolist(), seed
        counts, edges = history["cascade_counts"], history["cascade_edges"]
        assert (counts @ edges[:-1] <= history["firings"]).all(), seed
        assert (counts @ (edges[1:] - 1) >= history["firings"]).all(), seed
        assert history["rank_samples"].sum() == samples


@pytest.mark.parametrize("ranks", [3, 7])
def test_a_rank_that_sat_out_small_levels_cannot_send_into_them(ranks, monkeypatch):
    """Rank 0 trains the first levels alone, while the next level's crew is already letting samples in."""
    accept, crews = flow.Flow._accept, set()

    def checked(self, source, parcel):
        crews.add(self.crew)
        if parcel.records is not None:
            index = self.activity.layout.heads(parcel.records)["index"]
            spans = (index[index >= 0] - self.activity.first_index) * self.activity.spans_a_sample
            assert ((spans >= 0) & (spans < len(self.activity.rates))).all()
        accept(self, source, parcel)

    monkeypatch.setattr(flow.Flow, "_accept", checked)
    for seed in range(12):
        slow = Network(seed=seed, slowdown={0: 30.0})
        weights, _ = fit(ROWS, ranks, slow, shape=(32, 32), samples=9000, reproducible=seed % 4 == 0)
        assert np.isfinite(weights).all()
    assert 1 < min(crews) < ranks


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_one_rank_and_one_seed_give_one_map(preset):
    first, again, other = (
        fit(ROWS, shape=(18, 18), preset=preset, samples=8000, seed=seed)[0] for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(("ranks", "preset", "lag"), [(3, "default", 3), (5, "default", 0), (3, "paper", 2)])
def test_reproducible_runs_ignore_timing(ranks, preset, lag, thin_strips):
    rows = low_rank(2000) if preset == "default" else ROWS
    settings = {"shape": (20, 17), "samples": 4000, "preset": preset, "lag": lag}
    runs = [fit(rows, ranks, network(seed), reproducible=True, **settings)[0] for seed in range(5)]
    assert all(np.array_equal(runs[0], other) for other in runs)
    assert not np.array_equal(*(fit(rows, ranks, network(seed), **settings)[0] for seed in (0, 3)))


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("ranks", [5, 16, 27])
def test_news_published_within_a_stage_reaches_every_rank(ranks, ordered, thin_strips, monkeypatch):
    directories, rounds = defaultdict(list), []
    train, publish = stage.StageRun.train, news.News.publish

    async def watched(self, progress):
        await train(self, progress)
        directories[self.stage.start].append(self.search.directory.current().means.tobytes())

    monkeypatch.setattr(stage.StageRun, "train", watched)
    monkeypatch.setattr(news.News, "publish", lambda self: rounds.append(publish(self)))
    fit(ROWS, ranks, network(ranks), shape=(32, 32), samples=40_000, without=["levels"], reproducible=ordered)
    assert len(rounds) >= 3 * ranks * len(directories)
    assert all(len(copies) == ranks and len(set(copies)) == 1 for copies in directories.values())


@pytest.fixture(scope="module")
def alone():
    return quantization_error(fit(ROWS, shape=(22, 26))[0], TEST)


@pytest.mark.parametrize("ranks", [2, 3, 7, 33])
def test_any_rank_count_gives_the_same_quality(ranks, alone, thin_strips):
    weights, _ = fit(ROWS, ranks, network(ranks), shape=(22, 26))
    assert quantization_error(weights, TEST) == pytest.approx(alone, rel=0.02)


def test_sorted_rows_train_as_well_as_shuffled_ones(alone):
    weights, _ = fit(ROWS[np.argsort(LABELS)], 4, network(1, slowdown={0: 4.0}), shape=(22, 26))
    assert quantization_error(weights, TEST) == pytest.approx(alone, rel=0.015)


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 40), (40, 1)])
def test_more_ranks_than_rows_or_units(shape, preset):
    weights, _ = fit(ROWS[:5], 9, network(2), shape=shape, preset=preset, samples=1500)
    assert weights.shape == (shape[0] * shape[1], 6)
    assert quantization_error(weights, ROWS[:5]) < 1.1 * quantization_error(
        ROWS[:5].mean(axis=0)[None], ROWS[:5]
    )


def test_work_moves_away_from_a_slow_rank(monkeypatch):
    monkeypatch.setattr(balance, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(balance, "_LEAST_SAVING", 0)
    monkeypatch.setattr(run, "LEAST_CELLS_LEFT", 0)
    slow = Network(slowdown={1: 6.0})
    even, kept = fit(ROWS, 2, slow, shape=(40, 24), rebalance=False)
    uneven, moved = fit(ROWS, 2, slow, shape=(40, 24))
    assert kept.history["rank_units"].tolist() == [480, 480]
    assert moved.history["rank_units"][1] < 300
    assert moved.history["rank_samples"][1] < 0.8 * kept.history["rank_samples"][1]
    assert quantization_error(uneven, TEST) == pytest.approx(quantization_error(even, TEST), rel=0.015)

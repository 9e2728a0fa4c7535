"""What the default recipe makes of ordinary and of awkward data."""

import numpy as np
import pytest
from training_runs import blobs, fit, low_rank, quantization_error, squared_distances, topographic_error

from afm_mpi.lattice import Lattice
from afm_mpi.mapfile import Map
from afm_mpi.runtime.errors import InputError
from afm_mpi.samples import share
from afm_mpi.settings import PARTS

ROWS, LABELS = blobs(4000)
TEST = blobs(3000, seed=1)[0]


def batch_som(rows, side, epochs=25):
    """The textbook batch SOM, whose Gaussian falls from side / 4 to 0.5."""
    places = Lattice(side, side).positions()
    apart = ((places[:, None] - places) ** 2).sum(axis=2)
    weights = rows[: side * side]
    for sigma in np.geomspace(side / 4, 0.5, epochs):
        pull = np.exp(-apart / (2 * sigma**2))[squared_distances(weights, rows).argmin(axis=1)] + 1e-300
        weights = pull.T @ rows / pull.sum(axis=0)[:, None]
    return weights


@pytest.mark.parametrize("kind", ["clusters", "wide", "heavy tails"])
def test_as_good_as_a_batch_som(kind):
    rows = {
        "clusters": blobs(7000)[0],
        "wide": low_rank(7000),
        "heavy tails": np.random.default_rng(0).standard_t(2.5, (7000, 5)),
    }[kind]
    rows, test, lattice = rows[:4000], rows[4000:], Lattice(18, 18)
    ours, trained = fit(rows, shape=lattice.shape)
    theirs = batch_som(rows, 18)
    assert quantization_error(ours, test) < 1.015 * quantization_error(theirs, test)
    assert topographic_error(ours, test, lattice) < topographic_error(theirs, test, lattice) + 0.05
    assert trained.history["search_error"][-1] < 0.12


def test_smoothness_trades_fit_for_order():
    maps = [fit(ROWS, shape=(16, 16), smoothness=value)[0] for value in (0, 0.3, 0.6, 1)]
    assert (np.diff([quantization_error(weights, ROWS) for weights in maps]) > 0).all()
    assert (np.diff([topographic_error(weights, TEST, Lattice(16, 16)) for weights in maps]) < 0).all()


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("part", PARTS)
def test_each_part_can_be_switched_off(part, ranks):
    rows = low_rank(1500)
    weights, trained = fit(rows, ranks, shape=(17, 18), without=[part], samples=20_000)
    usual, _ = fit(rows, ranks, shape=(17, 18), samples=20_000)
    assert not np.array_equal(weights, usual)
    assert quantization_error(weights, rows) < 1.1 * quantization_error(usual, rows)
    assert (trained.history["firings"].sum() == 0) == (part == "cascades")


@pytest.mark.parametrize("shape", [(11, 7), (7, 11)])
def test_the_start_is_the_plane_of_the_two_strongest_axes(shape):
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((3, 3)))[0]
    rows = np.random.default_rng(1).standard_normal((5000, 3)) * [9, 4, 1] @ rotation.T + 50
    weights, _ = fit(rows, shape=shape, samples=1, without=["levels"])
    grid = weights.reshape(*shape, 3) @ rotation
    down, across = np.abs(grid[-1, 0] - grid[0, 0]), np.abs(grid[0, -1] - grid[0, 0])
    longer, shorter = (down, across) if shape[0] > shape[1] else (across, down)
    assert longer[0] > 0.99 * np.linalg.norm(longer)
    assert shorter[1] > 0.99 * np.linalg.norm(shorter)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("toroidal", [False, True])
@pytest.mark.parametrize("lattice", ["square", "hexagonal"])
def test_a_sheet_or_a_torus_is_mapped_without_folds(lattice, toroidal, ranks):
    angles = np.random.default_rng(0).random((4000, 2)) * 2 * np.pi
    rows = np.hstack([np.sin(angles), np.cos(angles)]) * [2, 1, 2, 1] if toroidal else angles * [1, 1.4]
    weights, trained = fit(rows, ranks, shape=(18, 26), lattice=lattice, toroidal=toroidal)
    assert topographic_error(weights, rows, trained.lattice) < 0.08


@pytest.mark.parametrize(("offset", "scale"), [(1e12, 1), (0, 1e-150), (0, 1e150), (-1e-20, 1e-28)])
@pytest.mark.parametrize("scaling", ["none", "standard"])
def test_offsets_and_scales_cost_no_accuracy(offset, scale, scaling):
    plain = quantization_error(fit(ROWS, shape=(10, 10), scale=scaling)[0], TEST)
    weights, _ = fit(ROWS * scale + offset, shape=(10, 10), scale=scaling)
    assert quantization_error((weights - offset) / scale, TEST) == pytest.approx(plain, rel=0.02)


def test_a_huge_outlier_does_not_blur_the_rest():
    rows = ROWS.copy()
    rows[7, 2] = 1e9
    weights, _ = fit(rows, shape=(16, 16))
    ordinary = weights[np.abs(weights).max(axis=1) < 100]
    assert quantization_error(ordinary, TEST) < 1.15 * quantization_error(fit(ROWS, shape=(16, 16))[0], TEST)


@pytest.mark.parametrize("ranks", [1, 3])
def test_scaling_is_that_of_the_present_weighted_values(ranks):
    rows, counts = ROWS * [1, 1e3, 1e-3, 1, 1, 0] + 7, np.arange(len(ROWS)) % 3
    rows[::5, 1] = np.nan
    repeated = np.repeat(rows, counts, axis=0)
    standard, minmax = (
        fit(rows, ranks, sample_weight=counts, shape=(3, 3), scale=scale)[1].space
        for scale in ("standard", "minmax")
    )
    assert standard.offset == pytest.approx(np.nanmean(repeated, axis=0))
    assert standard.scale == pytest.approx([*np.nanstd(repeated, axis=0)[:5], 1])
    assert minmax.offset == pytest.approx(np.nanmin(repeated, axis=0))
    assert (minmax.offset + minmax.scale)[:5] == pytest.approx(np.nanmax(repeated, axis=0)[:5])


@pytest.mark.parametrize("ranks", [1, 4])
def test_a_row_counts_by_its_weight(ranks):
    weights, _ = fit(
        np.array([[0.0], [1.0], [1000.0]]), ranks, sample_weight=[1, 3, 0], shape=(1, 1), samples=4000
    )
    assert weights[0, 0] == pytest.approx(0.75, abs=0.05)


@pytest.mark.parametrize(("make", "preset"), [(low_rank, "default"), (low_rank, "paper"), (blobs, "default")])
def test_missing_values_and_empty_rows_cost_little(make, preset):
    rows = low_rank(3000) if make is low_rank else blobs(3000, 12)[0]
    holed = np.where(np.random.default_rng(0).random(rows.shape) < 0.2, np.nan, rows)
    holed[::7] = np.nan
    errors = [
        quantization_error(fit(table, 2, shape=(12, 12), preset=preset, samples=15_000)[0], rows)
        for table in (rows, holed)
    ]
    assert errors[1] < 1.05 * errors[0]


@pytest.mark.parametrize("wide", [False, True])
def test_cosine_ignores_lengths(wide):
    rows = low_rank(3000) if wide else ROWS
    directions = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    stretched = rows * np.random.default_rng(0).lognormal(0, 3, (len(rows), 1))
    stretched[::50] = 0
    weights, _ = fit(stretched, 2, shape=(17, 17), metric="cosine")
    assert np.linalg.norm(weights, axis=1) == pytest.approx(1, abs=1e-3)
    euclidean, _ = fit(directions, shape=(17, 17))
    assert quantization_error(weights, directions) < 1.04 * quantization_error(euclidean, directions)


@pytest.mark.parametrize("ranks", [1, 3])
def test_sorted_data_beyond_memory_is_well_mixed(ranks, monkeypatch):
    rows, labels = blobs(40_000)
    held = quantization_error(fit(rows, shape=(14, 14))[0], TEST)
    monkeypatch.setattr(share, "_HELD_BYTES", 0)
    monkeypatch.setattr(share, "_WINDOW_BYTES", 200_000)
    monkeypatch.setattr(share, "_BLOCK_CELLS", 300)
    streamed, _ = fit(rows[np.argsort(labels)], ranks, shape=(14, 14))
    assert quantization_error(streamed, TEST) == pytest.approx(held, rel=0.015)


@pytest.mark.parametrize("ranks", [1, 3])
def test_a_map_that_is_trained_on_keeps_its_layout(ranks):
    first, trained = fit(ROWS, shape=(9, 12), scale="standard")
    start = Map(trained.lattice, first.reshape(9, 12, -1), trained.space, trained.settings, trained_samples=1)
    second, again = fit(TEST, ranks, start=start)
    assert np.array_equal(again.space.scale, trained.space.scale)
    assert quantization_error(second, TEST) < quantization_error(first, TEST)
    assert (squared_distances(first, second).argmin(axis=1) == np.arange(108)).mean() > 0.6
    with pytest.raises(InputError, match="shape is"):
        fit(TEST, start=start, shape=(5, 5))


@pytest.mark.parametrize("rows", [ROWS[:1], np.ones((50, 3)), np.zeros((700, 200)), ROWS[:, :1]])
def test_degenerate_tables_give_a_map_within_their_range(rows):
    weights, _ = fit(rows, 2, shape=(17, 17), samples=3000)
    assert (weights >= rows.min(axis=0)).all()
    assert (weights <= rows.max(axis=0)).all()


@pytest.mark.parametrize(
    ("cells", "value", "settings", "cause"),
    [
        (np.s_[:, 2], np.nan, {}, "column 2 .* no value"),
        (np.s_[3000, 1], -np.inf, {}, "column 1 holds infinity in row 3000"),
        (np.s_[5, 1], np.nan, {"metric": "cosine"}, "missing values"),
        (np.s_[:], 0, {"metric": "cosine"}, "no row to learn from"),
    ],
)
def test_what_cannot_be_trained_on_is_named(cells, value, settings, cause):
    rows = ROWS.copy()
    rows[cells] = value
    with pytest.raises(InputError, match=cause):
        fit(rows, 3, **settings)


@pytest.mark.parametrize("missing", [0.6, 0.9])
def test_a_sketch_is_not_trusted_with_mostly_missing_rows(missing):
    rows = low_rank(4000)
    holed = np.where(np.random.default_rng(0).random(rows.shape) < missing, np.nan, rows)
    usual, plain = (fit(holed, shape=(12, 12), without=parts)[0] for parts in ([], ["sketch"]))
    assert quantization_error(usual, rows) < 1.02 * quantization_error(plain, rows)


@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.parametrize("value", [1e20, 9.97e36, -3.4e38])
def test_a_fill_value_is_named(value, ranks):
    rows = ROWS.copy()
    rows[100, 4] = value
    with pytest.raises(InputError, match=r"column 4 .* holds -?[\d.]+e\+\d\d, which dwarfs"):
        fit(rows, ranks)


def test_routing_survives_tiles_that_hold_an_outlier():
    rows = ROWS.copy()
    rows[100:150, 0] = 999_999
    errors = [fit(rows, shape=(24, 24), seed=seed)[1].history["search_error"][-1] for seed in range(16)]
    assert max(errors) < 0.2


def test_a_rarely_present_feature_is_learnt():
    rows = blobs(20_000)[0]
    rows = np.column_stack([rows, np.where(np.arange(len(rows)) % 100, np.nan, 0.1 * rows[:, 0] + 5)])
    weights, _ = fit(rows, shape=(20, 20))
    assert np.polyfit(weights[:, 0], weights[:, -1], 1)[0] == pytest.approx(0.1, rel=0.2)


def test_a_light_share_of_streamed_rows_is_not_read_for_ever(monkeypatch):
    monkeypatch.setattr(share, "_HELD_BYTES", 0)
    monkeypatch.setattr(share, "_WINDOW_BYTES", 20_000)
    weights, _ = fit(ROWS, 2, sample_weight=np.where(np.arange(len(ROWS)) == 9, 1e12, 1), shape=(3, 3))
    assert quantization_error(weights, ROWS[9:10]) < 1e-3

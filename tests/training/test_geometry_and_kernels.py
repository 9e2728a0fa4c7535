"""Lattices, partitions, interpolation and the directory, against plain references."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as some

from afm_mpi.lattice import Lattice
from afm_mpi.runtime.links import Chords
from afm_mpi.runtime.memory import Network, simulate
from afm_mpi.search.directory import Directory, summarise_tiles
from afm_mpi.search.news import News
from afm_mpi.search.routing import MOST_STOPS, route
from afm_mpi.training import strips
from afm_mpi.units.partition import Partition
from afm_mpi.units.records import SPENT, Layout, addressed_to, deal

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)
shares = some.lists(some.floats(0.01, 1), min_size=1, max_size=9).map(np.array)


@some.composite
def lattices(draw, most=24):
    rows, columns = draw(some.integers(1, most)), draw(some.integers(1, most))
    hexagonal, toroidal = draw(some.booleans()), draw(some.booleans())
    return Lattice(rows + (rows % 2 if hexagonal and toroidal else 0), columns, hexagonal, toroidal)


@quick
@given(lattices(9), some.sampled_from([1.0, 2.3]))
def test_neighbours_are_the_units_within_reach(lattice, reach):
    units = np.arange(lattice.units)
    for unit, row in enumerate(lattice.neighbours(reach=reach)):
        within = (lattice.separation(units, unit) <= reach + 1e-6) & (units != unit)
        assert sorted(row[row >= 0]) == units[within].tolist()


def test_odd_rows_of_a_hexagonal_lattice_sit_to_the_right():
    table = Lattice(4, 4, hexagonal=True).neighbours()
    assert sorted(table[5]) == [1, 2, 4, 6, 9, 10]
    assert sorted(table[9]) == [4, 5, 8, 10, 12, 13]


@quick
@given(lattices(70), shares, some.booleans())
def test_strips_are_contiguous_and_no_tile_crosses_one(lattice, shares, runs):
    partition = Partition.cut(lattice, shares, runs)
    owned = [partition.units_of(rank) for rank in range(len(shares) + 1)]
    assert [unit for units in owned for unit in units] == list(range(lattice.units))
    assert all(owned[: partition.owners])
    slots = partition.slots(np.arange(lattice.units))
    assert len(set(slots)) == lattice.units
    assert len(set(slots // 16)) == partition.tiles
    assert partition.tile_owners[slots // 16].tolist() == [
        rank for rank, units in enumerate(owned) for _ in units
    ]


def strip_of(table, partition, rank):
    return strips.build(
        partition, rank, (16, table.shape[1] - 16), 1.0, lambda start, stop: table[start:stop]
    )


def regrouped(table, lattice, shares, change):
    async def program(node):
        strip = await change(node, strip_of(table, Partition.cut(lattice, shares), node.rank))
        return strip.read(strip.owned.start, strip.owned.stop)

    return np.concatenate(simulate(program, 9, Chords))


@quick
@given(lattices(), shares, shares)
def test_moving_and_doubling_do_not_depend_on_the_cuts(lattice, before, after):
    table = np.random.default_rng(0).random((lattice.units, 32), np.float32)
    moved = regrouped(
        table, lattice, before, lambda node, strip: strips.moved(node, strip, Partition.cut(lattice, after))
    )
    assert np.array_equal(moved, table)
    fine = Lattice(2 * lattice.rows, 2 * lattice.columns - 1, lattice.hexagonal, lattice.toroidal)

    def doubled(before, after):
        return regrouped(
            table,
            lattice,
            before,
            lambda node, strip: strips.doubled(node, strip, Partition.cut(fine, after), 1.0),
        )

    assert np.array_equal(doubled(before, after), doubled(np.ones(1), np.ones(1)))


@pytest.mark.parametrize("hexagonal", [False, True])
def test_doubling_keeps_a_plane_flat(hexagonal):
    coarse, fine = Lattice(8, 9, hexagonal), Lattice(16, 18, hexagonal)
    table = np.tile(coarse.positions(), 8).astype(np.float32)
    one = np.ones(1)
    result = regrouped(
        table, coarse, one, lambda node, strip: strips.doubled(node, strip, Partition.cut(fine, one), 1.0)
    )
    inner = (2 * result[:, :2] - fine.positions()).reshape(16, 18, 2)[2:-2, 2:-2]
    assert np.ptp(inner, axis=(0, 1)).max() < 1e-4


@pytest.mark.parametrize("shape", [(34, 30), (130, 150), (1, 5000), (400, 380)])
def test_the_directory_leads_to_the_best_scoring_tiles(shape):
    partition = Partition.cut(Lattice(*shape), np.ones(1))
    random = np.random.default_rng(0)
    table = random.standard_normal((partition.lattice.units, 16)).astype(np.float32) * 0.3
    table[:, :2] += partition.lattice.positions()
    directory = Directory(partition, 16)
    means, radii = summarise_tiles(strip_of(table, partition, 0).units.keys)
    directory.update(0, means, radii)
    tiles = partition.slots(np.arange(len(table))) // 16
    last = table[tiles == tiles[-1]]
    assert means[-1] == pytest.approx(last.mean(axis=0), abs=1e-3)
    assert radii[-1] == pytest.approx(np.sqrt(last.var(axis=0).sum()), rel=1e-3)

    layout = Layout.of(16, MOST_STOPS)
    records = layout.table(200)
    records[:, :16] = table[random.integers(len(table), size=200)]
    records[::3, 5] = np.nan
    route(directory.current(), np.array([0.7, 2, 2], np.float32), partition.tile_owners, 0, layout, records)
    counts = layout.heads(records)["progress"]
    for sample, stops, count in zip(records[:, :16], layout.stops_of(records), counts, strict=True):
        distances = np.sqrt(np.nansum((means - sample) ** 2, axis=1))
        scores = distances - 0.33 * radii
        assert stops[0] == distances.argmin()
        assert set(stops[:count]) == set(np.flatnonzero(scores <= scores[stops[0]] + 0.7 * radii[stops[0]]))


@pytest.mark.parametrize(
    ("ranks", "crew", "owners"), [(2, 2, 2), (7, 7, 7), (16, 16, 16), (23, 13, 5), (33, 33, 1)]
)
def test_a_round_of_news_gives_the_crew_the_directory_of_the_whole_map(ranks, crew, owners):
    partition = Partition.cut(Lattice(70, 75), np.arange(1.0, owners + 1))
    first, second = np.random.default_rng(0).random((2, partition.lattice.units, 16), np.float32)

    async def program(node):
        directory = Directory(partition, 16)
        for table in (first, second) if node.rank < crew else ():
            keys = strip_of(table, partition, node.rank).units.keys
            await News(node, directory, keys, crew).complete_round()
            directory.current()
        return directory.tree, node.traffic

    whole = Directory(partition, 16)
    keys = np.concatenate([strip_of(second, partition, rank).units.keys for rank in range(owners)])
    whole.update(0, *summarise_tiles(keys))
    for tree, traffic in simulate(program, ranks, Chords, Network(jitter=1e-3))[:crew]:
        assert np.array_equal(tree.means, whole.current().means)
        assert np.array_equal(tree.radii, whole.current().radii)
        assert traffic.messages <= 2 * 2 * (crew - 1).bit_length()


@quick
@given(some.lists(some.lists(some.integers(SPENT, 4), max_size=9), max_size=4), some.sampled_from([0, 5, 24]))
def test_records_are_listed_and_dealt_whole_and_in_order(destinations, stops):
    layout, bins = Layout.of(32, stops), np.array([2, 0, 0, 2, 0])
    tables = [layout.table(len(to)) for to in destinations]
    for number, (table, to) in enumerate(zip(tables, destinations, strict=True)):
        table[:] = np.random.default_rng(number).random(table.shape)
        layout.heads(table)["to"] = to
    rows = [
        pair for table, to in zip(tables, destinations, strict=True) for pair in zip(table, to, strict=True)
    ]
    assert addressed_to(3, layout, tables).tolist() == [row.ctypes.data for row, to in rows if to == 3]
    assert [table.tobytes() for table in deal(layout, tables, bins, 3)] == [
        b"".join(row.tobytes() for row, to in rows if to != SPENT and bins[to] == link) for link in range(3)
    ]

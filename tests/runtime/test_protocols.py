"""Sums, turns, drains and failures, over hundreds of simulated schedules."""

import random
from functools import partial

import numpy as np
import pytest
from protocol_programs import Spark, assert_each_spark_once, spread_sparks
from schedules import schedule

from afm_mpi.runtime.errors import InputError, Stopped
from afm_mpi.runtime.links import Chain
from afm_mpi.runtime.memory import run_alone, simulate
from afm_mpi.runtime.together import collect, combine, in_turn, on_root, root_first, total


async def do_together(node, turns, warmed):
    word = await combine(node, f"{node.rank},", str.__add__)
    sums = await total(node, np.full(3000, node.rank))
    await in_turn(node, lambda: turns.append(node.rank))
    turns_seen = len(turns)
    await root_first(node, lambda: warmed.append(node.rank))
    return (
        word,
        set(sums),
        turns_seen,
        await collect(node, -node.rank),
        await on_root(node, lambda: node.rank),
    )


def test_all_ranks_get_the_same_results_in_rank_order():
    for seed in range(150):
        size, links, network = schedule(seed)
        ranks, turns, warmed = list(range(size)), [], []
        results = simulate(partial(do_together, turns=turns, warmed=warmed), size, links, network)
        word = "".join(f"{rank}," for rank in ranks)
        assert results == [(word, {sum(ranks)}, size, [-rank for rank in ranks], 0)] * size, seed
        assert turns == sorted(warmed) == ranks and warmed[0] == 0, seed


def test_a_drain_ends_only_when_every_message_is_handled():
    for seed in range(300):
        assert_each_spark_once(simulate(partial(spread_sparks, seed=seed), *schedule(seed)))


async def fail_amid_traffic(node, seed, culprits, kind, unwound):
    try:
        if seed % 3:
            await spread_sparks(node, seed, rounds=1, depth=2)
        if node.rank in culprits:
            for neighbour in node.links.neighbours:
                node.send(neighbour, Spark("00", 0, np.full(5000, 2.0)))
            raise kind(f"rank {node.rank}")
        if seed % 5:  # otherwise the innocent finish first
            await spread_sparks(node, seed, rounds=1, depth=2)
    finally:
        unwound.append(node.rank)


def test_a_failure_on_any_rank_ends_all_with_that_failure():
    for seed in range(300):
        size, links, network = schedule(seed)
        draw = random.Random(-seed)
        culprits, kind, unwound = (
            draw.choices(range(size), k=seed % 2 + 1),
            draw.choice([InputError, Stopped]),
            [],
        )
        program = partial(fail_amid_traffic, seed=seed, culprits=culprits, kind=kind, unwound=unwound)
        with pytest.raises(kind) as raised:
            simulate(program, size, links, network)
        assert str(raised.value) in {f"rank {rank}" for rank in culprits}, seed
        assert sorted(unwound) == list(range(size)), seed


def test_a_seed_fixes_the_schedule():
    def run(seed):
        return simulate(partial(spread_sparks, seed=0), 5, Chain, schedule(seed)[2])

    assert run(1) == run(1) != run(2)


def test_a_deadlock_is_reported():
    async def wait_for_ever(node):
        await node.receive(Spark, 0)

    with pytest.raises(RuntimeError, match="deadlock"):
        simulate(wait_for_ever, 3, Chain)
    with pytest.raises(RuntimeError, match="deadlock"):
        run_alone(wait_for_ever)


def test_a_message_needs_a_link():
    async def reach_over(node):
        await node.poll()
        node.send((node.rank + 2) % 4, Spark("", 0, np.zeros(1)))

    with pytest.raises(RuntimeError, match="no link"):
        simulate(reach_over, 4, Chain)

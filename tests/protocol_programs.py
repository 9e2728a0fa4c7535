"""Rank programs that the simulator's tests and the real transport's tests share."""

import random

import numpy as np

from afm_mpi.runtime.messages import message
from afm_mpi.runtime.quiescence import drain


@message
class Spark:
    """Splits in two until its depth runs out. Its load travels apart from its head."""

    name: str
    depth: int
    load: np.ndarray


def _load(name):
    return np.full(5000 if name.endswith("00") else 3, len(name), np.float64)


async def spread_sparks(node, seed, rounds=2, depth=3):
    """Start a branching process on each rank, and return the names handled in each drain."""
    draw = random.Random(f"{seed} {node.rank}")

    def emit(name, depth):
        if node.size == 1:
            handle(0, Spark(name, depth, _load(name)))
        else:
            node.send(draw.choice(node.links.neighbours), Spark(name, depth, _load(name)))

    def handle(source, spark):
        assert np.array_equal(spark.load, _load(spark.name))
        handled[-1].append(spark.name)
        for branch in "01" if spark.depth else "":
            emit(spark.name + branch, spark.depth - 1)

    handled = []
    for number in range(rounds):
        handled.append([])
        emit(f"{number}/{node.rank}/", depth)
        await drain(node, [Spark], handle)
    return handled


def assert_each_spark_once(handled_by_rank, depth=3):
    """Every spark was handled exactly once, and within the drain of its own round."""
    paths = [format(code, "b")[1:] for code in range(1, 2 << depth)]
    for number, handled in enumerate(zip(*handled_by_rank, strict=True)):
        expected = [f"{number}/{rank}/{path}" for rank in range(len(handled)) for path in paths]
        assert sorted(name for names in handled for name in names) == sorted(expected)

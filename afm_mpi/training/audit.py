"""Checking the heuristic search against an exhaustive one, on a few samples, while the map is at rest.

The result goes into the history, and sets the slack with which the next stage routes its samples.
"""

from dataclasses import dataclass

import numpy as np

from afm_mpi.runtime.kernels import lean_kernel
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.simd import LANES, at_most, block_distances, lane_minimum, lowest_bit, splat
from afm_mpi.runtime.together import combine, join, total
from afm_mpi.search.directory import Directory
from afm_mpi.search.routing import needed_slack
from afm_mpi.units.strip import Units, row_distance

FIRST_SLACK = 0.5
_MISSES = 0.045  # the share of samples whose best tile the directory may miss
_SLACK_RANGE = (0.02, 3.0)


@dataclass(frozen=True)
class Audit:
    """The search error F, and the mean distance to the best unit in the frame's coordinates."""

    search_error: float
    distance: float


async def judge(node: Node, units: Units, probes: np.ndarray, found: np.ndarray) -> Audit:
    """Compare the slots that searches found, each noted on its owner alone, with the best ones."""
    table, first = (units.rest, units.keys.shape[1]) if units.rest.shape[1] else (units.keys, 0)
    reached = np.zeros(len(probes), np.float32)
    _measure(table, found - units.first_slot, probes, first, reached)
    reached = await total(node, reached)
    least, _ = await _best_slots(node, table, units.first_slot, probes, first)
    return Audit(float((reached > least * 1.00001).mean()), float(np.sqrt(least).mean()))


async def calibrate(
    node: Node, units: Units, directory: Directory, probes: np.ndarray, mine: range
) -> np.ndarray:
    """The slack for each level of the directory that keeps nearly every probe's best tile in the search.

    Each rank judges the probes that it brought: a rank that brought none may have a stale directory.
    """
    _, slots = await _best_slots(node, units.keys, units.first_slot, probes, 0)
    paths = directory.paths(slots[mine] // LANES)
    needed = await join(node, needed_slack(directory.current(), probes[mine], paths))
    slack = np.sort(needed, axis=0)[int(len(probes) * (1 - _MISSES / directory.levels))]
    return np.clip(slack, *_SLACK_RANGE)


async def _best_slots(
    node: Node, table: np.ndarray, first_slot: int, probes: np.ndarray, first: int
) -> tuple[np.ndarray, np.ndarray]:
    least, slots = np.full(len(probes), np.inf, np.float32), np.zeros(len(probes), np.int64)
    step = LANES << 12
    for start in range(0, len(table), step):
        _search_all(table[start : start + step], first_slot + start, probes, first, least, slots)
        await node.poll()

    def better(one: list[np.ndarray], other: list[np.ndarray]) -> list[np.ndarray]:
        return [np.where(other[0] < one[0], theirs, ours) for ours, theirs in zip(one, other, strict=True)]

    best: list[np.ndarray] = await combine(node, [least, slots], better)
    return best[0], best[1]


@lean_kernel
def _search_all(
    table: np.ndarray, first_slot: int, probes: np.ndarray, first: int, least: np.ndarray, slots: np.ndarray
) -> None:
    for block in range(len(table) // LANES):
        for row in range(len(probes)):
            distances = block_distances(table, block, probes, row * probes.shape[1] + first)
            if at_most(distances, splat(least[row])):
                least[row] = lane_minimum(distances)
                slots[row] = first_slot + block * LANES + lowest_bit(at_most(distances, splat(least[row])))


@lean_kernel
def _measure(
    table: np.ndarray, slots: np.ndarray, probes: np.ndarray, first: int, distances: np.ndarray
) -> None:
    for row in range(len(probes)):
        if slots[row] >= 0:
            distances[row] = row_distance(table, slots[row], probes, row * probes.shape[1] + first)

"""Kernels for the fewest errors: the same chain in min-plus algebra, 16 states at a time.

A step's cost is the sum of the cone's votes (see `patterns`) over the patterns on which the best
output gate gives 1. Costs are whole numbers, which float32 holds exactly below 2^24.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from afm_mpi.runtime.kernels import inlined, kernel
from afm_mpi.runtime.simd import LANES, lane_minimum, lesser, load, lowest_bit, splat, store
from loading_mpi.gates import GateSet
from loading_mpi.graphs.interfaces import Interfaces
from loading_mpi.graphs.successors import cone_tables, slot_steps

_NIBBLES = 32  # subsets of the first four, and of the last four, of the right input's 8 patterns


class CostTables(NamedTuple):
    """A group's states fill whole vectors; spare lanes repeat its last state.

    Attributes
    ----------
    place
        Each state's place in an outlook.
    first_slot, end_slot
        The steps of each vector's states.
    left
        (vectors, 16 patterns, 16 lanes): the output gate's left input.
    right, target
        For each slot, the right input on 8 patterns, and the state that it leads to.
    gates
        (gates, 4): the truth tables that an output node may take.
    """

    place: np.ndarray
    first_slot: np.ndarray
    end_slot: np.ndarray
    left: np.ndarray
    right: np.ndarray
    target: np.ndarray
    gates: np.ndarray


@cache
def cost_tables(states: Interfaces, gates: GateSet) -> CostTables:
    """Tables for cones of depth at most 3."""
    tables = cone_tables(states, gates)
    counts = np.diff(tables.group_start)
    lanes = np.concatenate(
        [
            first + np.minimum(np.arange(-(-count // LANES) * LANES), count - 1)
            for first, count in zip(tables.group_start, counts, strict=False)
        ]
    )
    leaders = lanes[::LANES]
    first_slot = 64 * tables.first_word[leaders].astype(np.int64)
    return CostTables(
        place=np.unique(lanes, return_index=True)[1],
        first_slot=first_slot,
        end_slot=first_slot + np.bincount(states.step_group)[states.group[leaders]],
        left=(states.left[lanes].reshape(-1, 1, LANES) >> np.arange(16)[:, None] & 1).astype(np.float32),
        right=states.right[slot_steps(states)] & 255,
        target=tables.target,
        gates=(np.array(gates)[:, None] >> np.arange(4) & 1).astype(np.float32),
    )


@inlined
def _sum_subsets(tables: CostTables, votes: np.ndarray, vector: int, sums: np.ndarray) -> None:
    """Sum votes over each nibble's patterns: where the left input is 1, then where it is 0."""
    for half in range(2):
        for nibble in range(1, 16):
            pattern = 4 * half + lowest_bit(nibble)
            first, second = splat(votes[pattern]), splat(votes[pattern + 8])
            place = (16 * vector + pattern) * LANES
            high = first * load(tables.left, place) + second * load(tables.left, place + 8 * LANES)
            here, rest = (16 * half + nibble) * LANES, (16 * half + (nibble & nibble - 1)) * LANES
            store(sums, here, load(sums, rest) + high)
            low = _NIBBLES * LANES
            store(sums, low + here, load(sums, low + rest) + (first + second - high))


@inlined
def _step_costs(
    tables: CostTables, votes: np.ndarray, vector: int, sums: np.ndarray, costs: np.ndarray
) -> None:
    """The cost of each step, for each state of a vector."""
    _sum_subsets(tables, votes, vector, sums)
    zero, low = splat(np.float32(0)), _NIBBLES * LANES
    left_high = load(sums, 15 * LANES) + load(sums, 31 * LANES)
    left_low = load(sums, low + 15 * LANES) + load(sums, low + 31 * LANES)
    for step, right in enumerate(tables.right[tables.first_slot[vector] : tables.end_slot[vector]]):
        first, second = (right & 15) * LANES, (16 + (right >> 4)) * LANES
        cell3, cell1 = (
            load(sums, first) + load(sums, second),
            load(sums, low + first) + load(sums, low + second),
        )
        cell2, cell0 = left_high - cell3, left_low - cell1
        if len(tables.gates) == 16:
            cost = lesser(cell0, zero) + lesser(cell1, zero) + (lesser(cell2, zero) + lesser(cell3, zero))
        else:
            cost = splat(np.float32(np.inf))
            for gate in range(len(tables.gates)):
                total = cell0 * splat(tables.gates[gate, 0]) + cell1 * splat(tables.gates[gate, 1])
                total = total + cell2 * splat(tables.gates[gate, 2]) + cell3 * splat(tables.gates[gate, 3])
                cost = lesser(cost, total)
        store(costs, step * LANES, cost)


@kernel
def _scratch() -> tuple[np.ndarray, np.ndarray]:
    return np.zeros(2 * _NIBBLES * LANES, np.float32), np.empty((256, LANES), np.float32)


@kernel
def pull(tables: CostTables, votes: np.ndarray, family: np.ndarray, pulled: np.ndarray) -> None:
    """Pull outlooks back through one cone, and shift each so that its least cost is 0."""
    sums, costs = _scratch()
    size = family.shape[1]
    for vector in range(len(tables.left)):
        _step_costs(tables, votes, vector, sums, costs)
        targets = tables.target[tables.first_slot[vector] : tables.end_slot[vector]]
        for member in range(len(family)):
            least = splat(np.float32(np.inf))
            for step in range(len(targets)):
                later = family[member, np.uint64(tables.place[targets[step]])]
                least = lesser(load(costs, step * LANES) + splat(later), least)
            store(pulled, member * size + vector * LANES, least)
    for member in range(len(family)):
        least = load(pulled, member * size)
        for place in range(LANES, size, LANES):
            least = lesser(load(pulled, member * size + place), least)
        least = splat(lane_minimum(least))
        for place in range(member * size, (member + 1) * size, LANES):
            store(pulled, place, load(pulled, place) - least)


@kernel
def pull_history(tables: CostTables, votes: np.ndarray, history: np.ndarray) -> None:
    """Fill every row of a history from its last."""
    for row in range(len(votes) - 1, -1, -1):
        pull(tables, votes[row], history[row + 1 : row + 2], history[row : row + 1])


@kernel
def follow(
    tables: CostTables, votes: np.ndarray, history: np.ndarray, states: np.ndarray, slots: np.ndarray
) -> None:
    """Move each state along its first cheapest path; `slots` gets the last one's."""
    sums, costs = _scratch()
    for number in range(len(states)):
        for row in range(len(votes)):
            vector, lane = divmod(tables.place[states[number]], LANES)
            _step_costs(tables, votes[row], vector, sums, costs)
            least, first = np.float32(np.inf), tables.first_slot[vector]
            for slot in range(first, tables.end_slot[vector]):
                cost = costs[slot - first, lane] + history[row + 1, tables.place[tables.target[slot]]]
                if cost < least:
                    least, slots[row] = cost, slot
            states[number] = tables.target[slots[row]]

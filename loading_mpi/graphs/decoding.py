"""From a path back to gates: a slot names its hidden gates, and the examples pick the output gate."""

from functools import cache
from typing import NamedTuple

import numpy as np

from afm_mpi.runtime.kernels import lean_kernel
from loading_mpi.gates import GateSet
from loading_mpi.graphs.interfaces import Interfaces
from loading_mpi.graphs.successors import slot_steps


class Decoder(NamedTuple):
    """Attributes
    ----------
    diagonal, right
        For each slot, its hidden gates and the output gate's right input.
    next_left
        For each slot, the left input of the next cone's output gate.
    gates, first_fit
        The gates allowed, and the first of them by the cells that must be 0 and must be 1.
    """

    diagonal: np.ndarray
    right: np.ndarray
    next_left: np.ndarray
    gates: np.ndarray
    first_fit: np.ndarray


@cache
def decoder(states: Interfaces, gates: GateSet) -> Decoder:
    """The tables that turn an architecture's paths into gates."""
    steps = slot_steps(states)
    allowed = np.array(gates, np.uint8)
    zeros, ones, _ = np.indices((16, 16, 1))
    fits = (allowed & zeros == 0) & (allowed & ones == ones)
    next_left = states.left[states.target[steps]]
    return Decoder(
        states.diagonal[steps], states.right[steps], next_left, allowed, allowed[fits.argmax(axis=2)]
    )


@lean_kernel
def hidden_gates(tables: Decoder, layer: int, slots: np.ndarray, gates: np.ndarray) -> None:
    """Each column's gate in one hidden layer."""
    for column in range(len(slots)):
        gates[column] = tables.diagonal[np.uint64(slots[column]), layer]


@lean_kernel
def fitting_gates(
    tables: Decoder, masks: np.ndarray, left: int, slots: np.ndarray, gates: np.ndarray
) -> None:
    """The first output gate that gives each cone's responses."""
    half = 4 * masks.itemsize
    for column in range(len(slots)):
        slot = np.uint64(slots[column])
        right = tables.right[slot]
        zeros, ones = masks[column] & (1 << half) - 1, masks[column] >> half & (1 << half) - 1
        low = high = 0
        for cell, patterns in enumerate((~left & ~right, ~left & right, left & ~right, left & right)):
            low |= (zeros & patterns != 0) << cell
            high |= (ones & patterns != 0) << cell
        gates[column] = tables.first_fit[np.uint64(low), np.uint64(high)]
        left = tables.next_left[slot]


@lean_kernel
def cheapest_gates(
    tables: Decoder, votes: np.ndarray, left: int, slots: np.ndarray, gates: np.ndarray
) -> int:
    """The first output gate with each cone's fewest errors; return the votes against their 1s."""
    total = 0
    for column in range(len(slots)):
        right = tables.right[slots[column]]
        cell0 = cell1 = cell2 = cell3 = 0
        for pattern in range(16):
            vote, cell = votes[column, pattern], 2 * (left >> pattern & 1) + (right >> pattern & 1)
            cell0, cell1 = cell0 + vote * (cell == 0), cell1 + vote * (cell == 1)
            cell2, cell3 = cell2 + vote * (cell == 2), cell3 + vote * (cell == 3)
        least = 1 << 62
        for gate in tables.gates:
            cost = (
                cell0 * (gate & 1) + cell1 * (gate >> 1 & 1) + cell2 * (gate >> 2 & 1) + cell3 * (gate >> 3)
            )
            if cost < least:
                least, gates[column] = cost, gate
        total += least
        left = tables.next_left[slots[column]]
    return total

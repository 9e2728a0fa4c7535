"""Steps that the next few cones rule out, known before any of them is tried.

If a later cone has two examples that ask for different responses and agree in every input that is
still to come, then the state's right edge must tell them apart. Each such *clash* is a bit of a
short key, and a table gives the steps that pass all the clashes of a key.
"""

import itertools
from functools import cache
from typing import NamedTuple

import numpy as np

from afm_mpi.runtime.kernels import kernel
from loading_mpi.graphs.interfaces import Interfaces
from loading_mpi.graphs.successors import pack, slot_steps


class Foresight(NamedTuple):
    """Attributes
    ----------
    clashes
        (keys, bits, 4): how many cones ahead, where in that cone's mask the two runs of patterns
        start, and a run's bits. Spare rows are 0.
    passing
        (words, keys, 2^bits): the slots that pass.
    """

    clashes: np.ndarray
    passing: np.ndarray


BLIND = Foresight(np.zeros((0, 0, 4), np.int64), np.zeros((0, 0, 0), np.int64))


@cache
def foresight(states: Interfaces) -> Foresight:
    """List the clashes of an architecture, and tabulate the steps that pass them."""
    depth = states.triangles.edges.shape[1]
    edges, targets = states.triangles.edges, states.target[slot_steps(states)]
    clashes, apart = [], []
    for ahead in range(1, depth):
        known = depth + 1 - ahead  # of that cone's inputs
        values = [
            sum((edges[:, layer] >> pattern % (2 << layer) & 1) << layer for layer in range(known))
            for pattern in range(1 << known)
        ]
        for first, second in itertools.combinations(range(1 << known), 2):
            if first % 2 == second % 2:
                clashes.append((ahead, first << ahead, second << ahead, (1 << (1 << ahead)) - 1))
                apart.append(pack(np.not_equal(values[first], values[second])[targets]))
    bits = 7 if depth <= 3 else 5
    keys = -(-len(clashes) // bits)
    padded = np.zeros((keys, bits, 4), np.int64)
    passing = np.full((len(targets) // 64, keys, 1 << bits), -1)
    for number, (clash, slots) in enumerate(zip(clashes, apart, strict=True)):
        key, bit = divmod(number, bits)
        padded[key, bit] = clash
        passing[:, key, 1 << bit : 2 << bit] = passing[:, key, : 1 << bit] & slots[:, None]
    return Foresight(padded, passing)


@kernel
def clash_keys(clashes: np.ndarray, masks: np.ndarray, keys: np.ndarray) -> None:
    """Set, in a zeroed (keys, columns) array, the clashes that lie ahead of each column."""
    half = 4 * masks.itemsize
    for key in range(len(clashes)):
        found = keys[key]
        for bit in range(clashes.shape[1]):
            ahead, first, second, run = clashes[key, bit]
            later, flag = masks[ahead:], np.uint8(1 << bit)
            for column in range(len(later)):
                one, other = later[column] >> first, later[column] >> second
                found[column] |= flag if (one & other >> half | other & one >> half) & run else 0

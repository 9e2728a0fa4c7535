"""Picking and ordering inside kernels: the least few of some scores, and a counting sort."""

import numpy as np

from afm_mpi.runtime.kernels import inlined, kernel
from afm_mpi.runtime.simd import LANES, at_most, bit_count, load, lowest_bit, splat


@inlined
def select(scores: np.ndarray, blocks: int, own: np.float32, margin: np.float32, chosen: np.ndarray) -> int:
    """List the places of the scores up to a margin above one of them, which comes first; return how many.

    The margin shrinks until they fit into `chosen`; if even that fails, some of the others are left out.
    """
    for _ in range(16):
        within = 0
        for block in range(blocks):
            within += bit_count(at_most(load(scores, block * LANES), splat(own + margin)))
        if within <= len(chosen):
            break
        margin *= np.float32(0.7)
    else:
        margin = np.float32(0)
    kept = first = chosen[0] = 0  # so that even scores of NaN give a place that exists
    for group in range(0, blocks, 4):  # 64 bits at a time, since each loop over bits ends unpredictably
        bits = 0
        for block in range(group, min(group + 4, blocks)):
            bits |= at_most(load(scores, block * LANES), splat(own + margin)) << (block - group) * LANES
        while bits:
            place = group * LANES + lowest_bit(bits)
            if kept < len(chosen):
                chosen[kept] = place
                first = kept if scores[place] == own else first
                kept += 1
            elif scores[place] == own:
                chosen[first] = place
            bits &= bits - 1
    chosen[0], chosen[first] = chosen[first], chosen[0]
    return max(kept, 1)


@kernel
def sorted_by(values: np.ndarray, keys: np.ndarray, bound: int) -> np.ndarray:
    """Values in the order of their keys, which lie below a bound. Equal keys keep their order."""
    places, ordered = np.zeros(bound + 1, np.int64), np.empty_like(values)
    for key in keys:
        places[key + 1] += 1
    for key in range(bound):
        places[key + 1] += places[key]
    for place in range(len(values)):
        ordered[places[keys[place]]] = values[place]
        places[keys[place]] += 1
    return ordered

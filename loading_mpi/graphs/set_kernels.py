"""Kernels over sets of states: pulling them back, pushing them on, and following them."""

import numpy as np

from afm_mpi.runtime.kernels import inlined, kernel
from afm_mpi.runtime.simd import lowest_bit
from loading_mpi.graphs.successors import Tables, successors

_UNKNOWN = 0x5555_AAAA_3333_CCCC  # an answer that happens to equal this is merely computed again


@inlined
def has(bits: np.ndarray, member: int) -> int:
    return bits[member >> 6] >> (member & 63) & 1


@inlined
def _slots_into(tables: Tables, states: np.ndarray, slots: np.ndarray) -> None:
    for place in range(len(states)):
        bits = states[place]
        while bits:
            state = 64 * place + lowest_bit(bits)
            bits &= bits - 1
            for source in range(tables.source_start[state], tables.source_start[state + 1]):
                slots[tables.sources[source] >> 6] |= 1 << (tables.sources[source] & 63)


@kernel
def pull(tables: Tables, columns: np.ndarray, column: int, family: np.ndarray, pulled: np.ndarray) -> int:
    """For each set, find the states that have a successor in it; keep and count those not empty."""
    widest = 0
    for first in tables.group_start[:-1]:
        widest = max(widest, np.int64(tables.end_word[first]) - tables.first_word[first])
    shared = len(family) > 1
    known = np.full((len(tables.left) if shared else 0, widest), _UNKNOWN)
    wanted = np.zeros(len(tables.used), np.int64)
    kept = 0
    for member in range(len(family)):
        found = pulled[kept]
        found[:] = 0
        _slots_into(tables, family[member], wanted)
        for group in range(len(tables.group_start) - 1):
            first, end = tables.group_start[group], tables.group_start[group + 1]
            first_word = np.int64(tables.first_word[first])
            for word in range(first_word, np.int64(tables.end_word[first])):
                slots, wanted[word] = wanted[word], 0
                for state in range(first, end if slots else first):
                    if has(found, state):
                        continue
                    allowed = known[state, word - first_word] if shared else _UNKNOWN
                    if allowed == _UNKNOWN:
                        allowed = successors(tables, columns, column, state, word)
                        if shared:
                            known[state, word - first_word] = allowed
                    found[state >> 6] |= np.int64(allowed & slots != 0) << (state & 63)
        kept += found.any()
    return kept


@kernel
def pull_history(tables: Tables, columns: np.ndarray, start: int, history: np.ndarray) -> None:
    """Fill the rows of a zeroed history from its last."""
    for row in range(len(history) - 2, -1, -1):
        if not pull(tables, columns, start + row, history[row + 1 : row + 2], history[row : row + 1]):
            return


@kernel
def push(tables: Tables, columns: np.ndarray, start: int, stop: int, family: np.ndarray) -> int:
    """Replace each set by the states that it reaches; return the column in which all die, or `stop`."""
    taken = np.zeros((len(tables.used), len(family)), np.int64)
    for column in range(start, stop):
        for place in range(family.shape[1]):
            bits = 0
            for member in range(len(family)):
                bits |= family[member, place]
            while bits:
                bit = lowest_bit(bits)
                bits &= bits - 1
                state = 64 * place + bit
                for word in range(np.int64(tables.first_word[state]), np.int64(tables.end_word[state])):
                    allowed = successors(tables, columns, column, state, word)
                    for member in range(len(family) if allowed else 0):
                        taken[word, member] |= allowed & -(family[member, place] >> bit & 1)
            family[:, place] = 0
        alive = False
        for word in range(len(taken)):
            for member in range(len(family)):
                slots, taken[word, member] = taken[word, member], 0
                while slots:
                    reached = tables.target[64 * word + lowest_bit(slots)]
                    slots &= slots - 1
                    family[member, reached >> 6] |= 1 << (reached & 63)
                    alive = True
        if not alive:
            return column
    return stop


@inlined
def _first_slot(tables: Tables, columns: np.ndarray, column: int, state: int, ahead: np.ndarray) -> int:
    for word in range(np.int64(tables.first_word[state]), np.int64(tables.end_word[state])):
        slots = successors(tables, columns, column, state, word)
        while slots:
            if has(ahead, tables.target[64 * word + lowest_bit(slots)]):
                return 64 * word + lowest_bit(slots)
            slots &= slots - 1
    return -1


@kernel
def follow(
    tables: Tables,
    columns: np.ndarray,
    start: int,
    history: np.ndarray,
    states: np.ndarray,
    slots: np.ndarray,
) -> None:
    """Move each state of the history's first set along its first path; `slots` gets the last one's."""
    for place in range(len(states)):
        for row in range(len(history) - 1):
            slots[row] = _first_slot(tables, columns, start + row, states[place], history[row + 1])
            states[place] = tables.target[slots[row]]

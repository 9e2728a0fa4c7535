"""The fast search: depth first, trying no slot of a column twice."""

from typing import Any

import numpy as np

from afm_mpi.runtime.kernels import inlined, kernel
from afm_mpi.runtime.simd import lowest_bit
from loading_mpi.graphs.set_kernels import has
from loading_mpi.graphs.successors import Tables, successors

FREE = -1  # in place of a state: a path may start anywhere
_RING = 64  # columns that the search remembers, and so may retreat over


@inlined
def _passing(passing: np.ndarray, keys: np.ndarray, column: int, word: int) -> int:
    slots = -1
    for key in range(len(keys)):
        slots &= passing[np.uint64(word), np.uint64(key), keys[np.uint64(key), np.uint64(column)]]
    return slots


@kernel
def search(
    tables: Tables,
    columns: np.ndarray,
    passing: np.ndarray,
    keys: np.ndarray,
    skipped: int,
    entry: Any,
    goal: np.ndarray,
    slots: np.ndarray,
) -> tuple[int, int, int]:
    """Look for the first path through all columns, from a state (or `FREE`) into the goal.

    It gives up rather than retreat out of its ring. `passing` and `keys` come from `foresight`; the
    keys start `skipped` columns earlier.

    Returns
    -------
    entry, reached, furthest
        `slots` holds a path from `entry` through `reached` columns, and no earlier path leads to
        the goal. If that is not all of them, the search never got past column `furthest`.
    """
    shut = np.empty((_RING, len(tables.used)), np.int64)  # slots known to lead nowhere, or being tried
    untried = np.empty(_RING, np.int64)
    visited = np.empty(_RING, np.int64)
    last_entry = len(tables.left) - 1 if entry == FREE else entry
    state = entry = max(entry, 0)
    column = furthest = row = 0
    shut[0] = ~tables.used
    word = np.int64(tables.first_word[state])
    while True:
        allowed = ~shut[np.uint64(row), np.uint64(word)]
        if allowed:
            allowed &= successors(tables, columns, np.uint64(column), np.uint64(state), np.uint64(word))
            if allowed or tables.covers.ndim == 3:  # with few keys, a branch costs more than it saves
                passed = _passing(passing, keys, skipped + column, word)
                shut[np.uint64(row), np.uint64(word)] |= allowed | ~passed
                allowed &= passed
        while not allowed and word + 1 == tables.end_word[np.uint64(state)]:
            if column and furthest - column < _RING - 1:
                column -= 1
                row = column & _RING - 1
                state, allowed, word = visited[row], untried[row], np.int64(slots[np.uint64(column)] >> 6)
            elif not column and entry < last_entry:
                state = entry = entry + 1
                word = np.int64(tables.first_word[state]) - 1
            else:
                return entry, column, furthest
        while allowed and column + 1 == len(columns):
            slots[column] = 64 * word + lowest_bit(allowed)
            if has(goal, tables.target[slots[column]]):
                return entry, column + 1, column + 1
            allowed &= allowed - 1
            if not allowed:
                word -= 1  # come back to it, now that it is shut
        if not allowed:
            word += 1
            continue
        slot = 64 * word + lowest_bit(allowed)
        untried[row], visited[row], slots[np.uint64(column)] = allowed & allowed - 1, state, slot
        state = np.int64(tables.target[np.uint64(slot)])
        word = np.int64(tables.first_word[np.uint64(state)])
        column += 1
        row = column & _RING - 1
        if column > furthest:
            furthest = column
            for place in range(len(tables.used)):
                shut[row, place] = ~tables.used[place]

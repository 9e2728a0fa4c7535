"""Which of a state's steps a column allows, 64 steps at a time.

A group's steps fill whole *words* of 64 *slots*. A column is either a cone's mask (see `patterns`)
or a packed matrix, whose rows are the answer already.

An output gate exists if, in each of the four cells that its two inputs cut the patterns into, the
examples ask for one response only. The left input belongs to the state. For the right input, a table
gives, for any set of patterns, the steps that are 1 on some of them and the steps that are 0 on some.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from afm_mpi.runtime.kernels import inlined
from loading_mpi.gates import GateSet
from loading_mpi.graphs.interfaces import Interfaces

EVERY_GATE = 0xFFFF


class Tables(NamedTuple):
    """What the kernels read. A set of states, or of slots, is a row of int64 bits.

    Attributes
    ----------
    left, first_word, end_word
        For each state: the output gate's left input, and the words of its group.
    group_start
        The first state of each group, and the number of states.
    target, used
        Each slot's state, and each word's slots that hold a step.
    source_start, sources
        For each state, the slots that lead to it.
    covers
        (words, 256, 2) by a set of 8 patterns or, at depth 4, (words, 4, 16, 2) by each nibble of 16.
    gates
        One bit for each gate that an output node may take.
    """

    left: np.ndarray
    first_word: np.ndarray
    end_word: np.ndarray
    group_start: np.ndarray
    target: np.ndarray
    used: np.ndarray
    source_start: np.ndarray
    sources: np.ndarray
    covers: np.ndarray
    gates: int


def pack(flags: np.ndarray) -> np.ndarray:
    """Flags along the last axis, as int64 bits."""
    packed = np.zeros((*flags.shape[:-1], -(-flags.shape[-1] // 64) * 8), np.uint8)
    packed[..., : -(-flags.shape[-1] // 8)] = np.packbits(flags, axis=-1, bitorder="little")
    return packed.view(np.int64)


def unpack(bits: np.ndarray) -> np.ndarray:
    """The members of one set."""
    return np.flatnonzero(np.unpackbits(bits.view(np.uint8), bitorder="little"))


def _word_starts(step_group: np.ndarray) -> np.ndarray:
    return np.r_[0, np.cumsum(-(-np.bincount(step_group) // 64))]


def _slots(step_group: np.ndarray) -> np.ndarray:
    """The slot of each step."""
    place = np.arange(len(step_group)) - np.searchsorted(step_group, step_group)
    return 64 * _word_starts(step_group)[step_group] + place


def _steps(step_group: np.ndarray) -> np.ndarray:
    steps = np.full(64 * _word_starts(step_group)[-1], -1)
    steps[_slots(step_group)] = np.arange(len(step_group))
    return steps


def slot_steps(states: Interfaces) -> np.ndarray:
    """The step in each slot, or −1."""
    return _steps(states.step_group)


def _lay_out(group: np.ndarray, step_group: np.ndarray, target: np.ndarray) -> Tables:
    """The tables that a graph's shape alone decides."""
    word_start, steps = _word_starts(step_group), _steps(step_group)
    return Tables(
        left=np.zeros(len(group), np.int64),
        first_word=word_start[group].astype(np.uint32),
        end_word=word_start[group + 1].astype(np.uint32),
        group_start=np.searchsorted(group, np.arange(len(word_start))),
        target=target[steps].astype(np.uint32),
        used=pack(steps >= 0),
        source_start=np.r_[0, np.cumsum(np.bincount(target, minlength=len(group)))],
        sources=_slots(step_group)[np.argsort(target, kind="stable")].astype(np.uint32),
        covers=np.zeros((0, 256, 2), np.int64),
        gates=0,
    )


def matrix_tables(states: int) -> Tables:
    """Tables for K × K matrices: one group, in which slot j leads to state j."""
    zeros = np.zeros(states, np.int64)
    return _lay_out(zeros, zeros, np.arange(states))


@cache
def cone_tables(states: Interfaces, gates: GateSet) -> Tables:
    """Tables for support cones whose output nodes take these gates."""
    tables = _lay_out(states.group, states.step_group, states.target)
    deepest = states.diagonal.shape[1] == 3
    parts, bits = (4, 4) if deepest else (1, 8)
    right = states.right[slot_steps(states)]
    covers = np.zeros((len(tables.used), parts, 1 << bits, 2), np.int64)
    for part in range(parts):
        for bit in range(bits):
            ones = pack(right >> part * bits + bit & 1)
            values = np.column_stack([~ones, ones])[:, None]
            covers[:, part, 1 << bit : 2 << bit] = covers[:, part, : 1 << bit] | values
    return tables._replace(
        left=states.left, covers=covers if deepest else covers[:, 0], gates=sum(1 << gate for gate in gates)
    )


@inlined
def _cover(covers: np.ndarray, word: int, patterns: int) -> tuple[int, int]:
    """The steps whose right input is 0 on some of the patterns, and those where it is 1 on some."""
    # The right input ignores the cone's first input, so the two halves of a set fold into one.
    if covers.ndim == 3:
        folded = (patterns | patterns >> 8) & 255
        return covers[word, folded, 0], covers[word, folded, 1]
    folded = patterns | patterns >> 16
    zero = one = 0
    for part in range(4):
        zero |= covers[word, part, folded >> 4 * part & 15, 0]
        one |= covers[word, part, folded >> 4 * part & 15, 1]
    return zero, one


@inlined
def split_mask(covers: np.ndarray, mask: int) -> tuple[int, int]:
    """The patterns that ask for 0, and those that ask for 1."""
    half = 16 if covers.ndim == 3 else 32
    return mask & (1 << half) - 1, mask >> half & (1 << half) - 1


@inlined
def successors(tables: Tables, columns: np.ndarray, column: int, state: int, word: int) -> int:
    """The slots of a word that a state may take in a column."""
    if columns.ndim == 3:
        return columns[column, state, word]
    zeros, ones = split_mask(tables.covers, np.int64(columns[column]))
    left = tables.left[state]
    zero0, zero1 = _cover(tables.covers, word, zeros & ~left)
    zero2, zero3 = _cover(tables.covers, word, zeros & left)
    one0, one1 = _cover(tables.covers, word, ones & ~left)
    one2, one3 = _cover(tables.covers, word, ones & left)
    allowed = tables.used[word] & ~(zero0 & one0 | zero1 & one1 | zero2 & one2 | zero3 & one3)
    if tables.gates == EVERY_GATE or not allowed:
        return allowed
    wrong_low = (one0 | one1, zero0 | one1, one0 | zero1, zero0 | zero1)
    wrong_high = (one2 | one3, zero2 | one3, one2 | zero3, zero2 | zero3)
    for_all = -1
    for gate in range(16):
        for_all &= wrong_low[gate & 3] | wrong_high[gate >> 2] | (tables.gates >> gate & 1) - 1
    return allowed & ~for_all

"""Loading as a SAT or MaxSAT problem: what the program's users would otherwise do, at its best.

A hidden node has one variable for each distinct pattern of the inputs below it, not one for each
example. Hidden gates get our own symmetry breaking, and variables are numbered in column order.
All 16 gates are allowed. Only the solver's own search is timed, never building or loading the formula.
"""

import itertools
import time
from collections.abc import Iterator

import numpy as np
from pysat.examples.rc2 import RC2
from pysat.formula import WCNF
from pysat.solvers import Cadical195

TUNING = dict.fromkeys(("restart", "inprocessing", "stabilize", "rephase", "lucky", "walk", "bump"), 0)
_TRUE = 1


def _gate_clauses(table: list[int], left: int, right: int, output: int) -> Iterator[list[int]]:
    for cell, (left_sign, right_sign) in enumerate(itertools.product((1, -1), repeat=2)):
        for sign in (1, -1):
            clause = [left_sign * left, right_sign * right, -sign * table[cell], sign * output]
            if _TRUE not in clause:
                yield [literal for literal in clause if literal != -_TRUE]


def _encode(
    stimuli: np.ndarray, responses: np.ndarray, soft: list[tuple[int, int]] | None = None
) -> Iterator[list[int]]:
    """Yield the hard clauses. If `soft` is a list, responses go there, as literals and weights."""
    depth = stimuli.shape[1] - responses.shape[1]
    fresh = itertools.count(2)
    yield [_TRUE]
    signals: list[dict[int, int]] = []  # by layer, the literal of the last node for each pattern
    patterns = stimuli[:, 0].astype(np.int64)
    for last in range(1, stimuli.shape[1]):
        patterns = (2 * patterns + stimuli[:, last]) % (2 << depth)
        seen = np.unique(patterns).tolist()
        before, signals = signals, []
        for layer in range(min(last, depth)):
            hidden = layer < depth - 1
            table = [-_TRUE if hidden else next(fresh), next(fresh), next(fresh), next(fresh)]
            if hidden:
                yield table[1:]
            local = sorted({pattern % (4 << layer) for pattern in seen})
            if layer == 0:
                inputs = [
                    ((2 * (pattern >> 1) - 1) * _TRUE, (2 * (pattern & 1) - 1) * _TRUE) for pattern in local
                ]
            else:
                inputs = [(before[layer - 1][p >> 1], signals[-1][p % (2 << layer)]) for p in local]
            if hidden and layer == 0:
                signals.append({pattern: table[pattern] for pattern in local})
            elif hidden:
                signals.append({pattern: next(fresh) for pattern in local})
                for pattern, pair in zip(local, inputs, strict=True):
                    yield from _gate_clauses(table, *pair, signals[-1][pattern])
            else:
                asked = np.bincount(2 * patterns + responses[:, last - depth], minlength=4 << depth)
                for pattern, pair in zip(local, inputs, strict=True):
                    zeros, ones = asked[2 * pattern : 2 * pattern + 2].tolist()
                    if soft is None:
                        for output in [-_TRUE] * bool(zeros) + [_TRUE] * bool(ones):
                            yield from _gate_clauses(table, *pair, output)
                    else:
                        output = next(fresh)
                        yield from _gate_clauses(table, *pair, output)
                        soft += [(-output, zeros), (output, ones)]


def solve_with_cadical(stimuli: np.ndarray, responses: np.ndarray) -> tuple[bool, float]:
    """Whether a task is loadable, and the seconds that CaDiCaL 1.9.5 searched."""
    with Cadical195() as solver:
        solver.configure(TUNING)
        for clause in _encode(stimuli, responses):
            solver.add_clause(clause)
        started = time.perf_counter()
        return solver.solve(), time.perf_counter() - started


def solve_with_maxsat(stimuli: np.ndarray, responses: np.ndarray) -> tuple[int, float]:
    """The fewest errors, and the seconds that RC2 searched."""
    formula = WCNF()
    soft: list[tuple[int, int]] = []
    formula.extend(_encode(stimuli, responses, soft))
    unavoidable = 0
    for zero, one in zip(soft[::2], soft[1::2], strict=True):
        unavoidable += min(zero[1], one[1])
        if zero[1] != one[1]:
            formula.append([zero[0] if zero[1] > one[1] else one[0]], weight=abs(zero[1] - one[1]))
    with RC2(formula) as solver:  # stratification, core minimisation and CaDiCaL inside were all slower
        started = time.perf_counter()
        solver.compute()
        return unavoidable + solver.cost, time.perf_counter() - started

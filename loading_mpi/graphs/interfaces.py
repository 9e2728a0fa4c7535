"""The interface states of an architecture, and the steps between them.

Neighbouring support cones share a triangle of d − 1 layers: their *interface*. The next cone adds
one gate to each layer, a *diagonal*. The future sees only the rightmost gate of each layer, so
triangles whose right edges compute the same functions are one *state*. A state's successors do not
depend on its top gate; states that differ only there form a *group*, with one list of *steps*.

A function of k inputs is a truth table of 2^k bits, in which the leftmost input counts most.
"""

import itertools
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from loading_mpi.gates import USING_BOTH, GateSet


class Triangles(NamedTuple):
    """Triangles of one depth m.

    Attributes
    ----------
    layers
        m arrays; array k holds each triangle's m − k gates of layer k.
    edges
        (triangles, m + 1): the last input, then the function of the last gate of each layer.
    """

    layers: list[np.ndarray]
    edges: np.ndarray

    def pick(self, which: np.ndarray) -> "Triangles":
        return Triangles([layer[which] for layer in self.layers], self.edges[which])

    def without_left_side(self) -> "Triangles":
        return Triangles([layer[:, 1:] for layer in self.layers[:-1]], self.edges[:, :-1])

    def keys(self, merged: bool) -> np.ndarray:
        """A number for each triangle, from its right edge or from all its gates."""
        keys = np.zeros(len(self.edges), np.int64)
        if merged:
            for layer, function in enumerate(self.edges.T):
                keys = keys << (2 << layer) | function
        else:
            for gate in itertools.chain.from_iterable(layer.T for layer in self.layers):
                keys = keys << 4 | gate
        return keys


@dataclass(frozen=True, eq=False)
class Interfaces:
    """States in the order of their groups, and steps in the order in which a search tries them.

    Attributes
    ----------
    triangles
        One triangle for each state.
    group, step_group
        The group of each state, and the group from which each step starts.
    target, diagonal
        The state to which each step leads, and its d − 1 hidden gates.
    left, right
        The two inputs of the output gate, as functions of the cone's d + 1 inputs: the left for
        each state, the right for each step.
    """

    triangles: Triangles
    group: np.ndarray
    step_group: np.ndarray
    target: np.ndarray
    diagonal: np.ndarray
    left: np.ndarray
    right: np.ndarray


def apply_gate(gate: np.ndarray, left: np.ndarray, right: np.ndarray, inputs: int) -> np.ndarray:
    """The function that a gate computes from two functions of the same inputs."""
    cells = (~left & ~right, ~left & right, left & ~right, left & right)
    function: Any = sum(cell * (gate >> place & 1) for place, cell in enumerate(cells))
    return function & ((1 << (1 << inputs)) - 1)


def with_input_after(function: np.ndarray, inputs: int) -> np.ndarray:
    """A function of some inputs, as a function of those and one more on their right."""
    return sum(((function >> row & 1) * (3 << 2 * row) for row in range(1 << inputs)), 0 * function)


def with_input_before(function: np.ndarray, inputs: int) -> np.ndarray:
    """A function of some inputs, as a function of those and one more on their left."""
    return function | function << (1 << inputs)


def _extend(bases: Triangles, hidden: GateSet) -> tuple[Triangles, np.ndarray, np.ndarray]:
    """Every triangle one layer deeper, with the base and the diagonal that it was made from."""
    depth = len(bases.layers) + 1
    choices = np.array(list(itertools.product(hidden, repeat=depth)), np.uint8)
    base = np.repeat(np.arange(len(bases.edges)), len(choices))
    diagonal = np.tile(choices, (len(bases.edges), 1))
    edges = [np.full(len(base), 0b10)]
    for layer in range(depth):
        left = with_input_after(bases.edges[:, layer], layer + 1)[base]
        right = with_input_before(edges[-1], layer + 1)
        edges.append(apply_gate(diagonal[:, layer], left, right, layer + 2))
    old = [*(layer[base] for layer in bases.layers), diagonal[:, :0]]
    layers = [np.column_stack([gates, new]) for gates, new in zip(old, diagonal.T, strict=True)]
    return Triangles(layers, np.column_stack(edges)), base, diagonal


def positions(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where each key stands in an array of distinct keys that holds them all."""
    order = np.argsort(among)
    return order[np.searchsorted(among, keys, sorter=order)]


@cache
def interfaces(depth: int, hidden: GateSet, merged: bool = True) -> Interfaces:
    """Enumerate the states for hidden nodes that take these gates; unless `merged`, one a triangle."""
    states = Triangles([], np.array([[0b10]]))
    group = step_group = target = np.zeros(1, np.int64)
    diagonal = np.zeros((1, 0), np.uint8)
    for _ in range(depth - 1):
        groups = states
        grown, base, diagonal = _extend(groups, hidden)
        _, first, state = np.unique(grown.keys(merged), return_index=True, return_inverse=True)
        group = positions(grown.pick(first).without_left_side().keys(merged), groups.keys(merged))
        order = np.argsort(group, kind="stable")
        states, group, state = grown.pick(first[order]), group[order], np.argsort(order)[state]
        _, steps, step = np.unique(base * len(first) + state, return_index=True, return_inverse=True)
        steps = steps[np.lexsort((-_promise(diagonal, step), base[steps]))]
        step_group, target, diagonal = base[steps], state[steps], diagonal[steps]
    top = states.edges[:, -1]
    left, right = with_input_after(top, depth), with_input_before(top[target], depth)
    return Interfaces(states, group, step_group, target, diagonal, left, right)


def _promise(diagonal: np.ndarray, step: np.ndarray) -> np.ndarray:
    """How early to try each step. Gates that ignore an input lose what later cones may need."""
    return np.bincount(step, np.where(np.isin(diagonal, USING_BOTH), 1, 1 / 16).prod(axis=1))

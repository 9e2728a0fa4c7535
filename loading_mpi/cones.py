"""Support cones and the compatibility graph, spelt out as in the paper's Lemma 4.

The solver never builds this graph: it works on the far smaller one of `graphs.interfaces`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from afm_mpi.runtime.capacity import require_memory
from afm_mpi.runtime.errors import InputError
from loading_mpi.gates import parse_gates
from loading_mpi.graphs.interfaces import apply_gate
from loading_mpi.graphs.patterns import mark_patterns, mask_type
from loading_mpi.tasks.task import StoredTask

_MOST_ASSIGNMENTS = 1 << 24


def support_cone(depth: int, output: int) -> list[tuple[int, int]]:
    """The layer and place of every node that feeds an output, the output's own node last."""
    return [(layer, output + offset) for layer in range(depth) for offset in range(depth - layer)]


@dataclass(frozen=True)
class CompatibilityGraph:
    """One part for each output, with a point for each assignment that makes that output always right.

    Attributes
    ----------
    parts
        For each output, a (points, nodes) array of gates, with nodes as in `support_cone`.
    """

    depth: int
    parts: list[np.ndarray]

    def matrices(self) -> np.ndarray:
        """(n − 1, K, K), for `find_path`: 1 where two points agree on the nodes that they share.

        K is the size of the largest part; the spare points of the others have no edges.
        """
        size = max(1, *map(len, self.parts))
        require_memory(len(self.parts) * size**2, f"a compatibility graph with {size:,} points a part")
        cone, following = support_cone(self.depth, 0), support_cone(self.depth, 1)
        shared = [node for node in cone if node in following]
        digits = 16 ** np.arange(len(shared))
        matrices = np.zeros((len(self.parts) - 1, size, size), bool)
        for matrix, left, right in zip(matrices, self.parts, self.parts[1:], strict=False):
            ours = left[:, [cone.index(node) for node in shared]] @ digits
            theirs = right[:, [following.index(node) for node in shared]] @ digits
            np.equal.outer(ours, theirs, out=matrix[: len(left), : len(right)])
        return matrices


def compatibility_graph(
    stimuli: Any, responses: Any, gates: str | Iterable[int | str] = "all", *, care: Any = None
) -> CompatibilityGraph:
    """Enumerate each support cone's correct assignments. The arguments are those of `load`."""
    task, allowed = StoredTask(stimuli, responses, care), np.array(parse_gates(gates))
    shape = (len(allowed),) * len(support_cone(task.depth, 0))
    if (count := len(allowed) ** len(shape)) > _MOST_ASSIGNMENTS:
        raise InputError(f"a cone has {count:,} assignments, but at most {_MOST_ASSIGNMENTS:,} can be listed")
    inputs = task.depth + 1
    patterns = np.arange(1 << inputs)
    signals = [((patterns >> bit & 1) << patterns).sum() for bit in reversed(range(inputs))]
    choices = iter(np.ix_(*[allowed] * len(shape)))  # one axis for each node
    for _ in range(task.depth):
        signals = [apply_gate(next(choices), left, right, inputs) for left, right in pairwise(signals)]
    masks: np.ndarray = np.empty(task.width, mask_type(task.depth))
    mark_patterns(*task.read(0, task.width), masks)
    parts: list[np.ndarray] = []
    half = 4 * masks.itemsize
    for mask in masks.tolist():
        ones = mask >> half & (1 << half) - 1
        correct = (signals[0] & mask == 0) & (signals[0] & ones == ones)
        require_memory(len(shape) * (16 * correct.sum() + sum(map(len, parts))), "this compatibility graph")
        parts.append(allowed.astype(np.uint8)[np.argwhere(correct)])
    return CompatibilityGraph(task.depth, parts)

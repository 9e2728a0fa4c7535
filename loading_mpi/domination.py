"""One trial of the paper's Figure 2: how many cones must be read before a node's function is safe.

Rows are the functions of the leftmost cone's node, and what each reaches is a set of interfaces, gate
for gate. The paper throws a random task away if all paths die first, which for large t is nearly
always. Here each cone's responses are drawn from those that leave a path, and the trial is weighted
by their share of all responses. The weighted mean is the paper's.
"""

import numpy as np

from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.kernels import inlined, kernel
from afm_mpi.runtime.simd import lowest_bit
from loading_mpi.gates import GateSet, normal_gates
from loading_mpi.graphs import set_kernels
from loading_mpi.graphs.interfaces import interfaces, positions
from loading_mpi.graphs.patterns import mask_type
from loading_mpi.graphs.successors import cone_tables, pack, unpack
from loading_mpi.paths import dominator

LARGEST_SIZE = {2: 1000, 3: 1000, 4: 24}  # by depth; a trial lists up to 2^(distinct patterns) responses


@inlined
def _on_seen(function: int, seen: int) -> int:
    """A function's values on the patterns seen, as consecutive bits."""
    values = place = 0
    while seen:
        values |= (function >> lowest_bit(seen) & 1) << place
        seen &= seen - 1
        place += 1
    return values


@kernel
def _mark_responses(
    left: np.ndarray,
    group: np.ndarray,
    step_start: np.ndarray,
    right: np.ndarray,
    seen: int,
    xor: bool,
    found: np.ndarray,
) -> None:
    """Mark, up to negation, every response that some states can give. They come sorted by group."""
    rights = np.empty(len(right), np.uint64)
    for state in range(len(left)):
        steps = range(step_start[group[state]], step_start[group[state] + 1])
        if not state or group[state] != group[state - 1]:
            for step in steps:
                rights[step] = _on_seen(right[step], seen)
                found[rights[step]] = True
        one = np.uint64(_on_seen(left[state], seen))
        found[0] = found[one] = True
        for step in steps:
            other = rights[step]
            found[one & other] = found[one | other] = found[one & ~other] = found[~one & other] = True
            if xor:
                found[one ^ other] = True


class Experiment:
    """Trials for node A or B of the paper's Figure 1, with all gates or the separable ones."""

    def __init__(self, node: str, gates: GateSet, size: int, depth: int, seed: int) -> None:
        if node == "B" and depth != 3:
            raise InputError("node B can be measured at depth 3 only; node A at depths 2 to 4")
        if size > LARGEST_SIZE[depth]:
            raise InputError(f"at depth {depth} the size may be at most {LARGEST_SIZE[depth]}, not {size}")
        self.size, self.depth, self.seed, self.xor = size, depth, seed, len(gates) == 16
        # Whatever reads a negated gate can undo that, unless it is the node that we hold fixed.
        raw = interfaces(depth, normal_gates(gates) if node == "A" else gates, merged=False)
        self.tables = cone_tables(raw, gates)
        function = raw.triangles.layers["AB".index(node)][:, 0]
        self.rows = pack(function == np.unique(function)[:, None])
        # Which responses are possible depends only on right edges, up to negation.
        self.merged = interfaces(depth, normal_gates(gates))
        edges = raw.triangles.edges
        normal = raw.triangles._replace(edges=edges ^ (edges & 1) * ((1 << (2 << np.arange(depth))) - 1))
        self.merged_state = positions(normal.keys(True), self.merged.triangles.keys(True))
        self.step_start = np.r_[0, np.cumsum(np.bincount(self.merged.step_group))]

    def trial(self, number: int) -> tuple[int, float]:
        """A trial's distance, and the base-2 logarithm of its weight."""
        chance = np.random.default_rng([number, self.size, self.seed])
        family = self.rows.copy()
        patterns = chance.integers(1 << self.depth, size=self.size)
        distance, weight = 0, 0.0
        while not distance or dominator(family) is None:
            patterns = (2 * patterns + chance.integers(2, size=self.size)) % (2 << self.depth)
            seen = np.flatnonzero(np.bincount(patterns))
            possible = self.possible_responses(family, seen)
            responses = possible[chance.integers(len(possible))] >> np.arange(len(seen)) & 1
            mask = (1 << seen + responses * (32 if self.depth == 4 else 16)).sum(keepdims=True)
            set_kernels.push(self.tables, mask.astype(mask_type(self.depth)), 0, 1, family)
            distance, weight = distance + 1, weight + np.log2(len(possible)) - self.size
        return distance, weight

    def possible_responses(self, family: np.ndarray, seen: np.ndarray) -> np.ndarray:
        """The responses to distinct patterns, as bits, that leave some row of a family a path."""
        merged = self.merged
        alive = np.flatnonzero(np.bincount(self.merged_state[unpack(np.bitwise_or.reduce(family))]))
        found = np.zeros(1 << len(seen), bool)
        _mark_responses(
            merged.left[alive],
            merged.group[alive],
            self.step_start,
            merged.right,
            (1 << seen).sum(),
            self.xor,
            found,
        )
        return np.flatnonzero(found | found[::-1])


def estimate(distances: np.ndarray, log_weights: np.ndarray) -> tuple[float, float]:
    """The weighted mean of trials, and its standard error (NaN for one trial)."""
    weights = np.exp2(log_weights - log_weights.max())
    weights /= weights.sum()
    mean = 1 + weights @ (distances - 1)
    count = len(distances)
    variance = np.square(weights * (distances - mean)).sum() * count / (count - 1) if count > 1 else np.nan
    return float(mean), float(np.sqrt(variance))

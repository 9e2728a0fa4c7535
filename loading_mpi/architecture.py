"""Judd's reduction: a task becomes a graph with a column for each output, and a path becomes gates."""

from dataclasses import dataclass

import numpy as np

from afm_mpi.runtime.errors import InputError
from loading_mpi.gates import GateSet, useful_gates
from loading_mpi.graphs import costs, decoding
from loading_mpi.graphs.cost_kernels import cost_tables
from loading_mpi.graphs.costs import CostGraph
from loading_mpi.graphs.exact import ExactGraph
from loading_mpi.graphs.foresight import foresight
from loading_mpi.graphs.graph import Graph
from loading_mpi.graphs.interfaces import Interfaces, interfaces
from loading_mpi.graphs.patterns import mark_patterns, mask_type, tally_patterns
from loading_mpi.graphs.successors import cone_tables
from loading_mpi.tasks.task import Slab


@dataclass(frozen=True)
class Architecture:
    """A depth, the gates that nodes may take, and whether wrong responses are a cost or forbidden."""

    depth: int
    gates: GateSet
    min_errors: bool = False

    def check(self, examples: int) -> None:
        """Refuse a task that is past the limits."""
        if self.min_errors and self.depth > costs.LARGEST_DEPTH:
            raise InputError(
                f"the fewest errors can be found up to depth {costs.LARGEST_DEPTH}, not {self.depth}"
            )
        if self.min_errors and examples > costs.MOST_EXAMPLES:
            raise InputError(
                f"the fewest errors can be found for up to {costs.MOST_EXAMPLES:,} examples, not {examples:,}"
            )

    @property
    def states(self) -> Interfaces:
        return interfaces(self.depth, useful_gates(self.gates))

    def blank_columns(self, width: int, examples: int) -> np.ndarray:
        """Room for what `summarise` keeps of a task."""
        if self.min_errors:
            return np.zeros((width, 16), np.int8 if examples < 128 else np.int32)
        return np.empty(width, mask_type(self.depth))

    def summarise(self, slab: Slab, columns: np.ndarray) -> int:
        """Reduce examples to masks or votes; return the errors of a network that always says 0."""
        if self.min_errors:
            return tally_patterns(*slab, columns)
        mark_patterns(*slab, columns)
        return 0

    def graph(self, columns: np.ndarray) -> Graph:
        if self.min_errors:
            return CostGraph(cost_tables(self.states, self.gates), columns)
        states = self.states
        return ExactGraph(cone_tables(states, self.gates), columns, foresight(states))

    def decode(self, columns: np.ndarray, entry: int, slots: np.ndarray) -> tuple[np.ndarray, int]:
        """Each column's diagonal of gates, (depth, columns), and how much they change the errors."""
        states = self.states
        tables = decoding.decoder(states, self.gates)
        gates = np.empty((self.depth, len(slots)), np.uint8)
        decoding.hidden_gates(tables, slots, gates)
        choose = decoding.cheapest_gates if self.min_errors else decoding.fitting_gates
        return gates, choose(tables, columns, states.left[entry], slots, gates[-1]) or 0

    def corner(self, entry: int) -> list[np.ndarray]:
        """By layer, the gates left of the first diagonal."""
        return [*(layer[entry] for layer in self.states.triangles.layers), np.zeros(0, np.uint8)]

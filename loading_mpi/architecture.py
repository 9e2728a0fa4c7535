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

    def decode(
        self, columns: np.ndarray, entry: int, slots: np.ndarray, leftmost: bool
    ) -> tuple[list[np.ndarray], int]:
        """By layer, the gates that a path fixes; and how much they change the errors.

        Each column fixes a diagonal. The `leftmost` path also fixes the triangle before its first.
        """
        states = self.states
        tables = decoding.decoder(states, self.gates)
        layers = []
        for layer, triangles in enumerate(states.triangles.layers):
            corner = triangles[entry, : self.depth * leftmost]
            gates = np.empty(len(corner) + len(slots), np.uint8)
            gates[: len(corner)] = corner
            decoding.hidden_gates(tables, layer, slots, gates[len(corner) :])
            layers.append(gates)
        gates = np.empty(len(slots), np.uint8)
        choose = decoding.cheapest_gates if self.min_errors else decoding.fitting_gates
        return [*layers, gates], choose(tables, columns, states.left[entry], slots, gates) or 0

"""Graphs whose steps are allowed or not: exact loading, and a user's own matrices. Outlooks are sets."""

from collections.abc import Iterator

import numpy as np

from loading_mpi.graphs import set_kernels
from loading_mpi.graphs.foresight import BLIND, Foresight, clash_keys
from loading_mpi.graphs.graph import NARROW, Graph, NoPath, Path
from loading_mpi.graphs.search import FREE, search
from loading_mpi.graphs.successors import Tables, pack, unpack


class ExactGraph(Graph):
    """A graph whose columns are cones' masks, or packed matrices."""

    def __init__(self, tables: Tables, columns: np.ndarray, foresight: Foresight = BLIND) -> None:
        self.tables, self.columns, self.foresight = tables, columns, foresight
        self.states, self.width, self.target = len(tables.left), len(columns), tables.target
        self.everything = pack(np.ones(self.states, bool))
        work = self.states * len(tables.used) // (len(tables.group_start) - 1)
        self.block = max(NARROW, (1 << 25) // max(work, 256))
        self.stride = min(1 << 21, 256 * self.block)

    def singletons(self, states: np.ndarray) -> np.ndarray:
        family = np.zeros((len(states), len(self.everything)), np.int64)
        family[np.arange(len(states)), states >> 6] = 1 << (states & 63)
        return family

    def pull_column(self, family: np.ndarray, column: int) -> np.ndarray:
        pulled = np.empty_like(family)
        return pulled[: set_kernels.pull(self.tables, self.columns, column, family, pulled)]

    def push(self, family: np.ndarray, start: int, stop: int) -> int:
        """Replace sets at edge `start` by those they reach; return the column where all die, or `stop`."""
        return set_kernels.push(self.tables, self.columns, start, stop, family)

    def history(self, outlook: np.ndarray, start: int, stop: int) -> np.ndarray:
        history = np.zeros((stop - start + 1, len(outlook)), np.int64)
        history[-1] = outlook
        set_kernels.pull_history(self.tables, self.columns, start, history)
        return history

    def candidates(self, outlook: np.ndarray) -> np.ndarray:
        return unpack(outlook)

    def best(self, outlook: np.ndarray) -> int:
        return int(unpack(outlook)[0])

    def follow(self, history: np.ndarray, start: int, states: np.ndarray, slots: np.ndarray) -> None:
        set_kernels.follow(self.tables, self.columns, start, history, states, slots)

    def extend(self, path: Path, edge: int, stop: int, goal: np.ndarray) -> Iterator[None]:
        first, goal = path.reached, goal if edge == stop else self.everything
        clashes, passing = self.foresight
        keys = np.zeros((len(clashes), edge - first), np.uint8)
        if len(clashes):
            clash_keys(clashes, self.columns[first:edge], keys)
        while (start := path.reached) < edge:
            state = FREE if path.free and start == path.start else self.state_at(path, start)
            entry, reached, furthest = search(
                self.tables,
                self.columns[start:edge],
                passing,
                keys,
                start - first,
                state,
                goal,
                path.slots[start:],
            )
            path.reached = start + reached
            if start == path.start:
                path.entry = entry
            if path.reached < edge:
                past = start + furthest + 1
                yield from self._repair(path, past, goal if past == edge else self.everything)

    def _repair(self, path: Path, edge: int, outlook: np.ndarray) -> Iterator[None]:
        """Get a path to an edge that the search gave up on, going back however far that takes.

        Each repair kills a state at every edge that it goes back over, so the total stays linear.
        """
        legs, length = [], 2
        while True:
            legs.append((edge, outlook))
            start = max(edge - length, path.start)
            edge, outlook = start, self.history(outlook, start, edge)[0].copy()
            if not outlook.any():
                raise NoPath
            if edge <= path.reached:
                path.reached = edge
                if self.state_at(path, edge) in self.candidates(outlook):
                    break
            if edge == path.start:
                if not path.free:
                    raise NoPath
                path.entry = FREE
                break
            if length == self.block:
                yield
            length = min(2 * length, self.block)
        for edge, outlook in reversed(legs):
            long = edge - path.reached == self.block
            self.retrace(path, edge, outlook)
            if long:
                yield

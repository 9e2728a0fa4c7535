"""The graph whose steps cost wrong responses. An outlook is each state's least cost, less the lowest."""

from collections.abc import Iterator

import numpy as np

from loading_mpi.graphs import cost_kernels
from loading_mpi.graphs.cost_kernels import CostTables
from loading_mpi.graphs.graph import Graph, Path

LARGEST_DEPTH = 3
MOST_EXAMPLES = 2_000_000  # so that float32 holds every sum of costs exactly


class CostGraph(Graph):
    """A graph whose columns are cones' votes. It always has a path."""

    def __init__(self, tables: CostTables, votes: np.ndarray) -> None:
        self.tables, self.votes = tables, votes
        self.states, self.width, self.target = len(tables.place), len(votes), tables.target
        self.everything = np.zeros(tables.left[:, 0].size, np.float32)
        self.block = self.stride = (1 << 24) // max(self.everything.nbytes, 1024)
        self._swept: dict[int, np.ndarray] = {}

    def singletons(self, states: np.ndarray) -> np.ndarray:
        family = np.full((len(states), len(self.everything)), np.inf, np.float32)
        family[np.arange(len(states)), self.tables.place[states]] = 0
        return family

    def pull_column(self, family: np.ndarray, column: int) -> np.ndarray:
        pulled = np.empty_like(family)
        cost_kernels.pull(self.tables, self.votes[column].astype(np.float32), family, pulled)
        return pulled + 0  # −0 becomes 0, since outlooks are compared as bytes

    def history(self, outlook: np.ndarray, start: int, stop: int) -> np.ndarray:
        history = np.empty((stop - start + 1, len(outlook)), np.float32)
        history[-1] = outlook
        cost_kernels.pull_history(self.tables, self.votes[start:stop].astype(np.float32), history)
        return history

    def candidates(self, outlook: np.ndarray) -> np.ndarray:
        return np.arange(self.states)

    def best(self, outlook: np.ndarray) -> int:
        return int(outlook[self.tables.place].argmin())

    def follow(self, history: np.ndarray, start: int, states: np.ndarray, slots: np.ndarray) -> None:
        votes = self.votes[start : start + len(history) - 1].astype(np.float32)
        cost_kernels.follow(self.tables, votes, history, states, slots)

    def extend(self, path: Path, edge: int, stop: int, goal: np.ndarray) -> Iterator[None]:
        if edge < stop and edge not in self._swept:
            yield from self._sweep(edge, stop, goal)
        self.retrace(path, edge, self._swept.pop(edge, goal))

    def _sweep(self, edge: int, stop: int, outlook: np.ndarray) -> Iterator[None]:
        """Find the outlook at an edge, from the nearest stride's end at which one is plain to see."""
        unknown = []
        for end in range(edge, stop, self.stride):
            family = self.look_ahead(end, stop)
            if family is not None:
                stop, outlook = end, family[0]
                self._swept[end] = outlook
                break
            unknown.append(end)
            if len(unknown) > 1:
                yield
        for start in reversed(unknown):
            stop, outlook = start, self.history(outlook, start, stop)[0].copy()
            self._swept[start] = outlook
            if start > edge:
                yield

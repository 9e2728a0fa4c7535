"""A layered graph, of which a rank holds some columns, and the first path through it.

Column c joins the states at *edge* c to those at edge c + 1. An *outlook* says, for each state at an
edge, what can be done from there on: whether the right end can be reached, or at what least cost.
It is Judd's set B. A *family* is an array of distinct outlooks, one a row, in a fixed order.

The *first path* starts in the first of the best states, and always takes the first of the best
steps. It is the answer, because no way of cutting up the work can change it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from loading_mpi.graphs.search import FREE

NARROW = 16  # columns; the outlooks of planted tasks mostly merge within this many
FURTHEST_LOOK = 1024
_LARGEST_FAMILY = 1 << 26  # bytes
_OVERLAP = 256  # columns in which a new path may meet a saved one; its last few steps are still guesses
_BATCH = 1024  # singletons that are pulled back at once


class NoPath(Exception):
    """The graph has no path."""


@dataclass
class Path:
    """A path under way from edge `start`, in state `entry` (or `FREE`), to edge `reached`.

    No path that comes before it can be completed; it may itself yet prove a dead end.

    Attributes
    ----------
    slots
        The step taken in each of the graph's columns.
    saved
        Ranges of columns further on, in which `slots` holds such a path from before a checkpoint.
    """

    slots: np.ndarray
    start: int
    entry: int
    saved: list[tuple[int, int]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.reached = self.start
        self.free = self.entry == FREE


class Graph(ABC):
    """What the neighbour protocol asks of a graph.

    Attributes
    ----------
    target
        The state to which each slot leads.
    everything
        The outlook at the right end.
    block, stride
        How many columns to pull an outlook through, and to extend a path by, between pauses.
    """

    states: int
    width: int
    target: np.ndarray
    everything: np.ndarray
    block: int
    stride: int

    @abstractmethod
    def singletons(self, states: np.ndarray) -> np.ndarray:
        """For each of these states, the outlook in which it alone will do."""

    @abstractmethod
    def pull_column(self, family: np.ndarray, column: int) -> np.ndarray:
        """The outlooks at a column's left edge, from those at its right, less any that are hopeless."""

    @abstractmethod
    def history(self, outlook: np.ndarray, start: int, stop: int) -> np.ndarray:
        """The outlooks at edges `start` to `stop`, from the last."""

    @abstractmethod
    def candidates(self, outlook: np.ndarray) -> np.ndarray:
        """The states in which the first path may cross an edge."""

    @abstractmethod
    def best(self, outlook: np.ndarray) -> int:
        """The state in which the first path starts."""

    @abstractmethod
    def follow(self, history: np.ndarray, start: int, states: np.ndarray, slots: np.ndarray) -> None:
        """Move candidates, in place, along their first paths; `slots` gets the last one's."""

    @abstractmethod
    def extend(self, path: Path, edge: int, stop: int, goal: np.ndarray) -> Iterator[None]:
        """Bring a path as far as `edge`, given the outlook at `stop`. Yields are pauses."""

    def state_at(self, path: Path, edge: int) -> int:
        return int(self.target[path.slots[edge - 1]]) if edge > path.start else path.entry

    def pull(self, family: np.ndarray | None, start: int, stop: int) -> np.ndarray | None:
        """The family at edge `start`, from that at `stop`.

        None is all the singletons, which rule nothing out. It stays None if there are too many to pull.
        """
        if family is None:
            if self.states * self.everything.nbytes > _LARGEST_FAMILY:
                return None
            stop -= 1
            batches = (
                np.arange(low, min(low + _BATCH, self.states)) for low in range(0, self.states, _BATCH)
            )
            family = self._distinct(self.pull_column(self.singletons(states), stop) for states in batches)
        for column in range(stop - 1, start - 1, -1):
            family = self.pull_column(family, column)
            if len(family) > 1:
                family = self._distinct([family])
        return family

    def look_ahead(self, start: int, stop: int) -> np.ndarray | None:
        """A family of at most one outlook at edge `start`, if the columns just after it decide that."""
        reach, members = NARROW, self.states + 1
        while (family := self.pull(None, start, min(start + reach, stop))) is not None:
            if len(family) <= 1:
                return family
            if start + reach >= stop or reach >= FURTHEST_LOOK or (len(family) >= members and reach > 64):
                break
            reach, members = 4 * reach, len(family)
        return None

    def fill(self, path: Path, stop: int, goal: np.ndarray) -> Iterator[None]:
        """Complete a path into the outlook at `stop`, or raise `NoPath`. Yields are pauses."""
        while path.reached < stop:
            edge = min(path.reached + self.stride, stop)
            begin, end = next((span for span in path.saved if span[0] < edge <= span[1]), (edge, edge))
            overlap = path.slots[max(begin, edge - _OVERLAP) : edge]
            saved = overlap.copy()
            path.saved = [(max(low, edge), high) for low, high in path.saved if high > edge]
            yield from self.extend(path, edge, stop, goal)
            if edge == stop:
                break
            if len(met := np.flatnonzero(overlap == saved)):
                overlap[met[-1] :] = saved[met[-1] :]
                path.reached = min(end, stop - 1)  # the last step has yet to meet the goal
            else:
                yield

    def retrace(self, path: Path, edge: int, outlook: np.ndarray) -> None:
        """Extend a path to an edge whose outlook is known."""
        history = self.history(outlook, path.reached, edge)
        if path.entry == FREE:
            path.entry = self.best(history[0])
        state = np.array([self.state_at(path, path.reached)])
        self.follow(history, path.reached, state, path.slots[path.reached : edge])
        path.reached = edge

    def _distinct(self, families: Iterable[np.ndarray]) -> np.ndarray:
        row = np.dtype((np.void, self.everything.nbytes))
        outlooks: set[Any] = set()
        for family in families:
            outlooks.update(family.view(row).ravel().tolist())
        joined = np.frombuffer(bytearray().join(sorted(outlooks)), self.everything.dtype)
        return joined.reshape(-1, len(self.everything))

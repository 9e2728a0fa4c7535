"""One processor of the neighbour protocol, which fixes its part of the first path. It does no I/O.

Invariants
----------
- Families flow left. Whatever lies further right, the true outlook at the edge is hopeless or a union
  (in min-plus algebra, a minimum) of the members. So one member is final, and none is a refutation.
- Candidates flow right, once the sender's outlook is final. If there is a path, the first one
  crosses the edge in one of them. So one candidate is final, and none is a refutation.
- A processor sends a flow's message only if it differs from the last, and nothing after a final one.
- A message carries the round in which it would arrive if all processors worked in step. Each is
  answered in order, so rounds do not depend on timing.
- A final outlook may be wishful, if there is no path at all; but then some processor fails.
  Paths count only if none does.
- A wide processor looks only at the columns near its edges. If those decide nothing, it waits for
  its neighbour's final word and carries that across.
"""

from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from afm_mpi.runtime.messages import message
from loading_mpi.graphs.graph import FURTHEST_LOOK, NARROW, Graph, NoPath, Path
from loading_mpi.graphs.search import FREE

_NOTHING = np.zeros(0, np.int64)


@message
class Family:
    """What the outlook at an edge may be; sent to the left."""

    round: int
    outlooks: np.ndarray


@message
class Candidates:
    """The states in which the first path may cross an edge; sent to the right."""

    round: int
    states: np.ndarray


class Processor:
    """The owner of columns `path.start` to `stop`.

    Attributes
    ----------
    work
        Long jobs, which the host must run through. Their yields are pauses.
    rounds
        The round in which it fixed its path or learnt that there is none; None until then.
    failed
        There is no path.
    """

    def __init__(
        self,
        graph: Graph,
        path: Path,
        stop: int,
        rightmost: bool,
        send: Callable[[Family | Candidates], None],
    ) -> None:
        self.graph, self.path, self.start, self.stop = graph, path, path.start, stop
        self.work: deque[Iterator[None]] = deque()
        self.rounds: int | None = None
        self.failed = False
        self._send = send
        self._rightmost = rightmost
        self._narrow = stop - self.start <= NARROW
        self._left_waits, self._right_waits = not path.free, not rightmost
        self._last_sent: dict[type, bytes] = {}
        self._goal: np.ndarray | None = None
        self._goal_round = 0
        self._history: np.ndarray | None = None
        self._unread = [Candidates(0, np.array([FREE]))] if path.free else []

    def begin(self) -> None:
        """Round 0: use what this processor's own columns tell."""
        if self._left_waits and not self._narrow:
            self._tell_left(0, self.graph.look_ahead(self.start, self.stop))
        if self._rightmost:
            self.receive(Family(0, self.graph.everything[None]))
        elif self._left_waits and self._narrow:
            self._tell_left(0, self.graph.pull(None, self.start, self.stop))

    def receive(self, content: Family | Candidates) -> None:
        if isinstance(content, Family):
            self._hear_family(content.round, content.outlooks)
        else:
            self._unread.append(content)
        while self._goal is not None and self._unread and self.rounds is None:
            content = self._unread.pop(0)
            self._hear_candidates(max(content.round, self._goal_round), content.states, self._goal)

    def _hear_family(self, round: int, family: np.ndarray) -> None:
        if self._left_waits and (self._narrow or not len(family)):
            self._tell_left(round, self.graph.pull(family, self.start, self.stop) if len(family) else family)
        if not len(family):
            self._fail(round)
        elif len(family) == 1:
            self._goal, self._goal_round = family[0], round
            if self._left_waits:
                self.work.append(self._carry_left(round, family[0]))
            if self._right_waits:
                self._look_behind(round, family[0])

    def _carry_left(self, round: int, outlook: np.ndarray) -> Iterator[None]:
        for stop in range(self.stop, self.start, -self.graph.block):
            outlook = self.graph.history(outlook, max(stop - self.graph.block, self.start), stop)[0]
            if not len(self.graph.candidates(outlook)):
                return self._tell_left(round, outlook[None][:0])
            yield
        self._tell_left(round, outlook[None].copy())

    def _look_behind(self, round: int, goal: np.ndarray) -> None:
        """Send where the first path may leave, wherever it comes from."""
        reach = NARROW
        while True:
            start = max(self.stop - reach, self.start)
            history = self.graph.history(goal, start, self.stop)
            states = self._advance(history, start, self.graph.candidates(history[0]))
            if len(states) <= 1 or start == self.start or reach >= FURTHEST_LOOK:
                break
            reach *= 4
        self._history = history if self._narrow else None
        if not len(states):
            self._fail(round)
        elif not (self.path.free and self._narrow):
            self._tell_right(round, states)

    def _hear_candidates(self, round: int, states: np.ndarray, goal: np.ndarray) -> None:
        if self._history is not None and not self.path.free:
            states = np.intersect1d(states, self.graph.candidates(self._history[0]), assume_unique=True)
        if not len(states):
            self._fail(round)
        elif len(states) == 1:
            self.rounds, self.path.entry = round, int(states[0])
            self.work.append(self._fill(round, goal))
        elif self._history is not None and self._right_waits:
            self._tell_right(round, self._advance(self._history, self.start, states))

    def _fill(self, round: int, goal: np.ndarray) -> Iterator[None]:
        try:
            yield from self.graph.fill(self.path, self.stop, goal)
        except NoPath:
            self._fail(round)
        else:
            self._tell_right(round, np.array([self.graph.state_at(self.path, self.stop)]))

    def _advance(self, history: np.ndarray, start: int, states: np.ndarray) -> np.ndarray:
        self.graph.follow(history, start, states, np.empty(len(history) - 1, np.int32))
        return np.array(sorted(set(states.tolist())), np.int64)

    def _fail(self, round: int) -> None:
        self.rounds, self.failed = round, True
        self._tell_right(round, _NOTHING)

    def _tell_left(self, round: int, family: np.ndarray | None) -> None:
        if family is not None and self._is_news(Family, family):
            self._left_waits = len(family) > 1
            self._send(Family(round + 1, family))
            if not len(family):
                self._fail(round)

    def _tell_right(self, round: int, states: np.ndarray) -> None:
        if self._right_waits and self._is_news(Candidates, states):
            self._right_waits = len(states) > 1
            self._send(Candidates(round + 1, states))

    def _is_news(self, kind: type, array: np.ndarray) -> bool:
        before, self._last_sent[kind] = self._last_sent.get(kind), array.tobytes()
        return before != self._last_sent[kind]

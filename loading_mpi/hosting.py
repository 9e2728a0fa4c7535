"""Running a rank's processors, and carrying their messages to ranks i − 1 and i + 1.

Invariants
----------
- Ranks that own columns come first. Each hosts one processor, or one for each column.
- Work goes in *steps* of bounded length. A step ends with a drain, so that no message is in flight,
  and with a sum over the chain that tells whether to go on. That is where checkpoints are taken.
- A checkpoint holds stretches of path, never protocol state. After a resume the protocol starts
  again, and a search that meets a saved stretch skips to its end; so any rank count can resume.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from afm_mpi.runtime.checkpoints import Checkpoint, Checkpoints, Snapshot
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.quiescence import drain
from afm_mpi.runtime.together import collect
from loading_mpi.graphs.graph import Graph, Path
from loading_mpi.graphs.search import FREE
from loading_mpi.processor import Candidates, Family, Processor
from loading_mpi.share import Share

_STATES_A_STEP = 1 << 21  # bounds the messages that a step delivers, since each costs time by the state


@dataclass
class Outcome:
    """A rank's part of the first path: the state at its left edge, and a slot for each column.

    `rounds` has an entry for each processor.
    """

    found: bool
    entry: int
    slots: np.ndarray
    rounds: np.ndarray


class _Host:
    def __init__(self, node: Node, graph: Graph, share: Share, each_column: bool) -> None:
        self.node, self.graph, self.share = node, graph, share
        self.span = 1 if each_column else max(len(share), 1)
        self.slots = np.zeros(len(share), np.int32)
        self.rounds = np.zeros(len(share) // self.span, np.int32)
        self.whole = Path(self.slots, 0, 0 if share.start else FREE)  # the first processor's path
        self.processors: dict[int, Processor] = {}
        self.unbegun = len(self.rounds)
        self.mail: deque[tuple[int, Family | Candidates]] = deque()
        self.working: deque[int] = deque()
        self.early: list[Candidates] = []  # for the first processor, which begins last
        self.finished, self.failed, self.allowance = 0, False, 0

    @property
    def busy(self) -> bool:
        return bool(self.mail or self.working or self.unbegun)

    def stretches(self) -> list[tuple[int, int]]:
        """Ranges of columns, counted over all ranks, that a checkpoint may keep."""
        ranges = [(0, self.whole.reached), *self.whole.saved]
        return [(self.share.start + begin, self.share.start + end) for begin, end in ranges if begin < end]

    def restore(self, saved: Checkpoint) -> None:
        start, stop = self.share.start, self.share.stop
        self.slots = self.whole.slots = saved.read("slots", start, stop)
        self.whole.saved = [
            (max(begin, start) - start, min(end, stop) - start)
            for begin, end in saved.common["stretches"]
            if begin < stop and end > start and self.span > 1
        ]

    def hear(self, source: int, content: Family | Candidates) -> None:
        if isinstance(content, Family):
            self.mail.append((len(self.rounds) - 1, content))
        elif self.unbegun:
            self.early.append(content)
        else:
            self.mail.append((0, content))

    def run(self) -> None:
        """Work until nothing is left to do, or the step's allowance is spent."""
        while self.allowance > 0 and self.busy:
            self.allowance -= 1
            if self.unbegun and (self.mail[0][0] < self.unbegun if self.mail else not self.working):
                number = self._begin()
            elif self.working:
                number = self.working.popleft()
                self._work(self.processors[number])
            else:
                number, content = self.mail.popleft()
                if number not in self.processors:
                    continue
                self.processors[number].receive(content)
            self._review(number)

    def _begin(self) -> int:
        """Start the next processor to the left. In this order few are under way at a time."""
        number = self.unbegun = self.unbegun - 1
        start, stop = number * self.span, (number + 1) * self.span
        path = Path(self.slots, start, 0) if number else self.whole
        rightmost = self.share.start + stop == self.share.width
        self.processors[number] = Processor(self.graph, path, stop, rightmost, partial(self._send, number))
        self.processors[number].begin()
        if not number:
            self.mail.extend((0, content) for content in self.early)
        return number

    def _work(self, processor: Processor) -> None:
        for _ in processor.work[0]:
            self.allowance = 0
            return
        processor.work.popleft()

    def _review(self, number: int) -> None:
        processor = self.processors[number]
        self.failed |= processor.failed
        if processor.work:
            if number not in self.working:
                self.working.append(number)
        elif processor.rounds is not None:
            self.rounds[number] = processor.rounds
            self.finished += 1
            del self.processors[number]

    def _send(self, number: int, content: Family | Candidates) -> None:
        way = -1 if isinstance(content, Family) else 1
        if 0 <= number + way < len(self.rounds):
            self.mail.append((number + way, content))
        else:
            self.node.send(self.node.rank + way, content)


async def find_first_path(
    node: Node,
    graph: Graph,
    share: Share,
    each_column: bool = False,
    checkpoints: Checkpoints | None = None,
    progress: Callable[[int, int], Any] = lambda done, total: None,
) -> Outcome:
    """Run the neighbour protocol on all ranks, each with a graph of its own columns.

    With `each_column`, every column is a processor, and a refutation runs on until all know of it.
    """
    host = _Host(node, graph, share, each_column)
    if checkpoints and checkpoints.restored:
        host.restore(checkpoints.restored)
    while True:
        host.allowance = _STATES_A_STEP // max(graph.states, 256)
        host.run()
        await drain(node, (Family, Candidates), host.hear, host.run)
        done = host.finished if each_column else host.whole.reached
        reports = await collect(node, (host.busy, host.failed, done, host.stretches()))
        busy, failed, columns, stretches = zip(*reports, strict=True)
        if not any(busy) or (any(failed) and not each_column):
            return Outcome(not any(failed), host.whole.entry, host.slots, host.rounds)
        progress(sum(columns), share.width)
        if checkpoints:
            common = {"stretches": [stretch for ranks in stretches for stretch in ranks]}
            await checkpoints.offer(partial(Snapshot, common, {"slots": (share.start, host.slots)}))

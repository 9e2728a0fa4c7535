"""A rank, as its logic sees it: messages in, messages out, and no I/O.

Rank logic is a coroutine that a transport drives. It gives way only in `poll` and `wait`.

Invariants
----------
- A message goes only along a link, and sending never blocks.
- Messages of one kind from one rank are taken in the order they were sent.
- A message is taken only in the epoch in which it was sent. Each drain starts a new epoch.
- Once any rank has failed, `poll` and `wait` raise `Halted` on every rank. Clean-up code that runs
  while an exception passes must therefore not await anything.
"""

import types
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Coroutine, Generator
from contextlib import ExitStack
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeVar

from afm_mpi.runtime.links import Links
from afm_mpi.runtime.messages import Packet, decode, encode, message

Kind = TypeVar("Kind")
Result = TypeVar("Result")

CLOSING = -1  # the last epoch, in which ranks agree that the job is over


class Pause(Enum):
    """Why rank logic gives way to its transport."""

    BUSY = "resume at once"
    IDLE = "resume when a message has come"


class Halted(BaseException):
    """Another rank has failed."""


@message
class Halt:
    """Spreads over the tree from a rank that has failed."""


@dataclass
class Traffic:
    """What a rank has done so far. Messages and bytes count what it sent."""

    busy: float = 0.0
    waiting: float = 0.0
    messages: int = 0
    bytes: int = 0


class Node:
    """One rank's end of its links."""

    def __init__(self, links: Links, post: Callable[[int, Packet], None], clock: Callable[[], float]) -> None:
        self.links = links
        self.rank = links.rank
        self.size = links.size
        self.clock = clock
        self.epoch = 0
        self.sent: Counter[type] = Counter()
        self.taken: Counter[type] = Counter()
        self.departures = self.arrivals = 0  # of all messages but those that close the job
        self.afterwards = ExitStack()  # clean-up that must wait until every rank's logic has ended
        self._post = post
        self._inbox: defaultdict[tuple[int, type], deque[tuple[int, Any]]] = defaultdict(deque)
        self._news = False
        self._halted = False
        self._born = clock()
        self._waiting = 0.0
        self._bytes = 0

    @property
    def traffic(self) -> Traffic:
        busy = self.clock() - self._born - self._waiting
        return Traffic(busy, self._waiting, self.sent.total(), self._bytes)

    def send(self, to: int, content: Any) -> None:
        """Start sending a message to a neighbour. Its arrays must never change afterwards."""
        if to not in self.links.neighbours:
            raise RuntimeError(f"rank {self.rank} has no link to rank {to}")
        counted = self.epoch != CLOSING or isinstance(content, Halt)
        packet = encode(content, max(self.epoch, 0) if counted else CLOSING)
        self.sent[type(content)] += 1
        self.departures += counted
        self._bytes += packet.size
        self._post(to, packet)

    def take(self, kind: type[Kind], source: int | None = None) -> tuple[int, Kind] | None:
        """The sender and content of the oldest message of a kind that has come, if any."""
        queue = self._inbox.get((self.epoch, kind))
        for place, entry in enumerate(queue or ()):
            if queue and source in (None, entry[0]):
                del queue[place]
                if not queue:
                    del self._inbox[self.epoch, kind]
                self.taken[kind] += 1
                return entry
        return None

    async def receive(self, kind: type[Kind], source: int) -> Kind:
        """Wait for the next message of a kind from one neighbour."""
        while (entry := self.take(kind, source)) is None:
            await self.wait()
        return entry[1]

    async def poll(self) -> None:
        """Let messages move. Call it between kernels."""
        await self._pause(Pause.BUSY)

    async def wait(self) -> None:
        """Return once a message has come since the last wait."""
        start = self.clock()
        await self._pause(Pause.BUSY if self._news else Pause.IDLE)
        self._news = False
        self._waiting += self.clock() - start

    def deliver(self, source: int, packet: Packet) -> None:
        """Accept a packet from the transport."""
        content, epoch = decode(packet)
        self._news = True
        self.arrivals += epoch != CLOSING
        if isinstance(content, Halt):
            self.halt(source)
        else:
            self._inbox[epoch, type(content)].append((source, content))

    def halt(self, source: int | None = None) -> None:
        """End every rank's logic."""
        if not self._halted:
            self._halted = True
            for branch in self.links.branches:
                if branch != source:
                    self.send(branch, Halt())

    @types.coroutine
    def _pause(self, reason: Pause) -> Generator[Pause, None, None]:
        yield reason
        if self._halted and self.epoch != CLOSING:
            raise Halted


Program = Callable[[Node], Coroutine[Any, Any, Result]]

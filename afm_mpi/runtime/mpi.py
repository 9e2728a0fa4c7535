"""The MPI transport: nonblocking point-to-point calls, and nothing else.

Invariants
----------
- A buffer is kept, unchanged, until its request completes.
- Whatever has come is received at once, and packets from one rank are delivered in order.
- Neighbours in the tree exchange a pulse every few seconds, and a farewell at the end. One that
  sends nothing for `silence` seconds is named, and the job is aborted.
- Each job on a communicator has tags of its own, so that a rank may start the next while
  another is still closing the last.
"""

import itertools
import os
import sys
import time
import traceback
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NoReturn

import numpy as np

from afm_mpi.runtime.closing import supervise
from afm_mpi.runtime.errors import Failure
from afm_mpi.runtime.links import Links
from afm_mpi.runtime.messages import Packet, part_count
from afm_mpi.runtime.node import Node, Pause, Program, Result
from afm_mpi.runtime.stops import SILENCE_SECONDS

_PIECE = 1 << 30  # bytes; counts of 2 GiB fail before MPI-4
_JOBS = 16384  # of two tags each; tags above 32,767 are not portable
_PULSE, _FAREWELL = np.zeros(1, np.uint8), np.zeros(2, np.uint8)  # shorter than any head
_SPIN, _LONGEST_SLEEP = 3e-4, 0.02  # seconds


def run_mpi(
    program: Program[Result], comm: Any, links: type[Links], silence: float = SILENCE_SECONDS
) -> Result:
    """Run rank logic on every rank of an mpi4py communicator.

    A `Failure` is raised on all ranks alike. Any other exception aborts the job, since the
    other ranks would wait for ever.
    """
    transport = _Transport(comm, links, silence)
    try:
        try:
            result = transport.drive(program)
        except Failure:
            transport.close()
            raise
        transport.close()
    except Failure:
        raise
    except BaseException:
        if transport.node.size == 1:
            raise
        transport.abort(f"Rank {transport.node.rank} failed unexpectedly:\n{traceback.format_exc()}")
    return result


@cache
def _key() -> int:
    from mpi4py import MPI

    return MPI.Comm.Create_keyval()


def _private(comm: Any) -> tuple[Any, Iterator[int]]:
    """Our one duplicate of a communicator, and the numbers of the jobs to come on it."""
    if comm.Get_attr(_key()) is None:
        comm.Set_attr(_key(), (comm.Dup(), itertools.count()))
    return comm.Get_attr(_key())


@dataclass
class _Incoming:
    """A packet that is being received."""

    head: np.ndarray
    request: Any
    parts: list[np.ndarray] = field(default_factory=list)
    pieces: list[np.ndarray] = field(default_factory=list)  # of the part that is not whole yet


class _Transport:
    def __init__(self, comm: Any, links: type[Links], silence: float) -> None:
        from mpi4py import MPI

        self.comm, jobs = _private(comm)
        self.head_tag = 2 * (next(jobs) % _JOBS)
        self.part_tag = self.head_tag + 1
        self.any_source = MPI.ANY_SOURCE
        self.status = MPI.Status()
        self.node = Node(links(self.comm.Get_rank(), self.comm.Get_size()), self.post, time.perf_counter)
        self.sending: list[tuple[Any, np.ndarray]] = []
        self.receiving: defaultdict[int, deque[_Incoming]] = defaultdict(deque)
        self.silence = silence
        self.quiet = dict.fromkeys(self.node.links.branches, 0.0)  # seconds since each was heard
        self.watched_until = self.pulsed = time.perf_counter()
        self.closing = False

    def drive(self, program: Program[Result]) -> Result:
        logic = supervise(self.node, program)
        try:
            while True:
                idle = logic.send(None) is Pause.IDLE
                since = time.perf_counter()
                while not self.advance() and idle:
                    self.rest(since)
        except StopIteration as end:
            return end.value

    def close(self) -> None:
        self.closing = True
        for branch in self.node.links.branches:
            self.start_send(branch, _FAREWELL, self.head_tag)
        since = time.perf_counter()
        while self.sending or self.quiet:
            self.advance()
            self.rest(since)

    def abort(self, text: str) -> NoReturn:
        sys.stdout.flush()
        print(text, file=sys.stderr, flush=True)
        time.sleep(0.2)  # a launcher may drop output that it has not forwarded when the job dies
        self.comm.Abort(1)
        raise SystemExit(1)

    def rest(self, since: float) -> None:
        """Give the core away, for longer the longer nothing has happened."""
        waited = time.perf_counter() - since
        if waited < _SPIN:
            os.sched_yield()
        else:
            moving = self.sending or self.receiving
            time.sleep(min(waited / 16, _LONGEST_SLEEP / 10 if moving else _LONGEST_SLEEP))

    def post(self, to: int, packet: Packet) -> None:
        self.start_send(to, packet.head, self.head_tag)
        for part in packet.parts:
            for start in range(0, part.size + 1, _PIECE):  # a short piece, even if empty, ends a part
                self.start_send(to, part[start : start + _PIECE], self.part_tag)

    def start_send(self, to: int, buffer: np.ndarray, tag: int) -> None:
        self.sending.append((self.comm.Isend(buffer, to, tag), buffer))

    def start_receive(self, source: int, tag: int) -> tuple[np.ndarray, Any] | None:
        # A probe may make progress without reporting what that brought, so a miss is tried again.
        for _ in range(2):
            if (matched := self.comm.Improbe(source, tag, self.status)) is not None:
                buffer = np.empty(self.status.Get_count(), np.uint8)
                return buffer, matched.Irecv(buffer)
        return None

    def advance(self) -> bool:
        """Move all messages on, and tell whether any was delivered."""
        self.sending = [entry for entry in self.sending if not entry[0].Test()]
        while (started := self.start_receive(self.any_source, self.head_tag)) is not None:
            self.receiving[self.status.Get_source()].append(_Incoming(*started))
        delivered = False
        for source, queue in list(self.receiving.items()):
            while queue and self.is_whole(source, queue[0]):
                incoming = queue.popleft()
                if source in self.quiet:
                    self.quiet[source] = 0.0
                if incoming.head.size == _FAREWELL.size:
                    del self.quiet[source]
                elif incoming.head.size != _PULSE.size:
                    self.node.deliver(source, Packet(incoming.head, incoming.parts))
                    delivered = True
            if not queue:
                del self.receiving[source]
        self.watch()
        return delivered

    def is_whole(self, source: int, incoming: _Incoming) -> bool:
        while incoming.request.Test():
            pieces = incoming.pieces
            if pieces and pieces[-1].size < _PIECE:
                incoming.parts.append(pieces[0] if len(pieces) == 1 else np.concatenate(pieces))
                incoming.pieces = []
            if incoming.head.size <= _FAREWELL.size or len(incoming.parts) == part_count(incoming.head):
                return True
            if (started := self.start_receive(source, self.part_tag)) is None:
                return False
            incoming.pieces.append(started[0])
            incoming.request = started[1]
        return False

    def watch(self) -> None:
        now = time.perf_counter()
        # Time in which this rank was itself busy or suspended is not held against its neighbours.
        listened, self.watched_until = min(now - self.watched_until, 0.5), now
        for branch in self.quiet:
            self.quiet[branch] += listened
            if self.quiet[branch] > self.silence:
                self.abort(
                    f"Error: rank {branch} has been silent for {self.silence:g} seconds; ending the job."
                )
        if not self.closing and now - self.pulsed > min(self.silence / 8, 5.0):
            self.pulsed = now
            for branch in self.node.links.branches:
                self.start_send(branch, _PULSE, self.head_tag)

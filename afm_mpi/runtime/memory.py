"""The in-memory transport: one rank alone, or many ranks under a virtual clock.

The simulator always resumes the rank whose clock is furthest behind. A rank is charged for each
stretch of its logic and for each message; messages between two ranks stay in order.
"""

import heapq
import itertools
import random
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic

from afm_mpi.runtime.closing import supervise
from afm_mpi.runtime.errors import Failure
from afm_mpi.runtime.links import Chain, Links
from afm_mpi.runtime.messages import Packet
from afm_mpi.runtime.node import Node, Pause, Program, Result


def run_alone(program: Program[Result]) -> Result:
    """Run rank logic as the only rank. No MPI library is needed."""
    logic = supervise(Node(Chain(0, 1), lambda to, packet: None, time.perf_counter), program)
    try:
        while logic.send(None) is Pause.BUSY:
            pass
    except StopIteration as end:
        return end.value
    raise RuntimeError("deadlock: the only rank waits for a message")


@dataclass(frozen=True)
class Network:
    """The simulated machine. Times are in seconds.

    Attributes
    ----------
    seed
        Fixes the schedule, unless `measured` is set.
    latency, jitter
        A message takes `latency`, plus a random time of mean `jitter`.
    bandwidth
        Bytes a second out of one rank.
    message_cost
        Charged to the sender and to the receiver of each message.
    measured
        Charge each stretch of logic the processor time that it took, rather than a random
        time of mean `stretch`.
    slowdown
        For some ranks, the factor by which their logic is slower.
    rendezvous
        A send completes only once received: its arrays are read on arrival.
    """

    seed: int = 0
    latency: float = 1e-5
    jitter: float = 0.0
    bandwidth: float = float("inf")
    message_cost: float = 0.0
    measured: bool = False
    stretch: float = 1e-4
    slowdown: Mapping[int, float] = field(default_factory=dict)
    rendezvous: bool = False


def simulate(
    program: Program[Result], size: int, links: type[Links], network: Network | None = None
) -> list[Result]:
    """Run rank logic on simulated ranks, and return each rank's result."""
    return _Simulation(program, size, links, network or Network()).run()


def _copy(packet: Packet) -> Packet:
    return Packet(packet.head, [part.copy() for part in packet.parts])


class _Simulation(Generic[Result]):
    def __init__(self, program: Program[Result], size: int, links: type[Links], network: Network) -> None:
        self.network = network
        self.random = random.Random(network.seed)
        self.order = itertools.count()
        self.now = [0.0] * size
        self.wire_free = [0.0] * size
        self.last_arrival: dict[tuple[int, int], float] = {}
        self.incoming: list[list[tuple[float, int, int, Packet]]] = [[] for _ in range(size)]
        self.idle: set[int] = set()
        self.due = dict.fromkeys(range(size), 0.0)  # agenda entries that disagree with this are stale
        self.agenda = [(0.0, rank) for rank in range(size)]
        self.running: int | None = None
        self.charged_until = 0.0
        self.nodes = [
            Node(links(rank, size), partial(self.post, rank), partial(self.clock, rank))
            for rank in range(size)
        ]
        self.logic = [supervise(node, program) for node in self.nodes]

    def clock(self, rank: int) -> float:
        if self.network.measured and rank == self.running:
            used = time.thread_time()
            self.now[rank] += (used - self.charged_until) * self.network.slowdown.get(rank, 1.0)
            self.charged_until = used
        return self.now[rank]

    def post(self, rank: int, to: int, packet: Packet) -> None:
        network = self.network
        self.now[rank] = self.clock(rank) + network.message_cost
        self.wire_free[rank] = max(self.wire_free[rank], self.now[rank]) + packet.size / network.bandwidth
        arrival = self.wire_free[rank] + network.latency + network.jitter * self.random.expovariate(1.0)
        arrival = self.last_arrival[rank, to] = max(arrival, self.last_arrival.get((rank, to), 0.0))
        packet = packet if network.rendezvous else _copy(packet)
        heapq.heappush(self.incoming[to], (arrival, next(self.order), rank, packet))
        if to in self.idle:
            self.schedule(to, arrival)
        self.charged_until = time.thread_time()

    def schedule(self, rank: int, when: float) -> None:
        when = max(when, self.now[rank])
        if when < self.due.get(rank, float("inf")):
            self.due[rank] = when
            heapq.heappush(self.agenda, (when, rank))

    def resume(self, rank: int) -> Pause:
        network, incoming = self.network, self.incoming[rank]
        arrived = []
        while incoming and incoming[0][0] <= self.now[rank]:
            _, _, source, packet = heapq.heappop(incoming)
            arrived.append((source, _copy(packet) if network.rendezvous else packet))
        self.now[rank] += network.message_cost * len(arrived)
        if not network.measured:
            self.now[rank] += network.stretch * network.slowdown.get(rank, 1.0) * self.random.expovariate(1.0)
        self.running, self.charged_until = rank, time.thread_time()
        try:
            for source, packet in arrived:
                self.nodes[rank].deliver(source, packet)
            return self.logic[rank].send(None)
        finally:
            self.clock(rank)
            self.running = None

    def run(self) -> list[Result]:
        endings: dict[int, Any] = {}
        while self.agenda:
            when, rank = heapq.heappop(self.agenda)
            if self.due.get(rank) != when:
                continue
            del self.due[rank]
            self.idle.discard(rank)
            self.now[rank] = when
            try:
                pause = self.resume(rank)
            except StopIteration as end:
                endings[rank] = end.value
            except Failure as failure:
                endings[rank] = failure
            else:
                if pause is Pause.BUSY:
                    self.schedule(rank, self.now[rank])
                    continue
                self.idle.add(rank)
                if self.incoming[rank]:
                    self.schedule(rank, self.incoming[rank][0][0])
        if self.idle:
            raise RuntimeError(f"deadlock: ranks {sorted(self.idle)} wait, and no message is in flight")
        if isinstance(endings[0], Failure):
            raise endings[0]
        return [endings[rank] for rank in range(len(self.nodes))]

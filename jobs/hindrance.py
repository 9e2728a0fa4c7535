"""Slow a real rank down, or delay its messages, from outside its logic.

Invariants
----------
- Messages from one rank are delivered in the order in which they came, and none is lost.
- A slow rank pays for its work before it reads the clock, sends or gives way, so that neither it nor its
  neighbours can tell it from a rank on a slow processor.
"""

import random
import time
import types
from collections import defaultdict, deque
from collections.abc import Generator
from typing import Any
from unittest import mock

from afm_mpi.runtime.memory import Network
from afm_mpi.runtime.messages import Packet
from afm_mpi.runtime.node import Node, Pause, Program


class _Brake:
    """Stretches a rank's work by a factor. It spins, since a sleep would overshoot short stretches."""

    def __init__(self, factor: float) -> None:
        self.factor = factor
        self.paid_until = time.perf_counter()

    def clock(self) -> float:
        due = self.paid_until + (time.perf_counter() - self.paid_until) * self.factor
        while (now := time.perf_counter()) < due:
            pass
        self.paid_until = now
        return now


class _DelayLine:
    """Holds each message that has come for the network's latency and jitter."""

    def __init__(self, node: Node, network: Network) -> None:
        self.deliver = node.deliver
        self.network = network
        self.random = random.Random(f"{network.seed} {node.rank}")
        self.held: defaultdict[int, deque[tuple[float, Packet]]] = defaultdict(deque)

    def hold(self, source: int, packet: Packet) -> None:
        delay = self.network.latency + self.network.jitter * self.random.expovariate(1.0)
        self.held[source].append((time.perf_counter() + delay, packet))

    def release(self, now: float) -> bool:
        """Deliver what is due, and tell whether anything was."""
        delivered = False
        for source, queue in list(self.held.items()):
            while queue and queue[0][0] <= now:
                self.deliver(source, queue.popleft()[1])
                delivered = True
            if not queue:
                del self.held[source]
        return delivered


@types.coroutine
def hinder(node: Node, program: Program[Any], network: Network) -> Generator[Pause, None, Any]:
    """Run ``program(node)`` on a real transport with the latency, jitter and slowdown of ``network``."""
    brake, line = _Brake(network.slowdown.get(node.rank, 1.0)), _DelayLine(node, network)
    send = node.send

    def send_late(to: int, content: Any) -> None:
        brake.clock()
        send(to, content)

    logic = program(node)
    try:
        with mock.patch.multiple(node, clock=brake.clock, send=send_late, deliver=line.hold):
            while True:
                pause = logic.send(None)
                brake.clock()
                while True:
                    # The transport wakes an idle rank for a new message, but not for one that falls due.
                    yield Pause.BUSY if line.held else pause
                    if line.release(time.perf_counter()) or pause is Pause.BUSY:
                        break
                brake.paid_until = time.perf_counter()
    except StopIteration as end:
        return end.value
    finally:
        line.release(float("inf"))

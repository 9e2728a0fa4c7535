"""Sending anything from any rank to any other, relayed along links.

Invariants
----------
- All ranks call `exchange` together, and each load arrives exactly once.
- Loads come back in order of their senders, whatever way they took.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from afm_mpi.runtime.messages import message
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.quiescence import drain


@message
class Freight:
    """Loads that go the same way, each as [sender, receiver, content]."""

    loads: list[list[Any]]


async def exchange(node: Node, loads: Iterable[tuple[int, Any]]) -> list[Any]:
    """Send each (rank, content), and return the contents that were sent to this rank."""
    arrived: list[list[Any]] = []
    waiting: defaultdict[int, list[list[Any]]] = defaultdict(list)

    def handle(source: int, freight: Freight) -> None:
        for load in freight.loads:
            (arrived if load[1] == node.rank else waiting[node.links.next_hop(load[1])]).append(load)

    def flush() -> None:
        while waiting:
            link, some = waiting.popitem()
            node.send(link, Freight(some))

    handle(node.rank, Freight([[node.rank, rank, content] for rank, content in loads]))
    flush()
    await drain(node, [Freight], handle, flush)
    return [content for _, _, content in sorted(arrived, key=lambda load: load[0])]

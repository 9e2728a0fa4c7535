"""Detecting, by counting messages, that nothing is left in flight.

Invariants
----------
- A rank that has entered `drain` sends counted messages only in answer to counted messages.
- Waves over the tree sum what was sent and what was taken. Counts only grow, so if two waves in a
  row find the same equal sums, nothing was in flight between them, and nothing ever will be.
- A rank that learns this starts a new epoch. What it then sends is kept from neighbours that are
  still draining.
"""

from collections.abc import Callable, Sequence
from typing import Any

from afm_mpi.runtime.messages import message
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import call


@message
class Wave:
    """The counts of a subtree, going up, or of all ranks, coming down."""

    sent: int
    taken: int


async def drain(
    node: Node,
    kinds: Sequence[type],
    handle: Callable[[int, Any], Any],
    flush: Callable[[], Any] = lambda: None,
) -> None:
    """Handle messages of some kinds until no rank has any left to send or take.

    `handle(source, message)` is called for each message, and `flush()` once no more are at hand,
    so that answers can be merged. Either may be a coroutine function.
    """

    async def serve_until_wave(source: int) -> Wave:
        while True:
            served = False
            entry: tuple[int, Any] | None
            for kind in kinds:
                while (entry := node.take(kind)) is not None:
                    await call(handle, *entry)
                    served = True
            if served:
                await call(flush)
                await node.poll()
            elif (wave := node.take(Wave, source)) is not None:
                return wave[1]
            else:
                await node.wait()

    previous = None
    while True:
        waves = [await serve_until_wave(child) for child in node.links.children]
        wave = Wave(
            sum(node.sent[kind] for kind in kinds) + sum(wave.sent for wave in waves),
            sum(node.taken[kind] for kind in kinds) + sum(wave.taken for wave in waves),
        )
        if node.links.parent is not None:
            node.send(node.links.parent, wave)
            wave = await serve_until_wave(node.links.parent)
        for child in reversed(node.links.children):
            node.send(child, wave)
        if wave == previous and wave.sent == wave.taken:
            node.epoch += 1
            return
        previous = wave

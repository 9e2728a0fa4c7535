"""Where a graph without a path goes wrong: the minimal window that ends furthest left.

Invariants
----------
- One token goes right with the states that can be reached, until they all die: the window's last
  column. It comes back with the states that can get through that column, until none is left.
- Every rank passes the token on once in each direction, whether or not it owns columns.
"""

import numpy as np

from afm_mpi.runtime.messages import message
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import from_root
from loading_mpi.graphs.exact import ExactGraph
from loading_mpi.hosting import Share


@message
class Sweep:
    """The token: a set of states at the edge between two ranks, and the window as far as it is known."""

    states: np.ndarray
    first: int | None
    last: int | None


async def find_window(node: Node, graph: ExactGraph, share: Share) -> tuple[int, int]:
    """The first and last column of the window, on all ranks. The graph must have no path."""
    token = (
        await node.receive(Sweep, node.rank - 1) if node.rank else Sweep(graph.everything.copy(), None, None)
    )
    for start in range(0, graph.width, graph.block):
        if token.last is not None:
            break
        stop = min(start + graph.block, graph.width)
        if (column := graph.push(token.states[None], start, stop)) < stop:
            token = Sweep(graph.everything, None, share.start + column)
        await node.poll()
    if node.rank + 1 < node.size:
        node.send(node.rank + 1, token)
        token = await node.receive(Sweep, node.rank + 1)
    assert token.last is not None
    stop, length = min(token.last + 1 - share.start, graph.width), 2
    while token.first is None and stop > 0:
        start = max(stop - length, 0)
        history = graph.history(token.states, start, stop)
        empty = np.flatnonzero(~history.any(axis=1))
        token = Sweep(history[0], share.start + start + int(empty[-1]) if len(empty) else None, token.last)
        stop, length = start, min(2 * length, graph.block)
        await node.poll()
    if node.rank:
        node.send(node.rank - 1, token)
    first, last = await from_root(node, (token.first, token.last))
    return first, last

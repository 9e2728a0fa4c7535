"""Where a graph without a path goes wrong: the minimal window that ends furthest left.

Invariants
----------
- One token goes right with the states that can be reached, until they all die: the window's last
  column. It comes back with the states that can get through that column, until none is left.
- Every rank passes the token on once in each direction, whether or not it owns columns.
"""

from contextlib import suppress

import numpy as np

from afm_mpi.runtime.messages import message
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import from_root
from loading_mpi.graphs.exact import ExactGraph
from loading_mpi.graphs.graph import NARROW, NoPath, Path
from loading_mpi.share import Share

_MERGING = 64  # columns


@message
class Sweep:
    """The token: a set of states at the edge between two ranks, and the window as far as it is known."""

    states: np.ndarray
    first: int | None
    last: int | None


async def _skip(node: Node, graph: ExactGraph, states: np.ndarray, start: int, slots: np.ndarray) -> int:
    """Try to move a set of reachable states far on at the speed of the search; return its edge.

    What can be reached lies between what one path reaches and what all states reach, and after a
    few columns those two are mostly the same.
    """
    promising = states & graph.history(graph.everything, start, min(start + NARROW, graph.width))[0]
    if graph.width - start <= _MERGING or not promising.any():
        return start
    path = Path(slots, start, graph.best(promising))
    with suppress(NoPath):
        for _ in graph.fill(path, graph.width, graph.everything):
            await node.poll()
    if (edge := path.reached - _MERGING) <= start:
        return start
    bounds = np.vstack([graph.singletons(np.array([graph.state_at(path, edge)])), graph.everything])
    graph.push(bounds, edge, path.reached)
    if (bounds[0] != bounds[1]).any():
        return start
    states[:] = bounds[0]
    return path.reached


async def _dying_column(node: Node, graph: ExactGraph, states: np.ndarray, slots: np.ndarray) -> int | None:
    """Push a set, in place, through a rank's columns, or to the one in which it dies."""
    edge, length = 0, _MERGING
    while edge < graph.width:
        end = min(edge + length, graph.width)
        for start in range(edge, end, graph.block):
            stop = min(start + graph.block, end)
            if (column := graph.push(states[None], start, stop)) < stop:
                return column
            await node.poll()
        edge, length = await _skip(node, graph, states, end, slots), 4 * length
    return None


async def find_window(node: Node, graph: ExactGraph, share: Share, slots: np.ndarray) -> tuple[int, int]:
    """The first and last column of the window, on all ranks, in a graph that has no path.

    `slots` is room for a path, to be written over.
    """
    token = (
        await node.receive(Sweep, node.rank - 1) if node.rank else Sweep(graph.everything.copy(), None, None)
    )
    if token.last is None and (column := await _dying_column(node, graph, token.states, slots)) is not None:
        token = Sweep(graph.everything, None, share.start + column)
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

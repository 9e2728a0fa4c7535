"""Keeping every rank's directory up to date, along links of stride 1, 2, 4, ... in both directions.

Over a link of stride s, a rank passes on what it knows of its own tiles and of those of the s − 1 ranks
behind it. It does so once it has heard over the link of stride s / 2 from behind.

Invariants
----------
- News of a tile reaches each of the first `crew` ranks by one way only, and so in order.
- In a round of news a rank takes each summary once, and sends one message along each of these links.
"""

from typing import Any

import numpy as np

from afm_mpi.runtime.messages import message
from afm_mpi.runtime.node import Node
from afm_mpi.search.directory import Directory, summarise_tiles


@message
class Bulletin:
    """The result of `Directory.read`."""

    summaries: list[Any]


class News:
    """One rank's part in spreading summaries. `due` holds the links that it has yet to tell."""

    def __init__(self, node: Node, directory: Directory, keys: np.ndarray, crew: int) -> None:
        self.node = node
        self.directory = directory
        self.due: set[int] = set()
        self._keys = keys
        self._crew = range(crew)

    async def complete_round(self) -> None:
        """Return once the directory has fresh summaries of all tiles. The whole crew calls this together."""
        node, stride = self.node, 1
        self.publish()
        while True:
            while self.due:
                link = min(self.due)
                node.send(link, Bulletin(self.take(link)))
            if stride >= len(self._crew):
                return
            for source in node.rank - stride, node.rank + stride:
                if source in self._crew:
                    self.hear(source, (await node.receive(Bulletin, source)).summaries)
            stride *= 2

    def publish(self) -> None:
        """Begin a round with this rank's own tiles."""
        self.directory.update(
            self.directory.partition.tiles_of(self.node.rank).start, *summarise_tiles(self._keys)
        )
        self._pass_on(1)
        self._pass_on(-1)

    def hear(self, source: int, summaries: list[Any]) -> None:
        """Take in what a link's `take` gave."""
        self.directory.update(*summaries)
        self._pass_on(2 * (self.node.rank - source))

    def take(self, link: int) -> list[Any]:
        """The summaries that are due to a link."""
        self.due.remove(link)
        rank, tiles_of = self.node.rank, self.directory.partition.tiles_of
        first, last = (max(2 * rank - link + 1, 0), rank) if link > rank else (rank, 2 * rank - link - 1)
        return self.directory.read(tiles_of(first).start, tiles_of(last).stop)

    def _pass_on(self, step: int) -> None:
        rank = self.node.rank
        while rank + step in self._crew:
            self.due.add(rank + step)
            if rank - step in self._crew:
                return
            step *= 2  # nothing will come from behind

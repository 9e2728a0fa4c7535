"""Keeping every rank's directory up to date, along links of stride 1, 2, 4, ... in both directions.

News comes in numbered rounds. Over a link of stride s, a rank passes on what it knows of its own tiles and of
those of the s − 1 ranks behind it, once it has that round's news of them all.

Invariants
----------
- Each of the first `crew` ranks publishes equally often.
- News of a tile reaches each of them by one way only, and so in order.
- When nothing is due or in flight, all their directories hold the last round.
"""

from typing import Any

import numpy as np

from afm_mpi.runtime.messages import message
from afm_mpi.runtime.node import Node
from afm_mpi.search.directory import Directory, summarise_tiles


@message
class Bulletin:
    """What `News.take` gave."""

    news: list[Any]


class News:
    """One rank's part in spreading summaries. `due` holds the round that each link has yet to be told."""

    def __init__(self, node: Node, directory: Directory, keys: np.ndarray, crew: int) -> None:
        self.node = node
        self.directory = directory
        self.due: dict[int, int] = {}
        self._keys = keys
        self._strides = [1 << power for power in range((crew - 1).bit_length())]
        links = [node.rank + way * stride for stride in self._strides for way in (-1, 1)]
        self._heard = {link: 0 for link in links if 0 <= link < crew}  # the shortest strides first
        self._told = dict(self._heard)
        self._round = 0

    async def complete_round(self) -> None:
        """Return once the directory has fresh summaries of all tiles. The whole crew calls this together."""
        self.publish()
        for source in self._heard:
            for link in list(self.due):
                self.node.send(link, Bulletin(self.take(link)))
            self.hear(source, (await self.node.receive(Bulletin, source)).news)

    def publish(self) -> None:
        """Begin a round with this rank's own tiles."""
        first = self.directory.partition.tiles_of(self.node.rank).start
        self.directory.update(first, *summarise_tiles(self._keys))
        self._round += 1
        self._review()

    def hear(self, source: int, news: list[Any]) -> None:
        """Take in what a link's `take` gave."""
        self._heard[source], *summaries = news
        self.directory.update(*summaries)
        self._review()

    def take(self, link: int) -> list[Any]:
        """The news that is due to a link."""
        self._told[link] = self.due.pop(link)
        rank, tiles_of = self.node.rank, self.directory.partition.tiles_of
        first, last = (max(2 * rank - link + 1, 0), rank) if link > rank else (rank, 2 * rank - link - 1)
        return [self._told[link], *self.directory.read(tiles_of(first).start, tiles_of(last).stop)]

    def _review(self) -> None:
        for way in (-1, 1):
            known = self._round
            for stride in self._strides:
                link = self.node.rank + way * stride
                if known > self._told.get(link, known):
                    self.due[link] = known
                known = min(known, self._heard.get(self.node.rank - way * stride, known))

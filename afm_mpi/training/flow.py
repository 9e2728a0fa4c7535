"""The flow of samples through the map: the protocol of one stage.

The first `crew` ranks take part. In each step a rank lets a batch of its samples in, takes them and all
records that have come as far as it can, and sends one parcel along each link.

Invariants
----------
- Work is bounded only where samples enter: a rank begins step s once its links have finished step
  s − lag − 1. Nothing else is ever withheld: a rank that must wait serves what comes meanwhile.
- Unordered, a rank deals with parcels as they come. Ordered, it deals with each link's parcel of step
  s − lag − 1 in its own step s, link by link, so that timing cannot change the result.
- When `run` returns, every record on every rank is spent.
- A crew of one neither drains nor holds the other ranks up. Parcels that it finds are for a later stage.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from afm_mpi.runtime.messages import message
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.quiescence import drain
from afm_mpi.runtime.together import total
from afm_mpi.search.base import Search
from afm_mpi.search.news import News
from afm_mpi.units.adaptation import Activity
from afm_mpi.units.records import SEARCH, SPENT, addressed_to, deal
from afm_mpi.units.strip import Units


@message
class Parcel:
    """All that one rank has for a link at one moment.

    Attributes
    ----------
    steps
        How many steps the sender has finished.
    records
        A table, if there are any.
    news
        What `News.take` gave, if any was due.
    """

    steps: int
    records: np.ndarray | None
    news: list[Any] | None


class Flow:
    """One rank's part in a stage."""

    def __init__(
        self, node: Node, units: Units, search: Search, activity: Activity, crew: int, lag: int, ordered: bool
    ) -> None:
        self.node = node
        self.search = search
        self.activity = activity
        self.crew = crew
        self.lag = lag
        self.ordered = ordered
        self.fragments: list[np.ndarray] = []
        self._news = News(node, search.directory, units.keys, crew) if search.directory else None
        self._links = [rank for rank in node.links.neighbours if max(rank, node.rank) < crew]
        # The link nearest a rank leads to it without leaving the crew. Only all ranks together form a ring.
        gaps = np.abs(np.arange(crew)[:, None] - np.array(self._links or [0]))
        self._ways = (np.minimum(gaps, crew - gaps) if crew == node.size else gaps).argmin(axis=1)
        self._tables: list[np.ndarray] = []
        self._steps = 0
        self._heard = dict.fromkeys(self._links, 0)

    async def fill_directory(self) -> None:
        """Give the whole crew summaries of all tiles as they are now."""
        if self._news and self.node.rank < self.crew:
            await self._news.complete_round()

    async def run(self, steps: int, batch: Callable[[int], np.ndarray], refresh: int) -> None:
        """Let the table `batch(step)` in at each step, publish news every `refresh` steps, and drain."""
        layout = self.activity.layout
        for step in range(steps if self.node.rank < self.crew else 0):
            await self._catch_up(self._steps - self.lag)
            table = batch(step)
            heads = layout.heads(table)
            heads["kind"], heads["slot"], heads["distance"] = SEARCH, -1, np.inf
            self.search.launch(table, self.activity)
            await self.node.poll()
            self._take_parcels()
            self._tables.append(table)
            self._work()
            if self._news and (step + 1) % refresh == 0:
                self._news.publish()
            self._finish_step()
            await self.node.poll()
        if self.crew == 1:
            return
        if not self.ordered:
            await drain(self.node, [Parcel], self._accept, self._serve)
            return
        while True:
            await self._catch_up(self._steps)
            self._work()
            waiting = sum(np.count_nonzero(layout.heads(table)["to"] != SPENT) for table in self._tables)
            if not await total(self.node, waiting + bool(self._news and self._news.due)):
                self._tables = []
                return
            self._finish_step()

    async def _catch_up(self, steps: int) -> None:
        """Take parcels until every link has finished some number of steps."""
        if self.ordered:
            for step in range(min(self._heard.values(), default=steps), steps):
                for link in self._links:
                    self._accept(link, await self.node.receive(Parcel, link))
                    assert self._heard[link] == step + 1
            return
        while True:
            self._take_parcels()
            if min(self._heard.values(), default=steps) >= steps:
                return
            self._serve()
            await self.node.wait()

    def _take_parcels(self) -> None:
        while self._links and not self.ordered and (entry := self.node.take(Parcel)) is not None:
            self._accept(*entry)

    def _accept(self, source: int, parcel: Parcel) -> None:
        self._heard[source] = parcel.steps
        if self._news and parcel.news:
            self._news.hear(source, parcel.news)
        if parcel.records is not None:
            self._tables.append(parcel.records)

    def _serve(self) -> None:
        self._work()
        self._send()

    def _work(self) -> None:
        """Take the records in hand as far as this rank can. Those that it makes for others join them."""
        activity, state = self.activity, self.activity.state[0]
        addresses = self.search.arrange(addressed_to(self.node.rank, activity.layout, self._tables), activity)
        while len(addresses) or state["waiting"]:
            addresses = addresses[self.search.advance(addresses, activity) :]
            if state["fragments"]:
                self.fragments.append(activity.fragments[: state["fragments"]].copy())
            if state["posted"]:
                self._tables.append(activity.outbox[: state["posted"]].copy())
            state["posted"] = state["fragments"] = 0

    def _finish_step(self) -> None:
        self._steps += 1
        self._send(everywhere=True)

    def _send(self, everywhere: bool = False) -> None:
        tables, self._tables = self._tables, []
        if not self._links:
            return
        dealt = deal(self.activity.layout, tables, self._ways, len(self._links))
        for link, table in zip(self._links, dealt, strict=True):
            news = self._news.take(link) if self._news and link in self._news.due else None
            if everywhere or len(table) or news:
                self.node.send(link, Parcel(self._steps, table if len(table) else None, news))

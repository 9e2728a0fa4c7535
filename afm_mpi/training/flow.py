"""The flow of samples through the map: the protocol of one stage.

The first `crew` ranks take part. In each step a rank lets a batch of its samples in, takes all records as far
as it can, and sends one parcel along each link.

Invariants
----------
- Work is bounded only where samples enter: a rank begins step s once its links have finished step
  s − lag − 1, and it has dealt with all that they sent. Nothing else is ever withheld.
- Unordered, a rank deals with parcels as they come. Ordered, it deals with each link's parcel of step
  s − lag − 1 in its own step s, link by link, so that timing cannot change the result.
- Tile means spread over the tree, away from their owner, and so reach each rank once and in order.
- When `run` returns, every record on every rank is spent.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from afm_mpi.runtime.messages import message
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.quiescence import drain
from afm_mpi.runtime.simd import LANES
from afm_mpi.runtime.together import total
from afm_mpi.search.base import Search
from afm_mpi.search.directory import summarise_tiles
from afm_mpi.units.adaptation import Activity
from afm_mpi.units.records import HEAD, SEARCH, SPENT, Records, sort_records
from afm_mpi.units.strip import Units


@message
class Parcel:
    """All that one rank has for a link at one moment.

    Attributes
    ----------
    steps
        How many steps the sender has finished.
    records
        The arrays of `Records`, or none.
    summaries
        Fresh summaries of tiles, each as [first tile, means, radii].
    """

    steps: int
    records: list[np.ndarray]
    summaries: list[list[Any]]


class Flow:
    """One rank's part in a stage."""

    def __init__(
        self, node: Node, units: Units, search: Search, activity: Activity, crew: int, lag: int, ordered: bool
    ) -> None:
        self.node = node
        self.units = units
        self.search = search
        self.activity = activity
        self.crew = crew
        self.lag = lag
        self.ordered = ordered
        self.fragments: list[np.ndarray] = []
        self._links = [rank for rank in node.links.neighbours if max(rank, node.rank) < crew]
        self._branches = [rank for rank in node.links.branches if rank in self._links]
        # The link nearest a rank leads to it without leaving the crew.
        self._ways = np.abs(np.arange(crew)[:, None] - np.array(self._links or [0])).argmin(axis=1)
        self._unsent: list[Records] = []
        self._summaries: dict[int, list[list[Any]]] = {link: [] for link in self._links}
        self._steps = 0
        self._heard = dict.fromkeys(self._links, 0)

    async def run(self, steps: int, batch: Callable[[int], Records], refresh: int) -> None:
        """Let `batch(step)` in for each step, publish tile means every `refresh` steps, and drain."""
        for step in range(steps if self.node.rank < self.crew else 0):
            await self._catch_up(self._steps - self.lag)
            records = batch(step)
            heads = records.heads
            heads["kind"], heads["slot"], heads["distance"] = SEARCH, -1, np.inf
            self._advance(self.search.launch(records, self.activity))
            if (step + 1) % refresh == 0 and self.search.directory is not None and len(self.units.keys):
                self._spread(
                    self.node.rank, [self.units.first_slot // LANES, *summarise_tiles(self.units.keys)]
                )
            self._finish_step()
            await self.node.poll()
        if self.crew == 1:
            return
        if not self.ordered:
            await drain(self.node, [Parcel], self._handle, self._flush)
            return
        while True:
            await self._catch_up(self._steps)
            self._keep_outbox()
            waiting = sum(int((records.heads["to"] != SPENT).sum()) for records in self._unsent)
            if not await total(self.node, waiting + sum(map(len, self._summaries.values()))):
                return
            self._finish_step()

    async def _catch_up(self, steps: int) -> None:
        """Deal with parcels until every link has finished some number of steps."""
        if self.ordered:
            for step in range(min(self._heard.values(), default=steps), steps):
                for link in self._links:
                    self._handle(link, await self.node.receive(Parcel, link))
                    assert self._heard[link] == step + 1
            return
        while True:
            while (entry := self.node.take(Parcel)) is not None:
                self._handle(*entry)
            if min(self._heard.values(), default=steps) >= steps:
                return
            self._flush()
            await self.node.wait()

    def _handle(self, source: int, parcel: Parcel) -> None:
        self._heard[source] = parcel.steps
        for summary in parcel.summaries:
            self._spread(source, summary)
        if parcel.records:
            heads, stops, vectors = parcel.records
            self._advance(Records(heads.view(HEAD), stops, vectors))

    def _spread(self, source: int, summary: list[Any]) -> None:
        assert self.search.directory is not None
        self.search.directory.update(*summary)
        for branch in self._branches:
            if branch != source:
                self._summaries[branch].append(summary)

    def _advance(self, records: Records) -> None:
        if self._links:
            self._unsent.append(records)
        state = self.activity.state
        while True:
            done = self.search.advance(records, self.activity)
            if done == len(records.heads) and not state["waiting"][0]:
                return
            records = records.part(done, len(records.heads))
            self._keep_outbox()

    def _empty_outbox(self) -> Records:
        state = self.activity.state[0]
        if state["fragments"]:
            self.fragments.append(self.activity.fragments[: state["fragments"]].copy())
        posted, state["posted"], state["fragments"] = state["posted"], 0, 0
        return self.activity.outbox.part(0, posted)

    def _keep_outbox(self) -> None:
        self._unsent.append(Records(*(array.copy() for array in self._empty_outbox())))

    def _finish_step(self) -> None:
        self._steps += 1
        self._flush(everywhere=True)

    def _flush(self, everywhere: bool = False) -> None:
        if not self._links:
            return
        merged, ends = sort_records([*self._unsent, self._empty_outbox()], self._ways, len(self._links))
        self._unsent = []
        for link, (start, stop) in zip(self._links, pairwise([0, *ends.tolist()]), strict=True):
            if everywhere or stop > start or self._summaries[link]:
                heads, stops, vectors = merged.part(start, stop)
                records = [heads.view(np.uint8), stops, vectors] if stop > start else []
                self.node.send(link, Parcel(self._steps, records, self._summaries[link]))
                self._summaries[link] = []

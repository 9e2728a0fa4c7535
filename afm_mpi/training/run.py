"""One rank's state between stages, where ranks "drain, then repartition".

Invariants
----------
- Between stages no message is in flight, and all ranks agree on how many samples are done, on the
  partition and on the slack. Level changes, rebalancing and checkpoints all happen there.
- The next stage depends on nothing but that, the strips and each feed's position.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from afm_mpi.mapfile import Map
from afm_mpi.runtime.checkpoints import Checkpoint, Snapshot
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.node import Node
from afm_mpi.samples.axes import find_axes
from afm_mpi.samples.feed import Feed
from afm_mpi.samples.share import Share
from afm_mpi.samples.survey import Survey
from afm_mpi.search.base import Search
from afm_mpi.search.tiles import TileSearch
from afm_mpi.search.walk import WalkSearch
from afm_mpi.training import strips
from afm_mpi.training.audit import FIRST_SLACK
from afm_mpi.training.balance import LEAST_CELLS_LEFT, Balance
from afm_mpi.training.history import History
from afm_mpi.training.plan import UNROUTED_UNITS, Level, Plan, Stage
from afm_mpi.training.stage import StageRun
from afm_mpi.units.adaptation import normalise_all
from afm_mpi.units.partition import Partition
from afm_mpi.units.strip import Strip

_CREW_PART = 0.45  # of all rows; fewer might lack the rare kinds


class Run:
    """A run in progress. `begin` or `restore` gives it its first strip."""

    strip: Strip

    def __init__(
        self, node: Node, plan: Plan, balance: Balance, history: History, share: Share, survey: Survey
    ) -> None:
        self.node = node
        self.plan = plan
        self.balance = balance
        self.history = history
        self.survey = survey
        self.frame = survey.frame
        self.done = 0
        self.rested = node.clock()
        self.slack = np.full(8, FIRST_SLACK, np.float32)
        self._search: tuple[Strip, Search] | None = None
        self._feed_from(share, (0, 0))

    async def begin(self, start: Map | None) -> None:
        """Choose the sketch, and make the first strip."""
        node, plan, survey = self.node, self.plan, self.survey
        partition = self._partition(plan.levels[0])
        if not plan.paper:
            fraction = self.masses[node.rank] / self.masses.sum()
            axes, self.frame = await find_axes(
                node, self.feed, fraction, "sketch" not in plan.settings.without
            )
            self._feed_from(self.feed.share, self.feed.position)
            self.feed.prepare()
        frame = self.frame

        def whole(first: int, last: int) -> np.ndarray:
            if start is not None:
                values = np.require(start.unit_weights(first, last), plan.source.dtype, ["C", "W"])
                if not np.isfinite(values).all():
                    raise InputError("the map to start from has weights that are missing or infinite")
            else:
                random = np.random.default_rng([plan.seed, first, 2])
                values = random.uniform(survey.low, survey.high, (last - first, len(survey.low)))
                values = values.astype(plan.source.dtype)
            return frame.with_keys(frame.coordinates(values, np.arange(last - first)))

        if start is not None or plan.paper:
            self.strip = strips.build(partition, node.rank, frame.widths(True), plan.levels[0].reach, whole)
        else:
            vectors = strips.plane(partition.lattice, axes, frame)
            self.strip = strips.build(
                partition, node.rank, frame.widths(False), plan.levels[0].reach, vectors
            )

    async def advance(self, progress: Callable[[int], None]) -> None:
        """Run the next stage."""
        node, plan = self.node, self.plan
        level = await self._enter_level()
        crew = self._crew(level)
        stage = plan.stage(level, self.done, crew, self.strip.widths)
        search = self._search_for_strip()
        run = StageRun(
            node,
            plan,
            stage,
            self.strip,
            search,
            self.feed,
            self.masses[:crew],
            self.survey.presence,
            self.history,
        )
        busy = node.traffic.busy
        await run.train(progress)
        busy = node.traffic.busy - busy
        self.done = stage.stop
        self.rested = node.clock()
        if stage.checked:
            await self._check(run, stage, search)
        if plan.settings.rebalance and not plan.settings.reproducible:
            await self._rebalance(stage, busy)

    def weights(self) -> np.ndarray:
        """This rank's weights, in the data's own units."""
        strip, source = self.strip, self.plan.source
        del self.feed
        weights = np.empty((len(strip.owned), source.features), source.dtype)
        self.frame.leave(strip.units.rest if strip.widths[1] else strip.units.keys, strip.slots, weights)
        return weights

    async def snapshot(self, seconds: float) -> Snapshot:
        """All that `restore` needs."""
        strip, owned = self.strip, self.strip.owned
        common = {
            "done": self.done,
            "seconds": seconds,
            "shape": strip.partition.lattice.shape,
            "widths": strip.widths,
            "slack": self.slack,
            "frame": {name: getattr(self.frame, name) for name in ("centre", "factor", "axes", "base")},
            "history": await self.history.state(),
        }
        ranges = {
            "vectors": (owned.start, strip.read(owned.start, owned.stop)),
            "counters": (owned.start, strip.counters(owned.start, owned.stop)),
            "feeds": (self.node.rank, np.array([self.feed.position])),
        }
        return Snapshot(common, ranges)

    def restore(self, saved: Checkpoint) -> float:
        """Go on from a checkpoint of any number of ranks. Return the seconds that its run had taken."""
        node = self.node
        common: dict[str, Any] = saved.common
        self.done, self.slack = common["done"], common["slack"]
        self.frame = replace(self.frame, **common["frame"])
        self.history.restore(common["history"])
        position = (
            saved.read("feeds", node.rank, node.rank + 1)[0] if saved.ranks == node.size else (self.done, 0)
        )
        self._feed_from(self.feed.share, (int(position[0]), int(position[1])))
        level = next(level for level in self.plan.levels if level.lattice.shape == tuple(common["shape"]))
        key_width, rest_width = common["widths"]
        self.strip = Strip(self._partition(level), node.rank, key_width, rest_width, level.reach)
        for first, last in strips.chunks(self.strip.owned, sum(self.strip.widths) // 16):
            self.strip.write(first, saved.read("vectors", first, last), saved.read("counters", first, last))
        return common["seconds"]

    def _feed_from(self, share: Share, position: tuple[int, int]) -> None:
        self.masses = np.bincount(share.block_owners, self.survey.masses, self.node.size)
        self.feed = Feed(share, self.frame, self.masses[self.node.rank], position)

    def _partition(self, level: Level) -> Partition:
        owners = self.plan.owners(level, self.node.size)
        return Partition.cut(level.lattice, self.balance.fractions[:owners], runs=self.plan.paper)

    async def _enter_level(self) -> Level:
        """Bring the strip to the level, and to the width, at which the next sample trains."""
        levels = self.plan.levels
        place = [level.lattice for level in levels].index(self.strip.partition.lattice)
        while self.done == levels[place].stop:
            place += 1
            self._search = None
            self.strip = await strips.doubled(
                self.node, self.strip, self._partition(levels[place]), levels[place].reach
            )
        if self.done >= levels[place].whole:
            if self.strip.widths != self.frame.widths(True):
                self.strip = strips.lifted(self.strip, self.frame)
            if self.frame.space.cosine:
                normalise_all(self.strip.units, self.strip.slots)
        return levels[place]

    def _crew(self, level: Level) -> int:
        """How many ranks take part: for a small level its owners, or more if their rows are too few."""
        if level is self.plan.levels[-1]:
            return self.node.size
        rows = np.cumsum(self.masses) * (self.plan.source.rows / self.masses.sum())
        enough = int(np.searchsorted(rows, min(level.stop - level.start, _CREW_PART * rows[-1]))) + 1
        return min(max(enough, self.strip.partition.owners), self.node.size)

    async def _rebalance(self, stage: Stage, busy: float) -> None:
        """Cut shares and strips anew, if a stage in which all ranks owned units found some of them slow."""
        node, plan = self.node, self.plan
        left = plan.samples - self.done
        if not 1 < node.size == self.strip.partition.owners:
            return
        if left * sum(self.strip.widths) <= LEAST_CELLS_LEFT * node.size:
            return
        if await self.balance.review(busy, left / (stage.stop - stage.start)):
            self._feed_from(Share(plan.source, node.rank, self.balance.fractions, plan.seed), (self.done, 0))
            if self.done < stage.level.stop:
                self._search = None
                self.strip = await strips.moved(node, self.strip, self._partition(stage.level))

    def _search_for_strip(self) -> Search:
        if self._search is None or self._search[0] is not self.strip:
            plan = self.plan
            routed = (
                self.strip.partition.lattice.units > UNROUTED_UNITS and "routing" not in plan.settings.without
            )
            search = (
                WalkSearch(self.strip, plan.settings, plan.seed)
                if plan.paper
                else TileSearch(self.strip, routed, self.slack)
            )
            self._search = self.strip, search
        return self._search[1]

    async def _check(self, run: StageRun, stage: Stage, search: Search) -> None:
        """Audit the search and set its slack, on as many samples as cost little beside the level."""
        partition, level = self.strip.partition, stage.level
        last = self.done == self.plan.samples
        affordable = (level.stop - level.start) // (4 * partition.tiles)
        if self.plan.paper or last or (stage.stop == level.stop and partition.lattice.units > UNROUTED_UNITS):
            in_full = affordable * self.strip.widths[0] // sum(self.strip.widths)
            count = 1000 if self.plan.paper else min(max(in_full, 256 if last else 64), 1000 if last else 256)
            audit = await run.audit(count)
            distance = audit.distance / self.frame.unit
            self.history.audits.append([self.done, partition.lattice.units, audit.search_error, distance])
        if search.directory is not None and not last:
            slack = await run.slack(min(max(affordable, 400), 1000))
            self.slack[:] = slack[-1]
            self.slack[: len(slack)] = slack

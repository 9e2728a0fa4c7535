"""Running one stage on one rank: its batches of samples, and the audit after them."""

from collections.abc import Callable

import numpy as np

from afm_mpi.runtime.chance import random_state
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import join
from afm_mpi.samples.feed import Feed
from afm_mpi.samples.share import GOLDEN
from afm_mpi.search.base import Search
from afm_mpi.training.audit import Audit, calibrate, judge
from afm_mpi.training.flow import Flow
from afm_mpi.training.history import History
from afm_mpi.training.plan import UNROUTED_UNITS, Plan, Stage
from afm_mpi.training.recipe import RARE
from afm_mpi.units.adaptation import STATE, Activity
from afm_mpi.units.records import Layout
from afm_mpi.units.strip import Strip
from afm_mpi.units.tally import FRAGMENT

_OUTBOX_CELLS = 1 << 18
_MOST_PROBES = 1000
_REFRESH = 3  # samples a unit between fresh tile means


class StageRun:
    """One rank's part in a stage. `masses` are the weights of the shares of the ranks that take part."""

    def __init__(
        self,
        node: Node,
        plan: Plan,
        stage: Stage,
        strip: Strip,
        search: Search,
        feed: Feed,
        masses: np.ndarray,
        presence: np.ndarray,
        history: History,
    ) -> None:
        self.node = node
        self.stage = stage
        self.strip = strip
        self.search = search
        self.feed = feed
        self.history = history
        self._edges = np.append(0, np.cumsum(masses))
        self._edges /= self._edges[-1]
        self._layout = layout = Layout.of(sum(strip.widths), search.stops)
        settings, rates = plan.settings, plan.rates(stage, lifted=strip.widths[1] > 0)
        room = max(64, _OUTBOX_CELLS // layout.width)
        whole = strip.widths == feed.frame.widths(True)
        boosts = np.empty(0, np.float32)
        if whole and not plan.paper and presence.min() < RARE:
            boosts = np.ones(feed.frame.width, np.float32)
            boosts[: len(presence)] = np.clip(RARE / np.maximum(presence, 1e-6), 1, None)
        activity = Activity(
            rates=rates,
            first_index=stage.start,
            spans_a_sample=len(rates) / (stage.stop - stage.start),
            threshold=plan.threshold,
            averaging=not plan.paper,
            boosts=boosts,
            spherical=whole and feed.frame.space.cosine,
            random=random_state(feed.share.seed, node.rank, stage.start),
            state=np.zeros(1, STATE),
            stack=np.empty(len(strip.units.keys) + 1, np.int64),
            layout=layout,
            outbox=layout.table(room),
            fragments=np.empty(room, FRAGMENT),
            found=np.full(_MOST_PROBES, -1),
            tally=history.tally,
        )
        # A tiny map changes much with each batch, and would follow the share of whichever rank is last.
        lag = settings.lag if stage.level.lattice.units > UNROUTED_UNITS else min(settings.lag, 1)
        self._flow = Flow(node, strip.units, search, activity, len(masses), lag, settings.reproducible)

    async def train(self, progress: Callable[[int], None]) -> None:
        """Let the stage's samples flow, until all are spent and every cascade has ended."""
        stage, layout = self.stage, self._layout
        await self._flow.fill_directory()
        count = stage.stop - stage.start
        buffer = layout.table(len(self._mine(count // stage.steps + 1, 0)) + 2)

        def batch(step: int) -> np.ndarray:
            first, last = (stage.start + count * edge // stage.steps for edge in (step, step + 1))
            mine = self._mine(last - first, (stage.start + step) * GOLDEN % 1)
            table = buffer[: len(mine)]
            self.feed.fill(table, layout.width)
            layout.heads(table)["index"] = np.arange(first + mine.start, first + mine.stop)
            self.history.drawn += len(mine)
            progress(last)
            return table

        refresh = max(1, round(_REFRESH * stage.level.lattice.units * stage.steps / count))
        await self._flow.run(stage.steps, batch, refresh)
        await self.history.note_crossings(self._flow.fragments, count)

    async def audit(self, count: int) -> Audit:
        """Search for some samples without adapting, and compare with an exhaustive search."""
        mine, layout = self._mine(count, 0.5), self._layout
        table = layout.table(len(mine))
        layout.heads(table)["index"] = -1 - np.arange(mine.start, mine.stop)
        self.feed.fill(table, layout.width)
        await self._flow.run(1, lambda step: table, refresh=2)
        probes = await join(self.node, table[:, : layout.width].copy())
        return await judge(self.node, self.strip.units, probes, self._flow.activity.found)

    async def slack(self, count: int) -> np.ndarray:
        """The slack that the directory needs now, judged by some samples."""
        assert self.search.directory is not None
        mine = self._mine(count, 0.5)
        keys = np.empty((len(mine), self.strip.widths[0]), np.float32)
        self.feed.fill(keys, keys.shape[1])
        return await calibrate(
            self.node, self.strip.units, self.search.directory, await join(self.node, keys), mine
        )

    def _mine(self, count: int, dither: float) -> range:
        """This rank's part of a batch. A dither from 0 to 1 rounds fairly over many batches."""
        if self.node.rank + 1 >= len(self._edges):
            return range(0)
        return range(
            *(int(edge * count + dither) for edge in self._edges[self.node.rank : self.node.rank + 2])
        )

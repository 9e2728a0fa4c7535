"""The record of a run. Each rank counts for itself, and the counts are summed when they are needed."""

from typing import Any

import numpy as np

from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import collect, combine
from afm_mpi.training.relay import exchange
from afm_mpi.units.tally import CASCADE_EDGES, FRAGMENT, PEAKS, SUMS, Tally, count_fragments

_UNCOUNTED_SAMPLES = 1 << 21  # a rank
_AUDITS = ("audit_samples", "audit_units", "search_error", "quantization_error")


class History:
    """One rank's part of the record. Figures by rank cover this job alone, not those before a resume."""

    def __init__(self, node: Node, samples: int) -> None:
        self.node = node
        self.tally = Tally.zero(samples)
        self.audits: list[list[float]] = []
        self.drawn = 0
        self._fragments: list[np.ndarray] = []
        self._uncounted = 0
        self._before = node.traffic

    async def note_crossings(self, fragments: list[np.ndarray], samples: int) -> None:
        """Keep a stage's fragments of cascades that crossed strips, and count them once there may be many."""
        self._fragments += fragments
        self._uncounted += samples
        if self._uncounted > _UNCOUNTED_SAMPLES * self.node.size:
            await self._count_crossings()

    async def _count_crossings(self) -> None:
        mine = np.concatenate([np.empty(0, FRAGMENT), *self._fragments])
        self._fragments, self._uncounted = [], 0
        loads = [
            (int(home), mine[mine["home"] == home]) for home in np.flatnonzero(np.bincount(mine["home"]))
        ]
        ours = np.concatenate([mine[:0], *await exchange(self.node, loads)])
        count_fragments(self.tally, ours[np.argsort(ours["index"])])

    async def state(self) -> dict[str, Any]:
        """All ranks' counts so far."""

        def merge(first: list[np.ndarray], second: list[np.ndarray]) -> list[np.ndarray]:
            return [first[0] + second[0], np.maximum(first[1], second[1]), first[2] + second[2]]

        await self._count_crossings()
        counts = await combine(self.node, [counts.copy() for counts in self.tally[1:]], merge)
        return {"counts": counts, "audits": self.audits}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from what `state` returned."""
        self.audits = state["audits"]
        if self.node.rank == 0:
            for counts, saved in zip(self.tally[1:], state["counts"], strict=True):
                counts[:] = saved

    async def finish(self, units: int) -> dict[str, np.ndarray]:
        """The arrays that go into the map file, given how many units this rank owns."""
        now, before = self.node.traffic, self._before
        mine = {
            "rank_busy_seconds": now.busy - before.busy,
            "rank_waiting_seconds": now.waiting - before.waiting,
            "rank_messages": now.messages - before.messages,
            "rank_bytes": now.bytes - before.bytes,
            "rank_units": units,
            "rank_samples": self.drawn,
        }
        ranks = await collect(self.node, mine)
        sums, peaks, cascades = (await self.state())["counts"]
        bins = 1 + int(np.flatnonzero(cascades.any(axis=0)).max(initial=0))
        cascades = cascades[:, :bins].copy()
        cascades[:, 0] = sums[:, 0] - cascades.sum(axis=1)
        return {
            **dict(zip(SUMS, sums.T, strict=True)),
            **dict(zip(PEAKS, peaks.T, strict=True)),
            "cascade_counts": cascades,
            "cascade_edges": CASCADE_EDGES[: bins + 1],
            **{name: np.array([audit[place] for audit in self.audits]) for place, name in enumerate(_AUDITS)},
            **{name: np.array([rank[name] for rank in ranks]) for name in mine},
        }

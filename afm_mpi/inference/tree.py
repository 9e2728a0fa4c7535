"""Exact nearest neighbours among points that lie on a grid.

Neighbours on a trained map are alike, so a tile of 16 units fits in a small ball, and so does a tile
of tiles. Points in no order are found just as exactly, but less is skipped.
"""

from typing import NamedTuple

import numpy as np

from afm_mpi.data.rows import ranges
from afm_mpi.inference.descent import Branches, Contest, descend, guess
from afm_mpi.inference.frame import Frame, Layout
from afm_mpi.inference.panels import HEAD, LENGTH, ONE, REACH, SLACK, Sieve, empty_panels
from afm_mpi.runtime.kernels import lean_kernel
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.simd import LANES, lane_minimum, lane_sum, load, splat

NOBODY = np.iinfo(np.int64).max

_MOST_TOPS = 256
_CHUNK = 1024  # samples that go down the tree together


class Nearest(NamedTuple):
    """For each sample, the ids of its nearest points so far, and their squared distances in a frame."""

    ids: np.ndarray
    squares: np.ndarray

    @classmethod
    def unknown(cls, samples: int, count: int) -> "Nearest":
        return cls(np.full((samples, count), NOBODY), np.full((samples, count), np.inf))


class Tree:
    """An index of complete `points`, which fill a grid of so many `columns` row by row."""

    def __init__(self, frame: Frame, points: np.ndarray, ids: np.ndarray, columns: int) -> None:
        self.frame, self.points, self.ids = frame, points, ids
        self._columns = columns
        self._branches: dict[Frame, Branches] = {}

    async def search(self, node: Node, samples: np.ndarray, nearest: Nearest) -> None:
        """Bring the samples' lists up to date with these points. A sample with no values is left out."""
        contest = Contest(samples, self.points, self.ids, self.frame.factors, *nearest)
        sketches, present = self.frame.sketch(samples, np.arange(len(samples)))
        complete = np.flatnonzero(present == samples.shape[1])
        if len(complete) == len(samples):
            await self._search(node, self.frame, sketches, complete, contest)
            return
        await self._search(node, self.frame, sketches[complete], complete, contest)
        partial = np.flatnonzero((present > 0) & (present < samples.shape[1]))
        frame = self.frame.unprojected
        await self._search(node, frame, frame.sketch(samples, partial, gaps=True)[0], partial, contest)

    async def _search(
        self, node: Node, frame: Frame, sketches: np.ndarray, rows: np.ndarray, contest: Contest
    ) -> None:
        if not len(rows):
            return
        if frame not in self._branches:
            self._branches[frame] = await self._grow(node, frame)
        branches, sieve = self._branches[frame], Sieve.for_samples(min(len(rows), _CHUNK))
        chunks = [slice(start, start + _CHUNK) for start in range(0, len(rows), _CHUNK)]
        slots = np.empty(len(rows), np.int16)
        for chunk in chunks:
            guess(branches, frame.layout, sketches[chunk], sieve, slots[chunk])
            await node.poll()
        order = np.argsort(slots, kind="stable")  # Samples that are alike share the panels that they load.
        for chunk in chunks:
            chosen = order[chunk]
            descend(
                branches,
                frame.layout,
                sketches.take(chosen, axis=0),
                slots[chosen],
                rows[chosen],
                sieve,
                contest,
            )
            await node.poll()

    async def _grow(self, node: Node, frame: Frame) -> Branches:
        members, columns = _tiles(len(self.points), self._columns)
        leaves = empty_panels(len(members), frame.layout.edges[-1])
        for start, stop in ranges(len(members), LANES * leaves.shape[1]):
            some = slice(start, stop)
            picks = np.where(members[some] < 0, members[some, :1], members[some])
            sketches, _ = frame.sketch(self.points, picks.ravel().astype(np.int64))
            _pack(sketches, members[some], frame.layout, leaves[some])
            await node.poll()
        levels = [_tiles(len(leaves), columns)]
        while len(levels[-1][0]) > _MOST_TOPS:
            levels.append(_tiles(len(levels[-1][0]), levels[-1][1]))
        balls = empty_panels(sum(len(tiles) for tiles, _ in levels), frame.layout.edges[1])
        children = np.empty((len(balls), LANES), np.int32)
        holders, below, first = np.arange(len(leaves)), 0, 0
        for tiles, _ in levels:
            slots = np.empty(tiles.max() + 1, np.int64)
            slots[tiles[tiles >= 0]] = np.flatnonzero(tiles >= 0)
            slots, level = slots[holders], slice(first, first + len(tiles))
            centres = np.zeros((tiles.size, balls.shape[1]), np.float32)
            _enclose(leaves, slots, centres)
            _pack(centres, tiles, frame.layout, balls[level])
            children[level] = tiles + below
            holders, below, first = slots // LANES, len(leaves) + first, level.stop
        return Branches(leaves, members, balls, children, len(levels[-1][0]), len(levels))


def _tiles(count: int, columns: int) -> tuple[np.ndarray, int]:
    """Cut a grid into tiles: the cells of each (-1 for none), and the columns of the grid of tiles."""
    rows = -(-count // columns)
    height = 1 if rows == 1 else 2 if rows == 2 else 16 if columns == 1 else 8 if columns == 2 else 4
    width = LANES // height
    down, across = -(-rows // height), -(-columns // width)
    grid = np.full((down * height, across * width), -1, np.int32)
    grid[:rows, :columns].flat[:count] = np.arange(count, dtype=np.int32)
    tiles = grid.reshape(down, height, across, width).swapaxes(1, 2).reshape(-1, LANES)
    return tiles[tiles[:, 0] >= 0], across


@lean_kernel
def _pack(sketches: np.ndarray, members: np.ndarray, layout: Layout, panels: np.ndarray) -> None:
    """Make a panel of each 16 sketches, whose reaches are radii, with margins for rounding."""
    for index in range(len(panels)):
        panel = panels[index]
        for lane in range(LANES):
            sketch = sketches[index * LANES + lane]
            for column in range(HEAD, len(panel)):
                panel[column, lane] = -2 * sketch[column]
            for column in layout.edges[1:]:
                if column < len(panel):
                    panel[column, lane] *= -1  # takes back the left-out length of the stage before
            radius = sketch[REACH] * (1 + layout.rounding)
            panel[REACH, lane], panel[ONE, lane], panel[SLACK, lane] = -2 * radius, -radius * radius, 1
            panel[LENGTH, lane] = (
                sketch[SLACK] * (1 - layout.rounding) if members[index, lane] >= 0 else np.inf
            )


@lean_kernel
def _enclose(leaves: np.ndarray, slots: np.ndarray, balls: np.ndarray) -> None:
    """Put a ball round the leaves of each slot, as a sketch whose reach is the radius.

    Any centre would do, so empty lanes, which repeat a point of their leaf, are not left out.
    """
    width = balls.shape[1]
    for leaf in range(len(leaves)):
        ball = balls[slots[leaf]]
        ball[ONE] += LANES
        for column in range(HEAD, width):
            ball[column] += lane_sum(load(leaves[leaf], column * LANES))
    for ball in balls:
        for column in range(HEAD, width):
            ball[column] /= -2 * max(ball[ONE], 1)
            ball[SLACK] += ball[column] ** 2
    for leaf in range(len(leaves)):
        ball = balls[slots[leaf]]
        negated = splat(np.float32(0))
        for column in range(HEAD, width):
            difference = load(leaves[leaf], column * LANES) * splat(np.float32(0.5)) + splat(ball[column])
            negated = negated - difference * difference
        ball[REACH] = max(ball[REACH], np.sqrt(-lane_minimum(negated)))

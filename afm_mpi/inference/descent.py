"""The kernels that take many samples down a tree of panels together.

Invariants
----------
- A sample's reach is at least the sketch distance of every point that could still enter its list,
  rounding included. So no bound drops such a point, nor one that ties.
- Only float64 distances between the rows themselves enter a list, which is sorted by distance,
  then by id. The result thus depends on neither the tree nor the order of the visits.
"""

from typing import NamedTuple

import numpy as np

from afm_mpi.inference.frame import Layout
from afm_mpi.inference.panels import REACH, SLACK, Sieve, sift
from afm_mpi.runtime.kernels import inlined, kernel, lean_kernel
from afm_mpi.runtime.simd import LANES, at_most, bit_count, lane_minimum, lesser, load, lowest_bit, splat

_FAR = 1e18  # beyond every sketch, yet its square is a float32
_UNDERFLOW = 1e-30


class Branches(NamedTuple):
    """A tree of panels, whose leaves hold points.

    Attributes
    ----------
    leaves, members
        Panels of points, and the row of the point in each lane (-1 if none).
    balls, children
        Panels of balls, over the first stage alone; the last `tops` have no parent. A ball holds
        a leaf, or else the panel of balls whose number is its child less the number of leaves.
    depth
        Panels of balls on the way from a top to a leaf.
    """

    leaves: np.ndarray
    members: np.ndarray
    balls: np.ndarray
    children: np.ndarray
    tops: int
    depth: int


class Contest(NamedTuple):
    """Samples, the points that compete for them, and each sample's list of the nearest so far."""

    samples: np.ndarray
    points: np.ndarray
    ids: np.ndarray
    factors: np.ndarray
    best: np.ndarray
    squares: np.ndarray


@inlined
def squared_distance(first: np.ndarray, second: np.ndarray, factors: np.ndarray) -> float:
    """In float64, over the features that both rows have."""
    total = 0.0
    for feature in range(len(factors)):
        difference = (np.float64(first[feature]) - np.float64(second[feature])) * factors[feature]
        total += difference * difference if difference == difference else 0.0
    return total


@kernel
def pair_squares(rows: np.ndarray, first: np.ndarray, second: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """The squared distances between pairs of rows."""
    squares = np.empty(len(first))
    for pair in range(len(first)):
        squares[pair] = squared_distance(rows[first[pair]], rows[second[pair]], factors)
    return squares


@lean_kernel
def _enter(contest: Contest, row: int, point: int) -> None:
    """Put a point on a sample's list, if it belongs there."""
    best, squares, entrant = contest.best[row], contest.squares[row], contest.ids[point]
    for place in range(len(best)):
        if best[place] == entrant:
            return
    square = squared_distance(contest.samples[row], contest.points[point], contest.factors)
    for place in range(len(best) - 1, -1, -1):
        if square > squares[place] or (square == squares[place] and entrant > best[place]):
            break
        if place + 1 < len(best):
            best[place + 1], squares[place + 1] = best[place], squares[place]
        best[place], squares[place] = entrant, square


@inlined
def _set_reach(sketch: np.ndarray, length: float, square: float, layout: Layout) -> None:
    """Make a sample of squared `length` reach all that is within a true squared distance."""
    margin = 3 * layout.distortion
    sketch[REACH] = min(np.sqrt(square * (1 + margin) + length * margin + _UNDERFLOW), _FAR) * (
        1 + layout.rounding
    )
    sketch[SLACK] = length * (1 - layout.rounding) - np.float64(sketch[REACH]) ** 2 * (1 + layout.rounding)


@inlined
def _take_lowest(products: np.ndarray, place: int) -> tuple[int, float]:
    """The lowest lane of a row of products, and its value, which is then struck out."""
    values = lesser(load(products, place * LANES), splat(np.float32(np.inf)))  # An empty lane may be NaN.
    lowest = lane_minimum(values)
    lane = lowest_bit(at_most(values, splat(lowest)))
    products[place, lane] = np.inf
    return lane, lowest


@kernel
def guess(tree: Branches, layout: Layout, sketches: np.ndarray, sieve: Sieve, slots: np.ndarray) -> None:
    """For each sample, find the top ball with the nearest centre, as 16 × top + lane."""
    gaps = sketches.shape[1] - layout.edges[-1]
    everyone = np.arange(len(sketches), dtype=np.int32)
    lengths = sketches[:, SLACK].copy()
    for top in range(tree.tops):
        panel = tree.balls[len(tree.balls) - tree.tops + top]
        limit = 0.0 if top else np.inf
        for place in range(
            sift(panel, layout.edges[0], layout.edges[1], gaps, sketches, everyone, top < 0, limit, sieve)
        ):
            lane, lowest = _take_lowest(sieve.products, place)
            slots[sieve.samples[place]] = top * LANES + lane
            sketches[sieve.samples[place], SLACK] -= lowest  # Only a nearer centre passes from now on.
    for sample in range(len(sketches)):
        sketches[sample, SLACK] = lengths[sample]


@kernel
def descend(
    tree: Branches,
    layout: Layout,
    sketches: np.ndarray,
    slots: np.ndarray,
    rows: np.ndarray,
    sieve: Sieve,
    contest: Contest,
) -> None:
    """Bring the lists of some `rows` up to date with every point of the tree. Their sketches are used up."""
    count, leaves, edges = len(rows), len(tree.leaves), layout.edges
    gaps = sketches.shape[1] - edges[-1]
    lengths = sketches[:, SLACK].copy()
    lists = np.empty((tree.depth + 1, LANES, count), np.int32)  # who visits each lane's child, by depth
    sizes = np.zeros((tree.depth + 1, LANES), np.int64)
    path = np.empty(tree.depth + 1, np.int64)
    for sample in range(count):
        lists[0, 0, sample] = sample
        _seed(
            tree,
            edges,
            sketches,
            lists[0, 0, sample : sample + 1],
            slots[sample],
            rows[sample],
            sieve,
            contest,
        )
        _set_reach(sketches[sample], lengths[sample], contest.squares[rows[sample], -1], layout)
    for top in range(len(tree.balls) - tree.tops, len(tree.balls)):
        depth, sizes[0, 0] = 0, count
        lane = 0
        while depth >= 0:
            while lane < LANES and sizes[depth, lane] == 0:
                lane += 1
            if lane == LANES:
                depth, lane = depth - 1, 0
                continue
            visitors = lists[depth, lane, : sizes[depth, lane]]
            sizes[depth, lane] = 0
            child = tree.children[path[depth], lane] if depth else leaves + top
            if child < leaves:
                _visit(tree, child, layout, sketches, visitors, lengths, rows, sieve, contest)
                continue
            depth, lane = depth + 1, 0
            path[depth] = child - leaves
            panel = tree.balls[child - leaves]
            kept = sift(panel, np.intp(REACH), edges[1], gaps, sketches, visitors, depth < 0, 0.0, sieve)
            _deal(sieve, kept, lists[depth], sizes[depth])


@inlined
def _deal(sieve: Sieve, kept: int, lists: np.ndarray, sizes: np.ndarray) -> None:
    """List the kept samples under each lane that they passed."""
    passed = 0
    for place in range(kept):
        passed |= sieve.lanes[place]
    while passed:
        lane = lowest_bit(passed)
        passed &= passed - 1
        visitors, size = lists[lane], 0
        for place in range(kept):  # No branch: which samples pass is hard to foretell.
            visitors[np.uintp(size)] = sieve.samples[place]
            size += sieve.lanes[place] >> lane & 1
        sizes[lane] = size


@inlined
def _seed(
    tree: Branches,
    edges: np.ndarray,
    sketches: np.ndarray,
    alone: np.ndarray,
    slot: int,
    row: int,
    sieve: Sieve,
    contest: Contest,
) -> None:
    """Fill one sample's list from the leaf that the nearest centres lead to."""
    gaps, leaves = sketches.shape[1] - edges[-1], len(tree.leaves)
    child = tree.children[len(tree.balls) - tree.tops + slot // LANES, slot % LANES]
    while child >= leaves:
        sift(tree.balls[child - leaves], edges[0], edges[1], gaps, sketches, alone, row < 0, np.inf, sieve)
        child = tree.children[child - leaves, _take_lowest(sieve.products, 0)[0]]
    sift(tree.leaves[child], edges[0], edges[-1], gaps, sketches, alone, row < 0, np.inf, sieve)
    for _ in range(contest.best.shape[1]):
        lane, lowest = _take_lowest(sieve.products, 0)
        if lowest < np.inf:
            _enter(contest, row, tree.members[child, lane])


@inlined
def _visit(
    tree: Branches,
    leaf: int,
    layout: Layout,
    sketches: np.ndarray,
    visitors: np.ndarray,
    lengths: np.ndarray,
    rows: np.ndarray,
    sieve: Sieve,
    contest: Contest,
) -> None:
    """Narrow a leaf's visitors down stage by stage, and try the points that are left, nearest first."""
    edges = layout.edges
    gaps = sketches.shape[1] - edges[-1]
    for stage in range(len(edges) - 1):
        kept = sift(
            tree.leaves[leaf], edges[stage], edges[stage + 1], gaps, sketches, visitors, stage > 0, 0.0, sieve
        )
        visitors = sieve.samples[:kept]
    for place in range(len(visitors)):
        sample = visitors[place]
        sketch = sketches[sample]
        before = np.float64(sketch[REACH]) ** 2
        for _ in range(bit_count(sieve.lanes[place])):
            lane, lowest = _take_lowest(sieve.products, place)
            if lowest > np.float64(sketch[REACH]) ** 2 - before:
                break
            _enter(contest, rows[sample], tree.members[leaf, lane])
            _set_reach(sketch, lengths[sample], contest.squares[rows[sample], -1], layout)

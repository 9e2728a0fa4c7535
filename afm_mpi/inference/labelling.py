"""A class for every unit: by the vote of its samples, or by its nearest sample."""

import numpy as np

from afm_mpi.data.source import Source
from afm_mpi.inference.imputation import fill_gaps
from afm_mpi.inference.search import Matches, Searcher
from afm_mpi.inference.tally import Tally
from afm_mpi.inference.tree import Nearest, Tree
from afm_mpi.lattice import Lattice
from afm_mpi.runtime.kernels import lean_kernel
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import combine, on_root

_LEAST_PART = 0.01  # of a vote
_TIE_BREAK = 1e-7  # A nearer voter counts for more, by too little to matter except in a tie.
_SORTED_FROM = 1 << 15  # units; for fewer, sorting the samples costs more than it saves


class Ballot:
    """The votes of labelled samples.

    A sample gives its weight to its best unit, and a part of it to its second best if that is almost
    as near. That steadies thin votes, yet a large class cannot outvote a small one that lies apart.
    """

    def __init__(self, classes: int) -> None:
        self._classes = classes
        self._tally = Tally()

    def add(self, matches: Matches, labels: np.ndarray, weights: np.ndarray) -> None:
        votes = matches.closeness() * weights[:, None]
        valid = (labels[:, None] >= 0) & (votes > _LEAST_PART * weights[:, None])
        keys = matches.units * self._classes + labels[:, None]
        votes *= 1 - _TIE_BREAK * np.log(np.clip(matches.distances, 1e-300, 1e300))
        self._tally.add(keys[valid], votes[valid])

    async def labels(self, node: Node, lattice: Lattice, lengths: np.ndarray) -> np.ndarray:
        """Each unit's class, on every rank; a tie goes to the nearer voters. -1 if nobody has voted."""
        keys, votes = await self._tally.total(node)

        def decide() -> np.ndarray:
            units, classes = np.divmod(keys, self._classes)
            # Rounded, since the order of the additions depends on the number of ranks.
            order = np.lexsort((-((votes.view(np.int64) + (1 << 15)) >> 16), units))
            winners = order[np.diff(units[order], prepend=-1) > 0]
            labels = np.full(lattice.units, -1, np.int32)
            labels[units[winners]] = classes[winners]
            _spread(labels, np.where(labels < 0, np.inf, 0.0), lattice.neighbours(), lengths)
            return labels

        return await on_root(node, decide)


@lean_kernel
def _spread(labels: np.ndarray, paths: np.ndarray, neighbours: np.ndarray, lengths: np.ndarray) -> None:
    """Give each unit without a label that of the labelled unit with the shortest path of near links to it."""
    changed = True
    while changed:
        changed = False
        for step in range(2 * len(labels)):
            unit = min(step, 2 * len(labels) - 1 - step)  # forwards, then backwards
            for link, other in enumerate(neighbours[unit]):
                if other >= 0 and paths[other] + lengths[unit, link] < paths[unit]:
                    labels[unit], paths[unit] = labels[other], paths[other] + lengths[unit, link]
                    changed = True


async def nearest_sample_labels(node: Node, searcher: Searcher, source: Source) -> np.ndarray:
    """Each unit's label by equation 7 of the paper; ties go to the first row. -1 if no sample has a label."""
    units = searcher.som.lattice.units
    nearest, labels = Nearest.unknown(units, 1), np.full(units, -1, np.int32)
    for start, stop in searcher.blocks(node, source):
        samples, codes = source.read(start, stop, checked=False), source.labels(start, stop)
        missing = np.isnan(samples)
        valid = np.flatnonzero((codes >= 0) & (source.sample_weights(start, stop) > 0) & ~missing.all(axis=1))
        if not len(valid):
            continue
        samples = samples[valid] if len(valid) < len(samples) else samples
        if missing.any():  # Otherwise the sample with the fewest values would be nearest to every unit.
            samples = await fill_gaps(node, searcher, samples)
        if units > _SORTED_FROM:
            order = await _alike_together(node, searcher, samples)
            samples, valid = samples[order], valid[order]
        tree = Tree(searcher.frame, searcher.points(samples), start + valid, len(valid))
        for slab in searcher.slabs():
            found = Nearest(nearest.ids[slab.ids], nearest.squares[slab.ids])
            await tree.search(node, slab.points, found)
            nearest.ids[slab.ids], nearest.squares[slab.ids] = found
            del slab
        won = (nearest.ids[:, 0] >= start) & (nearest.ids[:, 0] < stop)
        labels[won] = codes[nearest.ids[won, 0] - start]
    return (await combine(node, [nearest.squares[:, 0], labels], _nearer))[1]


async def _alike_together(node: Node, searcher: Searcher, samples: np.ndarray) -> np.ndarray:
    """The order of the samples' best units along a Z curve, which makes the balls of their tree small."""
    row, column = np.divmod((await searcher.search(node, samples)).units[:, 0], searcher.som.lattice.columns)
    bits = range(max(searcher.som.lattice.shape).bit_length())
    return np.lexsort([side >> bit & 1 for bit in bits for side in (column, row)])


def _nearer(first: list[np.ndarray], second: list[np.ndarray]) -> list[np.ndarray]:
    """Ranks are combined in the order of their rows, so a tie stays with the first."""
    replaced = (second[0] < first[0]) | (first[1] < 0)
    return [np.where(replaced, new, old) for old, new in zip(first, second, strict=True)]

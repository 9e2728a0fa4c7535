"""Making a rank's strip: from a start, from a smaller level, from other strips, or from a sketch."""

from collections.abc import Callable, Iterator

import numpy as np

from afm_mpi.lattice import Lattice
from afm_mpi.runtime.kernels import lean_kernel
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.simd import LANES, load, splat, store
from afm_mpi.samples.axes import Axes
from afm_mpi.samples.frame import Frame
from afm_mpi.training.relay import exchange
from afm_mpi.units.partition import Partition
from afm_mpi.units.strip import Strip

Vectors = Callable[[int, int], np.ndarray]  # gives the vectors of a range of units

_CHUNK_CELLS = 1 << 18


def chunks(units: range, width: int) -> Iterator[tuple[int, int]]:
    """Cut a range of units into pieces whose vectors stay in the cache."""
    step = max(1, _CHUNK_CELLS // width)
    return ((start, min(start + step, units.stop)) for start in units[::step])


def build(partition: Partition, rank: int, widths: tuple[int, int], reach: float, vectors: Vectors) -> Strip:
    """A strip with the given vectors and no grains."""
    strip = Strip(partition, rank, *widths, reach)
    for start, stop in chunks(strip.owned, sum(widths)):
        strip.write(start, vectors(start, stop))
    return strip


def plane(lattice: Lattice, axes: Axes, frame: Frame) -> Vectors:
    """Keys on the plane of the two strongest axes, the longer side along the first; a torus takes four."""

    def vectors(start: int, stop: int) -> np.ndarray:
        position = np.stack(np.divmod(np.arange(start, stop), lattice.columns), axis=1)
        across = (2 * (position + 0.5) / lattice.shape - 1)[:, :: 1 if lattice.rows > lattice.columns else -1]
        steps = np.hstack([np.sin(np.pi * across), np.cos(np.pi * across)]) if lattice.toroidal else across
        count = steps.shape[1]
        coordinates = axes.mean + (1.5 * steps * axes.deviations[:count]) @ axes.directions[:, :count].T
        return coordinates if frame.axes is None else coordinates @ frame.axes

    return vectors


def lifted(strip: Strip, frame: Frame) -> Strip:
    """A strip that has trained on the sketch, made whole."""
    whole = Strip(strip.partition, strip.units.rank, *frame.widths(True), strip.reach)
    keys = whole.units.keys
    keys[:] = strip.units.keys
    whole.units.grains[:], whole.units.masses[:] = strip.units.grains, strip.units.masses
    for start, stop in chunks(range(len(keys)), frame.width):
        frame.lift(np.nan_to_num(keys[start:stop], posinf=0), whole.units.rest[start:stop])
    whole.units.rest[np.isinf(keys[:, 0])] = np.inf
    return whole


async def moved(node: Node, strip: Strip, partition: Partition) -> Strip:
    """This rank's strip of another partition of the same lattice."""
    others = {rank: [partition.units_of(rank)] for rank in range(partition.owners) if rank != node.rank}
    pieces = await _fetch(node, strip, partition, others)
    new = Strip(partition, node.rank, *strip.widths, strip.reach)
    kept = _overlap(strip.owned, new.owned)
    for start, stop in chunks(kept, sum(strip.widths)):
        new.write(start, strip.read(start, stop), strip.counters(start, stop))
    for piece in pieces:
        new.write(*piece)
    return new


async def doubled(node: Node, strip: Strip, partition: Partition, reach: float) -> Strip:
    """This rank's strip of a finer lattice, by bilinear interpolation."""
    coarse, fine = strip.partition.lattice, partition.lattice
    upper, lower, weights = _between(np.arange(fine.rows), fine.rows, coarse.rows, fine.toroidal)

    def rows_for(rank: int) -> np.ndarray:
        units = partition.units_of(rank)
        rows = slice(units.start // fine.columns, -(-units.stop // fine.columns) if units else 0)
        return np.union1d(upper[rows], lower[rows])

    def runs(rows: np.ndarray) -> list[range]:
        pieces = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        return [range(piece[0] * coarse.columns, (piece[-1] + 1) * coarse.columns) for piece in pieces]

    mine = np.arange(strip.owned.start // coarse.columns, -(-strip.owned.stop // coarse.columns))
    served = np.append(0, np.cumsum(np.isin(upper, mine) | np.isin(lower, mine)))  # fine rows, from the top
    cuts = partition.unit_cuts
    takers = np.flatnonzero(served[-(-cuts[1:] // fine.columns)] > served[cuts[:-1] // fine.columns])
    pieces = await _fetch(node, strip, partition, {rank: runs(rows_for(rank)) for rank in takers.tolist()})
    held = rows_for(node.rank)
    table = np.concatenate([vectors for _, vectors, _ in pieces]) if pieces else np.empty(0)

    def vectors(start: int, stop: int) -> np.ndarray:
        row, column = np.divmod(np.arange(start, stop), fine.columns)
        sources, shares = [], []
        for old_row, share in ((upper[row], 1 - weights[row]), (lower[row], weights[row])):
            shifts = (0.5 * (row & 1) - 0.25, 0.5 * (old_row & 1) - 0.25) if fine.hexagonal else (0, 0)
            left, right, weight = _between(
                column + shifts[0], fine.columns, coarse.columns, fine.toroidal, shifts[1]
            )
            first = np.searchsorted(held, old_row) * coarse.columns
            sources += [first + left, first + right]
            shares += [share * (1 - weight), share * weight]
        blend = np.empty((stop - start, table.shape[1]), np.float32)
        _blend(table, np.array(sources), np.array(shares), blend)
        return blend

    return build(partition, node.rank, strip.widths, reach, vectors)


def _between(
    places: np.ndarray, fine: int, coarse: int, wraps: bool, shift: np.ndarray | float = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two coarse places on either side of each fine one, and the second's weight."""
    position = (places + 0.5) * (coarse / fine) - 0.5 - shift
    if not wraps:
        position = np.clip(position, 0, coarse - 1)
    before = np.floor(position).astype(np.int64)
    after = (before + 1) % coarse if wraps else np.minimum(before + 1, coarse - 1)
    return before % coarse, after, position - before


def _overlap(first: range, second: range) -> range:
    return range(max(first.start, second.start), min(first.stop, second.stop))


async def _fetch(
    node: Node, strip: Strip, partition: Partition, wanted: dict[int, list[range]]
) -> list[list]:
    """Give owners in a new partition the ranges that they want, as [start, vectors, counters] in order."""
    loads = [
        (rank, [part.start, strip.read(part.start, part.stop), strip.counters(part.start, part.stop)])
        for rank, ranges in wanted.items()
        for units in ranges
        if (part := _overlap(units, strip.owned))
    ]
    alone = partition.owners == strip.partition.owners == 1
    return [content for _, content in loads] if alone else await exchange(node, loads)


@lean_kernel
def _blend(table: np.ndarray, sources: np.ndarray, shares: np.ndarray, blend: np.ndarray) -> None:
    width = table.shape[1]
    for row in range(len(blend)):
        for column in range(0, width, LANES):
            total = splat(0.0)
            for corner in range(len(sources)):
                total = total + splat(shares[corner, row]) * load(
                    table, sources[corner, row] * width + column
                )
            store(blend, row * width + column, total)

"""One look at all the data, each rank its share: its range, its gaps, and how much each block weighs."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from afm_mpi.data.rows import ranges
from afm_mpi.data.source import Source
from afm_mpi.mapfile import Map
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.kernels import lean_kernel
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import combine, total
from afm_mpi.samples.frame import Frame
from afm_mpi.samples.share import Share, Window
from afm_mpi.settings import Settings
from afm_mpi.space import Space

_REACH = 2.0**20  # of the furthest coordinate: its square fits float32, and so do those of far smaller ones
_MEDIAN_ROWS = 63


@dataclass(frozen=True, eq=False)
class Survey:
    """What all ranks know of the data.

    Attributes
    ----------
    low, high
        The range of each feature.
    masses
        The sum of the sample weights of each block, without rows that hold nothing to learn from.
    """

    frame: Frame
    low: np.ndarray
    high: np.ndarray
    masses: np.ndarray


def row_weights(window: Window, frame: Frame) -> np.ndarray | None:
    """How much each row counts, or None if all count alike. Empty rows, and zero under cosine, do not."""
    if not (frame.gaps or frame.space.cosine):
        return window.weights
    useful = np.empty(len(window.places), bool)
    _mark_useful(window.values, window.places, frame.centre, frame.space.cosine, useful)
    if window.weights is None:
        return None if useful.all() else useful.astype(np.float64)
    return window.weights * useful


async def take_survey(node: Node, share: Share, settings: Settings, start: Map | None) -> Survey:
    """Look the data over, refuse what cannot be trained on, and choose the frame."""
    source = share.source
    low, high, gaps = await _find_range(node, share)
    empty = low > high
    if start is not None:
        some = start.unit_weights(0, min(start.lattice.units, 1024))
        low, high = np.minimum(low, some.min(axis=0)), np.maximum(high, some.max(axis=0))
    elif empty.any():
        column = int(empty.argmax())
        title = repr(source.feature_names[column]) if source.feature_names else f"{column} (counted from 0)"
        raise InputError(f"{source.name}: column {title} holds no value at all; leave it out (--ignore)")
    if gaps and settings.metric == "cosine":
        raise InputError(f"{source.name} has missing values, which only the Euclidean metric can work with")

    centre = await _find_centre(node, share, low, high)
    if start is not None and start.trained_samples:
        space = start.space
    elif settings.scale == "standard":
        space = Space(settings.metric, *await _find_moments(node, share, centre, low, high))
    elif settings.scale == "minmax":
        space = Space(settings.metric, low, np.where(high > low, high - low, 1.0))
    else:
        space = Space.plain(source.features, settings.metric)
    if space.cosine:
        centre = space.offset
    reach = float((np.maximum(high - centre, centre - low) / space.scale).max())
    factor = 2.0 ** np.clip(np.floor(np.log2(_REACH) - np.log2(reach or _REACH)), -1000, 1000) / space.scale
    frame = Frame(space, centre, factor, gaps)
    return Survey(frame, low, high, await _weigh_blocks(node, share, frame))


async def _windows(node: Node, share: Share) -> AsyncIterator[Window]:
    for number in range(share.windows):
        yield share.window(number)
        await node.poll()


async def _find_range(node: Node, share: Share) -> tuple[np.ndarray, np.ndarray, bool]:
    source = share.source
    low, high = (
        np.full(source.features, np.inf, source.dtype),
        np.full(source.features, -np.inf, source.dtype),
    )
    gaps = False
    async for window in _windows(node, share):
        counted = window.places if window.weights is None else window.places[window.weights > 0]
        gaps |= _widen_range(window.values, counted, low, high)
        if np.isposinf(high).any() or np.isneginf(low).any():
            _refuse_infinity(source)

    def widest(first: list[Any], second: list[Any]) -> list[Any]:
        return [np.minimum(first[0], second[0]), np.maximum(first[1], second[1]), first[2] or second[2]]

    return tuple(await combine(node, [low.astype(np.float64), high.astype(np.float64), gaps], widest))


def _refuse_infinity(source: Source) -> None:
    """Let the source name the first place, which is then the same on any number of ranks."""
    for start, stop in ranges(source.rows, source.features):
        source.read(start, stop)


async def _find_centre(node: Node, share: Share, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A rough median: unlike the mean, it stays among the data beside a huge outlier."""
    sums = np.zeros((2, len(low)))
    if share.windows:
        window = share.window(share.windows - 1)
        some = np.sort(window.values[window.places[:: -(-len(window.places) // _MEDIAN_ROWS)]], axis=0)
        present = np.isfinite(some).sum(axis=0)
        sums[0] = np.where(present, some[present // 2, np.arange(len(low))], 0) / np.float64(node.size)
        sums[1] = present > 0
    medians, ranks = await total(node, sums)
    return np.clip(medians * (node.size / np.maximum(ranks, 1)), low, high)


async def _find_moments(
    node: Node, share: Share, centre: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's weighted mean and standard deviation; a constant one is given a deviation of 1."""
    unit = np.where(high > low, high - low, 1.0)
    sums = np.zeros((3, len(centre)))
    async for window in _windows(node, share):
        weights = np.ones(len(window.places)) if window.weights is None else window.weights
        _add_moments(window.values, window.places, weights, centre, 1 / unit, sums)
    mass, first, second = await total(node, sums)
    deviation = np.sqrt(np.maximum(second / mass - (first / mass) ** 2, 0)) * unit
    return centre + first / mass * unit, np.where(deviation > 0, deviation, 1.0)


async def _weigh_blocks(node: Node, share: Share, frame: Frame) -> np.ndarray:
    source, blocks = share.source, len(share.block_owners)
    if not (source.weighted or frame.gaps or frame.space.cosine):
        return np.diff(np.minimum(np.arange(blocks + 1.0) * share.block_rows, source.rows))
    masses = np.zeros(blocks)
    async for window in _windows(node, share):
        masses += np.bincount(window.blocks, row_weights(window, frame), blocks)
    masses = await total(node, masses)
    if not masses.any():
        raise InputError(
            f"{source.name} has no row to learn from: each is empty, of no weight, or zero under cosine"
        )
    return masses


@lean_kernel
def _widen_range(values: np.ndarray, rows: np.ndarray, low: np.ndarray, high: np.ndarray) -> bool:
    missing = np.int32(0)
    for row in rows:
        source = values[row]
        for feature in range(len(low)):
            value = source[feature]
            low[feature] = value if value < low[feature] else low[feature]
            high[feature] = value if value > high[feature] else high[feature]
            missing |= np.int32(value != value)
    return missing != 0


@lean_kernel
def _add_moments(
    values: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    centre: np.ndarray,
    factor: np.ndarray,
    sums: np.ndarray,
) -> None:
    for row in range(len(rows)):
        source = values[rows[row]]
        for feature in range(len(centre) if weights[row] else 0):
            value = (source[feature] - centre[feature]) * factor[feature]
            weight, value = (0.0, 0.0) if np.isnan(value) else (weights[row], value)
            sums[0, feature] += weight
            sums[1, feature] += weight * value
            sums[2, feature] += weight * value * value


@lean_kernel
def _mark_useful(
    values: np.ndarray, rows: np.ndarray, centre: np.ndarray, cosine: bool, useful: np.ndarray
) -> None:
    for row in range(len(rows)):
        useful[row] = False
        for feature in range(len(centre)):
            value = values[rows[row], feature]
            if not (np.isnan(value) or (cosine and value == centre[feature])):
                useful[row] = True
                break

"""One look at all the data, each rank its share: its range, its gaps, and how much each block weighs."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any, NamedTuple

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
_LEAST_FILL_VALUE, _WIDEST_RATIO = 1e18, 1e15


@dataclass(frozen=True, eq=False)
class Survey:
    """What all ranks know of the data.

    Attributes
    ----------
    low, high
        The range of each feature.
    presence
        The part of the samples that has each feature.
    masses
        The sum of the sample weights of each block, without rows that hold nothing to learn from.
    """

    frame: Frame
    low: np.ndarray
    high: np.ndarray
    presence: np.ndarray
    masses: np.ndarray


class _Moments(NamedTuple):
    """Of each feature's present values, by sample weight. A constant feature is given a deviation of 1."""

    mass: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray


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
        raise InputError(f"{_column(source, empty.argmax())} holds no value at all; leave it out")
    if gaps and settings.metric == "cosine":
        raise InputError(f"{source.name} has missing values, which only the Euclidean metric can work with")

    some = _some_rows(share)
    centre = await _find_centre(node, some, low, high)
    moments = None
    if gaps or settings.scale == "standard":
        moments = await _find_moments(node, share, centre, low, high)
    if start is not None and start.trained_samples:
        space = start.space
    elif moments is not None and settings.scale == "standard":
        space = Space(settings.metric, moments.mean, moments.deviation)
    elif settings.scale == "minmax":
        space = Space(settings.metric, low, np.where(high > low, high - low, 1.0))
    else:
        space = Space.plain(source.features, settings.metric)
    if space.cosine:
        centre = space.offset
    reach = float((np.maximum(high - centre, centre - low) / space.scale).max())
    if not space.cosine:
        await _refuse_fill_values(node, source, np.abs(some - centre) / space.scale, reach, low, high)
    factor = 2.0 ** np.clip(np.floor(np.log2(_REACH) - np.log2(reach or _REACH)), -1000, 1000) / space.scale
    frame = Frame(space, centre, factor, gaps)
    masses = await _weigh_blocks(node, share, frame)
    presence = moments.mass / masses.sum() if moments else np.ones(source.features)
    return Survey(frame, low, high, presence, masses)


def _column(source: Source, column: np.intp) -> str:
    title = repr(source.feature_names[column]) if source.feature_names else f"{column} (counted from 0)"
    return f"{source.name}: column {title}"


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

    found: list[Any] = await combine(node, [low.astype(np.float64), high.astype(np.float64), gaps], widest)
    return found[0], found[1], found[2]


def _refuse_infinity(source: Source) -> None:
    """Let the source name the first place, which is then the same on any number of ranks."""
    for start, stop in ranges(source.rows, source.features):
        source.read(start, stop)


def _some_rows(share: Share) -> np.ndarray:
    if not share.windows:
        return np.empty((0, share.source.features))
    window = share.window(share.windows - 1)
    return window.values[window.places[:: -(-len(window.places) // _MEDIAN_ROWS)]]


async def _find_centre(node: Node, some: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A rough median: unlike the mean, it stays among the data beside a huge outlier."""
    present = np.isfinite(some).sum(axis=0)
    medians = np.full(len(low), np.nan)
    if len(some):
        medians[:] = np.where(present, np.sort(some, axis=0)[present // 2, np.arange(len(low))], np.nan)

    def nearer_zero(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(first) | (np.abs(second) < np.abs(first)), second, first)

    return np.clip(np.nan_to_num(await combine(node, medians, nearer_zero)), low, high)


async def _refuse_fill_values(
    node: Node, source: Source, offsets: np.ndarray, reach: float, low: np.ndarray, high: np.ndarray
) -> None:
    """Beside a stand-in for "no data" such as -3.4e38, the squares of all true differences would vanish."""
    largest = np.maximum(high, -low)
    if largest.max() < _LEAST_FILL_VALUE:
        return
    spreads = np.nan_to_num(offsets).max(axis=1)
    spreads = np.sort(spreads[spreads > 0])
    if reach > _WIDEST_RATIO * await combine(
        node, float(spreads[len(spreads) // 8]) if len(spreads) else np.inf, min
    ):
        column = largest.argmax()
        raise InputError(
            f"{_column(source, column)} holds {max(low[column], high[column], key=abs):g}, which dwarfs all "
            "other differences; if it stands for a missing value, replace it with NaN or an empty cell"
        )


async def _find_moments(
    node: Node, share: Share, centre: np.ndarray, low: np.ndarray, high: np.ndarray
) -> _Moments:
    unit = np.where(high > low, high - low, 1.0)
    sums = np.zeros((3, len(centre)))
    async for window in _windows(node, share):
        weights = np.ones(len(window.places)) if window.weights is None else window.weights
        _add_moments(window.values, window.places, weights, centre, 1 / unit, sums)
    mass, first, second = await total(node, sums)
    mass = np.maximum(mass, np.finfo(float).tiny)
    deviation = np.sqrt(np.maximum(second / mass - (first / mass) ** 2, 0)) * unit
    return _Moments(mass, centre + first / mass * unit, np.where(deviation > 0, deviation, 1.0))


async def _weigh_blocks(node: Node, share: Share, frame: Frame) -> np.ndarray:
    source, blocks = share.source, len(share.block_owners)
    if not (source.weighted or frame.gaps or frame.space.cosine):
        return np.diff(np.minimum(np.arange(blocks + 1.0) * share.block_rows, source.rows))
    masses = np.zeros(blocks)
    async for window in _windows(node, share):
        masses += np.bincount(window.blocks, row_weights(window, frame), blocks)
    masses = await total(node, masses)
    if not masses.sum() < 1e300:
        raise InputError(
            f"{source.name}: the sample weights are too large to add up; divide them by the largest"
        )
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

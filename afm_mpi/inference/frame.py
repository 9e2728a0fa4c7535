"""Float32 sketches of rows, whose distances never exceed the true ones by more than a known margin.

Rows are centred, scaled by a power of two and clipped, which moves no two of them apart. Wide rows are
then projected on the main axes of the weights. The length of what the axes leave out is one more
coordinate, which tightens the bound. The coordinates come in *stages*: each adds more axes, takes
back the left-out length of the stage before, and brings its own.
"""

from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from afm_mpi.inference.panels import HEAD, LENGTH, ONE, REACH, SLACK, Sieve, empty_panels, sift
from afm_mpi.runtime.kernels import inlined, lean_kernel
from afm_mpi.runtime.simd import LANES, aligned

_ROUNDOFF = 2.0**-24
_CLIP = 1e12  # keeps the sums of squares within float32
_RUN = 128  # features summed at a time in a projection, which bounds its rounding error
_BATCH = 16  # rows projected at a time, which stay in the fastest cache
_SUBSET = 768  # units from which centre and axes are estimated
_SUBSET_BYTES = 32 << 20


class Layout(NamedTuple):
    """Where a sketch's stages lie, and how far its float32 arithmetic can be off.

    Attributes
    ----------
    edges
        Stage s takes the columns from ``edges[s]`` to ``edges[s + 1]``.
    distortion, rounding
        Bounds, as shares of the two squared lengths, on how far a squared distance is raised
        by making the sketches, and by multiplying them.
    """

    edges: np.ndarray
    distortion: float
    rounding: float


class Frame:
    """Centre, scale and axes in which rows are sketched.

    Parameters
    ----------
    centre, factors
        A row x becomes (x − centre) × factors, whose distances are the true ones divided by `unit`.
    axes
        Orthonormal rows, strongest first; or None, to keep the features as they are.
    """

    def __init__(self, centre: np.ndarray, factors: np.ndarray, unit: float, axes: np.ndarray | None) -> None:
        self.centre, self.factors, self.unit = centre, factors, unit
        self.projects = axes is not None
        features = len(centre)
        self._axes = empty_panels(0 if axes is None else len(axes) // LANES, features)
        if axes is None:
            self.layout = Layout(
                np.array([LENGTH, HEAD + features]), 6 * _ROUNDOFF, 4 * (features + 8) * _ROUNDOFF
            )
            self.coordinates = np.arange(HEAD, HEAD + features)
            return
        self._axes[...] = axes.reshape(-1, LANES, features).transpose(0, 2, 1)
        counts = [0, *(count for count in (32, 64) if count < len(axes)), len(axes)]
        edges = [LENGTH, *(HEAD + count + 2 * stage + 1 for stage, count in enumerate(counts[1:]))]
        error = len(axes) ** 0.5 * (_RUN + features / _RUN + 4) * _ROUNDOFF
        self.layout = Layout(np.array(edges), 6 * error, 6 * (edges[-1] + 4) * _ROUNDOFF)
        self.coordinates = np.concatenate(
            [np.arange(*ends) + HEAD + 2 * stage for stage, ends in enumerate(pairwise(counts))]
        )

    @classmethod
    def fit(cls, points: np.ndarray, scale: np.ndarray, units: int) -> "Frame":
        """A frame for a map of so many `units`, from some of them. Any frame gives the same results."""
        count = min(len(points), _SUBSET, max(16, _SUBSET_BYTES // (8 * points.shape[1])))
        chosen = np.sort(np.random.default_rng(0).choice(len(points), count, replace=False))
        subset = points[chosen].astype(np.float64)
        few = subset[:: -(-len(subset) // 64)]
        centre = np.sort(few, axis=0)[len(few) // 2]  # A median stays near most units, whatever the tails.
        subset -= centre
        subset /= scale
        spread = np.abs(subset).max() or np.abs(centre / scale).max() or 1.0
        unit = 2.0 ** min(max(np.frexp(spread)[1], -1000), 1000)
        return cls(centre, 1 / (scale * unit), unit, _useful_axes(np.divide(subset, unit, out=subset), units))

    @cached_property
    def _without_axes(self) -> "Frame":
        return Frame(self.centre, self.factors, self.unit, None)

    @property
    def unprojected(self) -> "Frame":
        """This frame without axes: a row with missing values cannot be projected."""
        return self._without_axes if self.projects else self

    def sketch(
        self, rows: np.ndarray, picks: np.ndarray, gaps: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The sketches of some rows, with a reach of 0, and how many features each row has.

        With `gaps`, they count only the present features; the frame must then be unprojected.
        """
        features = len(self.centre)
        sketches = aligned(len(picks), self.layout.edges[-1] + gaps * features)
        present = np.empty(len(picks), np.int32)
        batch = aligned(_BATCH, features), np.arange(_BATCH, dtype=np.int32), Sieve.for_samples(_BATCH)
        _sketch(
            rows,
            picks,
            self.centre,
            self.factors,
            self._axes,
            self.coordinates,
            self.layout,
            *batch,
            sketches,
            present,
        )
        return sketches, present


def _useful_axes(subset: np.ndarray, units: int) -> np.ndarray | None:
    """The main axes of centred points, unless projecting on them would cost more than it saves."""
    points, features = subset.shape
    most = min(64 if units < 4096 else 128, features // LANES * LANES, points // 4 // LANES * LANES)
    if most < 48:
        return None
    # A randomised range finder: rough axes only make the bounds looser.
    mixed = np.random.default_rng(0).standard_normal((most, points)) @ subset
    basis = np.linalg.qr(subset.T @ (subset @ mixed.T))[0]
    projected = subset @ basis
    energy, turn = np.linalg.eigh(projected.T @ projected)
    whole = np.vdot(subset, subset)
    left_out = whole - np.cumsum(energy[::-1])
    if left_out[-1] >= 0.3 * whole:
        return None
    count = next((count for count in range(LANES, most, LANES) if left_out[count - 1] < 0.005 * whole), most)
    return (basis @ turn[:, ::-1][:, :count]).T


@inlined
def _centred(row: np.ndarray, centre: np.ndarray, factors: np.ndarray, out: np.ndarray) -> tuple[float, int]:
    """Write a row as the frame sees it, with 0 for a missing value; return its square and its features."""
    square, present = 0.0, 0
    for feature in range(len(row)):
        value = (row[feature] - centre[feature]) * factors[feature]
        known = value == value
        value = value if known else 0.0
        value = value if value < _CLIP else _CLIP
        value = value if value > -_CLIP else -_CLIP
        out[feature] = value
        square += value * value
        present += known
    return square, present


@inlined
def _add_left_out(sketch: np.ndarray, edges: np.ndarray) -> None:
    """End each stage with the length that its axes leave out, and begin the next with the same."""
    rest = np.float64(sketch[SLACK])
    for stage in range(len(edges) - 1):
        last = edges[stage + 1] - 1
        for column in range(max(HEAD, edges[stage] + 1), last):
            rest -= np.float64(sketch[column]) ** 2
        sketch[last] = np.sqrt(max(rest, 0.0))
        if stage + 2 < len(edges):
            sketch[last + 1] = sketch[last]


@lean_kernel
def _sketch(
    rows: np.ndarray,
    picks: np.ndarray,
    centre: np.ndarray,
    factors: np.ndarray,
    axes: np.ndarray,
    coordinates: np.ndarray,
    layout: Layout,
    batch: np.ndarray,
    counting: np.ndarray,
    sieve: Sieve,
    sketches: np.ndarray,
    present: np.ndarray,
) -> None:
    features = rows.shape[1]
    gaps = sketches.shape[1] > layout.edges[-1]
    for first in range(0, len(picks), _BATCH):
        count = min(_BATCH, len(picks) - first)
        for place in range(count):
            row, sketch = rows[picks[first + place]], sketches[first + place]
            out = batch[place] if len(axes) else sketch[HEAD:]
            square, present[first + place] = _centred(row, centre, factors, out)
            sketch[REACH], sketch[ONE], sketch[LENGTH] = 0, 1, not gaps
            # Rounded up, so that the left-out lengths are not too short.
            sketch[SLACK] = square * (1 + layout.distortion / 2) if len(axes) else square
            if gaps:
                weights = sketch[HEAD + features :]
                for feature in range(features):
                    weights[feature] = (1 - layout.rounding) / 4 if row[feature] == row[feature] else 0.0
        for group in range(len(axes)):
            for start in range(0, features, _RUN):
                stop = min(start + _RUN, features)
                sift(axes[group], start, stop, np.intp(0), batch, counting[:count], start > 0, np.inf, sieve)
            for place in range(count):
                out = sketches[first + place, coordinates[group * LANES] :]
                for lane in range(LANES):
                    out[lane] = sieve.products[place, lane]
        for place in range(count if len(axes) else 0):
            _add_left_out(sketches[first + place], layout.edges)

"""Lower bounds of distances as dot products, for one sample and 16 points at once.

A *sketch* is a float32 row: a head of four numbers, then coordinates (see `frame`). A *panel* holds
16 balls side by side, one to a lane, so that for a sample z that needs no unit beyond its `reach` r,
and a ball of centre c and radius R (0 for a unit), the dot product is |z − c|² − (r + R)²::

    column    REACH   ONE    LENGTH   SLACK        coordinates
    sketch    r       1      1        |z|² − r²    z
    panel     −2R     −R²    |c|²     1            −2c

A ball whose product is positive holds nothing of use. Starting at LENGTH leaves the radius out.
A sample with missing values has 0 at LENGTH, and a second run of coordinates that weigh the squares
of the panel's, so that only its present features count. An empty lane is infinitely far away.
"""

from typing import Any, NamedTuple

import numpy as np

from afm_mpi.runtime.kernels import inlined, lean_kernel
from afm_mpi.runtime.simd import LANES, aligned, at_most, load, splat, store

REACH, ONE, LENGTH, SLACK, HEAD = range(5)


class Sieve(NamedTuple):
    """What `sift` keeps: samples, their products, and a bit for each lane that passed."""

    samples: np.ndarray
    products: np.ndarray
    lanes: np.ndarray

    @classmethod
    def for_samples(cls, count: int) -> "Sieve":
        return cls(np.empty(count, np.int32), aligned(count, LANES), np.empty(count, np.int64))


def empty_panels(count: int, width: int) -> np.ndarray:
    return aligned(count * width, LANES).reshape(count, width, LANES)


@inlined
def _keep(sieve: Sieve, kept: int, place: int, sample: int, product: Any, more: bool, most: Any) -> int:
    if more:
        product = product + load(sieve.products, place * LANES)
    lanes = at_most(product, most)
    store(sieve.products, kept * LANES, product)
    sieve.samples[np.uintp(kept)] = sample
    sieve.lanes[np.uintp(kept)] = lanes
    return kept + (lanes != 0)


@inlined
def _step(totals: Any, rows: Any, column: int, values: Any) -> Any:
    at = np.uintp(column)
    return (
        totals[0] + values * splat(rows[0][at]),
        totals[1] + values * splat(rows[1][at]),
        totals[2] + values * splat(rows[2][at]),
        totals[3] + values * splat(rows[3][at]),
    )


@inlined
def _four(sketches: np.ndarray, samples: np.ndarray, place: int) -> Any:
    ids = samples[place], samples[place + 1], samples[place + 2], samples[place + 3]
    return ids, (sketches[ids[0]], sketches[ids[1]], sketches[ids[2]], sketches[ids[3]])


@inlined
def _keep_four(sieve: Sieve, kept: int, place: int, ids: Any, totals: Any, more: bool, most: Any) -> int:
    kept = _keep(sieve, kept, place, ids[0], totals[0], more, most)
    kept = _keep(sieve, kept, place + 1, ids[1], totals[1], more, most)
    kept = _keep(sieve, kept, place + 2, ids[2], totals[2], more, most)
    return _keep(sieve, kept, place + 3, ids[3], totals[3], more, most)


@lean_kernel
def sift(
    panel: np.ndarray,
    start: int,
    stop: int,
    gaps: int,
    sketches: np.ndarray,
    samples: np.ndarray,
    more: bool,
    limit: float,
    sieve: Sieve,
) -> int:
    """Multiply some samples by a range of a panel's columns, and keep those with a lane within `limit`.

    `gaps` is the number of features if the samples have missing values, and otherwise 0. With `more`,
    the samples are the sieve's own, and their products are added to. Returns how many are kept.
    """
    zero, most = splat(np.float32(0)), splat(np.float32(limit))
    kept = 0
    whole = len(samples) - len(samples) % 8
    for place in range(0, whole, 8):  # Eight running sums keep both multipliers of a core busy.
        low_ids, low_rows = _four(sketches, samples, place)
        high_ids, high_rows = _four(sketches, samples, place + 4)
        low = high = (zero, zero, zero, zero)
        for column in range(start, stop):
            values = load(panel, column * LANES)
            low, high = _step(low, low_rows, column, values), _step(high, high_rows, column, values)
        for column in range(stop, stop + gaps):
            values = load(panel, (column - gaps) * LANES)
            values = values * values
            low, high = _step(low, low_rows, column, values), _step(high, high_rows, column, values)
        kept = _keep_four(sieve, kept, place, low_ids, low, more, most)
        kept = _keep_four(sieve, kept, place + 4, high_ids, high, more, most)
    for place in range(whole, len(samples)):
        row, product = sketches[samples[place]], zero
        for column in range(start, stop):
            product = product + load(panel, column * LANES) * splat(row[np.uintp(column)])
        for column in range(stop, stop + gaps):
            values = load(panel, (column - gaps) * LANES)
            product = product + values * values * splat(row[np.uintp(column)])
        kept = _keep(sieve, kept, place, samples[place], product, more, most)
    return kept

"""The default recipe: which levels it trains, on how many samples, and at which rates.

`time` runs from 0 to 1 within a level. The numbers were tuned together, against a batch SOM on a dozen
data sets; docs/architecture.md gives the reasons for the recipe's parts.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from afm_mpi.lattice import Lattice
from afm_mpi.settings import Settings

RARE = 0.25  # a feature that fewer samples have takes longer steps, to learn as much as if this many did

_FIRST_SIDE = 6
_SAMPLES_A_UNIT, _LEAST_SAMPLES_A_UNIT = 100, 30  # in the last level; fewer on larger maps
_COARSE_PART = 0.8  # of that, in the other levels
# In coarse levels and the last. Further samples average out noise; forgetting faster would overflow masses.
_MOST_HITS = (150, 250)
_LOOSE = 0.1  # below this smoothness, units are let go early, to crowd where the samples do
_WIDE_REACH = 2.3
_WIDENING = (0.4, 0.9)  # the smoothness at which sharing begins to reach beyond near links, and does so fully


class Timing(NamedTuple):
    """Where a level stands.

    Attributes
    ----------
    begin
        The time at which its schedule is entered: later than 0 for a map that was trained before.
    lifted
        It has gone from the sketch to all features.
    """

    last: bool
    samples_a_unit: float
    begin: float
    lifted: bool


class _Schedule(NamedTuple):
    """Values at the start and the end of a level, between which they fall geometrically.

    Attributes
    ----------
    forgetting
        The part of its past that an average unit forgets with each sample that it wins.
    share
        What a sample weighs for a near neighbour of its winner.
    drive
        The probability of a grain; it falls in a straight line.
    """

    forgetting: tuple[float, float]
    share: tuple[float, float]
    cascade_rate: tuple[float, float]
    drive: tuple[float, float]


_COARSE = _Schedule((0.8, 0.16), (1.0, 0.5), (0.05, 0.0015), (0.4, 0.4))
_LAST = _Schedule((0.6, 0.04), (1.0, math.nan), (0.2, 0.002), (0.75, 0.0))  # smoothness sets the last share


def level_lattices(lattice: Lattice) -> list[Lattice]:
    """The map halved again and again, smallest first."""
    levels = [lattice]
    while max(levels[0].shape) > _FIRST_SIDE:
        rows, columns = (-(-side // 2) for side in levels[0].shape)
        if lattice.hexagonal and lattice.toroidal:
            rows += rows % 2
        levels.insert(0, Lattice(rows, columns, lattice.hexagonal, lattice.toroidal))
    return levels


def level_samples(lattices: list[Lattice], settings: Settings) -> list[int]:
    """The default number of samples for each level. A closer fit than the usual one takes more."""
    units = lattices[-1].units
    a_unit = float(np.clip(_SAMPLES_A_UNIT * 34 / math.sqrt(units), _LEAST_SAMPLES_A_UNIT, _SAMPLES_A_UNIT))
    closer = 1 + 3 * max(0.0, 1 - settings.smoothness / Settings.smoothness)
    return [round(level.units * a_unit * _COARSE_PART) for level in lattices[:-1]] + [
        round(units * a_unit * closer)
    ]


def sketched_part(a_unit: float) -> float:
    """The part of the last level that trains on the sketch alone."""
    return float(np.interp(a_unit, (_LEAST_SAMPLES_A_UNIT, _SAMPLES_A_UNIT), (0.7, 0.55)))


def reach(settings: Settings) -> float:
    """How far over the lattice a winner shares its sample."""
    return _WIDE_REACH if settings.smoothness > _WIDENING[0] else 1.0


def rates(
    settings: Settings, lattice: Lattice, rows: int, timing: Timing, time: np.ndarray
) -> list[np.ndarray]:
    """A sample's weight, the cascade rate, the drive, and the sample's weight for each neighbour in reach.

    Units keep running means. Later samples weigh exponentially more, which is the same as forgetting.
    """
    schedule = _LAST if timing.last else _COARSE
    time = timing.begin + (1 - timing.begin) * time
    hits = min(timing.samples_a_unit, _MOST_HITS[timing.last])
    start, end = schedule.forgetting

    def forgotten(since: float, until: np.ndarray | float) -> np.ndarray:
        change = _falling(start, end, until) - _falling(start, end, since)
        return hits / (1 - timing.begin) * change / math.log(end / start)

    weight = _falling(start, end, time) * hits / timing.samples_a_unit * np.exp(forgotten(timing.begin, time))
    if timing.lifted:  # what the sketch lacks must be learnt from the samples that are left, however few
        weight *= max(1.0, 2 / np.expm1(forgotten(sketched_part(timing.samples_a_unit), 1.0)))
    shares = []
    if "sharing" not in settings.without:
        loose = np.interp(settings.smoothness, (0, _LOOSE), (0.1, 1))
        if timing.last:
            final = _final_share(settings.smoothness, rows / lattice.units)
            share = _falling(schedule.share[0] * loose, final, time**2)
        else:
            share = _falling(schedule.share[0], schedule.share[1] * loose, time)
        share *= 4 / lattice.degree
        width = np.interp(settings.smoothness, _WIDENING, (0, 1))
        lengths = lattice.steps(reach(settings)).values()
        shares = [share if length == 1 else width * (0.85 * share) ** length**2 for length in lengths]
    weight /= 1 + sum(shares)
    drive = np.interp(time, (0, 1), schedule.drive) * ("cascades" not in settings.without)
    # Cascades smooth with every sample, so they are the gentler the more samples there are.
    cascade_rate = _falling(*schedule.cascade_rate, time) * hits / timing.samples_a_unit
    if timing.last:
        cascade_rate *= np.clip(settings.smoothness / Settings.smoothness, 0.01, 1)
    return [weight, cascade_rate, drive, *(weight * share for share in shares)]


def _final_share(smoothness: float, rows_a_unit: float) -> float:
    """With few rows a unit, sharing blurs what little there is to fit; with many, it costs almost nothing."""
    power = np.interp(math.log(rows_a_unit), (math.log(13), math.log(150)), (1.66, 1.02))
    return max(0.7 * smoothness**power, 1e-4)


def _falling(start: float, end: float, time: np.ndarray | float) -> Any:
    return start * (end / start) ** time

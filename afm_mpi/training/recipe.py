"""The default recipe: which levels it trains, on how many samples, and at which rates.

`time` runs from 0 to 1 within a level. The numbers here were tuned together; docs/architecture.md
gives the reasons for the recipe's parts.
"""

import numpy as np

from afm_mpi.lattice import Lattice
from afm_mpi.settings import Settings

FIRST_SIDE = 6
T = dict(
    last=100,
    coarse=60,
    r0=0.2,
    r1=0.02,
    rc0=0.2,
    rc1=0.05,
    s0=0.7,
    sc=0.7,
    c0=0.1,
    c1=0.002,
    p=0.8,
    lift=0.5,
    big=30,
)


def level_lattices(lattice: Lattice) -> list[Lattice]:
    """The map halved again and again, smallest first."""
    levels = [lattice]
    while max(levels[0].shape) > FIRST_SIDE:
        rows, columns = (-(-side // 2) for side in levels[0].shape)
        if lattice.hexagonal and lattice.toroidal:
            rows += rows % 2
        levels.insert(0, Lattice(rows, columns, lattice.hexagonal, lattice.toroidal))
    return levels


def level_samples(lattices: list[Lattice], rows: int) -> list[int]:
    """The default number of samples for each level."""
    units = lattices[-1].units
    a_unit = max(T["big"], T["last"] * min(1, (1156 / units) ** 0.5))
    return [round(level.units * a_unit * T["coarse"] / T["last"]) for level in lattices[:-1]] + [
        round(units * a_unit)
    ]


def sketched_part(a_unit: float) -> float:
    """The part of the last level that trains on the sketch alone."""
    return T["lift"]


def _falling(start: float, end: float, time: np.ndarray) -> np.ndarray:
    return start * (end / start) ** time


def rates(
    settings: Settings, degree: int, last: bool, a_unit: float, time: np.ndarray
) -> list[np.ndarray | float]:
    """The winner's rate, its neighbours' rate, the cascade rate and the probability of a grain."""
    rate = _falling(T["r0"], T["r1"], time) if last else _falling(T["rc0"], T["rc1"], time)
    share = _falling(T["s0"], max(settings.smoothness, 0.01), time) if last else T["sc"]
    return [
        rate,
        0.0 if "sharing" in settings.without else rate * share * 4 / degree,
        _falling(T["c0"], T["c1"], time),
        0.0 if "cascades" in settings.without else T["p"] * (1 - time),
    ]

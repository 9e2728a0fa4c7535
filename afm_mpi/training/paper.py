"""The rates of `--preset paper`, by the equations of Siddiqui and Georgiadis.

Equations 1 and 2, the search, are in search/walk.py; equations 3 and 4, with firing and drive, in
units/adaptation.py. `time` is i / i_max.
"""

import math

import numpy as np

from afm_mpi.lattice import Lattice
from afm_mpi.runtime.errors import InputError
from afm_mpi.settings import Settings

SAMPLES_A_UNIT = 600


def cascade_rate(settings: Settings, time: np.ndarray) -> np.ndarray:
    """Equation 5: l_c = (1 + tanh((c_o − i / i_max) / c_s)) / 2. A slope of 0 is a step."""
    return (1 + np.tanh((settings.cascade_offset - time) / max(settings.cascade_slope, 1e-30))) / 2


def cascade_probability(settings: Settings, units: int, time: np.ndarray) -> np.ndarray:
    """Equation 6: p_i = (1 − 1 / √(c_m N)) (1 − i / i_max)^(c_d / N), but never below 0."""
    start = max(0.0, 1 - 1 / math.sqrt(settings.cascade_size * units))
    return start * (1 - time) ** (settings.cascade_decay / units)


def rates(settings: Settings, units: int, time: np.ndarray) -> list[np.ndarray | float]:
    """l_s, l_c and p_i. The paper's winner shares its sample with no neighbour."""
    return [
        settings.sample_rate,
        cascade_rate(settings, time),
        cascade_probability(settings, units, time),
    ]


def refuse_endless_cascades(settings: Settings, lattice: Lattice, threshold: int) -> None:
    """A firing takes θ grains and gives p × degree. More never ends; as many ends only at an edge."""
    probability = float(cascade_probability(settings, lattice.units, np.zeros(1))[0])
    given = np.float32(probability) * lattice.degree
    if given > threshold or (given == threshold and lattice.toroidal):
        raise InputError(
            f"cascades would never end: a firing takes {threshold} grains, but gives {given:.3g} on average "
            f"({lattice.degree} near links, with probability {probability:.3g}); "
            "raise the cascade threshold or lower the cascade size"
        )

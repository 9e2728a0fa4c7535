"""What training leaves on one rank."""

from dataclasses import dataclass

import numpy as np

from afm_mpi.lattice import Lattice
from afm_mpi.settings import Settings
from afm_mpi.space import Space


@dataclass(frozen=True, eq=False)
class Trained:
    """One rank's strip of a trained map, and what all ranks know of the run.

    Attributes
    ----------
    settings
        With every value that followed from the data filled in.
    weights
        (units, features), in the data's own units and type, from `first_unit` on. May be empty.
    seconds
        From data in memory to weights in memory, on the slowest rank.
    """

    settings: Settings
    lattice: Lattice
    space: Space
    first_unit: int
    weights: np.ndarray
    history: dict[str, np.ndarray]
    samples: int
    seconds: float

"""The shapes of a lattice's cells, in the coordinates of every picture: x to the right, y downwards."""

import numpy as np

from afm_mpi.lattice import ROW_PITCH, Lattice


def centres(lattice: Lattice, units: np.ndarray | None = None) -> np.ndarray:
    """The (x, y) of units."""
    return lattice.positions(units)[..., ::-1]


def row_pitch(lattice: Lattice) -> float:
    """The distance between rows; that between columns is 1."""
    return ROW_PITCH if lattice.hexagonal else 1.0


def side_length(lattice: Lattice) -> float:
    """The length of the side that two neighbours share."""
    return 0.5 / ROW_PITCH if lattice.hexagonal else 1.0


def corners(lattice: Lattice) -> np.ndarray:
    """The (x, y) of a cell's corners, from its centre."""
    angles = (np.arange(lattice.degree) + 0.5) * 2 * np.pi / lattice.degree
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1) * np.hypot(0.5, side_length(lattice) / 2)


def extent(lattice: Lattice) -> tuple[float, float, float, float]:
    """The left, right, bottom and top of all cells."""
    reach = float(corners(lattice)[:, 1].max())
    shift = 0.5 if lattice.hexagonal and lattice.rows > 1 else 0.0
    return -0.5, lattice.columns - 0.5 + shift, (lattice.rows - 1) * row_pitch(lattice) + reach, -reach

"""The paper's far links: φ for each unit, to others drawn with probability ∝ 1 / Manhattan distance."""

import numpy as np

from afm_mpi.lattice import Lattice
from afm_mpi.runtime.chance import random_fraction, random_state
from afm_mpi.runtime.kernels import kernel


def draw_far_links(lattice: Lattice, count: int, seed: int) -> np.ndarray:
    """A row for each unit: `count` distinct far neighbours, or all other units if fewer, and then itself.

    One table of offsets serves all units, and an offset that leaves the map is drawn again. At least about a
    quarter do not, so the cost is of the order of units × count.
    """
    offsets, lengths = [], []
    for side in lattice.shape:
        steps = np.arange(side) if lattice.toroidal else np.arange(1 - side, side)
        offsets.append(steps)
        lengths.append(np.minimum(steps, side - steps) if lattice.toroidal else np.abs(steps))
    distances = np.add.outer(*lengths).ravel()
    cumulative = np.cumsum((distances > 0) / np.maximum(distances, 1))
    links = np.empty((lattice.units, min(count, lattice.units - 1) + 1), np.uint16)
    _draw(lattice.rows, lattice.columns, lattice.toroidal, *offsets, cumulative, random_state(seed), links)
    return links


@kernel
def _draw(
    rows: int,
    columns: int,
    toroidal: bool,
    downs: np.ndarray,
    rights: np.ndarray,
    cumulative: np.ndarray,
    random: np.ndarray,
    links: np.ndarray,
) -> None:
    linked_from = np.full(len(links), -1)
    for unit in range(len(links)):
        links[unit, -1] = linked_from[unit] = unit
        drawn = 0
        while drawn < links.shape[1] - 1:
            offset = np.searchsorted(cumulative, random_fraction(random) * cumulative[-1])
            row = unit // columns + downs[offset // len(rights)]
            column = unit % columns + rights[offset % len(rights)]
            other = row % rows * columns + column % columns
            if (toroidal or (0 <= row < rows and 0 <= column < columns)) and linked_from[other] != unit:
                linked_from[other] = unit
                links[unit, drawn] = other
                drawn += 1

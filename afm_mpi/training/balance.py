"""Moving work away from slow ranks.

A rank's fraction sets both its strip and its share of the data, and so all of its work. Its speed is that
fraction over the time it was busy.
"""

import numpy as np

from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import join

LEAST_CELLS_LEFT = 1 << 21  # a rank; with less work to come, even asking costs more than it can save

_LEAST_SECONDS = 0.15  # of work; over less, noise outweighs speed
_LEAST_GAIN = 1.03
_CLEAR_GAIN = 1.15  # a smaller one may be half noise, so ranks go only half the way
_LEAST_SAVING = 0.15  # seconds; about what it costs to move
_LEAST_SPEED = 1 / 16  # of the mean, so that a rank that recovers can show it


class Balance:
    """The fractions of all ranks, which every rank holds alike."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.fractions = np.full(node.size, 1 / node.size)
        self._busy = np.zeros(node.size)

    async def review(self, busy: float, stages_left: float) -> bool:
        """Take a stage's busy time into account, and tell whether the fractions have changed."""
        latest = await join(self.node, np.array([busy]))
        self._busy += latest
        if self._busy.max() < _LEAST_SECONDS:
            return False
        busy_times, self._busy = np.maximum(self._busy, 1e-9), np.zeros(self.node.size)
        speeds = self.fractions / busy_times
        gain = busy_times.max() * speeds.sum()
        if gain < _LEAST_GAIN or latest.max() * stages_left * (1 - 1 / gain) < _LEAST_SAVING:
            return False
        if gain < _CLEAR_GAIN:
            speeds = np.sqrt(speeds * self.fractions)
        speeds = np.maximum(speeds, _LEAST_SPEED * speeds.mean())
        self.fractions = speeds / speeds.sum()
        return True

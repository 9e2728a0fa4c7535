"""Sums by integer key, which take room only for the keys that occur."""

import numpy as np

from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import combine


class Tally:
    """For each key, a row of `width` sums."""

    def __init__(self, width: int) -> None:
        self._parts = [[np.empty(0, np.int64), np.empty((0, width))]]
        self._unmerged = 0

    def add(self, keys: np.ndarray, *columns: np.ndarray) -> None:
        self._parts.append([keys, np.stack(columns, axis=1)])
        self._unmerged += len(keys)
        if self._unmerged > max(len(self._parts[0][0]), 1 << 18):  # Seldom enough for linear time.
            self._parts, self._unmerged = [_merge(*self._parts)], 0

    async def total(self, node: Node) -> tuple[np.ndarray, np.ndarray]:
        """The sorted keys and their sums, over all ranks."""
        keys, sums = await combine(node, _merge(*self._parts), _merge)
        return keys, sums


def _merge(*parts: list[np.ndarray]) -> list[np.ndarray]:
    keys, values = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    keys, places = np.unique(keys, return_inverse=True)
    return [keys, np.stack([np.bincount(places, column, len(keys)) for column in values.T], axis=1)]

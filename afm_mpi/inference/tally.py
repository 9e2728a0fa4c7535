"""Sums by integer key, which take room only for the keys that occur."""

import numpy as np

from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import to_root


class Tally:
    """A sum for each key. Keys are not negative."""

    def __init__(self) -> None:
        self._parts = [[np.empty(0, np.int64), np.empty(0)]]
        self._unmerged = 0

    def add(self, keys: np.ndarray, values: np.ndarray) -> None:
        self._parts.append([keys, values])
        self._unmerged += len(keys)
        if self._unmerged > max(len(self._parts[0][0]), 1 << 18):  # Seldom enough for linear time.
            self._parts, self._unmerged = [_merge(*self._parts)], 0

    async def total(self, node: Node) -> tuple[np.ndarray, np.ndarray]:
        """The sorted keys and their sums over all ranks, which only rank 0 gets."""
        self._parts = [_merge(*self._parts)]
        keys, sums = await to_root(node, self._parts[0], _merge)
        return keys, sums


def _merge(*parts: list[np.ndarray]) -> list[np.ndarray]:
    keys = np.concatenate([part[0] for part in parts])
    order = np.argsort(keys, kind="stable")
    keys, values = keys[order], np.concatenate([part[1] for part in parts])[order]
    del order
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return [keys[starts], np.add.reduceat(values, starts)]

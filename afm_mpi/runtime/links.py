"""Which ranks may talk to each other.

Links are symmetric, and join each rank to the ranks before and after it. They also hold a tree
rooted at rank 0, in which a subtree is a run of consecutive ranks that starts at its root.
"""

from abc import ABC, abstractmethod


class Links(ABC):
    """One rank's links."""

    neighbours: tuple[int, ...]
    parent: int | None
    children: tuple[int, ...]

    def __init__(self, rank: int, size: int) -> None:
        self.rank = rank
        self.size = size

    @property
    def branches(self) -> tuple[int, ...]:
        """The neighbours in the tree."""
        return self.children if self.parent is None else (self.parent, *self.children)

    @abstractmethod
    def next_hop(self, target: int) -> int:
        """The neighbour that relays towards another rank."""


class Chain(Links):
    """Ranks i − 1 and i + 1."""

    def __init__(self, rank: int, size: int) -> None:
        super().__init__(rank, size)
        self.parent = rank - 1 if rank else None
        self.children = (rank + 1,) if rank + 1 < size else ()
        self.neighbours = self.branches

    def next_hop(self, target: int) -> int:
        return self.rank + (1 if target > self.rank else -1)


class Chords(Links):
    """Ranks i ± 1, 2, 4, 8, ... round a ring: O(log P) links, and O(log P) hops to any rank."""

    def __init__(self, rank: int, size: int) -> None:
        super().__init__(rank, size)
        self._steps = [1 << power for power in range((size - 1).bit_length())]
        self.neighbours = tuple(
            sorted({(rank + way * step) % size for step in self._steps for way in (1, -1)})
        )
        span = rank & -rank if rank else size
        self.parent = rank - span if rank else None
        self.children = tuple(rank + step for step in self._steps if step < span and rank + step < size)

    def next_hop(self, target: int) -> int:
        if target in self.neighbours:
            return target
        ahead = (target - self.rank) % self.size
        way, gap = (1, ahead) if 2 * ahead <= self.size else (-1, self.size - ahead)
        return (self.rank + way * min(self._steps, key=lambda step: abs(gap - step))) % self.size

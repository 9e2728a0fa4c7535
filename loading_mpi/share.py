"""How columns are dealt out: in order, evenly, and to the first ranks if there are too few."""

from dataclasses import dataclass

from afm_mpi.runtime.node import Node


@dataclass(frozen=True)
class Share:
    """A rank's columns, `start` to `stop`, out of `width`."""

    start: int
    stop: int
    width: int

    @classmethod
    def of(cls, node: Node, width: int) -> "Share":
        owners = min(node.size, width)
        start, stop = (width * min(rank, owners) // owners for rank in (node.rank, node.rank + 1))
        return cls(start, stop, width)

    def __len__(self) -> int:
        return self.stop - self.start

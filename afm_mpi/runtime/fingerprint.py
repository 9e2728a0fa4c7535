"""A short name for the contents of a data set, by which a resumed run knows its own."""

import hashlib
from collections.abc import Callable, Iterable

import numpy as np

from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import combine


async def fingerprint(node: Node, blocks: int, read: Callable[[int], Iterable[np.ndarray]]) -> str:
    """Digest all the data, each rank a share, with a result that no rank count changes.

    Parameters
    ----------
    blocks
        How many blocks there are. Their cuts must not depend on the number of ranks.
    read
        Gives the arrays of the block with that number; a few megabytes is a good size.
    """
    mine = 0
    for block in range(blocks * node.rank // node.size, blocks * (node.rank + 1) // node.size):
        digest = hashlib.sha256(b"%d:" % block)
        for array in read(block):
            digest.update(np.ascontiguousarray(array).data)
        mine ^= int.from_bytes(digest.digest()[:7])
        await node.poll()
    return f"{await combine(node, mine, int.__xor__):014x}"

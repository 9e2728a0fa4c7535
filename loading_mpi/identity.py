"""What a checkpoint says of its run, so that no other run resumes from it."""

import zlib
from typing import Any

import numpy as np

from afm_mpi.runtime.kernels import lean_kernel
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import combine
from loading_mpi.architecture import Architecture
from loading_mpi.share import Share
from loading_mpi.tasks.task import Task


@lean_kernel
def _digest(words: np.ndarray, first: int) -> np.int64:
    """Mix each word with its place, so that ranks can digest any ranges and join the results."""
    digest = np.uint64(0)
    for place in range(len(words)):
        mixed = np.uint64(first + place + 1) * np.uint64(0x9E3779B97F4A7C15) ^ np.uint64(words[place])
        mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        digest ^= mixed ^ mixed >> np.uint64(31)
    return np.int64(digest >> np.uint64(8))


async def identify(
    node: Node, task: Task, architecture: Architecture, share: Share, columns: np.ndarray
) -> dict[str, Any]:
    """A task's shape, and a fingerprint of the ranks' summaries of it, which needs no second reading."""
    words = columns.reshape(-1).view(np.uint32)
    mine = _digest(words, share.start * (len(words) // max(len(share), 1)))
    return {
        "width": task.width,
        "depth": task.depth,
        "size": task.examples,
        "the task's fingerprint": f"{await combine(node, mine, int.__xor__):014x}",
        "the order of steps": zlib.crc32(architecture.states.target.tobytes()),
    }

"""Judd's path finding and domination, on a user's own K × K matrices."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from afm_mpi.runtime.capacity import require_memory
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.hdf5 import create_file, extend_file
from afm_mpi.runtime.memory import run_alone
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import in_turn
from loading_mpi.graphs.exact import ExactGraph
from loading_mpi.graphs.successors import matrix_tables, pack
from loading_mpi.hosting import find_first_path
from loading_mpi.refutation import find_window
from loading_mpi.share import Share
from loading_mpi.tasks.task import SLAB_BITS, as_bits, as_table

KIND = "path"
FORMAT_VERSION = 1


@dataclass(frozen=True)
class PathResult:
    """What `find_path` found.

    Attributes
    ----------
    nodes
        One node of each part, the lexicographically first path; None if there is no path.
    window
        Otherwise the first and last matrix of the minimal run without a path that ends furthest left.
    """

    nodes: np.ndarray | None
    window: tuple[int, int] | None


def check_matrices(matrices: Any) -> Any:
    """An array or dataset of shape (n − 1, K, K), unread."""
    matrices = as_table(matrices, "matrices", axes=3)
    if not matrices.size or matrices.shape[1] != matrices.shape[2]:
        raise InputError(f"matrices must have shape (count, K, K) with neither 0, not {matrices.shape}")
    return matrices


def _graph(matrices: Any, start: int, stop: int) -> ExactGraph:
    states = matrices.shape[1]
    shape = (stop - start, states, -(-states // 64))
    require_memory(8 * int(np.prod(shape)) + 4 * max(states**2, SLAB_BITS), "this path problem")
    columns = np.empty(shape, np.int64)
    step = max(SLAB_BITS // states**2, 1)
    for low in range(start, stop, step):
        high = min(low + step, stop)
        columns[low - start : high - start] = pack(as_bits(matrices[low:high], "matrices", (low, 0, 0)))
    return ExactGraph(matrix_tables(states), columns)


async def find_share(node: Node, matrices: Any) -> tuple[Share, PathResult]:
    """This rank's matrices, and the path's nodes on both sides of each."""
    share = Share.of(node, len(matrices))
    graph = _graph(matrices, share.start, share.stop)
    outcome = await find_first_path(node, graph, share)
    if outcome.found:
        return share, PathResult(np.r_[outcome.entry, outcome.slots], None)
    return share, PathResult(None, await find_window(node, graph, share, outcome.slots))


async def write_path(node: Node, path: Path, share: Share, nodes: np.ndarray) -> None:
    """Write each rank's nodes in turn, as ``/path``."""

    def write_share() -> None:
        with extend_file(path) if node.rank else create_file(path, KIND, FORMAT_VERSION) as file:
            dataset = file.require_dataset("path", (share.width + 1,), np.int32)
            if len(share):
                dataset[share.start : share.stop + 1] = nodes

    await in_turn(node, write_share)


def find_path(matrices: Any) -> PathResult:
    """Find one node in each of n parts, given the n − 1 adjacency matrices between them.

    ``matrices[i, j, k]`` is 1 if node j of part i may come before node k of part i + 1.
    """
    matrices = check_matrices(matrices)
    return run_alone(lambda node: find_share(node, matrices))[1]


def dominator(family: np.ndarray) -> int | None:
    """The first of some sets that includes all the others, if one does."""
    including = np.flatnonzero((family == np.bitwise_or.reduce(family)).all(axis=1))
    return int(including[0]) if len(including) else None


def domination_distance(matrices: Any) -> tuple[int, int] | None:
    """The least h at which a node of the first part dominates, and the first such node.

    A node dominates at h if, through h matrices, it reaches all that any node of the first part
    reaches; it is then safe to choose, whatever follows. None if all paths die first, or if no
    node ever dominates.
    """
    matrices = check_matrices(matrices)
    graph = _graph(matrices, 0, len(matrices))
    family = graph.singletons(np.arange(graph.states))
    for column in range(graph.width):
        if graph.push(family, column, column + 1) == column:
            break
        if (node := dominator(family)) is not None:
            return column + 1, node
    return None

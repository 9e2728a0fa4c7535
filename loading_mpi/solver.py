"""Loading a task on all ranks, each of which reads only its own columns."""

import bisect
from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from afm_mpi.runtime.checkpoints import Checkpoints
from afm_mpi.runtime.node import Node, Traffic
from afm_mpi.runtime.together import collect, from_root, to_root, total
from loading_mpi.architecture import Architecture
from loading_mpi.graphs.exact import ExactGraph
from loading_mpi.graphs.graph import NoPath, Path
from loading_mpi.graphs.search import FREE
from loading_mpi.hosting import find_first_path
from loading_mpi.identity import identify
from loading_mpi.refutation import find_window
from loading_mpi.share import Share
from loading_mpi.tasks.task import Slab, Task

_FIXED_BYTES = 160_000_000  # Python, the libraries' unshared pages, and a family or a history
_BYTES_A_STEP = 300  # while tables are built


@dataclass
class Part:
    """A rank's part of the answer.

    Attributes
    ----------
    layers
        By layer, the gates that this rank fixed; joined in rank order they are the network.
        None if the task is unloadable.
    errors
        Wrong responses, over all ranks.
    window, examples
        Of an unloadable task: outputs, and examples on them, that cannot be loaded together.
    rounds
        For each of this rank's processors.
    seconds
        On the slowest rank, without reading, checkpoints or the search for a proof.
    traffic
        This rank's, from reading to gates.
    """

    share: Share
    rounds: np.ndarray
    seconds: float
    traffic: Traffic
    layers: list[np.ndarray] | None = None
    errors: int | None = None
    window: tuple[int, int] | None = None
    examples: list[int] | None = None


def memory_needed(architecture: Architecture, task: Task, ranks: int, each_column: bool) -> int:
    """An estimate of the most bytes that one rank holds."""
    summary = architecture.blank_columns(1, task.examples).nbytes
    column = summary + 4 + task.depth + 4 * each_column  # and its slot, gates and rounds
    slabs = 4 * task.examples * min(task.slab_width, task.width)
    tables = _BYTES_A_STEP * len(architecture.states.target)
    return _FIXED_BYTES + tables + task.held_bytes + slabs + column * -(-task.width // ranks)


@lru_cache
def warm_up(architecture: Architecture, examples: int) -> None:
    """Refuse what is past the limits, build the tables, and compile or load the kernels."""
    architecture.check(examples)
    width = 3
    slab = Slab(np.zeros((1, width + architecture.depth), np.uint8), np.zeros((1, width), np.uint8))
    columns = architecture.blank_columns(width, examples)
    architecture.summarise(slab, columns)
    columns[:] = 0  # no demands, so that every gate set has a path
    graph = architecture.graph(columns)
    path = Path(np.zeros(width, np.int32), 0, FREE)
    graph.pull(graph.everything[None], 0, 1)
    graph.retrace(path, 1, graph.everything)
    list(graph.fill(path, width, graph.everything))
    architecture.decode(columns, path.entry, path.slots, True)


async def solve(
    node: Node,
    task: Task,
    architecture: Architecture,
    each_column: bool = False,
    checkpoints: Checkpoints | None = None,
    progress: Callable[[int, int], Any] = lambda done, total: None,
    settings: Mapping[str, Any] | None = None,
) -> Part:
    """Find the first network that loads a task, or has the fewest errors, or prove that none loads it.

    `settings` are the user's, for checkpoints to keep.
    """
    before = node.traffic
    share = Share.of(node, task.width)
    columns = architecture.blank_columns(len(share), task.examples)
    errors, seconds = 0, 0.0
    for start, stop, slab in task.slabs(share.start, share.stop):
        began = node.clock()
        errors += architecture.summarise(slab, columns[start - share.start : stop - share.start])
        seconds += node.clock() - began
        await node.poll()
    if checkpoints:
        checkpoints.identify({**(settings or {}), **await identify(node, task, architecture, share, columns)})
    await total(node, 0)  # so that no rank counts another's reading

    began = node.clock()
    graph = architecture.graph(columns)
    outcome = await find_first_path(node, graph, share, each_column, checkpoints, progress)
    layers = None
    if outcome.found:
        layers, change = architecture.decode(columns, outcome.entry, outcome.slots, not node.rank)
        errors += change
    seconds += node.clock() - began - (checkpoints.seconds if checkpoints else 0)

    all_seconds, all_errors = zip(*await collect(node, (seconds, errors)), strict=True)
    traffic = Traffic(*(now - then for now, then in zip(astuple(node.traffic), astuple(before), strict=True)))
    part = Part(share, outcome.rounds, max(all_seconds), traffic)
    if layers is None:
        assert isinstance(graph, ExactGraph)
        part.window = await find_window(node, graph, share, outcome.slots)
        part.examples = await _find_examples(node, task, architecture, share, part.window)
        return part
    part.layers, part.errors = layers, sum(all_errors)
    return part


async def _find_examples(
    node: Node, task: Task, architecture: Architecture, share: Share, window: tuple[int, int]
) -> list[int]:
    """Examples that cannot be loaded on a window, of which none can be spared."""
    start, stop = max(window[0], share.start), min(window[1] + 1, share.stop)
    mine = [list(slab) for _, _, slab in task.slabs(start, stop)]
    pieces = await to_root(node, mine, list.__add__)
    if node.rank:
        return await from_root(node, None)
    stimuli, responses, care = zip(*pieces, strict=True)
    overlapping = [stimuli[0], *(piece[:, task.depth :] for piece in stimuli[1:])]
    slab = Slab(np.hstack(overlapping), np.hstack(responses), np.hstack(care))
    kept: list[int] = []
    count = task.examples

    def fails(first: int) -> bool:
        return not _has_path(architecture, slab.pick(np.r_[kept, :first].astype(int)))

    # The last example of the shortest run that fails is needed; the others are sought before it.
    while count := bisect.bisect_left(range(count), True, key=fails):
        count -= 1
        kept.append(count)
        await node.poll()
    return await from_root(node, sorted(kept))


def _has_path(architecture: Architecture, slab: Slab) -> bool:
    columns = architecture.blank_columns(slab.responses.shape[1], len(slab.responses))
    architecture.summarise(slab, columns)
    graph = architecture.graph(columns)
    try:
        list(graph.fill(Path(np.zeros(graph.width, np.int32), 0, FREE), graph.width, graph.everything))
    except NoPath:
        return False
    return True

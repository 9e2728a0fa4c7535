"""Spreading domination trials over ranks.

Invariants
----------
- A trial depends on the seed and its own number alone, so no rank count changes a result.
- Trials are done in batches, in order. Between batches every rank holds all results so far, and no
  message is in flight: that is where checkpoints are taken.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from afm_mpi.runtime.checkpoints import Checkpoints, Snapshot
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import collect
from loading_mpi.domination import Experiment
from loading_mpi.share import Share

_BATCH = {2: 2000, 3: 500, 4: 2}  # trials a rank, by depth: about half a second


async def run_trials(
    node: Node,
    experiment: Experiment,
    trials: int,
    checkpoints: Checkpoints | None = None,
    progress: Callable[[int, int], Any] = lambda done, total: None,
) -> np.ndarray:
    """(trials, 2) on every rank: each trial's distance, and the base-2 logarithm of its weight."""
    results, done = np.empty((trials, 2)), 0
    if checkpoints and checkpoints.restored:
        saved = checkpoints.restored.common["results"]
        done = len(saved)
        results[:done] = saved
    while done < trials:
        count = min(_BATCH[experiment.depth] * node.size, trials - done)
        share = Share.of(node, count)
        mine = np.array([experiment.trial(done + number) for number in range(share.start, share.stop)])
        results[done : done + count] = np.concatenate(await collect(node, mine.reshape(-1, 2)))
        done += count
        progress(done, trials)
        if checkpoints and done < trials:
            await checkpoints.offer(partial(Snapshot, {"results": results[:done]}))
    return results

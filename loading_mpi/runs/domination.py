"""The whole of ``loading-mpi domination`` on one rank."""

from collections.abc import Set
from pathlib import Path
from typing import Any

import numpy as np

from afm_mpi.runtime.capacity import require_memory
from afm_mpi.runtime.checkpoints import Checkpoints
from afm_mpi.runtime.hdf5 import create_file
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.output import claim_output
from afm_mpi.runtime.progress import Progress
from afm_mpi.runtime.together import agree_on_seed, root_first
from loading_mpi.domination import Experiment, estimate
from loading_mpi.gates import SETS
from loading_mpi.runs.resuming import inherit, recall
from loading_mpi.trials import run_trials

KIND = "domination"
FORMAT_VERSION = 1


async def measure(
    node: Node,
    given: Set[str],
    /,
    target: Path | None,
    overwrite: bool,
    resume: bool,
    checkpoint_every: float,
    time_limit: float | None,
    **settings: Any,
) -> dict[str, Any]:
    """Run the trials, store them, and return the results to print."""
    require_memory(64 * settings["trials"], "this number of trials")
    settings["seed"] = await agree_on_seed(node, settings["seed"])
    async with claim_output(node, target, "domination", ".h5", overwrite, resume) as output:
        if output.finished:
            return recall(output.path, KIND, FORMAT_VERSION, settings, given)
        checkpoints = Checkpoints(output, checkpoint_every, time_limit)
        if saved := await checkpoints.restore():
            settings = inherit(settings, given, saved.identity)
        checkpoints.identify(settings)
        experiment = Experiment(
            settings["node"], SETS[settings["gates"]], settings["size"], settings["depth"], settings["seed"]
        )
        await root_first(node, lambda: experiment.trial(0))
        with Progress(node, "measuring", "trials") as progress:
            distances, log_weights = (
                await run_trials(node, experiment, settings["trials"], checkpoints, progress)
            ).T
        mean, error = estimate(distances, log_weights)
        results = settings | {"mean": mean, "standard_error": error, "ranks": node.size}
        if not node.rank:
            with create_file(output.draft, KIND, FORMAT_VERSION) as file:
                file.attrs.update(results)
                file["distances"], file["log2_weights"] = distances.astype(np.int32), log_weights
        await output.publish()
    return results | {"output": str(output.path)}

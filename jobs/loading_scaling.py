"""One timed run of loading-mpi on a planted task, for jobs/scaling.py."""

from dataclasses import astuple
from typing import Any

from afm_mpi.runtime.links import Chain
from afm_mpi.runtime.memory import Network, simulate
from analysis.outputs import TRAFFIC, read_output
from jobs.launch import run_json, timing_kind
from jobs.results import Study
from loading_mpi.architecture import Architecture
from loading_mpi.gates import parse_gates
from loading_mpi.solver import solve, warm_up
from loading_mpi.tasks.generated import GeneratedTask

_EXAMPLES, _DEPTH = 16, 3


def measure_loading(
    study: Study, network: Network, width: int, ranks: int, simulated: bool
) -> dict[str, Any]:
    """The seconds of a solve and each rank's traffic; ``network`` is the machine of simulated ranks."""
    if simulated:
        architecture = Architecture(_DEPTH, parse_gates("all"), False)
        warm_up(architecture, _EXAMPLES)
        task = GeneratedTask(_EXAMPLES, width, _DEPTH, seed=0)
        task.read(0, 1)  # planting has a kernel too
        parts = simulate(lambda node: solve(node, task, architecture), ranks, Chain, network)
        traffic = zip(*(astuple(part.traffic) for part in parts), strict=True)
        return {**dict(zip(TRAFFIC, traffic, strict=True)), "seconds": parts[0].seconds, "kind": "simulated"}
    with study.scratch() as folder:
        planting = ["--width", width, "--size", _EXAMPLES, "--depth", _DEPTH, "--seed", 0]
        run_json(
            ["loading-mpi", "solve", *planting, "-o", folder / "net.h5", "--json"], ranks, study.launcher
        )
        run = read_output(folder / "net.h5")
    return {**{key: run[key] for key in ("seconds", *TRAFFIC)}, "kind": timing_kind(ranks)}

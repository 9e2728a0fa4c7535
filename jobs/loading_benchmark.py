"""Loading against CaDiCaL and a MaxSAT solver, and at a width of 10^8. It needs a quiet machine.

    python -m jobs.loading_benchmark --size full && python -m analysis.judd_speed results/full

The full size holds a task of 3.2 GB on disk, beside the results, while `scale` runs.
"""

import itertools
import json
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import click
import psutil

from jobs.launch import run_json, start, timing_kind
from jobs.loading_peers import solve_with_cadical, solve_with_maxsat
from jobs.results import Study, parts_argument, study_options
from loading_mpi.api import Result, load
from loading_mpi.network import run_network
from loading_mpi.tasks.generated import GeneratedTask
from loading_mpi.tasks.task import Slab

_NOISE = 0.05
_SAMPLING_SECONDS = 0.05


def _timed_load(depth: int, examples: int, width: int, seed: int, noise: float) -> tuple[Slab, Result, float]:
    """Solve a task once, after another task has warmed the kernels but taught the processor nothing."""
    for task_seed in (seed + 1000, seed):
        slab = GeneratedTask(examples, width, depth, task_seed, noise=noise).read(0, width)
        began = time.perf_counter()
        result = load(slab.stimuli, slab.responses, min_errors=noise > 0)
        call_seconds = time.perf_counter() - began
    if not result.gates or (run_network(result.gates, slab.stimuli) != slab.responses).sum() != result.errors:
        raise click.ClickException("the network does not give the responses that it should")
    return slab, result, call_seconds


def measure_sat(depth: int, examples: int, width: int, seed: int) -> dict[str, Any]:
    slab, result, call_seconds = _timed_load(depth, examples, width, seed, 0.0)
    loadable, peer_seconds = solve_with_cadical(slab.stimuli, slab.responses)
    if not loadable:
        raise click.ClickException("CaDiCaL finds a planted task unloadable")
    return {"seconds": result.solve_seconds, "call_seconds": call_seconds, "peer_seconds": peer_seconds}


def measure_errors(examples: int, width: int, seed: int, peer: bool) -> dict[str, Any]:
    slab, result, _ = _timed_load(3, examples, width, seed, _NOISE)
    errors, peer_seconds = solve_with_maxsat(slab.stimuli, slab.responses) if peer else (result.errors, None)
    if errors != result.errors:
        raise click.ClickException(f"RC2 finds {errors} errors, and we find {result.errors}")
    return {"seconds": result.solve_seconds, "peer_seconds": peer_seconds, "errors": errors}


def against_sat(study: Study) -> None:
    """Planted tasks, all gates, one core."""
    width = study.pick(tiny=30, quick=2000, full=10_000)
    depths, sizes, seeds = study.pick(
        tiny=([3], [16], 1), quick=([3, 4], [16, 64, 1000], 1), full=([3, 4], [16, 64, 1000], 3)
    )
    for depth, size, seed in itertools.product(depths, sizes, range(seeds)):
        study.run("loading-sat", measure_sat, depth=depth, examples=size, width=width, seed=seed)


def against_maxsat(study: Study) -> None:
    """Noisy planted tasks at depth 3. The peer takes time quadratic in the width, and sits out the widest."""
    shared, widest = study.pick(tiny=([10], 20), quick=([100, 400], 10_000), full=([100, 1000], 100_000))
    for size, width in itertools.product((16, 64), [*shared, widest]):
        for seed in range(study.pick(tiny=1, quick=1, full=3)):
            study.run(
                "loading-errors", measure_errors, examples=size, width=width, seed=seed, peer=width < widest
            )


def _watch_solve(study: Study, task: Path, ranks: int) -> dict[str, Any]:
    """Run the whole command, and sample the resident memory of its largest process."""
    command = ["loading-mpi", "solve", task, "-o", task.with_name("net.h5"), "--overwrite", "--json"]
    began, peak = time.perf_counter(), 0
    with start(command, ranks, study.launcher) as process:
        top = psutil.Process(process.pid)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(
                    peak, *(member.memory_info().rss for member in [top, *top.children(recursive=True)])
                )
            time.sleep(_SAMPLING_SECONDS)
        printed, messages = process.communicate()
    if process.returncode:
        raise click.ClickException(f"loading-mpi solve ended with status {process.returncode}:\n{messages}")
    return {
        "seconds": json.loads(printed)["solve_seconds"],
        "command_seconds": time.perf_counter() - began,
        "peak_bytes": peak,
        "kind": timing_kind(ranks),
    }


def scale(study: Study) -> None:
    """The whole command on planted tasks in HDF5 files, with 16 examples, on one rank and two."""
    with study.scratch() as folder:

        @cache
        def task(width: int) -> Path:
            path = folder / f"task-{width}.h5"
            run_json(["loading-mpi", "generate", "--width", width, "--seed", 0, "-o", path, "--json"])
            return path

        def measure(width: int, ranks: int, repeat: int) -> dict[str, Any]:
            return _watch_solve(study, task(width), ranks)

        widths = study.pick(tiny=[100], quick=[10**5, 10**6, 10**7], full=[10**6, 10**7, 10**8])
        for width, repeat, ranks in itertools.product(
            widths, range(study.pick(tiny=1, quick=1, full=2)), (1, 2)
        ):
            study.run("loading-scale", measure, width=width, ranks=ranks, repeat=repeat)


@click.command()
@parts_argument({"sat": against_sat, "errors": against_maxsat, "scale": scale})
@study_options
def main(parts: list[Callable[[Study], None]], study: Study) -> None:
    """Time loading, or the named parts."""
    for part in parts:
        part(study)


if __name__ == "__main__":
    main()

"""The whole of ``loading-mpi solve`` on one rank: from options to a verified file."""

from collections.abc import Mapping, Set
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from afm_mpi.runtime.capacity import memory_allowance, require_memory
from afm_mpi.runtime.checkpoints import Checkpoints
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.output import Output, claim_output
from afm_mpi.runtime.progress import Progress
from afm_mpi.runtime.together import agree_on_seed, combine, root_first, total
from afm_mpi.runtime.workspace import refuse_same_file
from loading_mpi import netfile
from loading_mpi.architecture import Architecture
from loading_mpi.gates import describe_gates, parse_gates
from loading_mpi.network import count_errors
from loading_mpi.runs.resuming import inherit, recall
from loading_mpi.solver import Part, memory_needed, solve, warm_up
from loading_mpi.tasks.files import open_task
from loading_mpi.tasks.generated import GeneratedTask, plantable
from loading_mpi.tasks.task import Task

_SETTINGS = ("gates", "min_errors", "rounds")
_PLANTING = ("width", "depth", "size", "seed")


@dataclass(frozen=True)
class Request:
    """The command's options, and the names of those that the user gave."""

    task: Path | None
    target: Path | None
    gates: str
    min_errors: bool
    rounds: bool
    width: int
    depth: int
    size: int
    seed: int | None
    overwrite: bool
    resume: bool
    checkpoint_every: float
    time_limit: float | None
    dry_run: bool
    given: Set[str]

    @property
    def settings(self) -> dict[str, Any]:
        """What a resumed run must repeat."""
        names = _SETTINGS if self.task else _SETTINGS + _PLANTING
        return {name: getattr(self, name) for name in names} | {
            "gates": describe_gates(parse_gates(self.gates))
        }

    def following(self, earlier: Mapping[str, Any]) -> "Request":
        """Take omitted settings from an earlier run's."""
        return replace(self, **inherit(self.settings, self.given, earlier))

    def open(self) -> AbstractContextManager[Task]:
        if self.task:
            return open_task(self.task)
        hidden = plantable(parse_gates(self.gates))
        return nullcontext(GeneratedTask(self.size, self.width, self.depth, self.seed or 0, hidden))

    def architecture(self, task: Task) -> Architecture:
        architecture = Architecture(task.depth, parse_gates(self.gates), self.min_errors)
        architecture.check(task.examples)
        return architecture


async def solve_to_file(node: Node, request: Request) -> dict[str, Any]:
    """Do what was asked, and return the results to print."""
    refuse_same_file(request.target, [request.task] if request.task else [])
    if request.dry_run:
        with request.open() as task:
            needed = _check_memory(node, request, task)
            plan = {"columns_a_rank": -(-task.width // node.size), "memory_allowed": memory_allowance()[0]}
            return _describe(node, request, task) | plan | {"memory_bytes": needed}
    async with claim_output(
        node, request.target, "network", ".h5", request.overwrite, request.resume
    ) as output:
        if output.finished:
            return await _recall(node, request, output.path)
        checkpoints = Checkpoints(output, request.checkpoint_every, request.time_limit)
        request = replace(request, seed=await agree_on_seed(node, request.seed))
        if saved := await checkpoints.restore():
            request = request.following(saved.identity)
        with request.open() as task:
            _check_memory(node, request, task)
            architecture = request.architecture(task)
            await root_first(node, lambda: warm_up(architecture, task.examples))
            with Progress(node, "loading", "columns") as progress:
                part = await solve(
                    node, task, architecture, request.rounds, checkpoints, progress, request.settings
                )
            results = _describe(node, request, task) | await _summarise(node, request, part)
            if part.layers is None:
                if not node.rank:
                    output.workspace.discard(output.workspace.checkpoints)
                return results | {"output": None}
            await _write_and_verify(node, output, task, part, results)
        return results | {"output": str(output.path)}


def _check_memory(node: Node, request: Request, task: Task) -> int:
    needed = memory_needed(request.architecture(task), task, node.size, request.rounds)
    require_memory(needed, f"a task of width {task.width:,} with {task.examples:,} examples")
    return needed


def _describe(node: Node, request: Request, task: Task) -> dict[str, Any]:
    return {
        "depth": task.depth,
        "width": task.width,
        "size": task.examples,
        "ranks": node.size,
    } | request.settings


async def _summarise(node: Node, request: Request, part: Part) -> dict[str, Any]:
    results: dict[str, Any] = {"loadable": part.errors == 0, "solve_seconds": part.seconds}
    if part.window:
        results |= {"window": part.window, "examples": part.examples}
    if request.min_errors:
        results["errors"] = part.errors
    if request.rounds:
        results["mean_rounds"] = await total(node, int(part.rounds.sum())) / part.share.width
        results["max_rounds"] = await combine(node, int(part.rounds.max(initial=0)), max)
    return results


async def _write_and_verify(
    node: Node, output: Output, task: Task, part: Part, results: dict[str, Any]
) -> None:
    await netfile.write_network(node, output.draft, part, results["rounds"], results)
    with netfile.open_network(output.draft) as layers:
        errors, _ = await count_errors(node, layers, task)
    if errors != part.errors:
        raise RuntimeError(
            f"the network has {errors} errors, not {part.errors}; did the task change meanwhile?"
        )
    await output.publish()


async def _recall(node: Node, request: Request, path: Path) -> dict[str, Any]:
    """The results of a run that had finished, once it is sure that it was this run."""
    results = recall(path, netfile.KIND, netfile.FORMAT_VERSION, request.settings, request.given)
    with request.following(results).open() as task, netfile.open_network(path) as layers:
        if (await count_errors(node, layers, task))[0] != results.get("errors", 0):
            raise InputError(f"{path} is the network of another task; choose another output")
    return results

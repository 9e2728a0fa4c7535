"""What ``afm-mpi train`` does on each rank: from files, through checkpoints, to a map file and a summary."""

import gc
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from afm_mpi.commands.inputs import refuse_input_as_output
from afm_mpi.commands.scoring import aligned_lines
from afm_mpi.data.columns import Columns, Expected
from afm_mpi.data.opening import open_source
from afm_mpi.data.rows import ranges
from afm_mpi.data.source import Source
from afm_mpi.exchange.start import open_start
from afm_mpi.inference.finish import finish_to_file
from afm_mpi.mapfile import Map, open_map
from afm_mpi.runtime.capacity import format_bytes, memory_allowance
from afm_mpi.runtime.checkpoints import Checkpoint, Checkpoints, Snapshot
from afm_mpi.runtime.fingerprint import fingerprint
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.output import claim_output
from afm_mpi.runtime.progress import Progress, say
from afm_mpi.settings import RULES, Settings
from afm_mpi.training import train, warm_up
from afm_mpi.training.plan import Plan, resolve

Outcome = tuple[dict[str, Any], str]  # for --json, and for people


@dataclass(frozen=True)
class Order:
    """What the user has asked for. `settings` holds only those that were named."""

    data: tuple[str, ...]
    columns: Columns
    start: str | None
    settings: dict[str, Any]

    def completed_from(self, saved: Checkpoint) -> "Order":
        """This order, with whatever it omits taken from the run that left a checkpoint."""
        earlier = saved.common["order"]
        named = {name: value for name, value in asdict(self.columns).items() if value not in (None, ())}
        columns = Columns(**{**earlier["columns"], "ignore": tuple(earlier["columns"]["ignore"]), **named})
        settings = {name: value for name, value in saved.identity.items() if name in RULES} | self.settings
        return Order(self.data or tuple(earlier["data"]), columns, self.start or earlier["start"], settings)


async def train_to_file(
    node: Node,
    order: Order,
    path: Path | None,
    overwrite: bool,
    resume: bool,
    checkpoint_every: float,
    time_limit: float | None,
) -> Outcome:
    """Train, or go on training, and write the map."""
    if not resume:
        Settings(**order.settings)  # refuse an impossible option before anything is read or dropped
    refuse_input_as_output(path, [*order.data, order.columns.label, order.columns.id, order.columns.weight])
    async with claim_output(node, path, "map", ".h5", overwrite, resume) as output:
        if output.finished:
            with open_map(output.path) as som:
                say(node, f"{output.path} is already finished.")
                return _summary(som, output.path)
        checkpoints = Checkpoints(output, checkpoint_every, time_limit)
        saved = await checkpoints.restore()
        if saved is not None:
            order = order.completed_from(saved)

        async def offer(snapshot: Callable[[], Awaitable[Snapshot]]) -> None:
            async def with_order() -> Snapshot:
                state = await snapshot()
                return replace(state, common={**state.common, "order": asdict(order)})

            await checkpoints.offer(with_order)

        async with _inputs(node, order, output.folder) as (source, start, plan):
            checkpoints.identify({**plan.settings.as_dict(), **await _describe(node, source, start)})
            plan.require_memory(node.size)
            say(node, f"Training {_intention(plan, node.size)}, into {output.path}")
            await warm_up(node, source, plan.settings)
            gc.freeze()  # or looking over numba's many objects would stall a rank, and its links, for 40 ms
            with Progress(node, "training", "samples") as progress:
                trained = await train(node, source, plan.settings, start, saved, offer, progress)
            som = await finish_to_file(node, trained, source, output.draft)
        await output.publish()
    results, text = _summary(som, output.path)
    return results | {"checkpoints": checkpoints.count, "checkpoint_seconds": checkpoints.seconds}, text


async def plan_only(node: Node, order: Order) -> Outcome:
    """Tell what training would do."""
    async with _inputs(node, order, None) as (source, _, plan):
        plan.require_memory(node.size)
    levels: list[dict[str, Any]] = [
        {
            "shape": level.lattice.shape,
            "samples": level.stop - level.start,
            "owners": plan.owners(level, node.size),
        }
        for level in plan.levels
    ]
    needed, (allowed, limit) = plan.memory(node.size), memory_allowance()
    lines = [f"Would train {_intention(plan, node.size)}", f"{'level':>12} {'samples':>16} {'owners':>7}"]
    lines += [
        "{:>12} {samples:16,} {owners:7}".format("{}x{}".format(*row["shape"]), **row) for row in levels
    ]
    lines.append(f"A rank needs about {format_bytes(needed)} of memory,")
    lines[-1] += f" and has {format_bytes(allowed)} ({limit})."
    results: dict[str, Any] = {
        "ranks": node.size,
        "rows": source.rows,
        "features": source.features,
        "samples": plan.samples,
    }
    results |= {"levels": levels, "memory_bytes": needed, "settings": plan.settings.as_dict()}
    return results, "\n".join(lines)


@asynccontextmanager
async def _inputs(
    node: Node, order: Order, scratch: Path | None
) -> AsyncIterator[tuple[Source, Map | None, Plan]]:
    settings = Settings(**order.settings)
    with ExitStack() as held:
        start = held.enter_context(open_start(order.start)) if order.start else None
        expected = Expected(start.features, start.feature_names, start.other_columns) if start else None
        async with open_source(node, order.data, order.columns, scratch, expected) as source:
            yield source, start, await resolve(node, settings, source, start, order.settings)


async def _describe(node: Node, source: Source, start: Map | None) -> dict[str, Any]:
    """What a resumed run must have in common with the first, besides the settings."""
    blocks = ranges(source.rows, source.features)

    def read(block: int) -> list[np.ndarray]:
        return [source.read(*blocks[block], checked=False), source.sample_weights(*blocks[block])]

    return {
        "the number of rows": source.rows,
        "the number of features": source.features,
        "the data's fingerprint": await fingerprint(node, len(blocks), read),
        "starting from a map": start is not None,
    }


def _intention(plan: Plan, ranks: int) -> str:
    source, lattice = plan.source, plan.lattice
    return (
        f"a {lattice.rows}x{lattice.columns} map on {plan.samples:,} samples from {source.name} "
        f"({source.rows:,} rows, {source.features:,} features), on {ranks} rank{'s' * (ranks > 1)}"
    )


def _summary(som: Map, path: Path) -> Outcome:
    errors = som.history.get("search_error", np.empty(0))
    results = {
        "output": str(path),
        "map": f"{som.lattice.rows}x{som.lattice.columns}",
        "seed": str(som.settings.seed),
        "ranks": len(som.history.get("rank_units", ())),
        "samples": som.trained_samples,
        "train_seconds": som.train_seconds,
        "search_error": float(errors[-1]) if len(errors) else None,
        "units_hit": None if som.hits is None else int(np.count_nonzero(som.hits)),
    }
    return results | {"seed": som.settings.seed}, aligned_lines(results)

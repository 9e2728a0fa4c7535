"""Training from start to end, on one rank."""

from collections.abc import Awaitable, Callable

import numpy as np

from afm_mpi.data.source import Source, from_memory
from afm_mpi.mapfile import Map
from afm_mpi.runtime.checkpoints import Checkpoint, Snapshot
from afm_mpi.runtime.links import Chords
from afm_mpi.runtime.memory import simulate
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import combine, root_first
from afm_mpi.samples.share import Share
from afm_mpi.samples.survey import take_survey
from afm_mpi.settings import Settings
from afm_mpi.trained import Trained
from afm_mpi.training.balance import Balance
from afm_mpi.training.history import History
from afm_mpi.training.plan import resolve
from afm_mpi.training.run import Run


async def train(
    node: Node,
    source: Source,
    settings: Settings,
    start: Map | None = None,
    saved: Checkpoint | None = None,
    offer: Callable[[Callable[[], Awaitable[Snapshot]]], Awaitable[None]] | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Trained:
    """Train a map. All ranks call this with the same arguments.

    Parameters
    ----------
    start
        A map to go on from, at the gentle end of the schedule. Its geometry and its space are kept.
    saved, offer
        A checkpoint of this very run to go on from, and `Checkpoints.offer`.
    progress
        Called with the samples done and the samples in all.
    """
    plan = await resolve(node, settings, source, start)
    plan.require_memory(node.size)
    balance = Balance(node)
    share = Share(source, node.rank, balance.fractions, plan.seed)
    if share.windows == 1:
        share.window(0)
    await combine(node, 0, max)  # the clock starts when all have their data
    began = node.clock()
    history = History(node, plan.samples)
    run = Run(node, plan, balance, history, share, await take_survey(node, share, plan.settings, start))
    if saved is not None:
        began -= run.restore(saved)
    else:
        await run.begin(start)
    while run.done < plan.samples:
        await run.advance(lambda done: progress(done, plan.samples))
        if run.done == plan.samples:
            began += node.clock() - run.rested  # the last audit scores the map, and is no part of training
        if offer is not None:
            await offer(lambda: run.snapshot(node.clock() - began))  # noqa: B023
    weights = run.weights()
    seconds = await combine(node, node.clock() - began, max)
    record = await history.finish(len(weights))
    space, first = run.frame.space, int(run.strip.owned.start)
    return Trained(plan.settings, plan.lattice, space, first, weights, record, plan.samples, seconds)


async def warm_up(node: Node, source: Source, settings: Settings) -> None:
    """Compile the kernels that a run needs on rank 0, and load them on the others, by training a tiny map."""

    def rehearse() -> None:
        random = np.random.default_rng(0)
        rows = random.random((512, 8)) @ random.standard_normal((8, 128))
        rows[0, 0] = 0 if settings.metric == "cosine" else np.nan
        tiny = Settings(
            shape=(20, 20),
            preset=settings.preset,
            seed=0,
            samples=40,
            scale="standard",
            metric=settings.metric,
        )
        simulate(
            lambda node: train(node, from_memory(rows.astype(source.dtype)), tiny), min(node.size, 2), Chords
        )

    await root_first(node, rehearse)

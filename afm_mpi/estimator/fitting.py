"""Training from Python: on one process or on a communicator, at once or batch by batch."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from afm_mpi.data.source import Source
from afm_mpi.inference.clustering import cluster_units
from afm_mpi.inference.finish import finish_in_memory
from afm_mpi.inference.search import Searcher
from afm_mpi.mapfile import Map
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.links import Chords
from afm_mpi.runtime.memory import run_alone
from afm_mpi.runtime.mpi import run_mpi
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import from_root
from afm_mpi.settings import Settings
from afm_mpi.training import train, warm_up

Job = tuple[Source, Settings, Map | None]  # the last is the map to start from

PASSES_A_BATCH = 2

_warm: set[tuple[Any, ...]] = set()


def fit_map(prepare: Callable[[], Job], comm: Any) -> Map:
    """Train what `prepare` returns. With a communicator all ranks call this, and bad input ends them all."""
    if comm is None or comm.Get_size() == 1:
        return run_alone(lambda node: _fit(node, *prepare()))

    async def program(node: Node) -> Map:
        try:
            source, settings, start = prepare()
        except (ValueError, TypeError) as error:
            raise InputError(str(error)) from error
        mine = _outline(source)
        theirs, seed = await from_root(node, [mine, settings.seed])
        if mine != theirs:
            raise InputError(f"ranks 0 and {node.rank} were given different data; all must pass the same X")
        return await _fit(node, source, replace(settings, seed=seed), start)

    with threadpool_limits(1):
        return run_mpi(program, comm, Chords)


async def _fit(node: Node, source: Source, settings: Settings, start: Map | None) -> Map:
    # Loading the kernels beforehand keeps it out of `train_seconds`.
    kernels = (settings.preset, settings.scale, source.dtype)
    if node.size > 1 or kernels not in _warm:
        await warm_up(node, source, settings)
        _warm.add(kernels)
    return await finish_in_memory(node, await train(node, source, settings, start), source)


def _outline(source: Source) -> list[int]:
    """Enough to notice that ranks hold different data: its shape, and a checksum of a few rows."""
    rows = range(0, source.rows, -(-source.rows // 16))
    return [source.rows, source.features, *(zlib.crc32(source.read(row, row + 1).data) for row in rows)]


def batch_settings(settings: Settings, som: Map, rows: int) -> Settings:
    """The settings for one more batch: few samples, and a seed of its own."""
    seed = settings.seed
    if seed is not None:
        seed = int(np.random.default_rng([seed, som.trained_samples]).integers(2**31))
    return replace(settings, samples=PASSES_A_BATCH * rows, seed=seed, clusters=None)


def merged(before: Map, after: Map, clusters: int | None) -> Map:
    """The map after a batch, with a record that covers the earlier batches too."""
    som = replace(
        after,
        settings=replace(after.settings, seed=before.settings.seed, clusters=clusters),
        feature_names=before.feature_names,
        other_columns=before.other_columns,
        trained_samples=before.trained_samples + after.trained_samples,
        train_seconds=before.train_seconds + after.train_seconds,
    )
    if before.hits is not None and after.hits is not None:
        som = replace(som, hits=before.hits + after.hits)
        if before.distance_quantiles is not None and after.distance_quantiles is not None:
            both = (before.distance_quantiles, after.distance_quantiles)
            weights = np.repeat([before.hits.sum(), after.hits.sum()], [len(part) for part in both])
            shares = (np.arange(len(both[1])) + 0.5) / len(both[1])
            quantiles = np.quantile(np.concatenate(both), shares, weights=weights, method="inverted_cdf")
            som = replace(som, distance_quantiles=quantiles)
    if clusters and (hits := som.hits) is not None:
        groups = run_alone(lambda node: cluster_units(node, Searcher(som), hits.ravel(), clusters))
        return replace(som, clusters=groups.reshape(hits.shape))
    return som

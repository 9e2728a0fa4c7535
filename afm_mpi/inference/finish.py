"""From the ranks' strips to a finished map: one pass over the data gives hits, labels and the rest."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from afm_mpi.data.source import Source
from afm_mpi.inference.clustering import cluster_units
from afm_mpi.inference.labelling import Ballot, nearest_sample_labels
from afm_mpi.inference.search import Searcher, whole_distances
from afm_mpi.inference.tally import Tally
from afm_mpi.inference.umatrix import measure_links
from afm_mpi.mapfile import Map, begin_file, end_file, open_weights, write_units
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import collect, in_turn, on_root, total
from afm_mpi.trained import Trained

QUANTILES = 1000

_BIN_SHIFT = 42  # A distance's bin is its exponent and first 10 bits, so 0.1% wide at any scale.


async def finish_to_file(node: Node, trained: Trained, source: Source, path: str | Path) -> Map:
    """Write the map file; no rank of several holds the whole map. All ranks call this.

    Returns what was written, but the weights can no longer be read from it.
    """
    shape = (*trained.lattice.shape, source.features)

    def write_strip() -> None:
        if node.rank == 0:
            begin_file(path, shape, trained.weights.dtype)
        if len(trained.weights):
            write_units(path, trained.first_unit, trained.weights)

    await in_turn(node, write_strip)
    if node.size == 1 and not trained.space.cosine:  # Cosine needs a float64 copy, best made by slabs.
        som = await describe(node, Searcher(_bare(trained, source, trained.weights.reshape(shape))), source)
    else:
        with open_weights(path) as weights:
            # Twice the shares, since this rank still holds its strip.
            som = await describe(node, Searcher(_bare(trained, source, weights), 2 * node.size), source)
    await total(node, 0)  # Every reader has closed the file.
    await on_root(node, lambda: end_file(path, som))
    return som


async def finish_in_memory(node: Node, trained: Trained, source: Source) -> Map:
    """The whole map, on every rank. All ranks call this."""
    strips = await collect(node, trained.weights)
    weights = np.concatenate(strips) if node.size > 1 else trained.weights
    som = _bare(trained, source, weights.reshape(*trained.lattice.shape, -1))
    return await describe(node, Searcher(som), source)


def _bare(trained: Trained, source: Source, weights: Any) -> Map:
    return Map(
        trained.lattice,
        weights,
        trained.space,
        trained.settings,
        source.feature_names,
        source.other_columns,
        trained_samples=trained.samples,
        train_seconds=trained.seconds,
        history=trained.history,
    )


async def describe(node: Node, searcher: Searcher, source: Source) -> Map:
    """The searcher's map, with what the data says of its units, on every rank. All ranks call this."""
    som = searcher.som
    lattice, settings = som.lattice, som.settings
    by_vote = settings.chosen_labelling == "vote"
    ballot = Ballot(len(source.classes)) if source.classes and by_vote else None
    hits, bins = np.zeros(lattice.units, np.int64), Tally()
    await searcher.warm_up(node, source)
    for start, stop in searcher.blocks(node, source):
        samples = source.read(start, stop, checked=False)
        matches = await searcher.search(node, samples, 2 if ballot else 1)
        weights = source.sample_weights(start, stop)
        counted = (matches.units[:, 0] >= 0) & (weights > 0)
        np.add.at(hits, matches.units[counted, 0], 1)
        distances = whole_distances(samples, matches.distances[:, 0])
        bins.add(distances[counted].view(np.int64) >> _BIN_SHIFT, weights[counted])
        if ballot:
            ballot.add(matches, source.labels(start, stop), weights)
    searcher.release()
    hits = await total(node, hits)
    links = await measure_links(node, searcher)
    labels = clusters = None
    if ballot:
        labels = await ballot.labels(node, lattice, links.lengths)
    elif source.classes:
        labels = await nearest_sample_labels(node, searcher, source)
    if labels is not None and labels.min() < 0:  # No usable sample has a label.
        labels = None
    if count := settings.clusters:
        clusters = await on_root(node, lambda: cluster_units(node, searcher, hits, min(count, lattice.units)))
    counts = await bins.total(node)
    return replace(
        som,
        hits=hits.reshape(lattice.shape),
        umatrix=links.umatrix,
        classes=None if labels is None else source.classes,
        labels=None if labels is None else labels.reshape(lattice.shape),
        clusters=None if clusters is None else clusters.reshape(lattice.shape),
        distance_quantiles=await on_root(node, lambda: _quantiles(*counts)),
    )


def _quantiles(bins: np.ndarray, weights: np.ndarray) -> np.ndarray | None:
    """The tops of the bins at shares 1/n, 2/n ... 1, so that no training sample lies beyond the last."""
    if not len(bins):
        return None
    running = np.cumsum(weights)
    places = np.searchsorted(running, running[-1] * (np.arange(1, QUANTILES + 1) / QUANTILES))
    return (((bins[places] + 1) << _BIN_SHIFT) - 1).view(np.float64)

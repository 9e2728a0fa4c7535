"""Inference as ordinary functions, on one process. A map's index is built once, and dies with it."""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from afm_mpi.data.rows import ranges
from afm_mpi.data.source import Source
from afm_mpi.inference.descent import squared_distance
from afm_mpi.inference.imputation import fill_gaps
from afm_mpi.inference.measures import measure
from afm_mpi.inference.search import Matches, Searcher, whole_distances
from afm_mpi.inference.umatrix import measure_links
from afm_mpi.mapfile import Map
from afm_mpi.runtime.kernels import lean_kernel
from afm_mpi.runtime.memory import run_alone
from afm_mpi.runtime.node import Node

_searchers: WeakKeyDictionary[Map, Searcher] = WeakKeyDictionary()


def best_units(som: Map, source: Source) -> Matches:
    """Each sample's best unit and its distance; -1 and NaN for a row with no values."""
    searcher = _searcher(som)
    found = Matches(np.empty(source.rows, np.int64), np.empty(source.rows))

    async def program(node: Node) -> None:
        for start, stop in searcher.blocks(node, source):
            units, distances = await searcher.search(node, source.read(start, stop))
            found.units[start:stop], found.distances[start:stop] = units[:, 0], distances[:, 0]

    run_alone(program)
    return found


def unusualness(som: Map, source: Source) -> np.ndarray:
    """For each sample, the share of the training samples that lay nearer to the map."""
    distances = best_units(som, source).distances
    for start, stop in ranges(source.rows, source.features):
        distances[start:stop] = whole_distances(
            source.read(start, stop, checked=False), distances[start:stop]
        )
    return som.unusualness(distances)


def imputed(som: Map, source: Source) -> np.ndarray:
    """The samples, with their missing values filled in."""
    searcher = _searcher(som)
    filled = np.empty((source.rows, source.features), source.dtype)

    async def program(node: Node) -> None:
        for start, stop in searcher.blocks(node, source):
            filled[start:stop] = await fill_gaps(node, searcher, source.read(start, stop))

    run_alone(program)
    return filled


def measures(som: Map, source: Source) -> dict[str, Any]:
    """What ``afm-mpi evaluate`` reports."""
    return run_alone(lambda node: measure(node, _searcher(som), source))


def umatrix(som: Map) -> np.ndarray:
    """Each unit's mean distance to its near neighbours, as (rows, columns); the stored one, if any."""
    if som.umatrix is not None:
        return som.umatrix
    return run_alone(lambda node: measure_links(node, _searcher(som))).umatrix


def all_distances(som: Map, source: Source) -> np.ndarray:
    """The distance from each sample to each unit, in the source's type; NaN for a row with no values."""
    searcher = _searcher(som)
    searcher.check_features(source)
    frame = searcher.frame
    distances = np.empty((source.rows, som.lattice.units), source.dtype)
    for first, last in ranges(som.lattice.units, max(som.features // 4, 256)):
        points = searcher.points(som.unit_weights(first, last)).astype(np.float64)
        centred = (points - frame.centre) * frame.factors
        squared = centred**2
        lengths = squared.sum(axis=1)
        for start, stop in ranges(source.rows, max(som.features, last - first)):
            samples = searcher.points(source.read(start, stop)).astype(np.float64, copy=False)
            block = (samples - frame.centre) * frame.factors
            missing = np.isnan(block)
            block[missing] = 0
            with np.errstate(all="ignore"):
                sums = np.einsum("ij,ij->i", block, block)[:, None] + (
                    ~missing @ squared.T if missing.any() else lengths
                )
                products = block @ centred.T
            _to_distances(products, sums, samples, points, frame.factors, frame.unit)
            products[missing.all(axis=1)] = np.nan
            distances[start:stop, first:last] = products
    return distances


@lean_kernel
def _to_distances(
    products: np.ndarray,
    sums: np.ndarray,
    samples: np.ndarray,
    points: np.ndarray,
    factors: np.ndarray,
    unit: float,
) -> None:
    """Turn dot products into distances, measuring again those that cancellation has spoilt."""
    for row in range(len(samples)):
        for point in range(len(points)):
            square = sums[row, point] - 2 * products[row, point]
            if not square > 1e-4 * sums[row, point]:
                square = squared_distance(samples[row], points[point], factors)
            products[row, point] = np.sqrt(square) * unit


def _searcher(som: Map) -> Searcher:
    if som not in _searchers:
        _searchers[som] = Searcher(replace(som))  # A copy, or the entry would keep its own key alive.
    return _searchers[som]

"""How well a map fits some data. docs/measures.md defines the measures."""

from typing import Any

import numpy as np

from afm_mpi.data.source import Source
from afm_mpi.inference.descent import pair_squares
from afm_mpi.inference.search import BLOCK_BYTES, Searcher
from afm_mpi.mapfile import Map
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import on_root, to_root, total

_ORDER_SAMPLES = 8192
_ORDER_PAIRS = 1 << 17


async def measure(node: Node, searcher: Searcher, source: Source) -> dict[str, Any]:
    """The measures by name, on every rank; None for one that is undefined. All ranks call this."""
    som, lattice = searcher.som, searcher.som.lattice
    scores = _ClassScores(som, source) if som.labels is not None and source.classes else None
    picks, picked = _order_rows(source), []
    sums = np.zeros(5)
    for start, stop in searcher.blocks(node, source):
        samples = source.read(start, stop)
        units, distances = await searcher.search(node, samples, 2)
        weights = np.where(units[:, 0] >= 0, source.sample_weights(start, stop), 0.0)
        used = np.flatnonzero(weights)
        best, second, weights = units[used, 0], units[used, -1], weights[used]
        apart = [~lattice.adjacent(best, second, diagonals) for diagonals in (False, True)]
        sums += [len(used), weights.sum(), *(weights @ values for values in (distances[used, 0], *apart))]
        if scores:
            scores.add(best, source.labels(start, stop)[used], weights)
        here = np.intersect1d(picks - start, used, assume_unique=True)
        picked.append([samples[here], units[here, 0]])
    count, weight, distance, apart_4, apart_8 = (await total(node, sums)).tolist()
    if not count:
        raise InputError(f"{source.name} has no row with a value in it")
    picked = await to_root(node, picked, list.__add__)
    order = await on_root(node, lambda: _order(searcher, *map(np.concatenate, zip(*picked, strict=True))))
    return {
        "samples": int(count),
        "quantization_error": distance / weight,
        "topographic_error": apart_4 / weight,
        "topographic_error_8": apart_8 / weight,
        "order": order,
        **(await scores.results(node) if scores else {}),
    }


class _ClassScores:
    """For each class of the map or the data, the weight of its samples, its predictions and its successes."""

    def __init__(self, som: Map, source: Source) -> None:
        assert som.classes and som.labels is not None and source.classes
        places = {name: place for place, name in enumerate(dict.fromkeys(som.classes + source.classes))}
        self._codes = np.array([places[name] for name in source.classes])
        self._labels = som.labels.ravel()
        self._sums = np.zeros((3, len(places)))

    def add(self, units: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> None:
        known = labels >= 0
        actual, predicted, weights = self._codes[labels[known]], self._labels[units[known]], weights[known]
        np.add.at(self._sums[0], actual, weights)
        np.add.at(self._sums[1], predicted, weights)
        np.add.at(self._sums[2], actual, weights * (actual == predicted))

    async def results(self, node: Node) -> dict[str, float]:
        sums = await total(node, self._sums)
        actual, predicted, right = sums[:, sums.any(axis=0)]
        if not len(actual):
            return {}
        return {
            "accuracy": float(right.sum() / actual.sum()),
            "precision": float(np.mean(right / np.where(predicted, predicted, 1))),
            "recall": float(np.mean(right / np.where(actual, actual, 1))),
        }


def _order_rows(source: Source) -> np.ndarray:
    """The rows among which pairs are drawn; the same for any number of ranks."""
    count = min(source.rows, _ORDER_SAMPLES, max(64, 2 * BLOCK_BYTES // (8 * source.features)))
    return np.sort(np.random.default_rng(0).choice(source.rows, count, replace=False))


def _order(searcher: Searcher, samples: np.ndarray, units: np.ndarray) -> float | None:
    """The correlation of the distances between samples with those between their best units."""
    count = len(samples)
    if count * (count - 1) // 2 <= _ORDER_PAIRS:
        first, second = np.triu_indices(count, 1)
    else:
        first, steps = np.random.default_rng(0).integers([[0], [1]], count, (2, _ORDER_PAIRS))
        first.sort()  # for the cache
        second = (first + steps) % count
    factors = searcher.frame.factors
    squares = pair_squares(searcher.points(samples), first.copy(), second.copy(), factors)
    if np.isnan(samples).any():  # The mean over the features that both have stands for all.
        # Of 0 and NaN against 1 and NaN, the squared distance counts the features in common.
        marks = np.concatenate([samples * 0, samples * 0 + 1])
        shared = pair_squares(marks, first.copy(), second + count, np.ones_like(factors))
        first, second, squares = (
            first[shared > 0],
            second[shared > 0],
            squares[shared > 0] / shared[shared > 0],
        )
    apart = searcher.som.lattice.separation(units[first], units[second])
    if len(apart) < 2 or np.ptp(apart) == 0 or np.ptp(squares) == 0:
        return None
    return float(np.corrcoef(np.sqrt(squares), apart)[0, 1])

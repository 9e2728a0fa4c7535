"""The tables that `predict` and `impute` write."""

from collections.abc import AsyncIterator
from itertools import groupby
from typing import Any

import numpy as np

from afm_mpi.data.source import Source
from afm_mpi.inference.imputation import fill_gaps
from afm_mpi.inference.search import Searcher, whole_distances
from afm_mpi.inference.tables import Table, Texts
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.progress import say


def prediction_table(node: Node, searcher: Searcher, source: Source, unusualness: bool) -> Table:
    """Each sample's best unit, and what the map knows of that unit."""
    som = searcher.som

    def columns(start: int, samples: np.ndarray, units: np.ndarray, distances: np.ndarray) -> dict[str, Any]:
        def of_unit(values: np.ndarray) -> np.ndarray:
            return np.where(units < 0, -1, values).astype(np.int32)

        row, column = np.divmod(units, som.lattice.columns)
        block: dict[str, Any] = {"row": of_unit(row), "column": of_unit(column), "distance": distances}
        if som.classes and som.labels is not None:
            block["label"] = Texts(som.classes, of_unit(som.labels.ravel()[units]))
        if som.clusters is not None:
            block["cluster"] = of_unit(som.clusters.ravel()[units])
        if unusualness:
            block["unusualness"] = som.unusualness(whole_distances(samples, distances))
        if source.id_texts is not None:
            block["id"] = Texts(source.ids(start, start + len(samples)))
        return block

    async def blocks() -> AsyncIterator[dict[str, Any]]:
        for start, stop in searcher.blocks(node, source):
            samples = source.read(start, stop)
            units, distances = await searcher.search(node, samples)
            yield columns(start, samples, units[:, 0], distances[:, 0])

    header = list(columns(0, np.empty((0, 0)), np.empty(0, np.int64), np.empty(0)))
    return Table("predictions", source.rows, header, blocks())


def imputed_table(node: Node, searcher: Searcher, source: Source) -> Table:
    """The samples with their gaps filled, and their ids, labels and weights where they were."""

    def others(start: int, stop: int) -> dict[str, Any]:
        block: dict[str, Any] = {} if source.id_texts is None else {"id": Texts(source.ids(start, stop))}
        if source.classes is not None:
            block["label"] = Texts(source.classes, source.labels(start, stop))
        if source.weighted:
            block["weight"] = source.sample_weights(start, stop)
        return block

    async def blocks() -> AsyncIterator[dict[str, Any]]:
        for start, stop in searcher.blocks(node, source):
            yield {"samples": await fill_gaps(node, searcher, source.read(start, stop))} | others(start, stop)

    roles = list(others(0, 0))
    order = np.argsort(source.other_columns.get("feature_places", range(source.features))).tolist()
    titles = [*(source.feature_names or ()), *(source.other_columns.get(role) or role for role in roles)]
    ignored: list[str] = []
    for role, place, name in sorted(source.other_columns.get("columns", []), key=lambda column: column[1]):
        if role in roles:
            order.insert(place - len(ignored), source.features + roles.index(role))
        else:
            ignored.append(repr(name or place))
    if ignored:
        say(node, f"Ignored columns are not written: {', '.join(ignored)}")
    header = None
    if source.feature_names:  # Without a header, a column from another file would pass for a feature.
        order += sorted(set(range(len(titles))) - set(order))
        header = [titles[place] for place in order]
    runs = groupby(
        order, lambda place: roles[place - source.features] if place >= source.features else "samples"
    )
    layout = [(name, np.array(list(places)) if name == "samples" else None) for name, places in runs]
    return Table("samples", source.rows, header, blocks(), layout)

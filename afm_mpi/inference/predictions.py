"""The tables that `predict` and `impute` write."""

from collections.abc import AsyncIterator
from typing import Any

import numpy as np

from afm_mpi.data.source import Source
from afm_mpi.inference.imputation import fill_gaps
from afm_mpi.inference.search import Searcher
from afm_mpi.inference.tables import Table, Texts
from afm_mpi.runtime.node import Node


def prediction_table(node: Node, searcher: Searcher, source: Source, unusualness: bool) -> Table:
    """Each sample's best unit, and what the map knows of that unit."""
    som = searcher.som

    def columns(start: int, stop: int, units: np.ndarray, distances: np.ndarray) -> dict[str, Any]:
        def of_unit(values: np.ndarray) -> np.ndarray:
            return np.where(units < 0, -1, values).astype(np.int32)

        row, column = np.divmod(units, som.lattice.columns)
        block: dict[str, Any] = {"row": of_unit(row), "column": of_unit(column), "distance": distances}
        if som.classes and som.labels is not None:
            block["label"] = Texts(som.classes, of_unit(som.labels.ravel()[units]))
        if som.clusters is not None:
            block["cluster"] = of_unit(som.clusters.ravel()[units])
        if unusualness:
            block["unusualness"] = som.unusualness(distances)
        if source.id_texts is not None:
            block["id"] = Texts(source.ids(start, stop))
        return block

    async def blocks() -> AsyncIterator[dict[str, Any]]:
        for start, stop in searcher.blocks(node, source):
            units, distances = await searcher.search(node, source.read(start, stop))
            yield columns(start, stop, units[:, 0], distances[:, 0])

    header = list(columns(0, 0, np.empty(0, np.int64), np.empty(0)))
    return Table("predictions", source.rows, header, blocks())


def imputed_table(node: Node, searcher: Searcher, source: Source) -> Table:
    """The samples with their gaps filled, and their ids, labels and weights as they were."""

    def columns(start: int, stop: int, samples: np.ndarray) -> dict[str, Any]:
        block: dict[str, Any] = {} if source.id_texts is None else {"id": Texts(source.ids(start, stop))}
        block["samples"] = samples
        if source.classes:
            block["label"] = Texts(source.classes, source.labels(start, stop))
        if source.weighted:
            block["weight"] = source.sample_weights(start, stop)
        return block

    async def blocks() -> AsyncIterator[dict[str, Any]]:
        for start, stop in searcher.blocks(node, source):
            yield columns(start, stop, await fill_gaps(node, searcher, source.read(start, stop)))

    header: list[str] = []
    for name in columns(0, 0, np.empty((0, 0))):
        header += (
            (source.feature_names or ())
            if name == "samples"
            else [str(source.other_columns.get(name) or name)]
        )
    return Table("samples", source.rows, header if source.feature_names else None, blocks())

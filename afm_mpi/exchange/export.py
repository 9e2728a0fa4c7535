"""Writing a map for other programs: a CSV table of units, and Somoclu's .wts, .umx and .bm files."""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from afm_mpi.data.source import Source
from afm_mpi.exchange import check_export
from afm_mpi.inference.csv_lines import header_line, lines, text_cells
from afm_mpi.inference.plain import best_units, umatrix
from afm_mpi.mapfile import Map
from afm_mpi.runtime.errors import InputError


def export(som: Map, path: str | Path, source: Source | None = None, units: str | None = None) -> None:
    """Write a map in the format that the path's suffix names: .csv, .wts, .umx or .bm.

    Parameters
    ----------
    source
        The samples whose best units a .bm file lists.
    units
        Of the weights in a .csv or .wts file: "original", or "scaled" as the map scales its data.
        A .wts file of a map that scales needs this choice, since Somoclu does not scale.
    """
    suffix = Path(path).suffix.lower()
    check_export(suffix, source is not None, units)
    if suffix == ".wts" and units is None and (som.space.offset.any() or (som.space.scale != 1).any()):
        raise InputError(
            "this map scales its data, and Somoclu does not: choose --units scaled, with which it finds "
            "the same best units for data scaled alike, or --units original, with which it finds others"
        )
    with open(path, "wb") as file:
        if suffix == ".csv":
            _write_table(file, som, units == "scaled")
            return
        file.write(b"%%%d %d\n" % som.lattice.shape)
        if source is not None:
            _write_best_units(file, som, source)
        elif suffix == ".wts":
            _write_codebook(file, som, units != "original")
        else:
            _write_numbers(file, umatrix(som))


def _write_table(file: BinaryIO, som: Map, scaled: bool) -> None:
    row, column = np.indices(som.lattice.shape)
    known = {
        "row": row,
        "column": column,
        "hits": som.hits,
        "umatrix": umatrix(som),
        "cluster": som.clusters,
    }
    facts = {name: values.ravel() for name, values in known.items() if values is not None}
    if som.labels is not None and som.classes:
        facts["label"] = text_cells(som.classes, som.labels.ravel())
    features = [som.feature_name(feature) for feature in range(som.features)]
    names, taken = list(facts), set(features)
    while taken.intersection(names):  # a feature keeps its name, by which data is matched
        names = [f"unit_{name}" if name in taken else name for name in names]
    file.write(header_line(names + features))
    for start, weights in som.slabs():
        columns = [values[start : start + len(weights)] for values in facts.values()]
        file.write(lines([*columns, som.space.enter(weights) if scaled else weights]))


def _write_codebook(file: BinaryIO, som: Map, scaled: bool) -> None:
    """Scaled weights of a cosine map have unit length, so that the Euclidean best unit is the same."""
    file.write(b"%%%d\n" % som.features)
    for _, weights in som.slabs():
        _write_numbers(file, som.space.enter(weights).astype(weights.dtype) if scaled else weights)


def _write_best_units(file: BinaryIO, som: Map, source: Source) -> None:
    units, _ = best_units(som, source)
    if (units < 0).any():
        raise InputError(
            f"sample {(units < 0).argmax() + 1} of {source.name} has no values and so no best unit, "
            "which a .bm file cannot say: remove the row, or use predict"
        )
    file.write(b"%%%d\n" % len(units))
    _write_numbers(file, np.column_stack([np.arange(len(units)), *np.divmod(units, som.lattice.columns)]))


def _write_numbers(file: BinaryIO, rows: np.ndarray) -> None:
    file.write(lines([rows], " "))

"""A finished map, and the HDF5 file that holds it. docs/map-file.md describes the format.

Invariants
----------
- A file of any earlier `FORMAT_VERSION` opens, and a newer one is refused.
- Every dataset has a checksum and is checked against the lattice, so damage is never used.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from afm_mpi.data.rows import ranges
from afm_mpi.lattice import Lattice
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.hdf5 import create_file, extend_file, open_file
from afm_mpi.settings import RULES, Settings
from afm_mpi.space import Space

KIND = "map"
FORMAT_VERSION = 1

_CHUNK_BYTES = 1 << 18
_BY_UNIT = {"hits": "i", "umatrix": "f", "labels": "i", "clusters": "i"}  # and their kinds of number
_DERIVED: Any = None


@dataclass(frozen=True, eq=False)
class Map:
    """A trained map, and what is known of its units. Only `lattice` and `weights` are needed.

    Searches keep an index of a map in memory, so make a new `Map` rather than change one's weights.

    Attributes
    ----------
    weights
        (rows, columns, features), in the data's own units: an array, or a dataset of an open file.
    other_columns
        The training table's columns that were not features, as JSON values.
    hits, umatrix, labels, clusters
        (rows, columns). Labels are places in `classes`.
    distance_quantiles
        The training samples' distances to their best units, at equal steps of their distribution.
    trained_samples, train_seconds, history
        The record of the run.
    estimator
        What the scikit-learn estimator needs to restore itself, as JSON values.
    """

    lattice: Lattice
    weights: Any
    space: Space = _DERIVED
    settings: Settings = _DERIVED
    feature_names: tuple[str, ...] | None = None
    other_columns: dict[str, Any] = field(default_factory=dict)
    hits: np.ndarray | None = None
    umatrix: np.ndarray | None = None
    classes: tuple[str, ...] | None = None
    labels: np.ndarray | None = None
    clusters: np.ndarray | None = None
    distance_quantiles: np.ndarray | None = None
    trained_samples: int = 0
    train_seconds: float = 0.0
    history: dict[str, np.ndarray] = field(default_factory=dict)
    estimator: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.space is None:
            object.__setattr__(self, "space", Space.plain(self.features))
        if self.settings is None:
            settings = Settings(shape=self.lattice.shape, **_geometry(self))
            object.__setattr__(self, "settings", settings)

    @property
    def features(self) -> int:
        return self.weights.shape[2]

    def unit_weights(self, start: int, stop: int) -> np.ndarray:
        """The weights of a range of units, as (units, features). The caller must not change them."""
        pieces = [self.weights[where] for where, _ in _rectangles(self.lattice.columns, start, stop)]
        pieces = [piece.reshape(-1, self.features) for piece in pieces]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def slabs(self) -> Iterator[tuple[int, np.ndarray]]:
        """All weights in pieces of bounded size, each with its first unit."""
        for start, stop in ranges(self.lattice.units, self.features):
            yield start, self.unit_weights(start, stop)

    def feature_name(self, feature: int) -> str:
        return self.feature_names[feature] if self.feature_names else f"feature {feature}"

    def unusualness(self, distances: np.ndarray) -> np.ndarray:
        """The share of the training samples that lay nearer than this to their best units."""
        if self.distance_quantiles is None:
            raise InputError("this map holds no record of its training samples' distances")
        shares = np.searchsorted(self.distance_quantiles, distances) / len(self.distance_quantiles)
        return np.where(np.isnan(distances), np.nan, shares)


@contextmanager
def open_map(path: str | Path) -> Iterator[Map]:
    """Open a map file. The weights stay on disk, and can be read until the block ends."""
    with _damage_reported(path):
        file = open_file(path, KIND, FORMAT_VERSION)
    with file:
        with _damage_reported(path):
            som = _read(file)
        yield som


def save_map(som: Map, path: str | Path) -> None:
    """Write a map to `path`, which is normally the draft of an output."""
    begin_file(path, som.weights.shape, som.weights.dtype)
    write_units(path, 0, som.unit_weights(0, som.lattice.units))
    end_file(path, som)


def begin_file(path: str | Path, shape: tuple[int, int, int], dtype: np.dtype) -> None:
    """Start a map file, with room for the weights."""
    rows, columns, features = shape
    units = max(1, _CHUNK_BYTES // (features * dtype.itemsize))
    chunks = (_even_part(rows, max(1, units // columns)), _even_part(columns, units), features)
    with create_file(path, KIND, FORMAT_VERSION) as file:
        file.create_dataset("weights", shape, dtype, chunks=chunks, fletcher32=True)


def write_units(path: str | Path, first_unit: int, weights: np.ndarray) -> None:
    """Write the weights of a range of units into a started file."""
    with extend_file(path) as file:
        stored = file["weights"]
        for where, units in _rectangles(stored.shape[1], first_unit, first_unit + len(weights)):
            piece = weights[units.start - first_unit : units.stop - first_unit]
            stored[where] = piece.reshape(where[0].stop - where[0].start, -1, weights.shape[1])


def end_file(path: str | Path, som: Map) -> None:
    """Write all but the weights into a started file."""
    arrays = {name: getattr(som, name) for name in (*_BY_UNIT, "distance_quantiles")}
    arrays |= {"offset": som.space.offset, "scale": som.space.scale}
    arrays |= {f"history/{name}": np.asarray(values) for name, values in som.history.items()}
    for name in ("feature_names", "classes"):
        if texts := getattr(som, name):
            arrays[name] = fixed_length(texts)  # HDF5 takes no checksum of other text.
    records = {
        "settings": som.settings.as_dict(),
        "other_columns": som.other_columns,
        "estimator": som.estimator,
    }
    with extend_file(path) as file:
        file.attrs.update(_geometry(som))
        file.attrs.update(trained_samples=som.trained_samples, train_seconds=som.train_seconds)
        for name, record in records.items():
            file.attrs[name] = np.bytes_(json.dumps(record))
        if som.settings.seed is not None:
            file.attrs["seed"] = som.settings.seed
        file.create_group("history")
        for name, values in arrays.items():
            if values is not None:
                file.create_dataset(name, data=values, fletcher32=values.ndim > 0 and values.size > 0)


@contextmanager
def open_weights(path: str | Path) -> Iterator["StoredWeights"]:
    """Read the weights of a file that is not yet ended."""
    with open_file(path, KIND, FORMAT_VERSION) as file:
        yield StoredWeights(file)


def fixed_length(texts: Sequence[str]) -> np.ndarray:
    """Texts as an array that HDF5 stores as UTF-8 of one length."""
    encoded = np.array([text.encode() for text in texts])
    return encoded.view(h5py.string_dtype(length=encoded.itemsize))


class StoredWeights(h5py.Dataset):
    """The weights in an open file; reading a damaged part raises `InputError`."""

    def __init__(self, file: h5py.File) -> None:
        super().__init__(file["weights"].id, readonly=True)
        self._path = file.filename

    def __getitem__(self, where: Any) -> np.ndarray:
        with _damage_reported(self._path):
            values = super().__getitem__(where)
            _require(np.isfinite(values).all(), "a weight is not a finite number")
        return values

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[...], dtype)


def _geometry(som: Map) -> dict[str, Any]:
    lattice = "hexagonal" if som.lattice.hexagonal else "square"
    return {"lattice": lattice, "toroidal": som.lattice.toroidal, "metric": som.space.metric}


def _even_part(length: int, most: int) -> int:
    """A chunk's side that wastes little, since HDF5 stores the last chunk whole."""
    return -(-length // -(-length // most))


def _rectangles(columns: int, start: int, stop: int) -> Iterator[tuple[tuple[slice, slice], slice]]:
    """Cut a range of units into at most three rectangles, each with its own range."""
    while start < stop:
        row, column = divmod(start, columns)
        height = 1 if column else max(1, (stop - start) // columns)
        width = min(columns - column, stop - start)
        end = start + height * width
        yield (slice(row, row + height), slice(column, column + width)), slice(start, end)
        start = end


@contextmanager
def _damage_reported(path: str | Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, RuntimeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def _read(file: h5py.File) -> Map:
    weights = StoredWeights(file)
    _require(weights.ndim == 3 and weights.size, "/weights is not rows × columns × features")
    _require(weights.dtype in (np.float32, np.float64), "/weights is not float32 or float64")
    rows, columns, features = weights.shape
    for name in ("lattice", "metric"):
        _require(file.attrs[name] in RULES[name].choices, f"the {name} {file.attrs[name]!r} is unknown")
    hexagonal, toroidal = file.attrs["lattice"] == "hexagonal", bool(file.attrs["toroidal"])
    offset, scale = (_array(file, name, "f", (features,)) for name in ("offset", "scale"))
    _require(np.isfinite([offset, scale]).all() and (scale > 0).all(), "/offset or /scale is out of range")
    parts = {
        name: _array(file, name, kind, (rows, columns)) for name, kind in _BY_UNIT.items() if name in file
    }
    if "feature_names" in file:
        parts["feature_names"] = _texts(_array(file, "feature_names", "S", (features,)))
    if "labels" in parts:
        parts["classes"] = _texts(_array(file, "classes", "S"))
        known = (parts["labels"] >= 0) & (parts["labels"] < len(parts["classes"]))
        _require(known.all(), "/labels points outside /classes")
    if "distance_quantiles" in file:
        parts["distance_quantiles"] = _array(file, "distance_quantiles", "f")
    settings = {name: value for name, value in json.loads(file.attrs["settings"]).items() if name in RULES}
    try:
        parts["settings"] = Settings(**settings)
    except InputError as error:
        raise ValueError(error) from error
    return Map(
        Lattice(rows, columns, hexagonal, toroidal),
        weights,
        Space(file.attrs["metric"], offset, scale),
        other_columns=dict(json.loads(file.attrs["other_columns"])),
        estimator=dict(json.loads(file.attrs["estimator"])),
        trained_samples=int(file.attrs["trained_samples"]),
        train_seconds=float(file.attrs["train_seconds"]),
        history={name: values[...] for name, values in file["history"].items()},
        **parts,
    )


def _array(file: h5py.File, name: str, kind: str, shape: tuple[int, ...] | None = None) -> Any:
    """A dataset of a kind of type and of a shape; by default, of one axis that is not empty."""
    stored = file[name]
    fits = stored.shape == shape if shape else stored.ndim == 1 and stored.size > 0
    _require(fits and stored.dtype.kind == kind, f"/{name} has the wrong shape or type")
    return stored[...]


def _texts(encoded: np.ndarray) -> tuple[str, ...]:
    return tuple(text.decode() for text in encoded)

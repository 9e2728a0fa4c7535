"""What the map and the classifier share: taking arrays and frames, reading a fitted map, and files."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import h5py
import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from afm_mpi.data.source import Source, from_memory, unmasked
from afm_mpi.estimator.batches import EarlyRows, batch_settings, merged
from afm_mpi.estimator.fitting import Job, fit_map
from afm_mpi.estimator.parameters import Configured, parameters_of
from afm_mpi.exchange.start import read_start
from afm_mpi.inference import plain
from afm_mpi.lattice import Lattice
from afm_mpi.mapfile import Map, save_map
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.output import write_output
from afm_mpi.settings import RULES, Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


# Adds labels to a source, and what `load` must know of them to a dict.
Labelling = Callable[[Source, dict[str, Any]], Source]


def _unlabelled(source: Source, record: dict[str, Any]) -> Source:
    return source


class MapEstimator(Configured):
    """An estimator that holds a map."""

    map_: Map
    _early: EarlyRows | None

    @property
    def weights_(self) -> np.ndarray:
        """(rows, columns, features), in the data's own units. Read-only, since searches index it."""
        weights = self._fitted().weights.view()
        weights.flags.writeable = False
        return weights

    @property
    def hits_(self) -> np.ndarray | None:
        """(rows, columns): how many training rows each unit is the best unit of."""
        return self._fitted().hits

    @property
    def umatrix_(self) -> np.ndarray:
        """(rows, columns): each unit's mean distance to its near neighbours."""
        return plain.umatrix(self._fitted())

    @property
    def clusters_(self) -> np.ndarray | None:
        """(rows, columns): each unit's cluster, if `clusters` was set."""
        return self._fitted().clusters

    @property
    def train_seconds_(self) -> float:
        """From data in memory to weights in memory, without compiling or counting hits."""
        return self._fitted().train_seconds

    def best_units(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's best unit, as `AFM.predict` numbers it, and its distance (NaN if empty)."""
        return plain.best_units(self._fitted(), self._source(X))

    def predict_cluster(self, X: Any) -> np.ndarray:
        """Return the cluster of each row's best unit; -1 for an empty row."""
        if (clusters := self.clusters_) is None:
            raise InputError("this map has no clusters: fit it with `clusters` set")
        units, _ = self.best_units(X)
        return np.where(units >= 0, clusters.ravel()[units], -1)

    def unusualness(self, X: Any) -> np.ndarray:
        """Return, for each row, the share of the training rows that lay nearer to their best units."""
        return plain.unusualness(self._fitted(), self._source(X))

    def impute(self, X: Any) -> Any:
        """Return a copy of X with its missing values filled in; a pandas frame stays one."""
        filled = plain.imputed(self._fitted(), self._source(X))
        if not hasattr(X, "iloc"):
            return filled
        frame = X.copy()
        frame[list(_matched(X, self.map_).columns)] = filled
        return frame

    def evaluate(self, X: Any, y: Any = None, sample_weight: Any = None) -> dict[str, Any]:
        """Return the measures of ``afm-mpi evaluate``; those of classification if there are labels."""
        return plain.measures(self._fitted(), self._source(X, y, sample_weight))

    def plot(
        self, kind: str = "overview", features: Sequence[str | int] = (), tile: tuple[int, int] | None = None
    ) -> "Figure":
        """Return a matplotlib figure of one of the kinds that ``afm-mpi plot`` draws."""
        from afm_mpi.pictures.plots import plot

        return plot(self._fitted(), kind, features, tile)

    def report(
        self,
        path: str | Path,
        title: str = "Map",
        features: Sequence[str | int] = (),
        overwrite: bool = False,
    ) -> None:
        """Write the map as one self-contained HTML page."""
        from afm_mpi.pictures.report import write_report

        with _draft_of(path, overwrite) as draft:
            write_report(self._fitted(), draft, title, features)

    def export(
        self, path: str | Path, X: Any = None, units: str | None = None, overwrite: bool = False
    ) -> None:
        """Write .csv, or Somoclu's .wts, .umx or .bm (the best units of X), as ``afm-mpi export`` does."""
        from afm_mpi.exchange.export import export

        with _draft_of(path, overwrite) as draft:
            export(self._fitted(), draft, None if X is None else self._source(X), units)

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write a map file, which the commands read too. Under MPI, call this on one rank."""
        with _draft_of(path, overwrite) as draft:
            save_map(self._fitted(), draft)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Return a fitted estimator from a map file, whoever wrote it, or from a Somoclu codebook."""
        som = read_start(path)
        asked = {name: value for name, value in som.estimator.get("settings", {}).items() if name in RULES}
        estimator = cls(**parameters_of(Settings(**asked) if asked else som.settings))
        estimator._adopt(som)
        return estimator

    def _adopt(self, som: Map) -> None:
        self.map_, self.n_features_in_, self._early = som, som.features, None
        self.__dict__.pop("feature_names_in_", None)
        if som.feature_names:
            self.feature_names_in_ = np.array(som.feature_names, object)

    def _fitted(self) -> Map:
        check_is_fitted(self)
        return self.map_

    def _source(self, X: Any, y: Any = None, sample_weight: Any = None) -> Source:
        """Check samples against the fitted map."""
        return from_memory(_validated(self, _matched(X, self._fitted()), reset=False), y, sample_weight)

    def _fit_afresh(
        self, X: Any, sample_weight: Any, more_to_come: bool, labelled: Labelling = _unlabelled
    ) -> None:
        """Train a new map. The estimator changes only at the end, so that a failure costs no earlier fit."""
        record: dict[str, Any] = {}
        sources = []

        def prepare() -> Job:
            settings, start = self._settings(), _as_map(self.start)
            record["settings"] = settings.as_dict()
            samples = _validated(Configured(), X if start is None else _matched(X, start), reset=True)
            source = labelled(from_memory(samples, sample_weight=sample_weight), record)
            names = start.feature_names if start else None
            if names and source.feature_names not in (None, names):
                raise InputError("the columns of X are not named as the features of the map to start from")
            sources.append(replace(source, feature_names=source.feature_names or names))
            return sources[0], settings, start

        self._adopt(replace(fit_map(prepare, self.comm), estimator=record))
        if more_to_come and self.start is None:
            self._early = EarlyRows(sources[0], sources[0].rows).kept(self.map_)

    def _fit_more(self, X: Any, sample_weight: Any, labelled: Labelling = _unlabelled) -> Source | None:
        """Learn from one more batch. Return it, unless the map was fitted afresh."""
        before, early = self.map_, self._early
        batches = []

        def prepare() -> Job:
            nonlocal early
            batches.append(batch := labelled(self._source(X, sample_weight=sample_weight), {}))
            early = early and early.followed_by(batch)
            if early and early.doubled:
                return early.source, replace(self._settings(), shape=before.lattice.shape), None
            return batch, batch_settings(self._settings(), before, batch.rows), before

        after = replace(fit_map(prepare, self.comm), estimator=before.estimator)
        if early and early.doubled:
            self._adopt(after)
            self._early = EarlyRows(early.source, early.source.rows).kept(after)
            return None
        self.map_ = merged(before, after, self._settings().clusters)
        self._early = early and early.kept(after)
        return batches[0]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "map_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def _draft_of(path: str | Path, overwrite: bool) -> AbstractContextManager[Path]:
    if not overwrite and Path(path).expanduser().exists():  # `write_output` would name the command's option
        raise InputError(f"{path} exists: pass overwrite=True to replace it")
    return write_output(path, overwrite)


def _validated(estimator: Configured, X: Any, reset: bool) -> Any:
    # Frames get better messages from `from_memory`, and a dataset must not be read whole.
    as_it_is = isinstance(X, h5py.Dataset) or (hasattr(X, "iloc") and hasattr(X, "columns"))
    checks = {} if as_it_is else {"accept_sparse": "csr", "ensure_all_finite": False}
    return validate_data(estimator, unmasked(X), reset=reset, skip_check_array=as_it_is, **checks)


def _matched(X: Any, som: Map) -> Any:
    """A frame's columns in the map's order, without those that were no features in training."""
    names = som.feature_names
    if not names or not hasattr(X, "columns") or tuple(X.columns) == names:
        return X
    others = {name for _, _, name in som.other_columns.get("columns", [])}
    return X[list(names)] if set(names) <= set(X.columns) <= others.union(names) else X


def _as_map(start: Any) -> Map | None:
    if start is None:
        return None
    if isinstance(start, MapEstimator):
        return start._fitted()
    if isinstance(start, str | os.PathLike):
        return read_start(os.fspath(start))
    weights = np.array(start, np.float64, order="C")
    if weights.ndim != 3 or not weights.size or not np.isfinite(weights).all():
        raise InputError("weights to start from must be finite, and of shape (rows, columns, features)")
    return Map(Lattice(*weights.shape[:2]), weights)

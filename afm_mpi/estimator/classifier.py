"""Classification by the label of the best unit."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from afm_mpi.data.labels import class_name
from afm_mpi.data.source import Source
from afm_mpi.estimator.base import MapEstimator
from afm_mpi.mapfile import Map
from afm_mpi.runtime.errors import InputError


class AFMClassifier(ClassifierMixin, MapEstimator):
    """A map that is trained without the labels, and whose units are then labelled from the training rows."""

    classes_: np.ndarray
    _votes: np.ndarray | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train a new map, and label its units."""
        return self._fit(X, y, None, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Adapt the map gently to a batch, whose votes are added to the earlier ones.

        The first batch is fitted in full. With it, name all `classes` that will come, if it lacks some.
        """
        if not hasattr(self, "map_"):
            return self._fit(X, y, classes, sample_weight)
        if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise InputError("`classes` differs from the classes of the first batch")
        source = self._source(X, sample_weight=sample_weight)
        codes, votes = _codes(_targets(y), self.classes_, source.rows), self._earlier_votes()
        self.map_ = self._train_more(X, sample_weight)
        units, _ = self.best_units(X)
        np.add.at(
            votes, (units[units >= 0], codes[units >= 0]), source.sample_weights(0, source.rows)[units >= 0]
        )
        labels = np.where(votes.any(axis=1), votes.argmax(axis=1), self._unit_codes())
        self.map_ = replace(self.map_, labels=labels.astype(np.int32).reshape(self.map_.lattice.shape))
        self._votes = votes
        return self

    @property
    def unit_labels_(self) -> np.ndarray:
        """(rows, columns): each unit's class."""
        return self.classes_[self._fitted().labels]

    def predict(self, X: Any) -> np.ndarray:
        """Return the class of each row's best unit; for a row with no values, the commonest class."""
        units, _ = self.best_units(X)
        codes, hits = self._unit_codes(), self.hits_
        commonest = np.bincount(codes, None if hits is None else hits.ravel()).argmax()
        return self.classes_[np.where(units >= 0, codes[units], commonest)]

    def _fit(self, X: Any, y: Any, classes: Any, sample_weight: Any) -> Self:
        found: dict[str, Any] = {}

        def labelled(source: Source) -> Source:
            targets = _targets(y)
            known = np.unique(targets if classes is None else classes)
            found.update(classes=known.tolist(), class_type=known.dtype.str)
            codes = _codes(targets, known, source.rows)
            return replace(source, classes=tuple(map(class_name, known)), label_codes=codes)

        som = self._train(X, sample_weight, labelled)
        self._adopt(replace(som, estimator=som.estimator | found))
        return self

    def _adopt(self, som: Map) -> None:
        if som.labels is None or som.classes is None:
            raise InputError("this map has no labels: load it with AFM.load")
        super()._adopt(som)
        self._votes = None
        if "classes" in som.estimator:
            self.classes_ = np.array(som.estimator["classes"], som.estimator["class_type"])
        else:  # from the command line, where all labels are text
            whole = all(name.removeprefix("-").isdecimal() and str(int(name)) == name for name in som.classes)
            self.classes_ = np.array([int(name) for name in som.classes] if whole else som.classes)

    def _unit_codes(self) -> np.ndarray:
        return np.ravel(self.map_.labels)  # type: ignore[arg-type]

    def _earlier_votes(self) -> np.ndarray:
        """(units, classes). A map keeps no votes, so at first each unit's hits count for its label."""
        if self._votes is not None:
            return self._votes.copy()
        votes = np.zeros((self.map_.lattice.units, len(self.classes_)))
        votes[np.arange(len(votes)), self._unit_codes()] = 0 if self.hits_ is None else self.hits_.ravel()
        return votes


def _targets(y: Any) -> np.ndarray:
    if y is None:
        raise InputError("AFMClassifier requires y to be passed, but the target y is None")
    targets = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
    check_classification_targets(targets)
    return targets


def _codes(targets: np.ndarray, classes: np.ndarray, rows: int) -> np.ndarray:
    if len(targets) != rows:
        raise InputError(f"y has {len(targets)} labels, but X has {rows} rows")
    order = np.argsort(classes)
    codes = order[np.searchsorted(classes, targets, sorter=order).clip(max=len(classes) - 1)]
    if (unknown := classes[codes] != targets).any():
        raise InputError(
            f"y holds {targets[unknown][0]!r}, which is not among the classes of the first batch"
        )
    return codes.astype(np.int32)

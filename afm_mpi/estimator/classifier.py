"""Classification by the label of the best unit."""

from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from afm_mpi.data.labels import class_name
from afm_mpi.data.source import Source
from afm_mpi.estimator.base import MapEstimator
from afm_mpi.inference import plain
from afm_mpi.mapfile import Map
from afm_mpi.runtime.errors import InputError


class AFMClassifier(ClassifierMixin, MapEstimator):
    """A map that is trained without the labels, and whose units are then labelled from the training rows."""

    classes_: np.ndarray
    _votes: np.ndarray | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train a new map, and label its units."""
        self._fit_afresh(X, sample_weight, False, partial(_labelled, y, None))
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Adapt the map gently to a batch, whose votes are added to the earlier ones.

        With the first batch, name all `classes` that will come, if it lacks some.
        """
        if not hasattr(self, "map_"):
            self._fit_afresh(X, sample_weight, True, partial(_labelled, y, classes))
            return self
        if classes is not None and not np.array_equal(np.unique(classes), np.sort(self.classes_)):
            raise InputError("`classes` differs from the classes of the first batch")
        votes = self._earlier_votes()
        if batch := self._fit_more(X, sample_weight, partial(_labelled, y, self.classes_, in_order=True)):
            units, _ = plain.best_units(self.map_, batch)
            counted = np.where(units >= 0, batch.sample_weights(0, batch.rows), 0)
            np.add.at(votes, (units, batch.labels(0, batch.rows)), counted)
            labels = np.where(votes.any(axis=1), votes.argmax(axis=1), self._unit_codes()).astype(np.int32)
            self.map_, self._votes = replace(self.map_, labels=labels.reshape(self.map_.lattice.shape)), votes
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


def _labelled(y: Any, classes: Any, source: Source, record: dict[str, Any], in_order: bool = False) -> Source:
    """Give a source its labels. The classes are sorted, unless they are `in_order` as a map has them."""
    if y is None:
        raise InputError("AFMClassifier requires y to be passed, but the target y is None")
    targets = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
    check_classification_targets(targets)
    if not in_order:
        classes = np.unique(targets if classes is None else classes)
    record.update(classes=classes.tolist(), class_type=classes.dtype.str)
    codes = _codes(targets, classes, source.rows)
    return replace(source, classes=tuple(map(class_name, classes)), label_codes=codes)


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

"""The unsupervised estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from afm_mpi.estimator.base import MapEstimator
from afm_mpi.inference import plain


class AFM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MapEstimator):
    """A topographic map. X is an array, a data frame, a sparse matrix or an h5py dataset; NaN is missing.

    Examples
    --------
    >>> som = AFM(shape=(34, 34), random_state=0).fit(X)  # doctest: +SKIP
    >>> row, column = divmod(som.predict(X), 34)  # doctest: +SKIP
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train a new map. `y` is ignored."""
        self._fit_afresh(X, sample_weight, more_to_come=False)
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Adapt the map gently to a batch. While the rows so far are few, it is fitted afresh on all."""
        if hasattr(self, "map_"):
            self._fit_more(X, sample_weight)
        else:
            self._fit_afresh(X, sample_weight, more_to_come=True)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's best unit, as row * columns + column; -1 for a row with no values."""
        return self.best_units(X)[0]

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Train a new map, and return each row's best unit."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def transform(self, X: Any) -> np.ndarray:
        """Return the distance from each row to each unit, as (samples, units)."""
        return plain.all_distances(self._fitted(), self._source(X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the quantization error, so that higher is better."""
        source = self._source(X, sample_weight=sample_weight)
        units, distances = plain.best_units(self.map_, source)
        weights = source.sample_weights(0, source.rows)[units >= 0]
        return -float(np.average(distances[units >= 0], weights=weights)) if weights.any() else np.nan

    @property
    def _n_features_out(self) -> int:
        return self.map_.lattice.units

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

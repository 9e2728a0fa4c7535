"""A table of samples that any rank can read by ranges of rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from afm_mpi.data.labels import codes_of, distinct_labels, sorted_classes
from afm_mpi.data.rows import Densified, Rows, float_type, ranges
from afm_mpi.runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class Source:
    """Samples, with their labels, ids and weights. NaN is a missing value; a row may hold nothing else.

    Attributes
    ----------
    other_columns
        The columns that are not features, as JSON values. A map keeps them, to know them again.
    """

    name: str
    values: Rows
    feature_names: tuple[str, ...] | None = None
    sparse: bool = False
    classes: tuple[str, ...] | None = None
    label_codes: Rows | None = None
    id_texts: Rows | None = None
    weight_values: Rows | None = None
    other_columns: dict[str, Any] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return self.values.shape[0]

    @property
    def features(self) -> int:
        return self.values.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return float_type(self.values.dtype)

    @property
    def weighted(self) -> bool:
        return self.weight_values is not None

    @property
    def in_memory(self) -> bool:
        """Whether `read` returns a view, at no cost."""
        return (
            type(self.values) is np.ndarray and self.values.flags.carray and self.values.dtype == self.dtype
        )

    def read(self, start: int, stop: int, checked: bool = True) -> np.ndarray:
        """Return rows as a C-contiguous array that the caller must not change.

        If `checked`, infinity is refused.
        """
        block = _plain(self.values[start:stop], self.dtype)
        if checked:
            self._refuse_infinity(block, start)
        return block

    def labels(self, start: int, stop: int) -> np.ndarray:
        """Return int32 places in `classes`, -1 for a sample without a label."""
        if self.label_codes is None:
            return np.full(len(range(self.rows)[start:stop]), -1, np.int32)
        return _plain(self.label_codes[start:stop], np.int32)

    def ids(self, start: int, stop: int) -> list[str]:
        """Return the samples' ids; there must be an id column."""
        assert self.id_texts is not None
        return list(self.id_texts[start:stop])

    def sample_weights(self, start: int, stop: int) -> np.ndarray:
        """Return float64 weights: finite, not negative, and ones if none were given."""
        if self.weight_values is None:
            return np.ones(len(range(self.rows)[start:stop]))
        return _plain(self.weight_values[start:stop], np.float64)

    def _refuse_infinity(self, block: np.ndarray, start: int) -> None:
        with np.errstate(all="ignore"):
            if np.isfinite(np.vdot(block, block)):  # One pass and no temporary array.
                return
        for first, last in ranges(*block.shape):
            infinite = np.isinf(block[first:last])
            if infinite.any():
                row, column = np.argwhere(infinite)[0]
                title = repr(self.feature_names[column]) if self.feature_names else column
                row += start + first
                raise InputError(f"{self.name}: column {title} holds infinity in row {row} (counted from 0)")


def _plain(values: Any, dtype: DTypeLike) -> np.ndarray:
    # Writeable, since numba would compile every kernel again for a read-only array.
    return np.require(values, dtype, ["C", "A", "W", "E"])


def check_weights(weights: np.ndarray, start: int = 0) -> None:
    """Refuse sample weights that are missing, infinite or negative."""
    wrong = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if len(wrong):
        raise InputError(
            f"the sample weight in row {start + wrong[0]} (counted from 0) is {weights[wrong[0]]}; "
            "it must be a finite number, not negative"
        )


def from_memory(X: Any, labels: Any = None, sample_weight: Any = None) -> Source:
    """Wrap an ndarray, memmap, h5py dataset, data frame or SciPy sparse matrix; no copy if possible."""
    names = None
    sparse = hasattr(X, "tocsr")
    if sparse:
        X = Densified(X.tocsr())
    elif hasattr(X, "columns"):
        if all(isinstance(name, str) for name in X.columns):
            names = tuple(X.columns)
        X = _frame_values(X)
    elif not hasattr(X, "dtype"):
        X = np.asarray(X)
    X = unmasked(X)
    if X.dtype.kind not in "biuf":
        raise InputError(f"X holds values of type {X.dtype}, not real numbers")
    if len(X.shape) != 2 or 0 in X.shape:
        raise InputError(
            f"X must have a row for each sample and a column for each feature, not shape {X.shape}"
        )
    classes = codes = weights = None
    if labels is not None:
        distinct, places = distinct_labels(_one_a_row(labels, "labels", X.shape[0]))
        classes = sorted_classes(distinct)
        codes = codes_of(distinct, classes)[places]
    if sample_weight is not None:
        weights = _one_a_row(sample_weight, "sample_weight", X.shape[0]).astype(np.float64)
        check_weights(weights)
        if not weights.any():
            raise InputError("every sample weight is zero")
    return Source("X", X, names, sparse, classes, codes, weight_values=weights)


def unmasked(X: Any) -> Any:
    """Turn the mask of a masked array, such as netCDF files give, into NaN."""
    return np.ma.filled(X.astype(float_type(X.dtype)), np.nan) if isinstance(X, np.ma.MaskedArray) else X


def _one_a_row(values: Any, name: str, rows: int) -> np.ndarray:
    array = np.asarray(values.tolist() if isinstance(values, np.ma.MaskedArray) else values)  # masked is None
    if array.shape != (rows,):
        raise InputError(f"{name} has shape {array.shape}, but X has {rows} rows")
    if array.dtype == object and hasattr(values, "isna"):
        return np.where(values.isna(), "", array)
    return array


def _frame_values(frame: Any) -> np.ndarray:
    if not hasattr(frame, "iloc"):
        return np.asarray(frame)
    types = [getattr(dtype, "numpy_dtype", dtype) for dtype in frame.dtypes]
    for place, dtype in enumerate(types):
        if getattr(dtype, "kind", "O") in "biuf":
            continue
        types[place] = np.dtype(np.float64)
        for row, value in frame.iloc[:, place].dropna().items():
            try:
                float(value)
            except (TypeError, ValueError):
                raise InputError(
                    f"column {frame.columns[place]!r} holds {value!r} in row {row!r}, which is not a number"
                ) from None
    return frame.to_numpy(float_type(*types), na_value=np.nan)

"""Columns as lines of CSV, in which users' text stays text.

Arrow's arrays are made from buffers here, since its converters import pandas, which takes longer
than writing a million lines.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as compute

_FORMULA = r"^\s*[=+\-@]"
_HARMLESS = r"^([+-]+|[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)$"  # such as the labels -1, +1 and -


def _texts(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode() for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    return pa.LargeStringArray.from_buffers(
        len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))
    )


def _numbers(numbers: np.ndarray) -> pa.Array:
    """NaN and negative integers become null."""
    valid = np.packbits(numbers >= 0 if numbers.dtype.kind == "i" else numbers == numbers, bitorder="little")
    buffers = [pa.py_buffer(valid), pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


_NOTHING, _NEW_LINE, _QUOTE, _APOSTROPHE = _texts(["", "\n", '"', "'"])
_join = compute.binary_join_element_wise


def text_cells(texts: Sequence[str], codes: np.ndarray | None = None) -> pa.Array:
    """Quote what needs it, and put an apostrophe before what a spreadsheet would run as a formula.

    With `codes`, the cells are the texts at these places; -1 leaves a cell empty.
    """
    cells = _texts(texts)
    formula = compute.and_not(
        compute.match_substring_regex(cells, _FORMULA), compute.match_substring_regex(cells, _HARMLESS)
    )
    cells = compute.if_else(formula, _join(_APOSTROPHE, cells, _NOTHING), cells)
    quoted = _join(_QUOTE, compute.replace_substring(cells, '"', '""'), _QUOTE, _NOTHING)
    cells = compute.if_else(compute.match_substring_regex(cells, r'[",;\t\r\n]|^#'), quoted, cells)
    return cells if codes is None else cells.take(_numbers(codes))


def header_line(names: Sequence[str]) -> bytes:
    return (",".join(text_cells(names).to_pylist()) + "\n").encode()


def lines(columns: Sequence[Any], separator: str = ",") -> memoryview:
    """Join columns of `text_cells` or of numbers, and matrices of numbers.

    A number is written as the shortest text that reads back as the same number. NaN or a negative
    integer leaves its cell empty.
    """
    (between,) = _texts([separator])
    cells = [column if isinstance(column, pa.Array) else _number_cells(column, between) for column in columns]
    ended = _join(_join(*cells, between, null_handling="replace"), _NOTHING, _NEW_LINE)
    _, offsets, text = ended.buffers()
    return memoryview(text)[: np.frombuffer(offsets, np.int64)[len(ended)]]


def _number_cells(numbers: np.ndarray, between: pa.Scalar) -> pa.Array:
    """A matrix is converted in one call, since a call for each column is slow on wide ones."""
    cells = _numbers(numbers.ravel()).cast(pa.large_string())
    if numbers.ndim == 1:
        return cells
    starts = _numbers(np.arange(len(numbers) + 1) * numbers.shape[1])
    rows = pa.LargeListArray.from_arrays(starts, compute.coalesce(cells, _NOTHING))
    return compute.binary_join(rows, between)

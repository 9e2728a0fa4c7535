"""Columns as lines of CSV, in which users' text stays text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as compute

_FORMULA = r"^\s*[=+\-@]"
_HARMLESS = r"^([+-]+|[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)$"  # such as the labels -1, +1 and -


def text_cells(texts: Sequence[str]) -> pa.Array:
    """Quote what needs it, and put an apostrophe before what a spreadsheet would run as a formula."""
    cells = pa.array(texts, pa.string())
    formula = compute.and_not(
        compute.match_substring_regex(cells, _FORMULA), compute.match_substring_regex(cells, _HARMLESS)
    )
    cells = compute.if_else(formula, compute.binary_join_element_wise("'", cells, ""), cells)
    quoted = compute.binary_join_element_wise('"', compute.replace_substring(cells, '"', '""'), '"', "")
    return compute.if_else(compute.match_substring_regex(cells, r'[",;\t\r\n]|^#'), quoted, cells)


def header_line(names: Sequence[str]) -> bytes:
    return (",".join(text_cells(names).to_pylist()) + "\n").encode()


def lines(columns: Sequence[Any]) -> memoryview:
    """Join columns of `text_cells` or of numbers; a NaN or masked number leaves its cell empty."""
    cells = [column if isinstance(column, pa.Array) else _number_cells(column) for column in columns]
    joined = compute.binary_join_element_wise(*cells, ",", null_handling="replace")
    ended = compute.binary_join_element_wise(joined, "", "\n")
    _, offsets, text = ended.buffers()
    return memoryview(text)[: np.frombuffer(offsets, np.int32)[len(ended)]]


def _number_cells(numbers: np.ndarray) -> pa.Array:
    """The shortest text that reads back as the same number."""
    return pa.array(numbers, from_pandas=True).cast(pa.string())

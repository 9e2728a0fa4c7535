"""From Arrow's columns to blocks, by their buffers: Arrow's own `to_numpy` imports pandas."""

import numpy as np
import pyarrow as pa

from afm_mpi.data.parts import Block


def numbers(columns: pa.RecordBatch | list[pa.Array]) -> np.ndarray:
    """Set columns of one floating type side by side, with NaN for null."""
    if isinstance(columns, list):
        columns = pa.RecordBatch.from_arrays(columns, names=[""] * len(columns))
    return np.asarray(columns.to_tensor(null_to_nan=True))


def role_block(rows: int, columns: dict[str, pa.Array]) -> Block:
    """Take a dictionary column of labels, a string column of ids and a float64 column of weights."""
    block = Block(rows)
    if (labels := columns.get("label")) is not None:
        block.labels = labels.dictionary.to_pylist(), _integers(labels.indices, len(labels))
    if (ids := columns.get("id")) is not None:
        edges = _integers(ids, len(ids) + 1)
        block.ids = np.frombuffer(ids.buffers()[2], np.uint8)[edges[0] : edges[-1]], edges[1:] - edges[0]
    if (weights := columns.get("weight")) is not None:
        block.weights = numbers([weights])[:, 0]
    return block


def _integers(array: pa.Array, length: int) -> np.ndarray:
    return np.frombuffer(array.buffers()[1], np.int32, length, 4 * array.offset)

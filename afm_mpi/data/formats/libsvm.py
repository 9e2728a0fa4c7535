"""libsvm's sparse text, ``label index:value ...``, and Somoclu's form of it without labels."""

import io
import re
from dataclasses import replace
from typing import Any

import numpy as np

from afm_mpi.data.cells import quoted
from afm_mpi.data.columns import Columns, Expected
from afm_mpi.data.formats.lines import chunks
from afm_mpi.data.formats.table import Request, Share
from afm_mpi.data.labels import distinct_labels
from afm_mpi.data.parts import Block, Part, PartWriter
from afm_mpi.data.paths import DataFile
from afm_mpi.data.plan import Heading, Plan
from afm_mpi.data.stored import Sparse
from afm_mpi.runtime.errors import InputError

MOST_FEATURES = 1 << 24


class LibsvmTable:
    """Its heading has the label alone: the features are known only once all files are read."""

    def __init__(self, file: DataFile, request: Request) -> None:
        self.file, self.spool, self.encoding = file, request.spool, request.columns.encoding
        lines = [
            line.partition(b"#")[0].split() for line in next(chunks(file.path, self.encoding)).splitlines()
        ]
        firsts = [line[0] for line in lines if line]
        self.labelled = b":" not in firsts[0]
        # The first column of a regression set is a target, of no use as classes.
        classes = self.labelled and all(re.fullmatch(rb"[+-]?\d+(\.0*)?", first) for first in firsts)
        self.heading = Heading(
            1, ("label",), {"label": 0} if classes else {}, unused=frozenset({0}), open_ended=True
        )

    async def convert(self, plan: Plan, share: Share) -> list[Part]:
        if share.index:
            return []
        if set(plan.roles) - {"label"} or (plan.roles and not self.labelled):
            raise InputError("a libsvm file has no such column; give the labels, ids or weights as a file")
        writer = PartWriter(self.spool)
        values, indices = self.spool.tape("values", np.float64), self.spool.tape("indices", np.int32)
        starts = self.spool.tape("starts", np.int64)
        await starts.add(np.zeros(1))
        least, greatest, line = MOST_FEATURES, -1, 1
        for chunk in chunks(self.file.path, self.encoding):
            lines = chunk.splitlines()
            matrix, labels = self._parse(lines, line)
            line += len(lines)
            least, greatest = matrix.indices.min(initial=least), matrix.indices.max(initial=greatest)
            await writer.add(Block(len(labels), labels=distinct_labels(labels) if plan.roles else None))
            await starts.add(matrix.indptr[1:].astype(np.int64) + values.length)
            await values.add(matrix.data)
            await indices.add(matrix.indices)
        rows = Sparse(self.file.name, values.rows(), indices.rows(), starts.rows(), width=0)
        return [replace(writer.finish(), values=rows, sparse=True, indices=(int(least), int(greatest)))]

    def _parse(self, lines: list[bytes], first_line: int) -> tuple[Any, np.ndarray]:
        from sklearn.datasets import load_svmlight_file

        text = b"\n".join(lines)
        try:
            labelled = text if self.labelled else re.sub(rb"(?m)^(?=[ \t]*\d)", b"0 ", text)
            matrix, labels = load_svmlight_file(io.BytesIO(labelled), zero_based=True)
            if np.isinf(matrix.data).any():
                raise ValueError("it holds infinity")
            if matrix.shape[1] > MOST_FEATURES:
                raise ValueError(f"an index is beyond the limit of {MOST_FEATURES:,}")
            return matrix, labels
        except (ValueError, OverflowError) as error:
            if (half := len(lines) // 2) > 0:
                self._parse(lines[:half], first_line)
                self._parse(lines[half:], first_line + half)
            shown = quoted(text.decode(errors="replace").strip())
            raise InputError(f"line {first_line}, {shown}, is not valid libsvm: {error}") from error


def settle_width(parts: list[Part], columns: Columns, expected: Expected | None) -> int:
    """Give the libsvm parts their common width, and return the index of the first feature."""
    spans = [part.indices for part in parts if part.indices]
    least, greatest = min(span[0] for span in spans), max(span[1] for span in spans)
    first = columns.first_index
    if first is None and least == 0:
        first = 0 if not expected else expected.other_columns.get("first_index", 0)
    elif first is None and expected:
        first = expected.other_columns.get("first_index", 1 if greatest >= expected.features else None)
        if first is None:
            raise InputError("its indices may count from 0 or from 1: say which with --first-index")
    elif first is None:
        first = 1
    if least < first:
        raise InputError("it uses index 0, but indices were taken to count from 1; give --first-index 0")
    width = greatest + 1 - first
    if expected and width > expected.features:
        raise InputError(f"it has {width} features, but the map has {expected.features}")
    for part in parts:
        if part.indices and isinstance(part.values, Sparse):
            part.values = replace(
                part.values, width=expected.features if expected else width, first_index=first
            )
    return first

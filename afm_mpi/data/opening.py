"""Opening the user's files as one source, on all ranks.

Invariants
----------
- Rank 0 finds the files and plans the first; every other file must then match the map, or that first file.
- Text and compressed input is converted once. Plain arrays are read where they lie.
- No scratch file outlives the block, and none is removed while a rank may still read it.
"""

import os
import secrets
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from afm_mpi.data.columns import ROLES, Columns, Expected
from afm_mpi.data.formats.detect import open_table
from afm_mpi.data.formats.table import Request
from afm_mpi.data.labels import sorted_classes
from afm_mpi.data.parts import Part
from afm_mpi.data.paths import DEFAULT_EXAMPLE, EXAMPLE_LABEL, EXAMPLES, DataFile, find_files, matching_files
from afm_mpi.data.plan import Heading, Plan, make_plan
from afm_mpi.data.reading import blamed_on, read_files
from afm_mpi.data.rows import Rows, Stacked, float_type, ranges
from afm_mpi.data.source import Source
from afm_mpi.data.spool import Spool
from afm_mpi.data.stored import Recoded
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import on_root, total

SMALL_BYTES = 32 << 20  # a lone rank holds a dense table of this size in memory


@dataclass(frozen=True)
class _Survey:
    """The files, the plan of the first, and the files that fill roles."""

    files: list[DataFile]
    plan: Plan
    outside: dict[str, list[DataFile]]


@asynccontextmanager
async def open_source(
    node: Node,
    paths: Sequence[str | Path],
    columns: Columns | None = None,
    scratch: Path | None = None,
    expected: Expected | None = None,
) -> AsyncIterator[Source]:
    """Read files as one table. All ranks call this, and get the same source.

    Parameters
    ----------
    paths
        Files, folders or patterns, whose rows follow one another. None stands for the Letter set.
    scratch
        A folder that all ranks share, for converted input; by default the current one.
    expected
        The features of a map, which the table must have too.
    """
    paths, columns = paths or [DEFAULT_EXAMPLE], columns or Columns()
    if all(path in EXAMPLES for path in paths) and not columns.label and EXAMPLE_LABEL not in columns.ignore:
        columns = replace(columns, label=EXAMPLE_LABEL)
    spool = Spool(node, Path(await on_root(node, partial(_spool_folder, scratch))))
    try:
        yield await _read(paths, Request(spool, columns, expected))
        spool.files.close()
        await total(node, 0)
    finally:
        spool.remove()


def _spool_folder(scratch: Path | None) -> str:
    # The temporary folder comes last: other hosts seldom see it, and it may be held in memory.
    parent = scratch or ("." if os.access(".", os.W_OK) else tempfile.gettempdir())
    return os.path.join(os.path.abspath(parent), f"afm-mpi-input-{secrets.token_hex(4)}")


async def _read(paths: Sequence[str | Path], request: Request) -> Source:
    spool, columns, expected = request.spool, request.columns, request.expected
    survey: _Survey = spool.files.unpack(
        await on_root(spool.node, lambda: spool.files.pack(_survey(paths, request)))
    )
    files, plan = survey.files, survey.plan
    name = files[0].name if len(files) == 1 else f"{files[0].name} and {len(files) - 1} more"
    first = Expected(len(plan.features), plan.feature_names, plan.other_columns) if plan.features else None
    owner = "the map" if expected else files[0].name
    planner = partial(
        make_plan, columns=columns, expected=expected or first, outside=survey.outside, owner=owner
    )
    parts = await read_files(
        files, replace(request, expected=expected or first) if files[1:] else request, planner
    )
    other_columns = dict(plan.other_columns)
    with blamed_on(name):
        if not parts:
            raise InputError("it holds no samples")
        if any(part.indices for part in parts):
            from afm_mpi.data.formats.libsvm import settle_width

            other_columns["first_index"] = settle_width(parts, columns, expected or first)
        tables = [part.values for part in parts if part.values is not None]
        if len({table.shape[1] for table in tables}) > 1:
            raise InputError("the files differ in their number of features")
    values = Stacked(tables, float_type(*{table.dtype for table in tables}))
    source = Source(
        name, values, plan.feature_names, all(part.sparse for part in parts), other_columns=other_columns
    )
    if expected and not source.feature_names:
        source = replace(source, feature_names=expected.feature_names)
    for role in ROLES:
        if role in survey.outside:
            source = _with_role(source, role, await _read_role(role, survey.outside[role], request, source))
        elif all(role in part.roles for part in parts):
            source = _with_role(source, role, parts)
        elif role == "label" and any(role in part.roles for part in parts):
            raise InputError(f"{name}: only some of the files have labels")
    if source.weighted and not any(source.sample_weights(*rows).any() for rows in ranges(source.rows)):
        raise InputError(f"{name}: every sample weight is zero")
    if spool.node.size == 1 and not source.sparse and source.rows * source.features * 8 <= SMALL_BYTES:
        held = np.empty(values.shape, values.dtype)
        for start, stop in ranges(*values.shape):
            held[start:stop] = values[start:stop]
        source = replace(source, values=held)
    return source


def _survey(paths: Sequence[str | Path], request: Request) -> _Survey:
    files, outside = find_files(paths), {}
    with blamed_on(files[0].name):
        heading = open_table(files[0], request).heading
        for role in ROLES:
            if (name := getattr(request.columns, role)) and heading.find(name) is None:
                if name.strip("/") in heading.members:
                    outside[role] = [file.with_member(name) for file in files]
                elif found := matching_files(name):
                    outside[role] = found
        return _Survey(
            files, make_plan(heading, request.columns, request.expected, outside, "the map"), outside
        )


async def _read_role(role: str, files: list[DataFile], request: Request, source: Source) -> list[Part]:
    def planner(heading: Heading) -> Plan:
        places = sorted(set(range(heading.width)) - heading.unused - set(heading.roles.values()))
        if len(places) != 1:
            raise InputError(f"a file for --{role} must have one column, not {len(places)}")
        return Plan((), {role: places[0]})

    parts = await read_files(files, replace(request, rows=source.rows), planner)
    if (rows := sum(part.rows for part in parts)) != source.rows:
        raise InputError(f"{files[0].name} holds {rows} {role}s, but {source.name} has {source.rows} samples")
    return parts


def _with_role(source: Source, role: str, parts: list[Part]) -> Source:
    stored: list[Rows] = [part.roles[role] for part in parts]
    if role == "id":
        return replace(source, id_texts=Stacked(stored))
    if role == "weight":
        return replace(source, weight_values=Stacked(stored))
    classes = sorted_classes(name for part in parts for name in part.label_names)
    if not classes:
        return source
    codes = [Recoded(rows, part.label_names, classes) for rows, part in zip(stored, parts, strict=True)]
    return replace(source, classes=classes, label_codes=Stacked(codes))

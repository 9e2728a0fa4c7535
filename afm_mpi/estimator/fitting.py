"""Training from Python: on one process or on a communicator."""

import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from afm_mpi.data.source import Source
from afm_mpi.inference.finish import finish_in_memory
from afm_mpi.mapfile import Map
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.links import Chords
from afm_mpi.runtime.memory import run_alone
from afm_mpi.runtime.mpi import run_mpi
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import from_root
from afm_mpi.settings import Settings
from afm_mpi.training import train, warm_up

Job = tuple[Source, Settings, Map | None]  # the last is the map to start from

_warm: set[tuple[Any, ...]] = set()


def fit_map(prepare: Callable[[], Job], comm: Any) -> Map:
    """Train what `prepare` returns. With a communicator all ranks call this, and bad input ends them all."""
    if comm is None or comm.Get_size() == 1:
        return run_alone(lambda node: _fit(node, *prepare()))

    async def program(node: Node) -> Map:
        try:
            source, settings, start = prepare()
        except (ValueError, TypeError) as error:
            raise InputError(str(error)) from error
        mine = _outline(source)
        theirs, seed = await from_root(node, [mine, settings.seed])
        if mine != theirs:
            raise InputError(f"ranks 0 and {node.rank} were given different data; all must pass the same X")
        return await _fit(node, source, replace(settings, seed=seed), start)

    with threadpool_limits(1):
        return run_mpi(program, comm, Chords)


async def _fit(node: Node, source: Source, settings: Settings, start: Map | None) -> Map:
    # Loading the kernels beforehand keeps it out of `train_seconds`.
    kernels = (settings.preset, settings.metric, source.dtype)
    if node.size > 1 or kernels not in _warm:
        await warm_up(node, source, settings)
        _warm.add(kernels)
    return await finish_in_memory(node, await train(node, source, settings, start), source)


def _outline(source: Source) -> list[int]:
    """Enough to notice that ranks hold different data: its shape, and a checksum of a few rows."""
    rows = range(0, source.rows, -(-source.rows // 16))
    return [source.rows, source.features, *(zlib.crc32(source.read(row, row + 1).data) for row in rows)]

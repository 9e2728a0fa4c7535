"""Task files: HDF5, which each rank reads and writes only its own columns of, .npz and PLA."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from afm_mpi.runtime.capacity import require_memory
from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.hdf5 import create_file, extend_file
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import in_turn, on_root
from loading_mpi.arrays import open_arrays
from loading_mpi.share import Share
from loading_mpi.tasks.pla import read_pla, write_pla
from loading_mpi.tasks.task import StoredTask, Task

KIND = "task"
FORMAT_VERSION = 1


@contextmanager
def open_task(path: Path) -> Iterator[Task]:
    """Open a .pla or .npz file or, by any other name, an HDF5 file."""
    if path.suffix.lower() == ".pla":
        yield read_pla(path)
        return
    with open_arrays(path, ("stimuli", "responses"), ("care",), (KIND, FORMAT_VERSION)) as arrays:
        yield StoredTask(**arrays)


async def write_task(node: Node, path: Path, task: Task, origin: Mapping[str, Any]) -> None:
    """Write a task in which every response counts. HDF5 files keep `origin` as attributes."""
    suffix = path.suffix.lower()
    if suffix not in (".h5", ".hdf5", ".npz", ".pla"):
        raise InputError(f"a task's name must end in .h5, .npz or .pla, not {suffix or 'nothing'}")
    if suffix in (".npz", ".pla"):
        require_memory(4 * task.examples * task.width, f"a {suffix} task, unlike an HDF5 one,")
        await on_root(node, lambda: (write_pla if suffix == ".pla" else _write_npz)(path, task))
        return
    require_memory(8 * task.examples * min(task.slab_width, task.width), "this task")

    async def write_share() -> None:
        share = Share.of(node, task.width)
        with extend_file(path) if node.rank else create_file(path, KIND, FORMAT_VERSION) as file:
            if not node.rank:
                file.attrs.update(origin)
                file.create_dataset("stimuli", (task.examples, task.width + task.depth), np.uint8)
                file.create_dataset("responses", (task.examples, task.width), np.uint8)
            for start, stop, slab in task.slabs(share.start, share.stop):
                file["stimuli"][:, start : stop + task.depth] = slab.stimuli
                file["responses"][:, start:stop] = slab.responses
                await node.poll()

    await in_turn(node, write_share)


def _write_npz(path: Path, task: Task) -> None:
    slab = task.read(0, task.width)
    with path.open("wb") as file:
        np.savez(file, stimuli=slab.stimuli, responses=slab.responses)

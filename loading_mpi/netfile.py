"""NET.h5: a network's gates, and how the run that found them went."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import astuple
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.hdf5 import create_file, extend_file, open_file, open_plain
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import collect, in_turn
from loading_mpi.network import check_layers
from loading_mpi.solver import Part

KIND = "network"
FORMAT_VERSION = 1
_TRAFFIC = ("rank_busy_seconds", "rank_waiting_seconds", "rank_messages", "rank_bytes")


async def write_network(node: Node, path: Path, part: Part, rounds: bool, results: Mapping[str, Any]) -> None:
    """Write each rank's gates in turn, with `results` as the root's attributes."""
    share, layers = part.share, part.layers
    assert layers is not None
    history = await collect(node, (*astuple(part.traffic), len(share)))

    def write_share() -> None:
        with extend_file(path) if node.rank else create_file(path, KIND, FORMAT_VERSION) as file:
            if not node.rank:
                file.attrs.update(results)
                for name, values in zip((*_TRAFFIC, "rank_columns"), zip(*history, strict=True), strict=True):
                    file[f"history/{name}"] = values
                for number in range(len(layers)):
                    file.create_dataset(
                        f"gates/{number}", (share.width + len(layers) - 1 - number,), np.uint8
                    )
                if rounds:
                    file.create_dataset("rounds", (share.width,), np.int32)
            for number, gates in enumerate(layers):
                stop = share.stop + len(layers) - 1 - number
                file[f"gates/{number}"][stop - len(gates) : stop] = gates
            if rounds:
                file["rounds"][share.start : share.stop] = part.rounds

    await in_turn(node, write_share)


@contextmanager
def open_network(path: Path) -> Iterator[list[h5py.Dataset]]:
    """Yield the layers, unread, of one of our files, or of any with ``/gates/0`` and so on."""
    with open_plain(path) as file:
        if "kind" in file.attrs and "format_version" in file.attrs:
            open_file(path, KIND, FORMAT_VERSION).close()
        group = file.get("gates")
        layers = (
            [group.get(str(number)) for number in range(len(group))] if isinstance(group, h5py.Group) else []
        )
        if not layers or not all(isinstance(layer, h5py.Dataset) for layer in layers):
            raise InputError(f"{path} is not a network file: it lacks /gates/0, /gates/1 and so on")
        check_layers(layers)
        yield layers

"""Running a network. Layer k (from 0) has n + d − 1 − k gates; gate j reads places j and j + 1 below."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.kernels import lean_kernel
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.together import combine
from loading_mpi.share import Share
from loading_mpi.tasks.task import Task, as_bits, as_table, check_depth


@lean_kernel
def _run_layer(gates: np.ndarray, below: np.ndarray, above: np.ndarray) -> None:
    for example in range(len(below)):
        left, right, output = below[example], below[example, 1:], above[example]
        for place in range(len(gates)):
            half = gates[place] >> 2 if left[place] else gates[place] >> 0
            output[place] = (half >> 1 if right[place] else half) & 1


def run_layers(layers: Sequence[np.ndarray], signals: np.ndarray) -> np.ndarray:
    """`run_network` for arrays known to be right."""
    for gates in layers:
        below, signals = signals, np.empty((len(signals), len(gates)), np.uint8)
        _run_layer(gates, below, signals)
    return signals


def check_layers(layers: Sequence[Any]) -> None:
    """Refuse arrays or datasets that do not have a network's shapes."""
    check_depth(len(layers), "in this network ")
    lengths = [len(as_table(layer, f"layer {number}", axes=1)) for number, layer in enumerate(layers)]
    if not lengths[-1] or lengths != list(range(lengths[0], lengths[-1] - 1, -1)):
        raise InputError(f"layers have {lengths} gates, but each needs one more than the next")


def cut_layers(layers: Sequence[Any], start: int, stop: int) -> list[np.ndarray]:
    """The gates that feed outputs `start` to `stop`, read and checked."""
    cut = [layer[start : stop + len(layers) - 1 - number] for number, layer in enumerate(layers)]
    for number, gates in enumerate(cut):
        if not 0 <= gates.min() <= gates.max() <= 15 or gates.dtype.kind == "f":
            raise InputError(f"layer {number} must hold truth tables: whole numbers from 0 to 15")
    return [np.ascontiguousarray(gates, np.uint8) for gates in cut]


def run_network(gates: Sequence[Any], stimuli: Any) -> np.ndarray:
    """The responses, (t, n), of a network to stimuli, (t, n + d)."""
    layers = [np.asarray(layer) for layer in gates]
    check_layers(layers)
    stimuli = as_bits(as_table(stimuli, "stimuli"), "stimuli", (0, 0))
    if stimuli.shape[1] != len(layers[0]) + 1:
        raise InputError(f"the network has {len(layers[0]) + 1} inputs, but stimuli have {stimuli.shape[1]}")
    return run_layers(cut_layers(layers, 0, len(layers[-1])), stimuli)


async def count_errors(node: Node, layers: Sequence[Any], task: Task) -> tuple[int, list[int] | None]:
    """How many responses a network gets wrong, and the leftmost one's output and example."""
    if (len(layers), len(layers[-1])) != (task.depth, task.width):
        raise InputError(
            f"the network has depth {len(layers)} and width {len(layers[-1])}, "
            f"but the task has depth {task.depth} and width {task.width}"
        )
    share = Share.of(node, task.width)
    errors, first = 0, None
    for start, stop, slab in task.slabs(share.start, share.stop):
        wrong = run_layers(cut_layers(layers, start, stop), slab.stimuli)
        wrong ^= slab.responses
        if slab.care.size:
            wrong &= slab.care
        errors += int(np.count_nonzero(wrong))
        if errors and first is None:
            output = int(wrong.any(axis=0).argmax())
            first = [start + output, int(wrong[:, output].argmax())]
        await node.poll()
    errors, first = await combine(node, (errors, first), lambda a, b: (a[0] + b[0], a[1] or b[1]))
    return errors, first

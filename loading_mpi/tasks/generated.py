"""Tasks made from a seed. Any range can be made on its own, and is the same on any number of ranks."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from loading_mpi.gates import USING_BOTH, GateSet
from loading_mpi.network import run_layers
from loading_mpi.tasks.task import Slab, Task, check_depth

_STIMULI, _RESPONSES, _NOISE, _GATES = range(4)  # streams of random numbers; each layer has its own
_BLOCK_BITS = 1 << 18


def plantable(gates: GateSet) -> GateSet:
    """The gates to plant: those that use both inputs, since the others make a task trivial."""
    return tuple(gate for gate in gates if gate in USING_BOTH) or gates


@dataclass
class GeneratedTask(Task):
    """Random stimuli, with the responses of a hidden network, or random ones.

    Attributes
    ----------
    hidden
        The gates that the hidden network is drawn from; None for random responses.
    noise
        The chance that each response is then flipped.
    """

    examples: int
    width: int
    depth: int
    seed: int
    hidden: GateSet | None = USING_BOTH
    noise: float = 0.0

    def __post_init__(self) -> None:
        check_depth(self.depth)

    def read(self, start: int, stop: int) -> Slab:
        stimuli = self._draw(_STIMULI, start, stop + self.depth, self._bits)
        if self.hidden is None:
            responses = self._draw(_RESPONSES, start, stop, self._bits)
        else:
            ends = enumerate(range(stop + self.depth - 1, stop - 1, -1))
            layers = [self._draw(_GATES + layer, start, end, self._gates) for layer, end in ends]
            responses = run_layers(layers, stimuli)
        if self.noise:
            responses ^= self._draw(_NOISE, start, stop, self._flips)
        return Slab(stimuli, responses)

    @property
    def _block(self) -> int:
        return max(_BLOCK_BITS // self.examples // 8 * 8, 8)

    def _draw(
        self, stream: int, start: int, stop: int, block: Callable[[np.random.Generator], np.ndarray]
    ) -> np.ndarray:
        size = self._block
        pieces = [
            block(np.random.default_rng([stream, low // size, self.seed]))[
                ..., max(start - low, 0) : stop - low
            ]
            for low in range(start - start % size, stop, size)
        ]
        return np.concatenate(pieces, axis=-1)

    def _bits(self, chance: np.random.Generator) -> np.ndarray:
        return np.unpackbits(
            chance.integers(256, size=(self.examples, self._block // 8), dtype=np.uint8), axis=1
        )

    def _flips(self, chance: np.random.Generator) -> np.ndarray:
        return chance.random((self.examples, self._block), np.float32) < self.noise

    def _gates(self, chance: np.random.Generator) -> np.ndarray:
        return chance.choice(np.array(self.hidden, np.uint8), self._block)

"""A task, read a slab of columns at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from afm_mpi.runtime.errors import InputError
from loading_mpi.gates import LARGEST_DEPTH

SLAB_BITS = 1 << 24  # responses in a slab, each held in a byte
ALL_COUNT = np.zeros((0, 0), np.uint8)  # in place of `care`


class Slab(NamedTuple):
    """Some outputs of all examples, with the inputs below them, as C-contiguous uint8."""

    stimuli: np.ndarray
    responses: np.ndarray
    care: np.ndarray = ALL_COUNT

    def pick(self, examples: Any) -> "Slab":
        return Slab(*(array[examples] if array.size else array for array in self))


class Task(ABC):
    """`examples` pairs of a stimulus of `width` + `depth` bits and a response of `width` bits."""

    examples: int
    width: int
    depth: int
    held_bytes = 0  # of memory that it takes on every rank

    @abstractmethod
    def read(self, start: int, stop: int) -> Slab:
        """Outputs `start` to `stop`."""

    @property
    def slab_width(self) -> int:
        return max(SLAB_BITS // max(self.examples, 16), 16)

    def slabs(self, start: int, stop: int) -> Iterator[tuple[int, int, Slab]]:
        """Read a range in bounded memory."""
        for low in range(start, stop, self.slab_width):
            high = min(low + self.slab_width, stop)
            yield low, high, self.read(low, high)


def check_depth(depth: int, cause: str = "") -> None:
    if not 1 <= depth <= LARGEST_DEPTH:
        raise InputError(f"{cause}the depth is {depth}, but must be from 1 to {LARGEST_DEPTH}")


class StoredTask(Task):
    """A task in arrays or open HDF5 datasets. Values are checked as they are read.

    Where `care` is 0, the response does not count. So it is with masked responses.
    """

    def __init__(self, stimuli: Any, responses: Any, care: Any = None) -> None:
        self.stimuli, self.responses = as_table(stimuli, "stimuli"), as_table(responses, "responses")
        self.care = None if care is None else as_table(care, "care")
        self.examples, self.width = self.responses.shape
        self.depth = self.stimuli.shape[1] - self.width
        shapes = f"stimuli have shape {self.stimuli.shape} and responses {self.responses.shape}"
        if len(self.stimuli) != self.examples:
            raise InputError(f"{shapes}, but both need one row for each example")
        if not self.examples or not self.width:
            raise InputError(f"{shapes}: a task needs at least one example and one output")
        check_depth(self.depth, f"{shapes}; a network of depth d has d more inputs than outputs, so ")
        if self.care is not None and self.care.shape != self.responses.shape:
            raise InputError(f"care has shape {self.care.shape}, but responses {self.responses.shape}")
        if np.ma.is_masked(self.stimuli):
            raise InputError("stimuli are masked, but only responses may be left open")
        if np.ma.is_masked(self.responses):
            self.care = np.where(self.responses.mask, 0, 1 if self.care is None else self.care)
            self.responses = self.responses.filled(0)
        arrays = (self.stimuli, self.responses, self.care)
        self.held_bytes = sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))

    def read(self, start: int, stop: int) -> Slab:
        return Slab(
            as_bits(self.stimuli[:, start : stop + self.depth], "stimuli", (0, start)),
            as_bits(self.responses[:, start:stop], "responses", (0, start)),
            ALL_COUNT if self.care is None else as_bits(self.care[:, start:stop], "care", (0, start)),
        )


def as_table(values: Any, name: str, axes: int = 2) -> Any:
    """An array or HDF5 dataset of numbers, unread; anything else as an array."""
    if not isinstance(getattr(values, "dtype", None), np.dtype):
        try:
            values = np.asarray(values)
        except ValueError as error:
            raise InputError(f"{name} has rows of different lengths") from error
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold the numbers 0 and 1, not values of type {values.dtype}")
    if values.ndim != axes:
        raise InputError(f"{name} must have {axes} axes, but has shape {values.shape}")
    return values


def as_bits(values: np.ndarray, name: str, corner: tuple[int, ...]) -> np.ndarray:
    """Zeros and ones as C-contiguous uint8. `corner` is where they stand in the user's array."""
    values = np.require(
        np.asarray(values), requirements=["C", "W"]
    )  # one type of array, so that kernels compile once
    bits = values.view(np.uint8) if values.itemsize == 1 else (values == 1).view(np.uint8)
    if bits.max(initial=0) > 1 or (values.itemsize > 1 and (values != bits).any()):
        place = np.unravel_index(np.argmax((bits > 1) | (values != bits)), values.shape)
        index = ", ".join(str(offset + own) for offset, own in zip(corner, place, strict=True))
        hint = "; mark responses that do not count with 0 in an array named care" * (name == "responses")
        raise InputError(f"{name}[{index}] is {values[place]}, but must be 0 or 1{hint}")
    return bits

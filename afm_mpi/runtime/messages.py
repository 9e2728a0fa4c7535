"""Named messages, and their form on the wire.

A message is a dataclass whose fields hold JSON values and arrays, nested freely (tuples arrive as
lists, keys as text). It travels as a head, followed by its large arrays, which are never copied
here.
"""

import dataclasses
import json
from typing import Any, NamedTuple, TypeVar, dataclass_transform

import numpy as np

_Type = TypeVar("_Type", bound=type)

_LARGEST_INLINE = 16384  # bytes; copying less than this is cheaper than a send of its own
_ALIGNMENT = 16
_ARRAY = "\0array"
_kinds: dict[str, type] = {}


@dataclass_transform()
def message(kind: _Type) -> _Type:
    """Declare a class as a message."""
    _kinds[f"{kind.__module__}.{kind.__qualname__}"] = kind
    dataclasses.dataclass(kind)
    return kind


class Packet(NamedTuple):
    """A message as arrays of bytes."""

    head: np.ndarray
    parts: list[np.ndarray]

    @property
    def size(self) -> int:
        return self.head.size + sum(part.size for part in self.parts)


def encode(content: Any, epoch: int) -> Packet:
    """Turn a message into bytes. The packet's parts share memory with the message's arrays."""
    inline = bytearray()
    parts: list[np.ndarray] = []

    def describe(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray) or value.dtype.hasobject:
            raise TypeError(f"a message cannot carry {type(value).__name__} objects")
        if value.nbytes > _LARGEST_INLINE:
            place = -1 - len(parts)
            parts.append(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
        else:
            place = len(inline)
            inline.extend(value.tobytes() + bytes(-value.nbytes % _ALIGNMENT))
        return {_ARRAY: (value.dtype.descr if value.dtype.names else value.dtype.str, value.shape, place)}

    kind = type(content)
    text = json.dumps((f"{kind.__module__}.{kind.__qualname__}", epoch, vars(content)), default=describe)
    ending = np.array([len(inline), len(parts)], np.int64)
    return Packet(np.frombuffer(inline + text.encode() + ending.tobytes(), np.uint8), parts)


def part_count(head: np.ndarray) -> int:
    """How many parts follow this head."""
    return int(head[-8:].view(np.int64)[0])


def decode(packet: Packet) -> tuple[Any, int]:
    """The message in a packet, and its epoch. Its arrays are writable views of the packet."""

    def restore(fields: dict[str, Any]) -> Any:
        if _ARRAY not in fields:
            return fields
        dtype, shape, place = fields[_ARRAY]
        if not isinstance(dtype, str):
            dtype = [tuple(column) for column in dtype]
        if place < 0:
            return np.ndarray(shape, dtype, packet.parts[-1 - place])
        return np.ndarray(shape, dtype, packet.head, place)

    text = packet.head[int(packet.head[-16:-8].view(np.int64)[0]) : -16].tobytes()
    name, epoch, fields = json.loads(text, object_hook=restore)
    return _kinds[name](**fields), epoch

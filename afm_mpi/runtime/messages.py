"""Named messages, and their form on the wire.

A message is a dataclass whose fields hold None, numbers, text and arrays, nested freely in lists and dicts
(tuples arrive as lists). It travels as a head, followed by its large arrays, which are never copied here.
The head holds the small arrays, and then the other values as `marshal` writes them, which is several times
as quick as JSON. There a tuple stands for an array.
"""

import dataclasses
import marshal
import struct
from typing import Any, NamedTuple, TypeVar, dataclass_transform

import numpy as np

_Type = TypeVar("_Type", bound=type)

_LARGEST_INLINE = 16384  # bytes; copying less than this is cheaper than a send of its own
_ALIGNMENT = 16
_PLAIN = {type(None), bool, int, float, str}
_ENDING = struct.Struct("qq")  # of a head: the bytes of its arrays, and the number of parts
_kinds: dict[str, type] = {}
_names: dict[type, str] = {}


@dataclass_transform()
def message(kind: _Type) -> _Type:
    """Declare a class as a message."""
    _names[kind] = f"{kind.__module__}.{kind.__qualname__}"
    _kinds[_names[kind]] = kind
    dataclasses.dataclass(kind)
    return kind


class Packet(NamedTuple):
    """A message as arrays of bytes."""

    head: np.ndarray
    parts: list[np.ndarray]

    @property
    def size(self) -> int:
        return sum(map(len, self.parts), len(self.head))


def encode(content: Any, epoch: int) -> Packet:
    """Turn a message into bytes. The packet's parts share memory with the message's arrays."""
    head = bytearray()
    parts: list[np.ndarray] = []
    fields = _pack(list(vars(content).values()), head, parts)
    head += marshal.dumps((_names[type(content)], epoch, fields)) + _ENDING.pack(len(head), len(parts))
    return Packet(np.frombuffer(head, np.uint8), parts)


def part_count(head: np.ndarray) -> int:
    """How many parts follow this head."""
    return _ENDING.unpack_from(head.data, -_ENDING.size)[1]


def decode(packet: Packet) -> tuple[Any, int]:
    """The message in a packet, and its epoch. Its arrays are writable views of the packet."""
    head = packet.head.data
    name, epoch, fields = marshal.loads(head[_ENDING.unpack_from(head, -_ENDING.size)[0] :])
    return _kinds[name](*_unpack(fields, packet)), epoch


def _pack(value: Any, head: bytearray, parts: list[np.ndarray]) -> Any:
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        if value.nbytes > _LARGEST_INLINE:
            place = -1 - len(parts)
            parts.append(np.ravel(np.asarray(value)).view(np.uint8))
        else:
            place = len(head)
            head += value.tobytes()
            head += bytes(-len(head) % _ALIGNMENT)
        return value.dtype.descr if value.dtype.names else value.dtype.str, value.shape, place
    if isinstance(value, (list, tuple)):
        return [item if type(item) in _PLAIN else _pack(item, head, parts) for item in value]
    if isinstance(value, dict):
        return dict(zip(*_pack([list(value), list(value.values())], head, parts), strict=True))
    if isinstance(value, np.generic):
        return _pack([value.item()], head, parts)[0]
    raise TypeError(f"a message cannot carry {type(value).__name__} objects")


def _unpack(value: Any, packet: Packet) -> Any:
    if isinstance(value, list):
        return [item if type(item) in _PLAIN else _unpack(item, packet) for item in value]
    if isinstance(value, dict):
        return dict(zip(value, _unpack(list(value.values()), packet), strict=True))
    dtype, shape, place = value
    if place < 0:
        return np.ndarray(shape, dtype, packet.parts[-1 - place])
    return np.ndarray(shape, dtype, packet.head, place)

"""What is sent is what arrives."""

from typing import Any

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies

from afm_mpi.runtime.messages import Packet, decode, encode, message, part_count


@message
class Parcel:
    value: Any


def round_trip(value):
    packet = encode(Parcel(value), 7)
    assert part_count(packet.head) == len(packet.parts)
    parcel, epoch = decode(Packet(packet.head.copy(), [part.copy() for part in packet.parts]))
    assert epoch == 7
    return parcel.value


def plain(value):
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, list):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return repr(value)


arrays = numpy_strategies.arrays(
    st.sampled_from(["?", "u1", "i4", "u8", "f4", "f8", ">f8"]),
    numpy_strategies.array_shapes(min_dims=0, min_side=0),
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | arrays,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(values)
def test_nested_values_survive(value):
    assert plain(round_trip(value)) == plain(value)


@pytest.mark.parametrize("rows", [2, 3000])
def test_strided_and_structured_arrays_survive_aligned_and_writable(rows):
    table = np.arange(rows * 6.0).reshape(rows, 6)
    sent = [np.ones(3, np.uint8), table.T, table[::2, 1::2], np.ones(rows, [("unit", "i4"), ("gap", "f8")])]
    received = round_trip(sent)
    assert plain(received) == plain(sent)
    assert all(array.flags.aligned and array.flags.writeable for array in received)


def test_large_arrays_are_not_copied():
    large = np.zeros(100_000)
    assert np.shares_memory(encode(Parcel(large), 0).parts[0], large)


@pytest.mark.parametrize("value", [object(), {1, 2}, np.array([None])])
def test_nothing_is_pickled(value):
    with pytest.raises(TypeError, match="cannot carry"):
        encode(Parcel(value), 0)

"""Vectors of 16 float32 lanes, for use inside kernels.

numba's own vectoriser gives up on short loops and on reductions over several rows. These operations
are plain LLVM vector instructions, which it lowers to whatever the processor has. Vectors take
`+`, `-` and `*`. Places count elements from the start of a C-contiguous array, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16

intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic  # callers omit the typing context

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_FAST = ("reassoc", "contract", "nsz")


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_VECTOR = _VectorType()


def padded(width: int) -> int:
    """A width, rounded up to whole vectors."""
    return -(-width // LANES) * LANES


def aligned(rows: int, width: int) -> np.ndarray:
    """An uninitialised float32 matrix that starts on a cache line."""
    spare = np.empty(rows * width + LANES, np.float32)
    start = -spare.ctypes.data % (4 * LANES) // 4
    return spare[start : start + rows * width].reshape(rows, width)


def _address(context: Any, builder: Any, kind: Any, array: Any, place: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [place])


def _load(builder: Any, address: Any) -> Any:
    return builder.load(builder.bitcast(address, _FLOATS.as_pointer()), align=4, typ=_FLOATS)


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, LANES), lanes))


def _lesser(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


def _add(builder: Any, first: Any, second: Any) -> Any:
    return builder.fadd(first, second, flags=_FAST)


def _gap(builder: Any, sample: Any, weights: Any) -> Any:
    present = builder.fcmp_ordered("ord", sample, sample)
    return builder.select(present, builder.fsub(sample, weights), ir.Constant(_FLOATS, None))


def _reduce(builder: Any, vector: Any, join: Callable[..., Any]) -> Any:
    for step in (8, 4, 2, 1):
        vector = join(builder, vector, _shuffle(builder, vector, vector, [i ^ step for i in range(LANES)]))
    return builder.extract_element(vector, _INT(0))


def _lanewise(build: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(typing: Any, first: Any, second: Any) -> Any:
        return _VECTOR(_VECTOR, _VECTOR), lambda context, builder, signature, values: build(builder, *values)

    return operation


def _across(join: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(typing: Any, vector: Any) -> Any:
        return types.float32(_VECTOR), lambda context, builder, signature, values: _reduce(
            builder, values[0], join
        )

    return operation


def _bind(symbol: Callable[..., Any], instruction: str) -> None:
    @type_callable(symbol)
    def typing(context: Any) -> Any:
        return lambda first, second: _VECTOR if first == second == _VECTOR else None

    @lower_builtin(symbol, _VectorType, _VectorType)
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=_FAST)


_bind(operator.add, "fadd")
_bind(operator.sub, "fsub")
_bind(operator.mul, "fmul")

lesser = _lanewise(_lesser)  # lane by lane; the second wins against NaN
gap = _lanewise(_gap)  # first - second, but 0 where the first is missing
lane_sum = _across(_add)
lane_minimum = _across(_lesser)


@intrinsic
def array_at(typing: Any, address: Any, length: Any, dtype: Any) -> Any:
    """A view of the elements at an address. Unlike `numba.carray`, lean kernels can use it."""
    kind = types.Array(dtype.dtype, 1, "C")

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        element, view = context.get_data_type(kind.dtype), context.make_array(kind)(context, builder)
        size = context.get_constant(types.intp, context.get_abi_sizeof(element))
        data = builder.inttoptr(values[0], view.data.type)
        context.populate_array(
            view, data=data, shape=[values[1]], strides=[size], itemsize=size, meminfo=None
        )
        return view._getvalue()

    return kind(types.intp, types.intp, dtype), build


@intrinsic
def load(typing: Any, array: Any, place: Any) -> Any:
    """The 16 elements that start at a place."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _load(builder, _address(context, builder, array, *values))

    return (_VECTOR(array, types.intp), build) if array.dtype == types.float32 else None


@intrinsic
def store(typing: Any, array: Any, place: Any, vector: Any) -> Any:
    """Set the 16 elements that start at a place."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, *values[:2])
        builder.store(values[2], builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return (types.none(array, types.intp, _VECTOR), build) if array.dtype == types.float32 else None


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """One number in every lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = builder.insert_element(ir.Constant(_FLOATS, None), values[0], _INT(0))
        return _shuffle(builder, vector, vector, [0] * LANES)

    return _VECTOR(types.float32), build


@intrinsic
def root(typing: Any, vector: Any) -> Any:
    """The square root of each lane."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.sqrt.v16f32"), values)

    return _VECTOR(_VECTOR), build


@intrinsic
def where_less(typing: Any, first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then if first < second else otherwise`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values[:2]), *values[2:])

    return _VECTOR(_VECTOR, _VECTOR, _VECTOR, _VECTOR), build


@intrinsic
def at_most(typing: Any, first: Any, second: Any) -> Any:
    """An integer whose bit i tells whether lane i of the first vector is at most that of the second."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *values), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(_VECTOR, _VECTOR), build


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest set bit of a nonzero integer."""
    return types.int64(types.int64), lambda context, builder, signature, values: builder.cttz(
        values[0], cgutils.true_bit
    )


@intrinsic
def bit_count(typing: Any, bits: Any) -> Any:
    """How many bits of an integer are set."""
    return types.int64(types.int64), lambda context, builder, signature, values: builder.ctpop(values[0])


@intrinsic
def prefetch(typing: Any, array: Any, place: Any) -> Any:
    """Start fetching the cache line that holds an element. Any place is safe."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *values), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])

    return types.none(array, types.intp), build


@intrinsic
def block_distances(typing: Any, table: Any, block: Any, samples: Any, place: Any) -> Any:
    """Squared distances from one sample to rows 16 × block to 16 × block + 15 of a matrix.

    The matrix is a whole number of vectors wide. The sample starts at a place in `samples`, and its
    missing values are left out.
    """

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        width = builder.extract_value(context.make_array(table)(context, builder, values[0]).shape, 1)
        index = width.type
        first = _address(
            context, builder, table, values[0], builder.mul(values[1], builder.mul(width, index(LANES)))
        )
        sample = _address(context, builder, samples, *values[2:])
        sums = [cgutils.alloca_once(builder, _FLOATS) for _ in range(LANES)]
        for running in sums:
            builder.store(ir.Constant(_FLOATS, None), running)
        with cgutils.for_range_slice(builder, index(0), width, index(LANES)) as (column, _):
            part = _load(builder, builder.gep(sample, [column]))
            address = builder.gep(first, [column])
            for running in sums:
                difference = _gap(builder, part, _load(builder, address))
                square = builder.fmul(difference, difference, flags=_FAST)
                builder.store(_add(builder, builder.load(running), square), running)
                address = builder.gep(address, [width])
        # Each round halves the number of vectors, and of the lanes that one row's sum is spread over.
        vectors = [builder.load(running) for running in sums]
        for step in (1, 2, 4, 8):
            kept = [i + LANES * bool(i & step) for i in range(LANES)]
            moved = [(i ^ step) + LANES * bool(i & step) for i in range(LANES)]
            vectors = [
                _add(builder, _shuffle(builder, even, odd, kept), _shuffle(builder, even, odd, moved))
                for even, odd in zip(vectors[::2], vectors[1::2], strict=True)
            ]
        return vectors[0]

    return _VECTOR(table, types.intp, samples, types.intp), build

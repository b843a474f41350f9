"""Pointers and SIMD vectors of floats for Numba kernels.

LLVM auto-vectorises only long inner loops, and a node has few channels. So the kernels use explicit
vectors, which LLVM maps to the CPU's instructions. A lane is one element of a vector. No fast-math
flag is set, so NaN and inf behave as they do in Paddle's native operators.

Each `@intrinsic` gets the Numba types of its arguments. It returns its signature, and a function
`emit` that generates its LLVM code. In a kernel it is called without the first argument.
"""

import math
import operator
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from llvmlite import binding, ir
from llvmlite.ir import IRBuilder
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.types import CPointer, Integer, IntegerLiteral
from numba.core.typing import Signature
from numba.extending import intrinsic, models, overload, register_model

Values = Sequence[ir.Value]
Intrinsic = tuple[Signature, Callable[..., object]]

LANES = 8  # The float32 lanes of an AVX2 vector.
WIDEST = 16 if binding.get_host_cpu_features().get("avx512f") else LANES  # On this CPU.
LINE = 16  # Floats in a cache line.
# A sample with more floats than this is read from main memory, not from the cache. Each edge then
# prefetches the source node of the edge that comes `EDGES_AHEAD` later.
CACHED_FLOATS = 1 << 20
EDGES_AHEAD = 16
_I32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: types.Float, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _repeat(builder: IRBuilder, value: ir.Value, lanes: int) -> ir.Value:
    empty = ir.Constant(ir.VectorType(value.type, lanes), None)
    first = builder.insert_element(empty, value, _I32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_I32, lanes), None))


def _call(builder: IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _suffix(vector: Vector) -> str:
    return f"v{vector.lanes}f{vector.dtype.bitwidth}"


def _if_full(builder: IRBuilder, count: ir.Value, lanes: int) -> AbstractContextManager[Any]:
    """Branch on whether `count` fills all the lanes."""
    return builder.if_else(builder.icmp_signed(">=", count, count.type(lanes)), likely=True)


def _first_lanes(builder: IRBuilder, count: ir.Value, lanes: int) -> ir.Value:
    """A mask of the first `count` lanes."""
    numbers = ir.Constant(ir.VectorType(_I32, lanes), list(range(lanes)))
    return builder.icmp_signed("<", numbers, _repeat(builder, builder.trunc(count, _I32), lanes))


@intrinsic
def address(_: object, array: types.Array) -> Intrinsic:
    """A pointer to the array's first element. Unlike an array, it has no reference count."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        return context.make_array(array)(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), emit


@intrinsic
def pointer_to(_: object, like: CPointer, number: Integer) -> Intrinsic:
    """The integer address `number`, as a pointer of the same type as `like`."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        return builder.inttoptr(args[1], args[0].type)

    return like(like, types.int64), emit


@intrinsic
def at(_: object, pointer: CPointer, index: Integer) -> Intrinsic:
    """The pointer `index` elements further on."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        return builder.gep(args[0], [args[1]])

    return pointer(pointer, types.intp), emit


@intrinsic
def prefetch(_: object, pointer: CPointer, index: Integer) -> Intrinsic:
    """Start to bring `pointer[index]` into the cache. Any address is safe."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> None:
        location = builder.bitcast(builder.gep(args[0], [args[1]]), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), location, _I32(0), _I32(2), _I32(1))

    return types.void(pointer, types.intp), emit


@intrinsic(prefer_literal=True)
def splat(_: object, pointer: CPointer, value: types.Number, lanes: IntegerLiteral) -> Intrinsic:
    """`value` in each of `lanes` lanes, in the float type of `pointer`."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        return _repeat(builder, args[1], lanes.literal_value)

    return Vector(pointer.dtype, lanes.literal_value)(pointer, pointer.dtype, lanes), emit


@intrinsic(prefer_literal=True)
def load(_: object, pointer: CPointer, index: Integer, lanes: IntegerLiteral) -> Intrinsic:
    """The `lanes` elements from `pointer[index]` on."""
    vector = Vector(pointer.dtype, lanes.literal_value)

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        vector_type = context.get_value_type(vector).as_pointer()
        return builder.load(builder.bitcast(builder.gep(args[0], [args[1]]), vector_type), align=4)

    return vector(pointer, types.intp, lanes), emit


@intrinsic
def splat_like(_: object, vector: Vector, value: types.Number) -> Intrinsic:
    """`splat`, with the type and the lanes of `vector`."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        return _repeat(builder, args[1], vector.lanes)

    return vector(vector, vector.dtype), emit


@intrinsic
def load_like(_: object, vector: Vector, pointer: CPointer, index: Integer) -> Intrinsic:
    """`load`, with the type and the lanes of `vector`."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        source = builder.bitcast(builder.gep(args[1], [args[2]]), args[0].type.as_pointer())
        return builder.load(source, align=4)

    return vector(vector, pointer, types.intp), emit


@intrinsic
def store(_: object, pointer: CPointer, index: Integer, vector: Vector) -> Intrinsic:
    """Write the lanes to `pointer[index]` and the elements after it."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> None:
        target = builder.bitcast(builder.gep(args[0], [args[1]]), args[2].type.as_pointer())
        builder.store(args[2], target, align=4)

    return types.void(pointer, types.intp, vector), emit


@intrinsic(prefer_literal=True)
def load_some(
    _: object, pointer: CPointer, index: Integer, count: Integer, lanes: IntegerLiteral
) -> Intrinsic:
    """A masked load: at most `count` of the lanes are read from memory, and the others are 0."""
    vector = Vector(pointer.dtype, lanes.literal_value)

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        vector_type = context.get_value_type(vector)
        name = f"llvm.masked.load.{_suffix(vector)}.p0"
        source = builder.bitcast(builder.gep(args[0], [args[1]]), vector_type.as_pointer())
        result = cgutils.alloca_once(builder, vector_type)
        with _if_full(builder, args[2], vector.lanes) as (every_lane, some_lanes):
            with every_lane:
                builder.store(builder.load(source, align=4), result)
            with some_lanes:
                mask = _first_lanes(builder, args[2], vector.lanes)
                loaded = _call(builder, name, vector_type, source, _I32(4), mask, vector_type(None))
                builder.store(loaded, result)
        return builder.load(result)

    return vector(pointer, types.intp, types.intp, lanes), emit


@intrinsic
def store_some(
    _: object, pointer: CPointer, index: Integer, vector: Vector, count: Integer
) -> Intrinsic:
    """A masked store: write at most `count` of the lanes."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> None:
        name = f"llvm.masked.store.{_suffix(vector)}.p0"
        target = builder.bitcast(builder.gep(args[0], [args[1]]), args[2].type.as_pointer())
        with _if_full(builder, args[3], vector.lanes) as (every_lane, some_lanes):
            with every_lane:
                builder.store(args[2], target, align=4)
            with some_lanes:
                mask = _first_lanes(builder, args[3], vector.lanes)
                _call(builder, name, ir.VoidType(), args[2], target, _I32(4), mask)

    return types.void(pointer, types.intp, vector, types.intp), emit


@intrinsic
def fma(_: object, a: Vector, b: Vector, c: Vector) -> Intrinsic:
    """Fused multiply-add: a · b + c."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        return _call(builder, f"llvm.fmuladd.{_suffix(a)}", args[0].type, *args)

    return a(a, a, a), emit


@intrinsic
def if_less(_: object, a: Vector, b: Vector, then: Vector, otherwise: Vector) -> Intrinsic:
    """Lane by lane, `then if a < b else otherwise`. A NaN is never less."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        return builder.select(builder.fcmp_ordered("<", args[0], args[1]), args[2], args[3])

    return a(a, a, a, a), emit


@intrinsic
def rectified(_: object, x: Vector) -> Intrinsic:
    """Lane by lane ReLU, which keeps a NaN."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        zero = args[0].type(None)
        return builder.select(builder.fcmp_ordered(">", zero, args[0]), zero, args[0])

    return x(x), emit


@intrinsic
def negative_abs(_: object, x: Vector) -> Intrinsic:
    """Lane by lane −|x|."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        return builder.fneg(_call(builder, f"llvm.fabs.{_suffix(x)}", args[0].type, args[0]))

    return x(x), emit


@intrinsic
def maximum(_: object, a: Vector, b: Vector) -> Intrinsic:
    """Lane by lane the larger, or NaN if either is."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        larger = builder.select(builder.fcmp_ordered("<", *args), args[1], args[0])
        return builder.select(builder.fcmp_unordered("uno", args[1], args[1]), args[1], larger)

    return a(a, a), emit


@intrinsic
def exp(_: object, x: Vector) -> Intrinsic:
    """Lane by lane eˣ, for x up to 0. In float32 it is 2ⁿ eʳ, with eʳ by its Taylor series."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        floats = args[0].type
        integers = ir.VectorType(_I32, x.lanes)
        if x.dtype.bitwidth == 64:
            return _call(builder, f"llvm.exp.{_suffix(x)}", floats, args[0])

        def all_of(value: float, kind: ir.VectorType = floats) -> ir.Value:
            return kind([value] * x.lanes)

        def times_plus(*terms: ir.Value) -> ir.Value:
            return _call(builder, f"llvm.fmuladd.{_suffix(x)}", floats, *terms)

        rounder = all_of(1.5 * 2**23)  # Adding it leaves the nearest integer in the low bits.
        shifted = times_plus(args[0], all_of(math.log2(math.e)), rounder)
        n = builder.fsub(shifted, rounder)
        high = 0.693359375  # The leading bits of ln 2. Subtracting it in two parts keeps r exact.
        r = times_plus(n, all_of(high - math.log(2)), times_plus(n, all_of(-high), args[0]))
        series = all_of(1 / math.factorial(7))
        for power in reversed(range(7)):
            series = times_plus(series, r, all_of(1 / math.factorial(power)))
        biased = builder.add(builder.bitcast(shifted, integers), all_of(127, integers))
        scale = builder.bitcast(builder.shl(biased, all_of(23, integers)), floats)
        is_tiny = builder.fcmp_ordered("<", args[0], all_of(-87.0))
        return builder.select(is_tiny, floats(None), builder.fmul(series, scale))

    return x(x), emit


@intrinsic
def nonzero_lanes(_: object, vector: Vector) -> Intrinsic:
    """An integer with a bit set for each lane that is not 0."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        flags = builder.fcmp_unordered("!=", args[0], args[0].type(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(vector.lanes)), ir.IntType(64))

    return types.int64(vector), emit


@intrinsic
def keep_lanes(_: object, vector: Vector, bits: Integer) -> Intrinsic:
    """The lanes whose bit is set, and 0 in the others."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        flags = builder.trunc(args[1], ir.IntType(vector.lanes))
        mask = builder.bitcast(flags, ir.VectorType(ir.IntType(1), vector.lanes))
        return builder.select(mask, args[0], args[0].type(None))

    return vector(vector, types.int32), emit


@intrinsic
def total(_: object, vector: Vector) -> Intrinsic:
    """The sum of the lanes."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
        value = args[0]
        half = vector.lanes // 2
        while half:
            order = [lane ^ half for lane in range(vector.lanes)]
            mask = ir.Constant(ir.VectorType(_I32, vector.lanes), order)
            value = builder.fadd(value, builder.shuffle_vector(value, value, mask))
            half //= 2
        return builder.extract_element(value, _I32(0))

    return vector.dtype(vector), emit


@intrinsic
def transpose(
    _: object, source: CPointer, source_row: Integer, target: CPointer, target_row: Integer
) -> Intrinsic:
    """Transpose a `WIDEST` × `WIDEST` block. `source_row` and `target_row` are the row strides."""

    def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> None:
        vector_type = context.get_value_type(Vector(source.dtype, WIDEST))
        half = WIDEST // 2

        def row(start: ir.Value, stride: ir.Value, number: int) -> ir.Value:
            location = builder.gep(start, [builder.mul(stride, stride.type(number))])
            return builder.bitcast(location, vector_type.as_pointer())

        zipped = [lane // 2 + lane % 2 * WIDEST for lane in range(WIDEST)]
        masks = [ir.VectorType(_I32, WIDEST)([n + shift for n in zipped]) for shift in (0, half)]
        rows = [builder.load(row(args[0], args[1], number), align=4) for number in range(WIDEST)]
        for _ in range(half.bit_length()):  # log₂ perfect shuffles make a transpose.
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(a, b, mask) for a, b in pairs for mask in masks]
        for number, vector in enumerate(rows):
            builder.store(vector, row(args[2], args[3], number), align=4)

    return types.void(source, types.intp, target, types.intp), emit


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    """Make an arithmetic operator work on two vectors of the same type."""

    @intrinsic
    def apply(_: object, a: Vector, b: Vector) -> Intrinsic:
        def emit(context: BaseContext, builder: IRBuilder, _: Signature, args: Values) -> ir.Value:
            return getattr(builder, instruction)(*args)

        return a(a, a), emit

    @overload(symbol)
    def implement(a, b):  # type: ignore[no-untyped-def]  # Numba compares both signatures
        if isinstance(a, Vector) and a == b:
            return lambda a, b: apply(a, b)
        return None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

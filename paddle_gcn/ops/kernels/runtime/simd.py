"""Vectors of floats for Numba kernels.

LLVM vectorises only long inner loops, and a node has few channels. So the kernels hold
explicit vectors, which LLVM maps to the CPU's own instructions. No fast-math flag is set:
NaN and inf behave as they do in stock operators.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 8
WIDEST = 16 if binding.get_host_cpu_features().get("avx512f") else LANES
LINE = 16  # Floats in a cache line.
# A larger signal comes from main memory, so each edge prefetches the source of a later one.
CACHED_FLOATS, EDGES_AHEAD = 1 << 20, 16
_I32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _repeat(builder: Any, value: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, lanes), None)
    first = builder.insert_element(empty, value, _I32(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_I32, lanes), None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _suffix(vector: Vector) -> str:
    return f"v{vector.lanes}f{vector.dtype.bitwidth}"


def _by_count(builder: Any, count: Any, lanes: int) -> Any:
    return builder.if_else(builder.icmp_signed(">=", count, count.type(lanes)), likely=True)


def _first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    numbers = ir.Constant(ir.VectorType(_I32, lanes), list(range(lanes)))
    return builder.icmp_signed("<", numbers, _repeat(builder, builder.trunc(count, _I32), lanes))


@intrinsic
def address(_: Any, array: Any) -> Any:
    """A pointer to the array's first element. Unlike an array, it has no reference count."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), emit


@intrinsic
def pointer_to(_: Any, like: Any, number: Any) -> Any:
    """An address as a pointer of the same type as another."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.inttoptr(args[1], args[0].type)

    return like(like, types.int64), emit


@intrinsic
def at(_: Any, pointer: Any, index: Any) -> Any:
    """The pointer `index` elements further on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.gep(args[0], [args[1]])

    return pointer(pointer, types.intp), emit


@intrinsic
def prefetch(_: Any, pointer: Any, index: Any) -> Any:
    """Start to bring `pointer[index]` into the cache. Any address is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        place = builder.bitcast(builder.gep(args[0], [args[1]]), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), place, _I32(0), _I32(2), _I32(1))

    return types.void(pointer, types.intp), emit


@intrinsic(prefer_literal=True)
def splat(_: Any, pointer: Any, value: Any, lanes: Any) -> Any:
    """`value` in each of `lanes` lanes, in the float type of `pointer`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeat(builder, args[1], lanes.literal_value)

    return Vector(pointer.dtype, lanes.literal_value)(pointer, pointer.dtype, lanes), emit


@intrinsic(prefer_literal=True)
def load(_: Any, pointer: Any, index: Any, lanes: Any) -> Any:
    """The `lanes` elements from `pointer[index]` on."""
    vector = Vector(pointer.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole = context.get_value_type(vector).as_pointer()
        return builder.load(builder.bitcast(builder.gep(args[0], [args[1]]), whole), align=4)

    return vector(pointer, types.intp, lanes), emit


@intrinsic
def splat_like(_: Any, vector: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeat(builder, args[1], vector.lanes)

    return vector(vector, vector.dtype), emit


@intrinsic
def load_like(_: Any, vector: Any, pointer: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = builder.bitcast(builder.gep(args[1], [args[2]]), args[0].type.as_pointer())
        return builder.load(source, align=4)

    return vector(vector, pointer, types.intp), emit


@intrinsic
def store(_: Any, pointer: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        target = builder.bitcast(builder.gep(args[0], [args[1]]), args[2].type.as_pointer())
        builder.store(args[2], target, align=4)

    return types.void(pointer, types.intp, vector), emit


@intrinsic(prefer_literal=True)
def load_some(_: Any, pointer: Any, index: Any, count: Any, lanes: Any) -> Any:
    """`lanes` lanes, of which at most `count` are read from memory. The others are 0."""
    vector = Vector(pointer.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        whole, name = context.get_value_type(vector), f"llvm.masked.load.{_suffix(vector)}.p0"
        source = builder.bitcast(builder.gep(args[0], [args[1]]), whole.as_pointer())
        result = cgutils.alloca_once(builder, whole)
        with _by_count(builder, args[2], vector.lanes) as (every_lane, some_lanes):
            with every_lane:
                builder.store(builder.load(source, align=4), result)
            with some_lanes:
                mask = _first_lanes(builder, args[2], vector.lanes)
                loaded = _call(builder, name, whole, source, _I32(4), mask, whole(None))
                builder.store(loaded, result)
        return builder.load(result)

    return vector(pointer, types.intp, types.intp, lanes), emit


@intrinsic
def store_some(_: Any, pointer: Any, index: Any, vector: Any, count: Any) -> Any:
    """Write at most `count` of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        name = f"llvm.masked.store.{_suffix(vector)}.p0"
        target = builder.bitcast(builder.gep(args[0], [args[1]]), args[2].type.as_pointer())
        with _by_count(builder, args[3], vector.lanes) as (every_lane, some_lanes):
            with every_lane:
                builder.store(args[2], target, align=4)
            with some_lanes:
                mask = _first_lanes(builder, args[3], vector.lanes)
                _call(builder, name, ir.VoidType(), args[2], target, _I32(4), mask)

    return types.void(pointer, types.intp, vector, types.intp), emit


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.{_suffix(a)}", args[0].type, *args)

    return a(a, a, a), emit


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then if a < b else otherwise`. A NaN is never less."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", args[0], args[1]), args[2], args[3])

    return a(a, a, a, a), emit


@intrinsic
def rectified(_: Any, x: Any) -> Any:
    """Lane by lane ReLU, which keeps a NaN."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero = args[0].type(None)
        return builder.select(builder.fcmp_ordered(">", zero, args[0]), zero, args[0])

    return x(x), emit


@intrinsic
def negative_size(_: Any, x: Any) -> Any:
    """Lane by lane −|x|."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fneg(_call(builder, f"llvm.fabs.{_suffix(x)}", args[0].type, args[0]))

    return x(x), emit


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """Lane by lane the larger, or NaN if either is."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        larger = builder.select(builder.fcmp_ordered("<", *args), args[1], args[0])
        return builder.select(builder.fcmp_unordered("uno", args[1], args[1]), args[1], larger)

    return a(a, a), emit


@intrinsic
def exp(_: Any, x: Any) -> Any:
    """Lane by lane eˣ, for x up to 0. In float32 it is 2ⁿ eʳ, with eʳ by its Taylor series."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats, whole = args[0].type, ir.VectorType(_I32, x.lanes)
        if x.dtype.bitwidth == 64:
            return _call(builder, f"llvm.exp.{_suffix(x)}", floats, args[0])

        def all_of(value: Any, kind: Any = floats) -> Any:
            return kind([value] * x.lanes)

        def times_plus(*terms: Any) -> Any:
            return _call(builder, f"llvm.fmuladd.{_suffix(x)}", floats, *terms)

        rounder = all_of(1.5 * 2**23)  # Adding it leaves the nearest integer in the low bits.
        shifted = times_plus(args[0], all_of(math.log2(math.e)), rounder)
        n, high = builder.fsub(shifted, rounder), 0.693359375  # ln 2, in two parts.
        r = times_plus(n, all_of(high - math.log(2)), times_plus(n, all_of(-high), args[0]))
        series = all_of(1 / math.factorial(7))
        for power in reversed(range(7)):
            series = times_plus(series, r, all_of(1 / math.factorial(power)))
        biased = builder.add(builder.bitcast(shifted, whole), all_of(127, whole))
        scale = builder.bitcast(builder.shl(biased, all_of(23, whole)), floats)
        is_tiny = builder.fcmp_ordered("<", args[0], all_of(-87.0))
        return builder.select(is_tiny, floats(None), builder.fmul(series, scale))

    return x(x), emit


@intrinsic
def nonzero_lanes(_: Any, vector: Any) -> Any:
    """An integer with a bit set for each lane that is not 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.fcmp_unordered("!=", args[0], args[0].type(None))
        return builder.zext(builder.bitcast(flags, ir.IntType(vector.lanes)), ir.IntType(64))

    return types.int64(vector), emit


@intrinsic
def keep_lanes(_: Any, vector: Any, bits: Any) -> Any:
    """The lanes whose bit is set, and 0 in the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.trunc(args[1], ir.IntType(vector.lanes))
        mask = builder.bitcast(flags, ir.VectorType(ir.IntType(1), vector.lanes))
        return builder.select(mask, args[0], args[0].type(None))

    return vector(vector, types.int32), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, half = args[0], vector.lanes // 2
        while half:
            order = [lane ^ half for lane in range(vector.lanes)]
            mask = ir.Constant(ir.VectorType(_I32, vector.lanes), order)
            value, half = builder.fadd(value, builder.shuffle_vector(value, value, mask)), half // 2
        return builder.extract_element(value, _I32(0))

    return vector.dtype(vector), emit


@intrinsic
def transpose(_: Any, source: Any, source_row: Any, target: Any, target_row: Any) -> Any:
    """Copy a square of `WIDEST` rows, turning its rows into columns."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        whole, half = context.get_value_type(Vector(source.dtype, WIDEST)), WIDEST // 2

        def row(start: Any, stride: Any, number: int) -> Any:
            place = builder.gep(start, [builder.mul(stride, stride.type(number))])
            return builder.bitcast(place, whole.as_pointer())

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
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args)

        return a(a, a), emit

    @overload(symbol)
    def implement(a, b):  # type: ignore[no-untyped-def]  # Numba compares both signatures
        return (lambda a, b: apply(a, b)) if isinstance(a, Vector) and a == b else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

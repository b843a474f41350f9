"""Sums and products along edges, for weights that may differ by sample and by head."""

import numpy as np

from ..operator import Operator
from . import buffers
from .compiling import Dense3, Indices, Kernel, Pointer, Strided3, Strided4, routine
from .simd import LANES, WIDEST, address, at, fma, if_less, load_some, splat, store_some, total
from .threads import launch, parts_for, share

_IN_ORDER = np.empty(0, np.int32)


def weighted_sum(
    operator: Operator,
    x: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    transpose: bool = False,
    scale: float = 1.0,
    minus: np.ndarray | None = None,
    plus: np.ndarray | None = None,
    relu: bool = False,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """`act(scale · S x − minus + plus)` on `[B, N, H, D]` arrays whose last axis is contiguous.

    `weights`, `[B or 1, E, H]`, replace the operator's values.
    """
    order = operator.transposed_edges if transpose and weights is not None else _IN_ORDER
    operator = operator.transposed if transpose else operator
    batch, _, heads, channels = x.shape
    shape = (batch, operator.num_targets, heads, channels)
    weights = operator.values(x.dtype)[:, None] if weights is None else weights
    out = buffers.empty(shape, x.dtype) if out is None else out
    absent = np.empty((0, 0, 0, 0), x.dtype)
    launch(
        _weighted_sum, x.dtype, _parts(operator, x), operator.starts, operator.sources, order,
        np.broadcast_to(weights, (batch, operator.num_edges, heads)), x, scale,
        absent if minus is None else minus,
        absent if plus is None else np.broadcast_to(plus, shape), relu, out,
    )  # fmt: skip
    return out


def edge_products(operator: Operator, at_target: np.ndarray, at_source: np.ndarray) -> np.ndarray:
    """The `[B, E, H]` dot products of two `[B, N, H, D]` signals at the ends of each edge."""
    out = buffers.empty((len(at_source), operator.num_edges, at_source.shape[2]), at_source.dtype)
    parts = _parts(operator, at_source)
    launch(
        _products, out.dtype, parts, operator.starts, operator.sources, at_target, at_source, out
    )
    return out


def _parts(operator: Operator, x: np.ndarray) -> int:
    return parts_for(8 * len(x) * operator.num_edges * x.shape[2] * (x.shape[3] + WIDEST))


@routine
def _start(array: Strided4, sample: int, node: int, head: int) -> Pointer:
    offset = sample * array.strides[0] + node * array.strides[1] + head * array.strides[2]
    return at(address(array), offset // array.itemsize)


@routine
def _node_step(array: Strided4) -> int:
    return array.strides[1] // array.itemsize


@Kernel
def _weighted_sum(
    part: int, parts: int, starts: Indices, sources: Indices, order: Indices, weights: Strided3,
    x: Strided4, scale: float, minus: Strided4, plus: Strided4, relu: bool, out: Strided4,
) -> None:  # fmt: skip
    batch, num_targets, heads, channels = out.shape
    zero, factor = splat(address(x), 0, WIDEST), splat(address(x), scale, WIDEST)
    floor = splat(address(x), 0 if relu else -np.inf, WIDEST)
    x_step, out_step, weight_step = _node_step(x), _node_step(out), _node_step(weights)
    minus_step, plus_step = _node_step(minus), _node_step(plus)
    start, stop = share(num_targets, part, parts)
    for unit in range(batch * heads):
        sample, head = divmod(unit, heads)
        signal, result = _start(x, sample, 0, head), _start(out, sample, 0, head)
        taken, added = _start(minus, sample, 0, head), _start(plus, sample, 0, head)
        values = _start(weights, sample, 0, head)
        for row in range(start, stop):
            for column in range(0, channels, WIDEST):
                left, value = channels - column, zero
                for edge in range(starts[row], starts[row + 1]):
                    weight = values[(order[edge] if order.size else edge) * weight_step]
                    source = load_some(signal, sources[edge] * x_step + column, left, WIDEST)
                    value = fma(splat(signal, weight, WIDEST), source, value)
                value = value * factor
                if minus.size:
                    value = value - load_some(taken, row * minus_step + column, left, WIDEST)
                if plus.size:
                    value = value + load_some(added, row * plus_step + column, left, WIDEST)
                store_some(
                    result, row * out_step + column, if_less(value, floor, zero, value), left
                )


@Kernel
def _products(
    part: int, parts: int, starts: Indices, sources: Indices,
    at_target: Strided4, at_source: Strided4, out: Dense3,
) -> None:  # fmt: skip
    batch, num_targets, heads, channels = at_target.shape
    target_step, source_step = _node_step(at_target), _node_step(at_source)
    start, stop = share(num_targets, part, parts)
    for unit in range(batch * heads):
        sample, head = divmod(unit, heads)
        a, b = _start(at_target, sample, 0, head), _start(at_source, sample, 0, head)
        result = _start(out, sample, 0, head)
        for row in range(start, stop):
            for edge in range(starts[row], starts[row + 1]):
                here, there = at(a, row * target_step), at(b, sources[edge] * source_step)
                value = splat(a, 0, LANES)
                for column in range(0, channels, LANES):
                    left = channels - column
                    value = fma(
                        load_some(here, column, left, LANES),
                        load_some(there, column, left, LANES),
                        value,
                    )
                result[edge * heads] = total(value)

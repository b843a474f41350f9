"""Sums and products along edges, for weights that may differ by sample and by head."""

from typing import NamedTuple

import numpy as np

from ...graph.operator import Edges, Operator
from . import buffers
from .compiling import Dense3, Kernel, Pointer, Strided3, Strided4, routine
from .rows import Rows, matrix_of, rows_of
from .simd import LANES, WIDEST, address, at, fma, if_less, load_some, splat, store_some, total
from .threads import launch, parts_for, share

_IN_PLACE = np.empty(0, np.int32)


class WeightedRows(NamedTuple):
    """Weights of `[B or 1, E or 1, H or 1]`. With an empty order they follow the places."""

    rows: Rows
    weights: np.ndarray


def weighted(edges: Edges, weights: np.ndarray) -> WeightedRows:
    return WeightedRows(rows_of(edges), weights)


def unweighted(edges: Edges, dtype: np.dtype) -> WeightedRows:
    return WeightedRows(rows_of(edges)._replace(order=_IN_PLACE), np.ones((1, 1, 1), dtype))


def constant(operator: Operator, dtype: np.dtype) -> WeightedRows:
    starts, sources, values = matrix_of(operator, dtype)
    return WeightedRows(Rows(starts, sources, _IN_PLACE), values[None, :, None])


class Ending(NamedTuple):
    """Turns a sum s into `act(scale · s − minus + plus)`. An empty array counts as 0."""

    scale: float
    minus: Strided4
    plus: Strided4
    relu: bool


def ending(
    dtype: np.dtype,
    scale: float = 1.0,
    minus: np.ndarray | None = None,
    plus: np.ndarray | None = None,
    relu: bool = False,
) -> Ending:
    zero = np.empty((0, 0, 0, 0), dtype)
    return Ending(scale, zero if minus is None else minus, zero if plus is None else plus, relu)


def weighted_sum(
    matrix: WeightedRows, x: np.ndarray, end: Ending | None = None, out: np.ndarray | None = None
) -> np.ndarray:
    """S x, on `[B, N, H, D]` arrays whose last axis is contiguous."""
    (batch, _, heads, channels), rows = x.shape, matrix.rows
    shape = (batch, len(rows.starts) - 1, heads, channels)
    out = buffers.empty(shape, x.dtype) if out is None else out
    weights = np.broadcast_to(matrix.weights, (batch, len(rows.sources), heads))
    launch(_weighted_sum, x.dtype, _parts(rows, x), rows, weights, x, end or ending(x.dtype), out)
    return out


def edge_products(edges: Edges, at_target: np.ndarray, at_source: np.ndarray) -> np.ndarray:
    """The `[B, E, H]` dot products of two `[B, N, H, D]` signals at the ends of each edge."""
    rows, dtype = rows_of(edges), at_source.dtype
    out = buffers.empty((len(at_source), edges.count, at_source.shape[2]), dtype)
    launch(_products, dtype, _parts(rows, at_source), rows, at_target, at_source, out)
    return out


def _parts(rows: Rows, x: np.ndarray) -> int:
    return parts_for(8 * len(x) * len(rows.sources) * x.shape[2] * (x.shape[3] + WIDEST))


@routine
def _start(array: Strided4, sample: int, node: int, head: int) -> Pointer:
    offset = sample * array.strides[0] + node * array.strides[1] + head * array.strides[2]
    return at(address(array), offset // array.itemsize)


@routine
def _node_step(array: Strided4) -> int:
    return array.strides[1] // array.itemsize


@Kernel
def _weighted_sum(
    part: int, parts: int, rows: Rows, weights: Strided3, x: Strided4, end: Ending, out: Strided4
) -> None:
    (starts, sources, order), (scale, minus, plus, relu) = rows, end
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
    part: int, parts: int, rows: Rows, at_target: Strided4, at_source: Strided4, out: Dense3
) -> None:
    starts, sources, order = rows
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
                result[order[edge] * heads] = total(value)

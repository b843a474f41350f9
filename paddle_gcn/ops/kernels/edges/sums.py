"""Sums and products along edges, for weights that may differ by sample and by head."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....graph.operator import Edges, Operator
from ..dense.tiles import Tile
from ..runtime import buffers
from ..runtime.compiling import Dense3, Kernel, Pointer, Strided3, Strided4, routine
from ..runtime.simd import (
    CACHED_FLOATS,
    EDGES_AHEAD,
    LANES,
    LINE,
    address,
    at,
    fma,
    load,
    load_some,
    prefetch,
    rectified,
    splat,
    store_some,
    total,
)
from ..runtime.threads import launch, parts_for, share
from .rows import Rows, matrix_of, rows_of

_IN_PLACE = np.empty(0, np.int32)
_BLOCK_ROWS = 64  # Their sources stay in the cache from one pass over the channels to the next.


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
    """Turns a sum s into `act(scale · s − minus + plus)`. Empty arrays are 0; others broadcast."""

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
    end = end or ending(x.dtype)
    launch(_weighted_sum, x.dtype, _parts(rows, x), rows, matrix.weights, x, end, out)
    return out


def edge_products(edges: Edges, at_target: np.ndarray, at_source: np.ndarray) -> np.ndarray:
    """The `[B, E, H]` dot products of two `[B, N, H, D]` signals at the ends of each edge."""
    rows, dtype = rows_of(edges), at_source.dtype
    out = buffers.empty((len(at_source), edges.count, at_source.shape[2]), dtype)
    launch(_products, dtype, _parts(rows, at_source), rows, at_target, at_source, out)
    return out


def _parts(rows: Rows, x: np.ndarray) -> int:
    return parts_for(3 * len(x) * len(rows.sources) * x.shape[2] * (x.shape[3] + 16))


class _Block(NamedTuple):
    """Some rows. With `is_in_place`, the weights follow the places and the order is not read."""

    starts: Pointer
    sources: Pointer
    order: Pointer
    is_in_place: bool
    first: int
    stop: int


class _Operands(NamedTuple):
    """One sample and head of the arrays, from some channel on. The `Ending`'s may be absent."""

    weights: Tile
    x: Tile
    out: Tile
    minus: Tile
    plus: Tile
    has: tuple[bool, bool]
    is_distant: bool


@routine
def _column(array: Strided4, sample: int, head: int, channel: int) -> Tile:
    """From node to node. An axis of length 1 is shared."""
    shape, strides, size = array.shape, array.strides, array.itemsize
    offset = sample * strides[0] * (shape[0] > 1) + head * strides[2] * (shape[2] > 1)
    return Tile(at(address(array), offset // size + channel), strides[1] // size * (shape[1] > 1))


@routine
def _block(rows: Rows, first: int, stop: int) -> _Block:
    pointers = address(rows.starts), address(rows.sources), address(rows.order)
    return _Block(*pointers, rows.order.size == 0, first, min(first + _BLOCK_ROWS, stop))


def _sums_by(lanes: int) -> Callable[..., None]:
    @routine
    def sums(block: _Block, arrays: _Operands, scale: float, relu: bool, count: int) -> None:
        starts, sources, order, is_in_place, first, stop = block
        (weights, w_row), (x, x_row), out, minus, plus, has, is_distant = arrays
        left = count if lanes == LANES else lanes  # Only the narrowest vector may be part full.
        for row in range(first, stop):
            value = splat(x, 0, lanes)
            for place in range(starts[row], starts[row + 1]):
                if is_distant:
                    later = sources[min(place + EDGES_AHEAD, starts[stop] - 1)] * x_row
                    for column in range(0, lanes, LINE):
                        prefetch(x, later + column)
                weight = splat(x, weights[(place if is_in_place else order[place]) * w_row], lanes)
                value = fma(weight, load_some(x, sources[place] * x_row, left, lanes), value)
            value = value * splat(x, scale, lanes)
            if has[0]:
                value = value - load_some(minus.start, row * minus.row, left, lanes)
            if has[1]:
                value = value + load_some(plus.start, row * plus.row, left, lanes)
            store_some(out.start, row * out.row, rectified(value) if relu else value, left)

    return sums


_sums_64, _sums_32, _sums_16, _sums_8, _sums_1 = map(_sums_by, (64, 32, 16, LANES, 1))


@Kernel
def _weighted_sum(
    part: int, parts: int, rows: Rows, weights: Strided3, x: Strided4, end: Ending, out: Strided4
) -> None:
    (batch, num_targets, heads, channels), (scale, minus, plus, relu) = out.shape, end
    (start, stop), has = share(num_targets, part, parts), (minus.size > 0, plus.size > 0)
    is_distant = x.size > batch * CACHED_FLOATS
    for sample in range(batch):
        for first in range(start, stop, _BLOCK_ROWS):
            block = _block(rows, first, stop)
            for head in range(heads):
                channel = 0
                while channel < channels:
                    left, where = channels - channel, (sample, head, channel)
                    own = (
                        _column(weights, sample, head, 0),
                        _column(x, *where),
                        _column(out, *where),
                    )
                    added = _column(minus, *where), _column(plus, *where)
                    arrays = _Operands(*own, *added, has, is_distant)
                    lanes = 64 if left >= 64 else 32 if left >= 32 else 16 if left >= 16 else LANES
                    if lanes == 64:
                        _sums_64(block, arrays, scale, relu, left)
                    elif lanes == 32:
                        _sums_32(block, arrays, scale, relu, left)
                    elif lanes == 16:
                        _sums_16(block, arrays, scale, relu, left)
                    elif left > 1:
                        _sums_8(block, arrays, scale, relu, left)
                    else:
                        _sums_1(block, arrays, scale, relu, left)
                    channel += lanes


def _products_by(lanes: int) -> Callable[..., None]:
    @routine
    def products(block: _Block, a: Tile, b: Tile, out: Tile, channels: int) -> None:
        starts, sources, order, _, first, stop = block
        last = (channels - 1) // lanes * lanes
        left = channels - last if lanes == LANES else lanes
        for row in range(first, stop):
            here = at(a.start, row * a.row)
            end = load_some(here, last, left, lanes)
            for place in range(starts[row], starts[row + 1]):
                there = at(b.start, sources[place] * b.row)
                value = end * load_some(there, last, left, lanes)
                for column in range(0, last, lanes):
                    value = fma(load(here, column, lanes), load(there, column, lanes), value)
                out.start[order[place] * out.row] = total(value)

    return products


_products_64, _products_16, _products_8 = map(_products_by, (64, 16, LANES))


@Kernel
def _products(
    part: int, parts: int, rows: Rows, at_target: Strided4, at_source: Strided4, out: Dense3
) -> None:
    batch, num_targets, heads, channels = at_target.shape
    start, stop = share(num_targets, part, parts)
    for sample in range(batch):
        for first in range(start, stop, _BLOCK_ROWS):
            for head in range(heads):
                a, b = _column(at_target, sample, head, 0), _column(at_source, sample, head, 0)
                job = _block(rows, first, stop), a, b, _column(out, sample, head, 0), channels
                if channels % 64 == 0:
                    _products_64(*job)
                elif channels % 16 == 0:
                    _products_16(*job)
                else:
                    _products_8(*job)
